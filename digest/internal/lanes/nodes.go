package lanes

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// ChunkSize is the size of a leaf of BLAKE3's tree.
const ChunkSize = 1024

// A CV is the chaining value of a node of BLAKE3's tree. The root's is the digest.
type CV [32]byte

// Flags tell the kinds of node apart.
type Flags uint32

const (
	chunkStart Flags = 1 << iota
	chunkEnd
	parent
	Root
)

// Nodes compresses the nodes of any number of BLAKE3 trees, one to a lane. Until
// [Nodes.Flush] returns, inputs must not change and results may not be there.
//
// Chunks and parents must not be mixed between two flushes, as every lane reads as
// far as the longest.
type Nodes struct {
	Plan *Plan

	state             State
	out               [Max]*CV
	n                 int
	shortest, longest int
	touched           byte // keeps the compiler from dropping touchNext's read
}

// Chunk adds the leaf with that number. Zeros follow its length bytes.
func (b *Nodes) Chunk(out *CV, chunk *[ChunkSize]byte, length int, number uint64, root Flags) {
	b.add(out, &chunk[0], node{length, number, chunkStart, chunkEnd | root})
}

// Chunks adds a whole leaf from data for each of out, numbered from first.
func (b *Nodes) Chunks(out []CV, data []byte, first uint64) {
	for fitsLongRun(len(out), first) && b.Plan.takesLongRuns() {
		b.touchNext(data, longRun*ChunkSize)
		compressLongRun(out, data, first)
		out, data, first = out[longRun:], data[longRun*ChunkSize:], first+longRun
	}
	b.addRun(out, data, node{ChunkSize, first, chunkStart, chunkEnd}, 1)
}

// Parents adds an inner node for each of out, from two of children.
func (b *Nodes) Parents(out, children []CV, root Flags) {
	const size = len(CV{})
	b.addRun(out, unsafe.Slice(&children[0][0], size*len(children)), node{2 * size, 0, parent, root}, 0)
}

// A node is what is compressed along with the bytes.
type node struct {
	length      int
	counter     uint64
	first, last Flags // for the first block and the last
}

func (b *Nodes) add(out *CV, data *byte, n node) {
	b.put(out, data, n)
	if b.n >= b.Plan.Width {
		b.Flush()
	}
}

// addRun adds nodes that lie end to end, and differ only by step in their counters.
// Where they fill the lanes, most of the bookkeeping is done once for all.
func (b *Nodes) addRun(out []CV, data []byte, n node, step uint64) {
	for k := b.Plan.Kernels[Max]; len(out) > 0; {
		count := 1
		if b.n == 0 && k != nil && len(out) >= k.Lanes {
			count = k.Lanes
			b.touchNext(data, count*n.length)
			b.runAlike(k, out[:count], data, n, step)
		} else {
			b.add(&out[0], &data[:n.length][0], n)
		}
		out, data, n.counter = out[count:], data[count*n.length:], n.counter+uint64(count)*step
	}
}

// touchNext reads the first byte of the run after the one of that size which data begins with.
// The kernels prefetch it, and a prefetch does nothing until a mapped page has had its fault.
func (b *Nodes) touchNext(data []byte, size int) { b.touched = data[min(size, len(data)-1)] }

func (b *Nodes) runAlike(k *Kernel, out []CV, data []byte, n node, step uint64) {
	rows := &b.state.rows
	for lane := 0; lane < len(out); lane += 2 {
		set := func(row int, this, next uint32) {
			binary.LittleEndian.PutUint64(rows[row][4*(lane&(Max-2)):], uint64(this)|uint64(next)<<32)
		}
		this, next := n.counter, n.counter+step
		set(rowLength, uint32(n.length), uint32(n.length))
		set(rowCounter, uint32(this), uint32(next))
		set(rowCounterHi, uint32(this>>32), uint32(next>>32))
		set(rowFirst, uint32(n.first), uint32(n.first))
		set(rowLast, uint32(n.last), uint32(n.last))
		b.state.data[lane], b.state.data[lane+1] = &data[0], &data[n.length : 2*n.length][0]
		data, n.counter = data[2*n.length:], next+step
	}
	binary.LittleEndian.PutUint64(rows[rowShortest][:], uint64(n.length))
	k.fn(rows, &b.state.data, n.length)
	copy(out, b.results()[:])
}

func (b *Nodes) results() *[Max]CV { return (*[Max]CV)(unsafe.Pointer(&b.state.rows[rowOutput])) }

// Flush compresses the nodes that are waiting for the lanes to fill.
func (b *Nodes) Flush() {
	k := b.Plan.Kernels[b.n]
	if k != nil && k.Lanes < b.n {
		k = b.Plan.Kernels[Max]
	}
	if b.n > 0 {
		b.run(k)
	}
}

func (b *Nodes) put(out *CV, data *byte, n node) {
	lane, length := uint(b.n)%Max, n.length
	set := func(row int, word uint32) { binary.LittleEndian.PutUint32(b.state.rows[row][4*lane:], word) }
	set(rowLength, uint32(length))
	set(rowCounter, uint32(n.counter))
	set(rowCounterHi, uint32(n.counter>>32))
	set(rowFirst, uint32(n.first))
	set(rowLast, uint32(n.last))
	b.state.data[lane], b.out[lane] = data, out
	if lane == 0 {
		b.shortest, b.longest = length, length
	}
	b.shortest, b.longest = min(b.shortest, length), max(b.longest, length)
	b.n++
}

func (b *Nodes) run(k *Kernel) {
	n := b.n
	b.n = 0
	// The kernels would take an empty chunk for one that has ended.
	if k == nil || k.Lanes < n || b.shortest == 0 {
		for lane := range n {
			b.runPortable(lane)
		}
		return
	}
	binary.LittleEndian.PutUint64(b.state.rows[rowShortest][:], uint64(b.shortest))
	k.runAll(&b.state, n, b.longest)
	for lane, out := range b.out[:n] {
		*out = b.results()[lane]
	}
}

var blake3IV = [8]uint32{0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19}

func (b *Nodes) runPortable(lane int) {
	const blockSize = 64
	word := func(row int) uint32 { return binary.LittleEndian.Uint32(b.state.rows[row][4*lane:]) }
	left := word(rowLength)
	blocks := unsafe.Slice(b.state.data[lane], max(left+blockSize-1, blockSize)&^(blockSize-1))
	cv, last := blake3IV, [4]uint32{word(rowCounter), word(rowCounterHi), blockSize, word(rowFirst)}
	for ; left > blockSize; left -= blockSize {
		blake3Compress(&cv, (*[blockSize]byte)(blocks), &last)
		blocks, last[3] = blocks[blockSize:], 0
	}
	last[2], last[3] = left, last[3]|word(rowLast)
	blake3Compress(&cv, (*[blockSize]byte)(blocks), &last)
	for i, w := range cv {
		binary.LittleEndian.PutUint32(b.out[lane][4*i:], w)
	}
}

// blake3Compress follows section 2.2 of the BLAKE3 specification. last is the last
// row of the state: the counter's halves, the block's length and its flags.
func blake3Compress(cv *[8]uint32, block *[64]byte, last *[4]uint32) {
	var m [16]uint32
	for i := range m {
		m[i] = binary.LittleEndian.Uint32(block[4*i:])
	}
	v0, v1, v2, v3, v4, v5, v6, v7 := cv[0], cv[1], cv[2], cv[3], cv[4], cv[5], cv[6], cv[7]
	v8, v9, v10, v11 := blake3IV[0], blake3IV[1], blake3IV[2], blake3IV[3]
	v12, v13, v14, v15 := last[0], last[1], last[2], last[3]
	for range 7 {
		v0, v4, v8, v12 = blake3Mix(v0, v4, v8, v12, m[0], m[1])
		v1, v5, v9, v13 = blake3Mix(v1, v5, v9, v13, m[2], m[3])
		v2, v6, v10, v14 = blake3Mix(v2, v6, v10, v14, m[4], m[5])
		v3, v7, v11, v15 = blake3Mix(v3, v7, v11, v15, m[6], m[7])
		v0, v5, v10, v15 = blake3Mix(v0, v5, v10, v15, m[8], m[9])
		v1, v6, v11, v12 = blake3Mix(v1, v6, v11, v12, m[10], m[11])
		v2, v7, v8, v13 = blake3Mix(v2, v7, v8, v13, m[12], m[13])
		v3, v4, v9, v14 = blake3Mix(v3, v4, v9, v14, m[14], m[15])
		m[0], m[1], m[2], m[3], m[4], m[5], m[6], m[7], m[8], m[9], m[10], m[11], m[12], m[13], m[14], m[15] =
			m[2], m[6], m[3], m[10], m[7], m[0], m[4], m[13], m[1], m[11], m[12], m[5], m[9], m[14], m[15], m[8]
	}
	*cv = [8]uint32{v0 ^ v8, v1 ^ v9, v2 ^ v10, v3 ^ v11, v4 ^ v12, v5 ^ v13, v6 ^ v14, v7 ^ v15}
}

func blake3Mix(a, b, c, d, x, y uint32) (uint32, uint32, uint32, uint32) {
	a += x + b
	d = bits.RotateLeft32(d^a, -16)
	c += d
	b = bits.RotateLeft32(b^c, -12)
	a += y + b
	d = bits.RotateLeft32(d^a, -8)
	c += d
	return a, bits.RotateLeft32(b^c, -7), c, d
}
