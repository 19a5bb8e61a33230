package digest

import (
	"hash"

	"github.com/kdigest/kdigest/digest/internal/blake3"
	"github.com/kdigest/kdigest/digest/internal/lanes"
)

// A Stream is one message being hashed by a [Batch]. While it is not
// [Stream.Busy] it belongs to no Batch, and any may take it on.
type Stream struct {
	state     streamState
	algorithm *Algorithm  // set if state has two forms
	usual     streamState // set while state is in the form that another CPU chose
}

// A streamState is a message in the form that its algorithm's code wants: a
// chainState, a treeState, a hashState or a partsState.
type streamState interface {
	Write(p []byte) // only queues
	End()
	Busy() bool
	Sum(b []byte) []byte
	Reset()
	enter(b *Batch) // once it has become busy
	marshal() ([]byte, error)
	unmarshal(kind byte, state []byte) bool // into an empty message
}

// NewStream returns an empty message for the CPU back end. It panics if the
// algorithm needs a key or only the kernel has it.
func (a *Algorithm) NewStream() *Stream {
	switch {
	case a.base == nil || a.NeedsKey():
		panic("digest: no CPU stream for " + a.name)
	case a.parts != nil:
		return &Stream{state: newPartsState(a.parts)}
	case a.isTree():
		return &Stream{state: treeState{new(blake3.Tree)}}
	case a.hasLanes():
		return &Stream{state: newChainState(a), algorithm: a}
	}
	return &Stream{state: newHashState(a), algorithm: a}
}

func (a *Algorithm) isTree() bool { return a.base.family == lanes.BLAKE3 && !a.hmac }

// Reset empties a stream, for use on another message. If it is busy, its Batch
// must not be used again.
func (s *Stream) Reset() {
	if s.usual != nil {
		s.state, s.usual = s.usual, nil
	}
	s.state.Reset()
}

// Busy reports whether a Batch has yet to hash some of what was written.
func (s *Stream) Busy() bool { return s.state.Busy() }

// Sum appends the digest to b. The stream has been ended with [Batch.End] and
// is no longer busy.
func (s *Stream) Sum(b []byte) []byte {
	if s.Busy() {
		panic("digest: Sum of a busy stream")
	}
	return s.state.Sum(b)
}

// A hashState is a message for an algorithm without lanes.
type hashState struct {
	hash   hash.Hash
	keyed  bool
	queued []byte
}

func newHashState(a *Algorithm) *hashState { return &hashState{hash: a.newCPU(), keyed: a.keyed} }

func (s *hashState) Write(p []byte)      { s.queued = p }
func (s *hashState) End()                {}
func (s *hashState) Busy() bool          { return len(s.queued) > 0 }
func (s *hashState) Sum(b []byte) []byte { return s.hash.Sum(b) }
func (s *hashState) enter(b *Batch)      { b.others = append(b.others, s) }

func (s *hashState) Reset() {
	s.hash.Reset()
	s.queued = nil
}

func (s *hashState) run() {
	mustWrite(s.hash, s.queued)
	s.queued = nil
}

// mustWrite is for the hashes of the CPU back end, none of which can fail. If one
// ever does, what it would give next is no digest of the message.
func mustWrite(h hash.Hash, p []byte) {
	if _, err := h.Write(p); err != nil {
		panic(err)
	}
}
