// Package lanes holds block functions that advance several hashes at once,
// one to a SIMD lane. It knows nothing of padding or of where bytes come from.
package lanes

import "encoding/binary"

//go:generate go run -C _asm . -hash md5 -pkg lanes -out ../md5_amd64.s -stubs ../md5_amd64.go
//go:generate go run -C _asm . -hash sha1 -pkg lanes -out ../sha1_amd64.s -stubs ../sha1_amd64.go
//go:generate go run -C _asm . -hash sha256 -pkg lanes -out ../sha256_amd64.s -stubs ../sha256_amd64.go
//go:generate go run -C _asm . -hash sha512 -pkg lanes -out ../sha512_amd64.s -stubs ../sha512_amd64.go

// Max is the number of lanes of the widest kernel.
const Max = 16

// A Family is a compression function. SHA-224 belongs to SHA256, and SHA-384
// and SHA-512/256 to SHA512.
type Family int

const (
	MD5 Family = iota
	SHA1
	SHA256
	SHA512
	Families // how many there are
)

// WordSize is the size in bytes of the family's words. A block is sixteen.
func (f Family) WordSize() int {
	if f == SHA512 {
		return 8
	}
	return 4
}

// ChainSize is the size in bytes of the value carried from block to block.
func (f Family) ChainSize() int { return [Families]int{16, 20, 32, 64}[f] }

// A Level is an instruction set. Each includes those before it.
type Level int

const (
	Off Level = iota
	AVX2
	AVX512
)

// A Kernel is one block function.
type Kernel struct {
	Name  string
	Lanes int
	level Level
	sha   bool // it needs the SHA extensions
	fn    func(state *[8][64]byte, data *[Max]*byte, size int)
}

// Kernels returns those of f that this CPU can run, up to the given level,
// from the narrowest to the widest.
func Kernels(f Family, limit Level) (usable []*Kernel) {
	level, sha := features()
	for i, k := range kernels[f] {
		if k.level <= min(level, limit) && (sha || !k.sha) {
			usable = append(usable, &kernels[f][i])
		}
	}
	return usable
}

// Run advances the first len(data) lanes of s over the first size bytes of
// their data. size is a positive multiple of the block size. The state of the
// other lanes is lost.
func (k *Kernel) Run(s *State, data [][]byte, size int) {
	for i := range k.Lanes {
		if i < len(data) {
			s.data[i] = &data[i][:size:len(data[i])][0]
		} else {
			s.data[i] = s.data[0]
		}
	}
	k.fn(&s.rows, &s.data, size)
}

// State is the chaining values of all lanes, with a row for each word.
type State struct {
	rows [8][64]byte
	data [Max]*byte
}

// Put sets a lane from a chaining value in big-endian words.
func (s *State) Put(f Family, lane int, chain *[64]byte) {
	for i := range s.rows {
		if f == SHA512 {
			binary.LittleEndian.PutUint64(s.rows[i][8*lane:], binary.BigEndian.Uint64(chain[8*i:]))
		} else {
			binary.LittleEndian.PutUint32(s.rows[i][4*lane:], binary.BigEndian.Uint32(chain[4*i:]))
		}
	}
}

// Get is the inverse of Put.
func (s *State) Get(f Family, lane int, chain *[64]byte) {
	for i := range s.rows {
		if f == SHA512 {
			binary.BigEndian.PutUint64(chain[8*i:], binary.LittleEndian.Uint64(s.rows[i][8*lane:]))
		} else {
			binary.BigEndian.PutUint32(chain[4*i:], binary.LittleEndian.Uint32(s.rows[i][4*lane:]))
		}
	}
}

// Move copies the chaining value of one lane to another.
func (s *State) Move(f Family, to, from int) {
	for i := range s.rows {
		if row := s.rows[i][:]; f == SHA512 {
			*(*[8]byte)(row[8*to:]) = [8]byte(row[8*from:])
		} else {
			*(*[4]byte)(row[4*to:]) = [4]byte(row[4*from:])
		}
	}
}
