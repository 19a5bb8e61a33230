package archive

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/kdigest/kdigest/internal/format/filetype"
	"github.com/klauspost/compress/zstd"
)

// maxWindow is what the zstd command allows unless it is told otherwise.
const maxWindow = 128 << 20

var errTrailing = errors.New("other data follows the end of the archive, as when two are joined; it has not been checked")

// A decompressor reads one compressed stream after another, to the last one's checksum.
// Zeros may follow that, as a tape's last record is filled up.
type decompressor struct {
	archive *Archive
	in      *bufio.Reader
	out     io.Reader
	close   func()
	err     error
}

func newDecompressor(s *source) (_ *decompressor, err error) {
	d := &decompressor{archive: s.Archive, in: bufio.NewReaderSize(s, 32<<10), close: func() {}}
	switch s.format {
	case filetype.Gzip:
		streams := &gzipStreams{in: d.in}
		d.out, err = streams, streams.next()
	case filetype.Bzip2:
		d.out = newBzip2Streams(d.in)
	case filetype.Xz:
		x, err := startXz(d.in)
		if err != nil {
			return nil, err
		}
		d.out, d.close = x, x.close
	default:
		var z *zstd.Decoder
		if z, err = newZstd(&zstdFrames{in: d.in}); err == nil {
			d.out, d.close = z, z.Close
		}
	}
	return d, d.explain(err)
}

func newZstd(r io.Reader, options ...zstd.DOption) (*zstd.Decoder, error) {
	return zstd.NewReader(r, append(options, zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderMaxMemory(maxWindow))...)
}

func (d *decompressor) Read(p []byte) (n int, err error) {
	if d.err == nil {
		n, err = d.out.Read(p)
		d.err = d.explain(err)
	}
	return n, d.err
}

func (d *decompressor) explain(err error) error {
	switch err {
	case nil, errTrailing:
		return err
	case io.ErrUnexpectedEOF:
		return errCut
	case io.EOF:
		d.close()
		if err := onlyZeros(d.in); err != nil {
			return err
		}
		return io.EOF
	case zstd.ErrWindowSizeExceeded, zstd.ErrDecoderSizeExceeded:
		return errors.New("it is damaged, or its zstd window is over the limit of 128 MiB; " + d.archive.pipe("zstd -dc --long=31 "))
	}
	if _, isXz := errors.AsType[xzError](err); isXz {
		return fmt.Errorf("xz cannot unpack it to the end, and damage may lie in members before this point (%w)", err)
	}
	if ofTheFile(err) {
		return err
	}
	return fmt.Errorf("the compressed data is damaged, perhaps in members before this point (%w)", err)
}

// onlyZeros reads to the end.
func onlyZeros(r io.Reader) error {
	for b := make([]byte, 16<<10); ; {
		switch n, err := r.Read(b); {
		case !allZero(b[:n]):
			return errTrailing
		case err == io.EOF:
			return nil
		case err != nil:
			return err
		}
	}
}
