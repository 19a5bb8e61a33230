package archive

import (
	"context"
	"errors"
	"io"

	"github.com/kdigest/kdigest/queue"
)

// A tarInput counts a tar's uncompressed bytes, and notices their end: the library takes
// a cut between two members for the end of the archive.
type tarInput struct {
	from   io.Reader
	plain  *source // from, if that is not compressed
	file   *source // the same, if it is a regular file's and so can be skipped through
	unread []byte  // comes before from
	offset int64
	ended  bool
}

func (in *tarInput) Read(p []byte) (n int, err error) {
	if len(in.unread) > 0 {
		n = copy(p, in.unread)
		in.unread = in.unread[n:]
	} else {
		n, err = in.from.Read(p)
	}
	in.offset += int64(n)
	in.ended = in.ended || err == io.EOF && n < len(p)
	return n, err
}

// putBack makes the bytes that were read last the next.
func (in *tarInput) putBack(b []byte) { in.unread, in.offset = b, in.offset-int64(len(b)) }

// Seek only goes forward from the position, which is all that the library asks.
func (in *tarInput) Seek(by int64, whence int) (int64, error) {
	if in.file == nil || whence != io.SeekCurrent {
		return -1, errors.ErrUnsupported
	}
	return in.offset + by, in.skip(by)
}

func (in *tarInput) skip(n int64) error {
	switch {
	case n == 0:
	case in.file == nil:
		if _, err := io.CopyN(io.Discard, in, n); err != io.EOF {
			return err
		}
		return errCut
	case n > in.file.info.Size()-in.offset:
		return errCut
	default:
		in.offset += n
		in.file.offset = in.offset
	}
	return nil
}

// A body reads a member's bytes where they follow each other.
type body struct {
	in   *tarInput
	left int64
}

func (b *body) Read(p []byte) (n int, err error) {
	if b.left > 0 {
		n, err = b.in.Read(p[:min(int64(len(p)), b.left)])
	}
	if b.left -= int64(n); b.left == 0 {
		return n, io.EOF
	} else if err == io.EOF {
		err = errCut
	}
	return n, err
}

// A plainBody is hashed where the source has read it to.
type plainBody struct{ *body }

func (b plainBody) Lend(stopped <-chan struct{}) ([]byte, queue.Loan, error) {
	if b.left == 0 {
		return nil, nil, io.EOF
	}
	s := b.in.plain
	data, err := s.at(s.offset)
	if err == io.EOF {
		return nil, nil, errCut
	} else if err != nil {
		return nil, nil, err
	}
	loan := s.buffers.lend(stopped)
	if loan == nil {
		return nil, nil, context.Canceled
	}
	n := min(int64(len(data)), b.left)
	if s.offset, b.in.offset, b.left = s.offset+n, b.in.offset+n, b.left-n; b.left == 0 {
		err = io.EOF
	}
	return data[:n:n], loan, err
}
