//go:build !amd64 || purego

package lanes

func blake3Long(out, data *byte, low, high uint32) { panic("lanes: a long run without AVX-512") }
