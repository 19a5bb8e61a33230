package digest

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"hash"
	"hash/adler32"
	"hash/crc32"
	"strconv"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/kdigest/kdigest/digest/internal/lanes"
	"github.com/kdigest/kdigest/digest/internal/xxh"
	"golang.org/x/crypto/blake2b"
	"golang.org/x/crypto/blake2s"

	//lint:ignore SA1019 old lists have these digests
	"golang.org/x/crypto/md4"
	//lint:ignore SA1019 old lists have these digests
	"golang.org/x/crypto/ripemd160"
)

// A function is an unkeyed algorithm that the CPU back end has.
type function struct {
	name, tag string
	aliases   string // other spellings, as simplify leaves them
	size      int
	family    *lanes.Family    // nil without lanes
	new       func() hash.Hash // to hash with, call newHash
	kernel    kernelForm
	checksum  bool // not cryptographic
	assembly  assembly
}

var functions = [...]function{
	{"md5", "MD5", "", 16, lanes.MD5, md5.New, kernelForm{name: "md5"}, false, asmMD5},
	{"sha1", "SHA1", "sha160", 20, lanes.SHA1, sha1.New, kernelForm{name: "sha1"}, false, asmSHA1},
	{"sha224", "SHA224", "sha2224", 28, lanes.SHA256, sha256.New224, kernelForm{name: "sha224"}, false, asmSHA256},
	{"sha256", "SHA256", "sha2256", 32, lanes.SHA256, sha256.New, kernelForm{name: "sha256"}, false, asmSHA256},
	{"sha384", "SHA384", "sha2384", 48, lanes.SHA512, sha512.New384, kernelForm{name: "sha384"}, false, asmSHA512},
	{"sha512", "SHA512", "sha2512", 64, lanes.SHA512, sha512.New, kernelForm{name: "sha512"}, false, asmSHA512},
	{"sha512-256", "SHA512/256", "sha2512256 sha512t256", 32, lanes.SHA512, sha512.New512_256, kernelForm{}, false, asmSHA512},
	{"sha3-224", "SHA3-224", "", 28, lanes.SHA3_224, func() hash.Hash { return sha3.New224() }, kernelForm{name: "sha3-224"}, false, asmSHA3},
	{"sha3-256", "SHA3-256", "", 32, lanes.SHA3_256, func() hash.Hash { return sha3.New256() }, kernelForm{name: "sha3-256"}, false, asmSHA3},
	{"sha3-384", "SHA3-384", "", 48, lanes.SHA3_384, func() hash.Hash { return sha3.New384() }, kernelForm{name: "sha3-384"}, false, asmSHA3},
	{"sha3-512", "SHA3-512", "", 64, lanes.SHA3_512, func() hash.Hash { return sha3.New512() }, kernelForm{name: "sha3-512"}, false, asmSHA3},
	{"blake2b", "BLAKE2b", "blake2b512 b2", 64, lanes.BLAKE2b, func() hash.Hash { return newBLAKE2b(64) }, kernelForm{name: "blake2b-512"}, false, asmAMD64},
	{"blake2b-256", "BLAKE2b-256", "", 32, lanes.BLAKE2b, func() hash.Hash { return newBLAKE2b(32) }, kernelForm{name: "blake2b-256"}, false, asmAMD64},
	{"blake3", "BLAKE3", "blake3256 b3", 32, lanes.BLAKE3, newBLAKE3, kernelForm{}, false, asmVector},
	{"crc32", "CRC32", "", 4, nil, func() hash.Hash { return crc32.NewIEEE() }, kernelForm{"crc32", rawCRC}, true, asmCRC},
	{"crc32c", "CRC32C", "", 4, nil, func() hash.Hash { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }, kernelForm{"crc32c", reversed}, true, asmCRC},
	{"xxh64", "XXH64", "xxhash64", 8, nil, func() hash.Hash { return xxhash.New() }, kernelForm{"xxhash64", reversed}, true, asmXXH},
	{"xxh3", "XXH3", "xxh364 xxhash3", 8, nil, xxh.New3, kernelForm{}, true, asmVector},
	{"xxh128", "XXH128", "xxh3128 xxhash128", 16, nil, xxh.New128, kernelForm{}, true, asmVector},
	{"xxh32", "XXH32", "xxhash32", 4, nil, xxh.New32, kernelForm{}, true, asmNone},
	{"md4", "MD4", "", 16, nil, md4.New, kernelForm{name: "md4"}, false, asmNone},
	{"rmd160", "RMD160", "ripemd160", 20, nil, ripemd160.New, kernelForm{name: "rmd160"}, false, asmNone},
	{"blake2s", "BLAKE2s", "blake2s256", 32, nil, newBLAKE2s, kernelForm{}, false, asmAMD64},
	{"cksum", "CKSUM", "", 4, nil, func() hash.Hash { return new(cksum) }, kernelForm{}, true, asmCRC},
	{"bsd-sum", "BSD-SUM", "", 2, nil, func() hash.Hash { return new(bsdSum) }, kernelForm{}, true, asmNone},
	{"crc64nvme", "CRC64NVME", "", 8, nil, func() hash.Hash { return new(crc64NVME) }, kernelForm{}, true, asmCRC64},
	{"adler32", "ADLER32", "", 4, nil, func() hash.Hash { return adler32.New() }, kernelForm{}, true, asmNone},
}

func (f *function) algorithm() *Algorithm {
	return &Algorithm{name: f.name, tag: f.tag, size: f.size, base: f, kernel: f.kernel}
}

func findFunction(name string) *function {
	for i := range functions { // as nearly every command spells it, which spares it the index
		if functions[i].name == name {
			return &functions[i]
		}
	}
	name = simplify(name)
	if f := bySpelling()[name]; f != nil {
		return f
	}
	return otherBLAKE2b(name)
}

var bySpelling = sync.OnceValue(func() map[string]*function {
	index := map[string]*function{}
	for i, f := range functions {
		for spelling := range strings.FieldsSeq(simplify(f.name) + " " + f.aliases) {
			index[spelling] = &functions[i]
		}
	}
	return index
})

// otherBLAKE2b returns the function for the remaining lengths of `b2sum -l`.
func otherBLAKE2b(name string) *function {
	digits, ok := strings.CutPrefix(name, "blake2b")
	if !ok {
		return nil
	}
	bits, _ := strconv.Atoi(digits)
	if bits <= 0 || bits > 512 || bits%8 != 0 || digits != strconv.Itoa(bits) {
		return nil
	}
	f := &function{"blake2b-" + digits, "BLAKE2b-" + digits, "", bits / 8, lanes.BLAKE2b, func() hash.Hash { return newBLAKE2b(bits / 8) }, kernelForm{}, false, asmAMD64}
	if bits == 160 || bits == 384 {
		f.kernel.name = f.name
	}
	return f
}

// simplify removes the ways in which spellings differ: case and separators.
func simplify(name string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '-' || r == '_' || r == '/':
			return -1
		case 'A' <= r && r <= 'Z':
			return r - 'A' + 'a'
		}
		return r
	}, name)
}

func newBLAKE2b(size int) hash.Hash {
	h, _ := blake2b.New(size, nil) // fails only on a bad size or key
	return h
}

func newBLAKE2s() hash.Hash {
	h, _ := blake2s.New256(nil) // fails only on a bad key
	return h
}
