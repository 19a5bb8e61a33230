// Package lanes holds block functions that advance several hashes at once, one to
// a SIMD lane. It knows nothing of where bytes come from.
//
// A [Family] describes a hash. Each architecture has a table of kernels for the
// families, and [Calibrate] finds out which of them to use.
package lanes

import "encoding/binary"

//go:generate go run -C _asm . -pkg lanes -file md5 -out ../md5_amd64.s -stubs ../md5_amd64.go
//go:generate go run -C _asm . -pkg lanes -file sha1 -out ../sha1_amd64.s -stubs ../sha1_amd64.go
//go:generate go run -C _asm . -pkg lanes -file sha256 -out ../sha256_amd64.s -stubs ../sha256_amd64.go
//go:generate go run -C _asm . -pkg lanes -file sha512 -out ../sha512_amd64.s -stubs ../sha512_amd64.go
//go:generate go run -C _asm . -pkg lanes -file keccak -out ../keccak_amd64.s -stubs ../keccak_amd64.go
//go:generate go run -C _asm . -pkg lanes -file blake -out ../blake_amd64.s -stubs ../blake_amd64.go
//go:generate go run -C _asm . -pkg lanes -file xxh3 -out ../xxh3_amd64.s -stubs ../xxh3_amd64.go
//go:generate go run -C _asm . -pkg lanes -file crc64 -out ../crc64_amd64.s -stubs ../crc64_amd64.go
//go:generate go run -C _asm . -pkg lanes -file cpuid -out ../cpuid_amd64.s -stubs ../cpuid_amd64.go
//go:generate go run -C _asm ./arm64 -dir ..

// Max is the number of lanes of the widest kernel.
const Max = 16

// A Level is an instruction set. As a limit, each allows the narrower ones before it.
type Level int

const (
	Off Level = iota
	NEON
	AVX2
	AVX512
)

// A Kernel is one block function.
type Kernel struct {
	of    compression
	Name  string
	Lanes int
	level Level
	sha   bool // it needs the SHA extensions
	fn    func(state *[rowCount][64]byte, data *[Max]*byte, size int)
}

// Kernels returns those of f that this CPU can run, up to the given level,
// from the narrowest to the widest.
func (f *Family) Kernels(limit Level) (usable []*Kernel) {
	limit = min(limit, highestLevel())
	for i := range kernels {
		if k := &kernels[i]; k.of == f.compression && k.level <= limit && (!k.sha || hasSHA()) {
			usable = append(usable, k)
		}
	}
	return usable
}

// The rows of a State that follow the chaining value. The generator has the same
// numbers.
const (
	rowCounter   = 8  // BLAKE2b: Position.Count. BLAKE3: the low half of the chunk's number
	rowLast      = 9  // BLAKE2b: all ones for the last block. BLAKE3: the last block's flags
	rowFirst     = 10 // BLAKE3: the first block's flags
	rowCounterHi = 11 // BLAKE3: the high half of the chunk's number
	rowLength    = 12 // BLAKE3: the node's length
	rowShortest  = 13 // BLAKE3: one number, the least of those lengths
	rowOutput    = 16 // BLAKE3: eight rows, with each lane's result in one piece
	rowBlockSize = 25 // Keccak: one number, the rate
	rowCount     = 26
)

// State is what a kernel works on: a row for each word of the chaining value, with
// a column for each lane, and where each lane's next blocks are.
type State struct {
	rows [rowCount][64]byte
	data [Max]*byte
	fed  [Max][]byte
}

// Put sets a lane's chaining value.
func (s *State) Put(f *Family, lane int, chain *Chain) {
	for i := range f.words {
		if row := s.rows[i][:]; f.wordSize == 8 {
			*(*[8]byte)(row[8*lane:]) = [8]byte(chain[8*i:])
		} else {
			*(*[4]byte)(row[4*lane:]) = [4]byte(chain[4*i:])
		}
	}
}

// Get is the inverse of Put.
func (s *State) Get(f *Family, lane int, chain *Chain) {
	for i := range f.words {
		if row := s.rows[i][:]; f.wordSize == 8 {
			*(*[8]byte)(chain[8*i:]) = [8]byte(row[8*lane:])
		} else {
			*(*[4]byte)(chain[4*i:]) = [4]byte(row[4*lane:])
		}
	}
}

// Move copies the chaining value of one lane to another.
func (s *State) Move(f *Family, to, from int) {
	for i := range f.words {
		if row := s.rows[i][:]; f.wordSize == 8 {
			*(*[8]byte)(row[8*to:]) = [8]byte(row[8*from:])
		} else {
			*(*[4]byte)(row[4*to:]) = [4]byte(row[4*from:])
		}
	}
}

// Feed gives a lane the blocks for the next [Kernel.Run], which takes all of them.
func (s *State) Feed(f *Family, lane int, blocks []byte, at Position) {
	s.data[lane], s.fed[lane] = &blocks[0], blocks
	if f.Counted {
		var last uint64
		if at.Last {
			last = ^last
		}
		binary.LittleEndian.PutUint64(s.rows[rowCounter][8*lane:], at.Count)
		binary.LittleEndian.PutUint64(s.rows[rowLast][8*lane:], last)
	}
}

// staggerFrom is how many blocks repay the extra calls that stagger the lanes.
const staggerFrom = 128

// Run advances the first n lanes of s, each of which was fed size bytes. The state
// of the other lanes is lost.
func (k *Kernel) Run(f *Family, s *State, n, size int) {
	binary.LittleEndian.PutUint64(s.rows[rowBlockSize][:], uint64(f.BlockSize))
	if n <= 8 || size < staggerFrom*f.BlockSize {
		k.runAll(s, n, size)
		return
	}
	// Buffers and mappings begin at the start of a page, so lanes in step would all
	// want one set of the cache, which has about eight ways. Teams of them set off a
	// block apart instead.
	const team = 4
	for end := team; end < n; end += team {
		k.runSome(f, s, 0, end, f.BlockSize)
		size -= f.BlockSize
	}
	k.runSome(f, s, 0, n, size)
	for first := team; first < n; first += team {
		k.runSome(f, s, first, n, f.BlockSize)
	}
}

func (k *Kernel) runAll(s *State, n, size int) {
	for lane := n; lane < k.Lanes; lane++ {
		s.data[lane] = s.data[0]
	}
	k.fn(&s.rows, &s.data, size)
}

// runSome advances the lanes from first up to end over the next of their blocks, and
// leaves the others as they were.
func (k *Kernel) runSome(f *Family, s *State, first, end, size int) {
	for lane := range k.Lanes {
		if first <= lane && lane < end {
			s.data[lane], s.fed[lane] = &s.fed[lane][0], s.fed[lane][size:]
		} else if lane < first {
			s.data[lane] = &s.fed[first][0]
		} else {
			s.data[lane] = s.data[first]
		}
	}
	before := [8][64]byte(s.rows[:]) // the whole state of any family that has so many lanes
	k.fn(&s.rows, &s.data, size)
	for i := range f.words {
		copy(s.rows[i][:first*f.wordSize], before[i][:])
		copy(s.rows[i][end*f.wordSize:], before[i][end*f.wordSize:])
	}
}
