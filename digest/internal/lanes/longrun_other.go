//go:build !amd64 || purego

package lanes

// blake3Long is never called here, as no kernel has the level AVX512.
func blake3Long(out, data *byte, low, high uint32) {}
