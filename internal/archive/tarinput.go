package archive

import (
	"context"
	"io"

	"github.com/kdigest/kdigest/queue"
)

// A tarInput counts a tar's uncompressed bytes.
type tarInput struct {
	from   io.Reader
	plain  *source // from, if that is not compressed
	file   *source // the same, if it is a regular file's and so can be skipped through
	offset int64
}

func (in *tarInput) Read(p []byte) (n int, err error) {
	n, err = in.from.Read(p)
	in.offset += int64(n)
	return n, err
}

// padding returns the distance to the next block.
func (in *tarInput) padding() int64 { return -in.offset & (blockSize - 1) }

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
	one  [1]byte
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

func (b *body) ReadByte() (byte, error) {
	_, err := io.ReadFull(b, b.one[:])
	return b.one[0], err
}

// finish passes over what is left. It also repeats any error that a Read has met.
func (b *body) finish() error {
	left := b.left
	b.left = 0
	if err := b.in.skip(left); err != nil {
		return err
	}
	return b.in.skip(b.in.padding())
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
