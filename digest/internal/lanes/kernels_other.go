//go:build !amd64 || purego

package lanes

// Kernels returns none: this build has no lanes.
func Kernels(Family, Level) []*Kernel { return nil }
