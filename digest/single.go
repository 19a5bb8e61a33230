package digest

import (
	"encoding"
	"hash"

	"github.com/kdigest/kdigest/digest/internal/lanes"
)

// chainAt is where the chaining value begins in a marshalled state of the
// standard library's MD5, SHA-1 and SHA-2. Go keeps that format stable.
const chainAt = 4

// A single runs the standard library's block function on a bare chaining value.
type single struct {
	hash         hash.Hash
	chainSize    int
	empty, after []byte // marshalled states
}

func newSingle(family lanes.Family) single {
	for i := range functions {
		if f := &functions[i]; f.family == family {
			h := f.new()
			return single{hash: h, chainSize: family.ChainSize(), empty: marshal(h, nil)}
		}
	}
	panic("digest: no such family")
}

// run hashes all that s has queued, and returns how many bytes that was.
func (o *single) run(s *Stream) (n int) {
	copy(o.empty[chainAt:], s.chain[:o.chainSize])
	if err := o.hash.(encoding.BinaryUnmarshaler).UnmarshalBinary(o.empty); err != nil {
		panic(err)
	}
	for s.Busy() {
		blocks := s.queued[0]
		o.hash.Write(blocks)
		s.advance(len(blocks))
		n += len(blocks)
	}
	o.after = marshal(o.hash, o.after[:0])
	copy(s.chain[:o.chainSize], o.after[chainAt:])
	return n
}

func marshal(h hash.Hash, b []byte) []byte {
	b, err := h.(encoding.BinaryAppender).AppendBinary(b)
	if err != nil {
		panic(err)
	}
	return b
}
