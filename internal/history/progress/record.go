package progress

import (
	"bufio"
	"encoding/binary"
	"hash/crc32"
	"io"
	"iter"
	"math"
)

// A Key names a piece of work.
type Key [16]byte

// A record is the key, the value's length, the value, and a CRC of those.
const (
	valueAt   = len(Key{}) + 2
	crcSize   = 4
	mostValue = math.MaxUint16
)

// appendRecord joins the parts as the value. It leaves the CRC to seal.
func appendRecord(b []byte, key Key, parts ...[]byte) []byte {
	start := len(b)
	b = append(append(b, key[:]...), 0, 0)
	for _, part := range parts {
		b = append(b, part...)
	}
	binary.LittleEndian.PutUint16(b[start+len(key):], uint16(len(b)-start-valueAt))
	return append(b, 0, 0, 0, 0)
}

func seal(records []byte) {
	for ; len(records) > 0; records = records[recordSize(records):] {
		body := recordSize(records) - crcSize
		binary.LittleEndian.PutUint32(records[body:], crc32.ChecksumIEEE(records[:body]))
	}
}

func recordSize(head []byte) int {
	return valueAt + int(binary.LittleEndian.Uint16(head[len(Key{}):])) + crcSize
}

func intact(record []byte) bool {
	body := len(record) - crcSize
	return crc32.ChecksumIEEE(record[:body]) == binary.LittleEndian.Uint32(record[body:])
}

// records yields those from an offset up to the first that is torn, each with its
// offset. One lasts until the next.
func records(file io.ReaderAt, offset int64) iter.Seq2[int64, []byte] {
	return func(yield func(int64, []byte) bool) {
		in := bufio.NewReaderSize(io.NewSectionReader(file, offset, math.MaxInt64-offset), valueAt+mostValue+crcSize)
		for {
			head, err := in.Peek(valueAt)
			if err != nil {
				return
			}
			record, err := in.Peek(recordSize(head))
			if err != nil || !intact(record) || !yield(offset, record) {
				return
			}
			in.Discard(len(record))
			offset += int64(len(record))
		}
	}
}
