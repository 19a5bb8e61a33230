package digest

import (
	"bufio"
	"hash"

	"github.com/kdigest/kdigest/digest/internal/blake3"
	"github.com/kdigest/kdigest/digest/internal/lanes"
)

// PartSize is the unit in which a message can be split between streams.
const PartSize = 256 << 10

// Part returns a stream for the stretch of the same message that begins at offset,
// a multiple of [PartSize]. It returns nil unless the algorithm is a tree, as
// BLAKE3 is. A part has no Sum of its own: give it to [Stream.Join].
func (s *Stream) Part(offset int64) *Stream {
	if _, isTree := s.state.(treeState); !isTree || offset%PartSize != 0 {
		return nil
	}
	return &Stream{state: treeState{blake3.Part(offset)}}
}

// Join appends a part whose length is a multiple of [PartSize]. It panics if either
// stream is busy, or s does not end where the part begins.
func (s *Stream) Join(part *Stream) {
	if !s.state.(treeState).Join(part.state.(treeState).Tree) {
		panic("digest: Join of a part that does not fit")
	}
}

// A treeState is a BLAKE3 message.
type treeState struct{ *blake3.Tree }

func (t treeState) Sum(b []byte) []byte { return t.Tree.Sum(b, planFor(lanes.BLAKE3)) }

func (t treeState) enter(b *Batch) {
	if b.forest == nil {
		b.forest = blake3.NewForest(planFor(lanes.BLAKE3))
	}
	b.forest.Add(t.Tree)
}

// A blake3Hash is a tree with a Batch of its own.
type blake3Hash struct {
	*bufio.Writer // gathers enough chunks to fill the lanes
	to            loneStream
}

type loneStream struct {
	Stream
	batch Batch
}

func (l *loneStream) Write(p []byte) (int, error) {
	l.batch.Write(&l.Stream, p)
	l.batch.Run(true)
	return len(p), nil
}

func newBLAKE3() hash.Hash {
	h := &blake3Hash{to: loneStream{Stream: Stream{state: treeState{new(blake3.Tree)}}}}
	h.Writer = bufio.NewWriterSize(&h.to, lanes.Max*lanes.ChunkSize)
	return h
}

func (h *blake3Hash) Size() int      { return len(lanes.CV{}) }
func (h *blake3Hash) BlockSize() int { return lanes.BLAKE3.BlockSize }

func (h *blake3Hash) Reset() {
	h.Writer.Reset(&h.to)
	h.to.Reset()
}

func (h *blake3Hash) Sum(b []byte) []byte {
	h.Flush() // fails only if loneStream's Write does
	return h.to.Sum(b)
}
