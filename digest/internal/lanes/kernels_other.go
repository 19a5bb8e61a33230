//go:build !(amd64 || arm64) || purego

package lanes

var kernels []Kernel

func highestLevel() Level { return Off }

func hasSHA() bool { return false }
