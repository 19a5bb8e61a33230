//go:build !purego

package lanes

import "github.com/klauspost/cpuid/v2"

var kernels = [Families][]Kernel{
	MD5: {
		{"scalar x2", 2, AVX2, false, md5Pair},
		{"avx2 x8", 8, AVX2, false, md5AVX2},
		{"avx2 x16", 16, AVX2, false, md5AVX2Twice},
		{"avx512 x16", 16, AVX512, false, md5AVX512},
	},
	SHA1: {
		{"sha-ni x2", 2, AVX2, true, sha1Pair},
		{"avx2 x8", 8, AVX2, false, sha1AVX2},
		{"avx512 x8", 8, AVX512, false, sha1AVX512VL},
		{"avx512 x16", 16, AVX512, false, sha1AVX512},
	},
	SHA256: {
		{"sha-ni x2", 2, AVX2, true, sha256Pair},
		{"avx2 x8", 8, AVX2, false, sha256AVX2},
		{"avx512 x8", 8, AVX512, false, sha256AVX512VL},
		{"avx512 x16", 16, AVX512, false, sha256AVX512},
	},
	SHA512: {
		{"avx512 x1", 1, AVX512, false, sha512Solo},
		{"avx2 x4", 4, AVX2, false, sha512AVX2},
		{"avx512 x4", 4, AVX512, false, sha512AVX512VL},
		{"avx512 x8", 8, AVX512, false, sha512AVX512},
	},
}

// features returns the highest level that this CPU has, and whether it has the SHA
// extensions.
func features() (level Level, sha bool) {
	if cpuid.CPU.Supports(cpuid.AVX2, cpuid.BMI1, cpuid.BMI2) {
		if level = AVX2; cpuid.CPU.Supports(cpuid.AVX512F, cpuid.AVX512VL, cpuid.AVX512BW) {
			level = AVX512
		}
	}
	return level, cpuid.CPU.Has(cpuid.SHA)
}
