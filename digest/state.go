package digest

import (
	"encoding"
	"encoding/binary"
	"errors"

	"github.com/kdigest/kdigest/digest/internal/lanes"
)

var (
	errNoState    = errors.New("the hash cannot give its state")
	errOtherState = errors.New("the state is not one of this hash")
)

// The first byte of a state tells its kind, which depends on the CPU as well as on the
// algorithm. A change to a layout takes a new byte.
const (
	ofChain = 'c'
	ofTree  = 't'
	ofHash  = 'h'
)

// MarshalBinary returns the state of a stream that is neither busy nor ended. It fails
// for a keyed algorithm, whose state is as good as the key, and for a few old ones.
func (s *Stream) MarshalBinary() ([]byte, error) {
	if s.Busy() {
		panic("digest: MarshalBinary of a busy stream")
	}
	return s.state.marshal()
}

// UnmarshalBinary goes on from the state of a stream of the same algorithm, whether or
// not that had lanes. After an error, the stream is empty.
func (s *Stream) UnmarshalBinary(state []byte) error {
	s.Reset()
	if len(state) == 0 {
		return errOtherState
	}
	if other := s.otherForm(state[0]); other != nil {
		s.state, s.usual = other, s.state
	}
	if !s.state.unmarshal(state[0], state[1:]) {
		s.Reset()
		return errOtherState
	}
	return nil
}

// otherForm returns an empty message for a kind of state that this CPU would not have
// chosen, or nil. A chain needs no lanes: the library's code can advance it too.
func (s *Stream) otherForm(kind byte) streamState {
	switch s.state.(type) {
	case *chainState:
		if kind == ofHash {
			return newHashState(s.algorithm)
		}
	case *hashState:
		if family := s.algorithm.base.family; kind == ofChain && family != nil && family != lanes.BLAKE3 {
			return newChainState(s.algorithm)
		}
	}
	return nil
}

func (s *chainState) marshal() ([]byte, error) {
	if s.outer != nil || s.ended {
		return nil, errNoState
	}
	state := binary.LittleEndian.AppendUint64([]byte{ofChain}, s.length)
	return append(append(state, s.chain[:]...), s.tail[:s.held]...), nil
}

func (s *chainState) unmarshal(kind byte, state []byte) bool {
	held := len(state) - 8 - len(s.chain)
	if kind != ofChain || s.outer != nil || held < 0 || held > s.family.BlockSize {
		return false
	}
	s.length = binary.LittleEndian.Uint64(state)
	copy(s.chain[:], state[8:])
	s.held, s.hashed = copy(s.tail[:], state[8+len(s.chain):]), s.length-uint64(held)
	return s.length >= uint64(held) && s.hashed%uint64(s.family.BlockSize) == 0
}

func (t treeState) marshal() ([]byte, error) {
	if state, ok := t.AppendState([]byte{ofTree}); ok {
		return state, nil
	}
	return nil, errNoState
}

func (t treeState) unmarshal(kind byte, state []byte) bool {
	return kind == ofTree && t.SetState(state)
}

func (s *hashState) marshal() ([]byte, error) {
	h, can := s.hash.(encoding.BinaryMarshaler)
	if !can || s.keyed {
		return nil, errNoState
	}
	state, err := h.MarshalBinary()
	if err != nil {
		return nil, err
	}
	return append([]byte{ofHash}, state...), nil
}

func (s *hashState) unmarshal(kind byte, state []byte) bool {
	h, can := s.hash.(encoding.BinaryUnmarshaler)
	return kind == ofHash && can && !s.keyed && h.UnmarshalBinary(state) == nil
}
