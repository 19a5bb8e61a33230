package lanes

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"encoding/binary"
	"hash"
	"math/bits"
)

// A Family is the hashes that differ only in their first chaining value and in how
// much of the last is the digest, as SHA-224 and SHA-256 do.
type Family struct {
	Name      string
	BlockSize int
	// Counted is set if a block is compressed with its Position. A whole block
	// then has to wait until it is known whether more follows.
	Counted bool

	compression     compression
	words, wordSize int  // of the chaining value
	bigEndian       bool // the words of the message and the digest
	pad             func(f *Family, tail *Tail, held int, length uint64) int
	library         library
}

// A compression is what a kernel computes. The sizes of SHA-3 share one.
type compression int

const (
	ofMD5 compression = iota
	ofSHA1
	ofSHA256
	ofSHA512
	ofKeccak
	ofBLAKE2b
	ofBLAKE3
)

// MaxBlockSize is the largest of any family.
const MaxBlockSize = 144

// A Chain is the value carried from block to block, in little-endian words.
type Chain [200]byte

// ChainSize is how many bytes of a Chain the family uses.
func (f *Family) ChainSize() int { return f.words * f.wordSize }

// A Tail has room for the end of a message and its padding.
type Tail [2 * MaxBlockSize]byte

// A Position says where in its message a run of blocks begins.
type Position struct {
	Count uint64 // bytes of the message up to the end of the first block
	Last  bool   // the run is one block, which ends the message
}

var (
	MD5    = &Family{"md5", 64, false, ofMD5, 4, 4, false, padWithLength, library{md5.New, 4, true}}
	SHA1   = &Family{"sha1", 64, false, ofSHA1, 5, 4, true, padWithLength, library{sha1.New, 4, true}}
	SHA256 = &Family{"sha256", 64, false, ofSHA256, 8, 4, true, padWithLength, library{sha256.New, 4, true}}
	SHA512 = &Family{"sha512", 128, false, ofSHA512, 8, 8, true, padWithLength, library{sha512.New, 4, true}}

	SHA3_224 = &Family{"sha3-224", 144, false, ofKeccak, 25, 8, false, padSponge, library{func() hash.Hash { return sha3.New224() }, 5, false}}
	SHA3_256 = &Family{"sha3-256", 136, false, ofKeccak, 25, 8, false, padSponge, library{func() hash.Hash { return sha3.New256() }, 5, false}}
	SHA3_384 = &Family{"sha3-384", 104, false, ofKeccak, 25, 8, false, padSponge, library{func() hash.Hash { return sha3.New384() }, 5, false}}
	SHA3_512 = &Family{"sha3-512", 72, false, ofKeccak, 25, 8, false, padSponge, library{func() hash.Hash { return sha3.New512() }, 5, false}}

	BLAKE2b = &Family{"blake2b", 128, true, ofBLAKE2b, 8, 8, false, padWithZeros, library{newBLAKE2b, 3, true}}

	// BLAKE3 is a tree, so its lanes take [Nodes] and not streams.
	BLAKE3 = &Family{Name: "blake3", BlockSize: 64, compression: ofBLAKE3}
)

// Pad returns the last blocks of a message of that length, whose final held bytes,
// a block at most, are at the start of tail.
func (f *Family) Pad(tail *Tail, held int, length uint64) []byte {
	return tail[:f.pad(f, tail, held, length)]
}

// padWithLength adds a one bit, zeros, and the length in two words.
func padWithLength(f *Family, tail *Tail, held int, length uint64) int {
	end := f.BlockSize
	if held+1+2*f.wordSize > end {
		end *= 2
	}
	clear(tail[held:end])
	tail[held] = 0x80
	if f.bigEndian {
		binary.BigEndian.PutUint64(tail[end-8:], length<<3)
	} else {
		binary.LittleEndian.PutUint64(tail[end-8:], length<<3)
	}
	if f.wordSize == 8 {
		tail[end-9] = byte(length >> 61)
	}
	return end
}

// padSponge adds SHA-3's suffix and pad10*1 (FIPS 202, B.2).
func padSponge(f *Family, tail *Tail, held int, _ uint64) int {
	end := f.BlockSize
	if held == end {
		end *= 2
	}
	clear(tail[held:end])
	tail[held] = 0x06
	tail[end-1] |= 0x80
	return end
}

func padWithZeros(f *Family, tail *Tail, held int, _ uint64) int {
	clear(tail[held:f.BlockSize])
	return f.BlockSize
}

// AppendDigest appends the digest of that size that a final chaining value gives.
func (f *Family) AppendDigest(b []byte, chain *Chain, size int) []byte {
	b = append(b, chain[:size]...)
	if f.bigEndian {
		f.swapWords(b[len(b)-size:])
	}
	return b
}

// swapWords reverses the bytes of each word.
func (f *Family) swapWords(p []byte) {
	for ; len(p) > 0; p = p[f.wordSize:] {
		if f.wordSize == 8 {
			binary.LittleEndian.PutUint64(p, bits.ReverseBytes64(binary.LittleEndian.Uint64(p)))
		} else {
			binary.LittleEndian.PutUint32(p, bits.ReverseBytes32(binary.LittleEndian.Uint32(p)))
		}
	}
}
