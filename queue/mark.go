package queue

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

// A Mark is a place inside a file, as bytes that can be stored. It names one version of
// the file, and has the state of each hash up to there. That includes some of the file's
// bytes, so keep it as private as the file.
type Mark []byte

const (
	markFormat = 1
	markHead   = 1 + 8 // the format and the offset
)

// newMark joins an offset, what identifies the file and the algorithms, and the states.
func newMark(offset int64, identity []byte, states [][]byte) Mark {
	m := binary.LittleEndian.AppendUint64([]byte{markFormat}, uint64(offset))
	for _, field := range append([][]byte{identity}, states...) {
		m = append(binary.AppendUvarint(m, uint64(len(field))), field...)
	}
	return binary.LittleEndian.AppendUint32(m, crc32.ChecksumIEEE(m))
}

// Offset returns how many of the file's bytes lie before the mark, or 0 if it is damaged.
func (m Mark) Offset() int64 {
	end := len(m) - crc32.Size
	if end < markHead || m[0] != markFormat || crc32.ChecksumIEEE(m[:end]) != binary.LittleEndian.Uint32(m[end:]) {
		return 0
	}
	return max(int64(binary.LittleEndian.Uint64(m[1:])), 0)
}

// states returns nil unless the mark is intact and was made with that identity.
func (m Mark) states(identity []byte) (states [][]byte) {
	if m.Offset() == 0 {
		return nil
	}
	for rest := m[markHead : len(m)-crc32.Size]; len(rest) > 0; {
		length, n := binary.Uvarint(rest)
		if n <= 0 || length > uint64(len(rest)-n) {
			return nil
		}
		states, rest = append(states, rest[n:][:length]), rest[n:][length:]
	}
	if len(states) == 0 || !bytes.Equal(states[0], identity) {
		return nil
	}
	return states[1:]
}

// Follows reports whether two marks are of one version of a file, by the same algorithms.
func (m Mark) Follows(earlier Mark) bool {
	if m.Offset() == 0 {
		return false
	}
	rest := m[markHead:]
	length, n := binary.Uvarint(rest)
	return n > 0 && length <= uint64(len(rest)-n) && earlier.states(rest[n:][:length]) != nil
}
