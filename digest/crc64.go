package digest

import (
	"encoding/binary"
	"hash/crc64"
	"strings"
	"sync"

	"github.com/kdigest/kdigest/digest/internal/lanes"
)

// A crc64NVME is the CRC of the NVM Express specification, and S3's default checksum.
type crc64NVME uint64

var nvmeTable = sync.OnceValue(func() *crc64.Table { return crc64.MakeTable(0x9a6c9329ac4bc9b5) })

func (c *crc64NVME) Size() int           { return crc64.Size }
func (c *crc64NVME) BlockSize() int      { return 1 }
func (c *crc64NVME) Reset()              { *c = 0 }
func (c *crc64NVME) Sum(b []byte) []byte { return binary.BigEndian.AppendUint64(b, uint64(*c)) }

// Write leaves what cannot be folded to hash/crc64, which inverts the register on the way
// in and out.
func (c *crc64NVME) Write(p []byte) (int, error) {
	crc := uint64(*c)
	folded, n := lanes.FoldCRC64(^crc, p)
	if n > 0 {
		crc = crc64.Update(^uint64(0), nvmeTable(), folded[:])
	}
	*c = crc64NVME(crc64.Update(crc, nvmeTable(), p[n:]))
	return len(p), nil
}

const nvmeState = "nvme"

func (c *crc64NVME) MarshalBinary() ([]byte, error) { return c.Sum([]byte(nvmeState)), nil }

func (c *crc64NVME) UnmarshalBinary(state []byte) error {
	sum, ok := strings.CutPrefix(string(state), nvmeState)
	if !ok || len(sum) != crc64.Size {
		return errOtherState
	}
	*c = crc64NVME(binary.BigEndian.Uint64([]byte(sum)))
	return nil
}
