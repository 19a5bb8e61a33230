//go:build !purego

package lanes

import (
	"sync"

	"golang.org/x/sys/cpu"
)

var kernels = [...]Kernel{
	{ofMD5, "scalar x1", 1, AVX2, false, md5Solo},
	{ofMD5, "scalar x2", 2, AVX2, false, md5Pair},
	{ofMD5, "avx2 x8", 8, AVX2, false, md5AVX2},
	{ofMD5, "avx2 x16", 16, AVX2, false, md5AVX2Twice},
	{ofMD5, "avx512 x16", 16, AVX512, false, md5AVX512},

	{ofSHA1, "sha-ni x2", 2, AVX2, true, sha1Pair},
	{ofSHA1, "sha-ni x4", 4, AVX2, true, sha1Quad},
	{ofSHA1, "avx2 x8", 8, AVX2, false, sha1AVX2},
	{ofSHA1, "avx512 x8", 8, AVX512, false, sha1AVX512VL},
	{ofSHA1, "avx512 x16", 16, AVX512, false, sha1AVX512},

	{ofSHA256, "sha-ni x2", 2, AVX2, true, sha256Pair},
	{ofSHA256, "avx2 x8", 8, AVX2, false, sha256AVX2},
	{ofSHA256, "avx512 x8", 8, AVX512, false, sha256AVX512VL},
	{ofSHA256, "avx512 x16", 16, AVX512, false, sha256AVX512},

	{ofSHA512, "avx2 x1", 1, AVX2, false, sha512SoloAVX2},
	{ofSHA512, "avx512 x1", 1, AVX512, false, sha512SoloAVX512},
	{ofSHA512, "avx2 x4", 4, AVX2, false, sha512AVX2},
	{ofSHA512, "avx512 x4", 4, AVX512, false, sha512AVX512VL},
	{ofSHA512, "avx2 x8", 8, AVX2, false, sha512AVX2Twice},
	{ofSHA512, "avx512 x8", 8, AVX512, false, sha512AVX512},

	{ofKeccak, "scalar x1", 1, AVX2, false, keccakSolo},
	{ofKeccak, "avx2 x4", 4, AVX2, false, keccakAVX2},
	{ofKeccak, "avx512 x4", 4, AVX512, false, keccakAVX512VL},
	{ofKeccak, "avx512 x8", 8, AVX512, false, keccakAVX512},

	{ofBLAKE2b, "avx2 x4", 4, AVX2, false, blake2bAVX2},
	{ofBLAKE2b, "avx512 x4", 4, AVX512, false, blake2bAVX512VL},
	{ofBLAKE2b, "avx512 x8", 8, AVX512, false, blake2bAVX512},

	{ofBLAKE3, "avx2 x8", 8, AVX2, false, blake3AVX2},
	{ofBLAKE3, "avx512 x8", 8, AVX512, false, blake3AVX512VL},
	{ofBLAKE3, "avx512 x16", 16, AVX512, false, blake3AVX512},
}

func highestLevel() Level {
	switch x := &cpu.X86; {
	case !x.HasAVX2 || !x.HasBMI1 || !x.HasBMI2:
		return Off
	case !x.HasAVX512F || !x.HasAVX512VL || !x.HasAVX512BW:
		return AVX2
	}
	return AVX512
}

// hasSHA asks the CPU, as package cpu has no such flag. Libraries that have one ask
// for everything at start-up, and in a virtual machine each question is a trap.
var hasSHA = sync.OnceValue(func() bool { return extendedFeatures()&(1<<29) != 0 })

// XXH3Stripes accumulates the 64-byte stripes of p, which begins a block, and
// scrambles after each whole block. It reports false if it has no code for that.
func XXH3Stripes(acc *[8]uint64, secret *[192]byte, p []byte) bool {
	if highestLevel() < AVX2 {
		return false
	}
	xxh3AVX2(acc, secret, p)
	return true
}

// FoldsCRC64 reports whether this CPU can run [FoldCRC64].
func FoldsCRC64() bool { return cpu.X86.HasAVX && cpu.X86.HasPCLMULQDQ }

// FoldCRC64 takes CRC-64/NVME's register and the first n bytes of p, and gives 16 bytes
// that bring a register of zero to the same value. It may take none.
func FoldCRC64(register uint64, p []byte) (folded [16]byte, n int) {
	switch n = len(p) &^ 15; {
	case n >= 1024 && highestLevel() == AVX512 && cpu.X86.HasAVX512VPCLMULQDQ:
		crc64AVX512(register, p[:n], &folded)
	case n >= 128 && FoldsCRC64():
		crc64AVX(register, p[:n], &folded)
	default:
		n = 0
	}
	return folded, n
}
