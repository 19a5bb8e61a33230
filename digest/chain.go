package digest

import (
	"hash"

	"github.com/kdigest/kdigest/digest/internal/lanes"
)

// A chainState is a message that does its own buffering and padding, so that its
// state is a bare chaining value, which fits a lane as well as a library's hash.
type chainState struct {
	// What every message uses comes first, to share cache lines.
	pending        int       // how many of queued are in use
	queued         [3][]byte // at most the joint, a write's whole blocks, and the padding
	family         *lanes.Family
	size, held     int
	length, hashed uint64
	ended          bool

	outer              hash.Hash // for HMAC's second pass
	innerPad, outerPad []byte    // its first blocks

	chain, start lanes.Chain
	tail         lanes.Tail               // at most a block that is not yet queued, then the padding
	joint        [lanes.MaxBlockSize]byte // a block made of the last write's tail and this one's start
}

func newChainState(a *Algorithm) *chainState {
	f := a.base.family
	s := &chainState{family: f, size: a.size, start: f.Start(a.base.new())}
	if a.hmac {
		s.innerPad, s.outerPad, s.outer = a.hmacPad(0x36, f.BlockSize), a.hmacPad(0x5c, f.BlockSize), a.base.newHash()
	}
	s.Reset()
	return s
}

func (s *chainState) Reset() {
	s.held = copy(s.tail[:], s.innerPad)
	copy(s.chain[:], s.start[:s.family.ChainSize()])
	s.length, s.hashed, s.ended = uint64(s.held), 0, false
	s.queued, s.pending = [3][]byte{}, 0
}

func (s *chainState) Busy() bool { return s.pending > 0 }

func (s *chainState) enter(b *Batch) {
	g := b.groupOf(s.family)
	g.waiting = append(g.waiting, s)
}

func (s *chainState) enqueue(p []byte) {
	if len(p) > 0 {
		s.queued[s.pending] = p
		s.pending++
	}
}

// position is that of the first queued slice.
func (s *chainState) position() lanes.Position {
	return lanes.Position{Count: min(s.hashed+uint64(s.family.BlockSize), s.length), Last: s.ended && s.pending == 1}
}

// advance drops n hashed bytes from the first queued slice.
func (s *chainState) advance(n int) {
	s.hashed += uint64(n)
	s.queued[0] = s.queued[0][n:]
	if len(s.queued[0]) == 0 {
		s.queued = [3][]byte{s.queued[1], s.queued[2]}
		s.pending--
	}
}

// runAlone hashes all that is queued, and returns how many bytes that was.
func (s *chainState) runAlone(single *lanes.Single) (n int) {
	for s.Busy() {
		blocks := s.queued[0]
		single.Run(&s.chain, blocks, s.position())
		s.advance(len(blocks))
		n += len(blocks)
	}
	return n
}

func (s *chainState) Write(p []byte) {
	block := s.family.BlockSize
	follow := 0 // bytes that must come after a block before it is queued
	if s.family.Counted {
		follow = 1
	}
	s.length += uint64(len(p))
	if s.held > 0 {
		n := copy(s.tail[s.held:block], p)
		s.held, p = s.held+n, p[n:]
		if s.held < block || len(p) < follow {
			return
		}
		copy(s.joint[:], s.tail[:block])
		s.enqueue(s.joint[:block])
	}
	whole := max(len(p)-follow, 0) / block * block
	s.enqueue(p[:whole])
	s.held = copy(s.tail[:], p[whole:])
}

func (s *chainState) End() {
	if !s.ended {
		s.enqueue(s.family.Pad(&s.tail, s.held, s.length))
		s.ended = true
	}
}

func (s *chainState) Sum(b []byte) []byte {
	if !s.ended { // which a hashState allows, and what has lanes depends on the CPU
		clone := *s
		clone.End()
		clone.runAlone(s.family.NewSingle())
		return clone.Sum(b)
	}
	sum := s.family.AppendDigest(b, &s.chain, s.size)
	if s.outer == nil {
		return sum
	}
	s.outer.Reset()
	mustWrite(s.outer, s.outerPad)
	mustWrite(s.outer, sum[len(b):])
	return s.outer.Sum(b)
}
