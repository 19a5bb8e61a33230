package archive

import (
	"bufio"
	"compress/bzip2"
	"compress/flate"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/zstd"
)

const (
	methodStore     = 0
	methodDeflate   = 8
	methodDeflate64 = 9
	methodBzip2     = 12
	methodZstd      = 93
)

// newestVersion returns the most that a member of some method can ask of an extractor.
func newestVersion(method uint16) (version uint8, known bool) {
	switch method {
	case methodStore, methodDeflate, methodDeflate64, methodBzip2:
		return 46, true // unzip's own
	case methodZstd:
		return 63, true
	}
	return 0, false
}

// An unpacker keeps its decoders from one member of a zip to the next.
type unpacker struct {
	in        *bufio.Reader
	deflate   io.Reader
	deflate64 *deflate64
	zstd      *zstd.Decoder
}

func (u *unpacker) open(method uint16, packed *io.SectionReader) (_ io.Reader, err error) {
	if method == methodStore || packed.Size() == 0 { // some writers pack nothing into nothing
		return packed, nil
	}
	if u.in == nil {
		u.in = bufio.NewReaderSize(nil, 32<<10)
	}
	u.in.Reset(packed)
	switch method {
	case methodDeflate:
		if u.deflate == nil {
			u.deflate = flate.NewReader(u.in)
		}
		return u.deflate, u.deflate.(flate.Resetter).Reset(u.in, nil)
	case methodDeflate64:
		if u.deflate64 == nil {
			u.deflate64 = new(deflate64)
		}
		u.deflate64.reset(u.in)
		return u.deflate64, nil
	case methodBzip2:
		return bzip2.NewReader(u.in), nil
	}
	if u.zstd == nil {
		// With one goroutine it reads only when it is asked, and so never beside the walker.
		if u.zstd, err = newZstd(nil, zstd.WithDecoderConcurrency(1)); err != nil {
			return nil, err
		}
	}
	return u.zstd, u.zstd.Reset(u.in)
}

func (u *unpacker) close() {
	if u.zstd != nil {
		u.zstd.Close()
	}
}

// A zipContent holds a member to its size and its CRC.
type zipContent struct {
	from      io.Reader
	left      uint64
	crc, want uint32
	finish    func() error // the last check
}

func (z *zipContent) Read(p []byte) (int, error) {
	n, err := z.from.Read(p)
	if uint64(n) > z.left {
		return 0, errors.New("its data is damaged (it is longer than the archive says)")
	}
	z.left, z.crc = z.left-uint64(n), crc32.Update(z.crc, crc32.IEEETable, p[:n])
	switch {
	case err == nil || ofTheFile(err):
	case err == zstd.ErrWindowSizeExceeded || err == zstd.ErrDecoderSizeExceeded:
		err = errors.New("its zstd window is over the limit of 128 MiB")
	case err != io.EOF:
		err = fmt.Errorf("its data is damaged (%v)", err)
	case z.left > 0:
		err = errors.New("its data is damaged (it is shorter than the archive says)")
	case z.crc != z.want:
		err = errors.New("it fails the archive's own checksum")
	default:
		if failure := z.finish(); failure != nil {
			err = failure
		}
	}
	return n, err
}
