//go:build !purego

package lanes

import "golang.org/x/sys/cpu"

var kernels = [...]Kernel{
	{ofMD5, "scalar x1", 1, NEON, false, md5Solo},
	{ofMD5, "scalar x2", 2, NEON, false, md5Pair},
	{ofMD5, "neon x4", 4, NEON, false, md5NEON4},
	{ofMD5, "neon x8", 8, NEON, false, md5NEON8},
	{ofMD5, "neon x16", 16, NEON, false, md5NEON16},

	{ofSHA1, "neon x1", 1, NEON, false, sha1Solo},
	{ofSHA1, "sha x2", 2, NEON, true, sha1Pair},
	{ofSHA1, "neon x4", 4, NEON, false, sha1NEON4},

	{ofSHA256, "neon x1", 1, NEON, false, sha256Solo},
	{ofSHA256, "sha x2", 2, NEON, true, sha256Pair},
	{ofSHA256, "neon x4", 4, NEON, false, sha256NEON4},
}

// highestLevel asks nothing, as Go itself needs NEON.
func highestLevel() Level { return NEON }

func hasSHA() bool { return cpu.ARM64.HasSHA1 && cpu.ARM64.HasSHA2 }
