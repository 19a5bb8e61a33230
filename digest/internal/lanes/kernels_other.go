//go:build !amd64 || purego

package lanes

var kernels [Families][]Kernel

func features() (level Level, sha bool) { return Off, false }
