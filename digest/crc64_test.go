package digest

import (
	"encoding/binary"
	"hash/crc64"
	"math/bits"
	"math/rand/v2"
	"testing"
)

// The lengths cross every kernel's threshold and stride, at every alignment.
func TestCRC64AgreesWithTheStandardLibrary(t *testing.T) {
	table := crc64.MakeTable(bits.Reverse64(0xad93d23594c93659))
	data := make([]byte, 3000)
	rand.NewChaCha8([32]byte{}).Read(data)
	for length := range len(data) - 67 {
		before := length % 67
		h, _ := Builtin("crc64nvme").New()
		h.Write(data[:before])
		h.Write(data[before:][:length])
		if got, want := binary.BigEndian.Uint64(h.Sum(nil)), crc64.Checksum(data[:before+length], table); got != want {
			t.Fatalf("%d bytes after %d: got %016x, want %016x", length, before, got, want)
		}
	}
}
