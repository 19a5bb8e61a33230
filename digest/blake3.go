package digest

import (
	"encoding/binary"
	"math/bits"

	"lukechampine.com/blake3/guts"
)

// leafSize is how many bytes BLAKE3 compresses at once, a chunk to a lane.
const leafSize = guts.MaxSIMD * guts.ChunkSize

// A blake3Hash builds BLAKE3's tree from the library's compression functions. The
// library's own hash starts goroutines, and cannot begin in mid-message.
type blake3Hash struct {
	leaves   uint64    // how many lie before buf, in the whole message
	subtrees []subtree // left to right
	buf      [leafSize]byte
	buffered int
}

// A subtree's node is left uncompressed, as it may turn out to be the root.
type subtree struct {
	node   guts.Node
	leaves uint64
}

func (h *blake3Hash) Size() int      { return 32 }
func (h *blake3Hash) BlockSize() int { return guts.BlockSize }
func (h *blake3Hash) Reset()         { h.leaves, h.subtrees, h.buffered = 0, h.subtrees[:0], 0 }

func (h *blake3Hash) Write(p []byte) (int, error) {
	size := len(p)
	if h.buffered > 0 {
		n := copy(h.buf[h.buffered:], p)
		if h.buffered += n; h.buffered < leafSize {
			return size, nil
		}
		h.compress(h.buf[:])
		p = p[n:]
	}
	for len(p) >= leafSize {
		p = p[h.compress(p):]
	}
	h.buffered = copy(h.buf[:], p)
	return size, nil
}

// compress adds the largest subtree that fits at the start of p, and returns its size.
func (h *blake3Hash) compress(p []byte) int {
	var values [16][8]uint32
	n := 1 << min(bits.TrailingZeros64(h.leaves|uint64(len(values))), bits.Len(uint(len(p)/leafSize))-1)
	if n == 1 {
		h.push(subtree{h.leaf(p, leafSize, 0), 1})
		return leafSize
	}
	for i := range n {
		values[i] = guts.ChainingValue(h.leaf(p[i*leafSize:], leafSize, uint64(i)))
	}
	h.push(subtree{guts.MergeEigentree(values[:n], &guts.IV, 0), uint64(n)})
	return n * leafSize
}

func (h *blake3Hash) leaf(p []byte, size int, ahead uint64) guts.Node {
	return guts.CompressBuffer((*[leafSize]byte)(p), size, &guts.IV, (h.leaves+ahead)*guts.MaxSIMD, 0)
}

// push appends a subtree, joining it to its left sibling for as long as it has one.
func (h *blake3Hash) push(t subtree) {
	h.leaves += t.leaves
	for n := len(h.subtrees); n > 0 && h.subtrees[n-1].leaves == t.leaves && h.leaves%(2*t.leaves) == 0; n-- {
		t, h.subtrees = subtree{parent(h.subtrees[n-1].node, t.node), 2 * t.leaves}, h.subtrees[:n-1]
	}
	h.subtrees = append(h.subtrees, t)
}

func parent(left, right guts.Node) guts.Node {
	return guts.ParentNode(guts.ChainingValue(left), guts.ChainingValue(right), &guts.IV, 0)
}

func (h *blake3Hash) Sum(b []byte) []byte {
	var root guts.Node
	n := len(h.subtrees)
	if h.buffered > 0 || n == 0 {
		root = h.leaf(h.buf[:], h.buffered, 0)
	} else {
		root, n = h.subtrees[n-1].node, n-1
	}
	for ; n > 0; n-- {
		root = parent(h.subtrees[n-1].node, root)
	}
	root.Flags |= guts.FlagRoot
	for _, word := range guts.ChainingValue(root) {
		b = binary.LittleEndian.AppendUint32(b, word)
	}
	return b
}

// PartSize is the unit in which a message can be split between streams.
const PartSize = 256 << 10

// Part returns a stream for the stretch of the same message that begins at offset,
// a multiple of [PartSize]. It returns nil unless the algorithm is a tree, as
// BLAKE3 is. A part has no Sum of its own: give it to [Stream.Join].
func (s *Stream) Part(offset int64) *Stream {
	if _, isTree := s.hash.(*blake3Hash); !isTree || offset%PartSize != 0 {
		return nil
	}
	return &Stream{alg: s.alg, hash: &blake3Hash{leaves: uint64(offset / leafSize)}}
}

// Join appends a part whose length is a multiple of [PartSize]. It panics if either
// stream is busy, or s does not end where the part begins.
func (s *Stream) Join(part *Stream) {
	h, p := s.hash.(*blake3Hash), part.hash.(*blake3Hash)
	for _, t := range p.subtrees {
		h.push(t)
	}
	if s.Busy() || part.Busy() || h.leaves != p.leaves || h.buffered+p.buffered != 0 {
		panic("digest: Join of a part that does not fit")
	}
}
