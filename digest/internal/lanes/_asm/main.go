// Command _asm generates the block functions of package lanes, one assembly
// file at a time. Run it through `go generate` in that package.
package main

import (
	"flag"
	"log"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// instructionSets returns those that most hashes are generated for.
func instructionSets(word int) (zmm, ymm, avx2 vectors) {
	return vectors{suffix: "AVX512", size: 64, word: word, ahead: 192, evex: true},
		vectors{suffix: "AVX512VL", size: 32, word: word, ahead: 192, evex: true},
		vectors{suffix: "AVX2", size: 32, word: word, ahead: 192}
}

func main() {
	file := flag.String("file", "", "md5, sha1, sha256, sha512, keccak, blake, xxh3, crc64 or cpuid")
	flag.Parse()
	build.ConstraintExpr("!purego")

	switch *file {
	case "md5":
		zmm, _, avx2 := instructionSets(4)
		md5(zmm, avx2, avx2.doubled())
		md5Scalar("md5Solo", 1)
		md5Scalar("md5Pair", 2)
	case "sha1":
		sha1(instructionSets(4))
		sha1Pair()
		sha1Quad()
	case "sha256":
		zmm, ymm, avx2 := instructionSets(4)
		k := sha256.constants()
		sha256.generate(k, byteSwap(4), zmm, ymm, avx2)
		sha256Pair(k)
	case "sha512":
		zmm, ymm, avx2 := instructionSets(8)
		k, swap := sha512.constants(), byteSwap(8)
		sha512.generate(k, swap, zmm, ymm, avx2)
		sha512Twice(avx2.doubled(), k, swap)
		sha512Solo(zmm, k, swap)
		sha512Solo(avx2, k, swap)
	case "keccak":
		keccak(instructionSets(8))
	case "blake":
		blake2b(instructionSets(8))
		blake3(instructionSets(4))
	case "xxh3":
		_, _, avx2 := instructionSets(8)
		xxh3(avx2)
	case "crc64":
		crc64("crc64AVX", 16, 8)
		crc64("crc64AVX512", 64, 4)
	case "cpuid":
		extendedFeatures()
	default:
		log.Fatalf("unknown file %q", *file)
	}
	emitTables()
	build.Generate()
}

// extendedFeatures returns EBX of CPUID's leaf 7, which every CPU with AVX2 has.
func extendedFeatures() {
	build.TEXT("extendedFeatures", build.NOSPLIT, "func() uint32")
	build.MOVL(operand.U32(7), reg.EAX)
	build.XORL(reg.ECX, reg.ECX)
	build.CPUID()
	build.Store(reg.EBX, build.ReturnIndex(0))
	build.RET()
}
