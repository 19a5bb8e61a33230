package digest

import (
	"encoding/binary"
	"hash"
	"slices"

	"github.com/kdigest/kdigest/digest/internal/lanes"
)

// A Stream is one message being hashed by a [Batch]. While it is not
// [Stream.Busy] it belongs to no Batch, and any may take it on.
type Stream struct {
	alg  *Algorithm
	hash hash.Hash // the whole state, for an algorithm without lanes

	// With lanes, the stream does its own buffering and padding, so that its
	// state is a bare chaining value which fits a lane as well as a hash.Hash.
	start, chain [64]byte
	outer        hash.Hash // with outerPad, HMAC's second pass
	outerPad     []byte
	length       uint64
	tail         [256]byte // bytes short of a block, then the padding
	tailLen      int
	joint        [128]byte // a block made of the last write's tail and this one's start

	queued  [3][]byte // at most the joint, a write's whole blocks, and the padding
	pending int       // how many of queued are in use
}

// NewStream returns an empty message for the CPU back end. It panics if the
// algorithm needs a key or only the kernel has it.
func (a *Algorithm) NewStream() *Stream {
	if a.base == nil || a.NeedsKey() {
		panic("digest: no CPU stream for " + a.name)
	}
	s := &Stream{alg: a}
	if !a.hasLanes() {
		s.hash = a.newCPU()
		return s
	}
	h := a.base.new()
	if a.hmac {
		h.Write(a.hmacPad(0x36, h.BlockSize()))
		s.outer, s.outerPad = a.base.new(), a.hmacPad(0x5c, h.BlockSize())
	}
	copy(s.start[:a.base.family.ChainSize()], marshal(h, nil)[chainAt:])
	s.Reset()
	return s
}

// Reset empties a stream that is not busy, for use on another message.
func (s *Stream) Reset() {
	if s.hash != nil {
		s.hash.Reset()
		return
	}
	s.chain, s.tailLen, s.length = s.start, 0, uint64(len(s.outerPad))
}

// Busy reports whether a Batch has yet to hash some of what was written.
func (s *Stream) Busy() bool { return s.pending > 0 }

func (s *Stream) enqueue(p []byte) {
	if len(p) > 0 {
		s.queued[s.pending] = p
		s.pending++
	}
}

// advance drops n hashed bytes from the first queued slice.
func (s *Stream) advance(n int) {
	if s.queued[0] = s.queued[0][n:]; len(s.queued[0]) == 0 {
		s.queued = [3][]byte{s.queued[1], s.queued[2]}
		s.pending--
	}
}

func (s *Stream) write(p []byte) {
	if s.hash != nil {
		s.enqueue(p)
		return
	}
	block := 16 * s.alg.base.family.WordSize()
	s.length += uint64(len(p))
	if s.tailLen > 0 {
		n := copy(s.tail[s.tailLen:block], p)
		if s.tailLen += n; s.tailLen < block {
			return
		}
		copy(s.joint[:], s.tail[:block])
		s.enqueue(s.joint[:block])
		p = p[n:]
	}
	whole := len(p) &^ (block - 1)
	s.enqueue(p[:whole])
	s.tailLen = copy(s.tail[:], p[whole:])
}

// pad queues the last blocks: a one bit, zeros, and the length in two words.
func (s *Stream) pad() {
	if s.hash != nil {
		return
	}
	family := s.alg.base.family
	word := family.WordSize()
	end := 16 * word
	if s.tailLen+1+2*word > end {
		end *= 2
	}
	clear(s.tail[s.tailLen:end])
	s.tail[s.tailLen] = 0x80
	if family == lanes.MD5 {
		binary.LittleEndian.PutUint64(s.tail[end-8:], s.length<<3)
	} else {
		binary.BigEndian.PutUint64(s.tail[end-8:], s.length<<3)
	}
	if family == lanes.SHA512 {
		s.tail[end-9] = byte(s.length >> 61)
	}
	s.enqueue(s.tail[:end])
}

// Sum appends the digest to b. The stream has been ended with [Batch.End] and
// is no longer busy.
func (s *Stream) Sum(b []byte) []byte {
	if s.Busy() {
		panic("digest: Sum of a busy stream")
	}
	if s.hash != nil {
		return s.hash.Sum(b)
	}
	sum := append(b, s.chain[:s.alg.size]...)
	if s.alg.base.family == lanes.MD5 {
		for word := range slices.Chunk(sum[len(b):], 4) {
			slices.Reverse(word)
		}
	}
	if s.outer == nil {
		return sum
	}
	s.outer.Reset()
	s.outer.Write(s.outerPad)
	s.outer.Write(sum[len(b):])
	return s.outer.Sum(b)
}
