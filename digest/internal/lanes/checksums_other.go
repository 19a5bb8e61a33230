//go:build !amd64 || purego

package lanes

// XXH3Stripes reports that this build has no code for XXH3's inner loop.
func XXH3Stripes(*[8]uint64, *[192]byte, []byte) bool { return false }

// FoldsCRC64 reports that this build has no carry-less multiplication.
func FoldsCRC64() bool { return false }

// FoldCRC64 takes none of the bytes.
func FoldCRC64(uint64, []byte) (folded [16]byte, n int) { return folded, 0 }
