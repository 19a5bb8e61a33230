package digest

import (
	"errors"
	"hash"
	"slices"
)

// MaxParts is how many parts an S3 object can have.
const MaxParts = 10_000

// InParts returns an algorithm that gives what S3 does for an upload in parts of a size:
// the digest of the parts' digests, unless the message is shorter than one part. With MD5
// that is the ETag, less its count. For a message of over [MaxParts] it means nothing.
// The algorithm must be built in and ready, and the size positive. The result works through
// [Algorithm.NewStream] and the queue, on the CPU.
func (a *Algorithm) InParts(partSize int64) *Algorithm {
	whole := *a
	whole.backend = CPU
	b := whole
	b.parts = &multipart{partSize, &whole}
	return &b
}

var errOnlyStreams = errors.New("a digest of parts is made only by a stream, on the CPU")

type multipart struct {
	partSize int64
	each     *Algorithm
}

// A partsState is a message that begins a new stream with each part.
type partsState struct {
	*multipart
	length int64
	// open are the parts whose digests are not yet in outer. A part ends only when the next
	// has a byte, so the last is never empty unless the message is.
	open  []streamState
	outer hash.Hash
	batch *Batch // the last that it entered
}

func newPartsState(m *multipart) *partsState {
	s := &partsState{multipart: m, outer: m.each.newCPU()}
	s.Reset()
	return s
}

func (s *partsState) Reset() {
	s.length, s.open = 0, []streamState{s.each.NewStream().state}
	s.outer.Reset()
}

func (s *partsState) last() streamState { return s.open[len(s.open)-1] }

// fold takes in the digests of all parts but the last. None is busy.
func (s *partsState) fold() {
	ended := len(s.open) - 1
	for _, part := range s.open[:ended] {
		mustWrite(s.outer, part.Sum(nil))
	}
	s.open = slices.Delete(s.open, 0, ended)
}

func (s *partsState) Write(p []byte) {
	s.fold()
	for len(p) > 0 && s.length/s.partSize < MaxParts {
		filled := s.length % s.partSize
		if filled == 0 && s.length > 0 {
			s.last().End()
			s.open = append(s.open, s.each.NewStream().state)
		}
		n := min(int64(len(p)), s.partSize-filled)
		s.last().Write(p[:n])
		p, s.length = p[n:], s.length+n
	}
}

func (s *partsState) End() {
	// The batch knows only of the parts that were busy when the message entered it.
	overlooked := s.Busy() && !s.last().Busy()
	s.last().End()
	if overlooked && s.last().Busy() {
		s.last().enter(s.batch)
	}
}

func (s *partsState) Busy() bool { return slices.ContainsFunc(s.open, streamState.Busy) }

func (s *partsState) enter(b *Batch) {
	s.batch = b
	for _, part := range s.open {
		if part.Busy() {
			part.enter(b)
		}
	}
}

// Sum can be called once.
func (s *partsState) Sum(b []byte) []byte {
	if s.length < s.partSize {
		return s.last().Sum(b)
	}
	s.fold()
	mustWrite(s.outer, s.last().Sum(nil))
	return s.outer.Sum(b)
}

func (*partsState) marshal() ([]byte, error)    { return nil, errNoState }
func (*partsState) unmarshal(byte, []byte) bool { return false }
