// Command _asm generates the block functions of package lanes, one assembly
// file for each hash. Run it through `go generate` in that package.
package main

import (
	"flag"
	"log"

	"github.com/mmcloughlin/avo/build"
)

func main() {
	hash := flag.String("hash", "", "md5, sha1, sha256 or sha512")
	flag.Parse()
	build.ConstraintExpr("!purego")

	zmm := vectors{suffix: "AVX512", size: 64, word: 4, evex: true}
	ymm := vectors{suffix: "AVX512VL", size: 32, word: 4, evex: true}
	avx2 := vectors{suffix: "AVX2", size: 32, word: 4}
	switch *hash {
	case "md5":
		md5(zmm, avx2, vectors{suffix: "AVX2Twice", size: 32, word: 4, twice: true})
		md5Pair()
	case "sha1":
		sha1(zmm, ymm, avx2)
		sha1Pair()
	case "sha256":
		k := sha256.constants()
		sha256.generate(k, byteSwap(4), zmm, ymm, avx2)
		sha256Pair(k)
	case "sha512":
		zmm.word, ymm.word, avx2.word = 8, 8, 8
		k, swap := sha512.constants(), byteSwap(8)
		sha512.generate(k, swap, zmm, ymm, avx2)
		sha512Solo(zmm, k, swap)
	default:
		log.Fatalf("unknown hash %q", *hash)
	}
	build.Generate()
}
