package archive

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/internal/linux/throttle"
	"github.com/kdigest/kdigest/queue"
	"golang.org/x/sys/unix"
)

const pageSize = 4096 // what O_DIRECT wants reads aligned to

// A source is one pass over an archive's own bytes, through a window. It keeps to the
// queue's options for the rate and the page cache.
type source struct {
	*Archive
	ctx     context.Context
	options queue.Options
	stream  io.Reader // nil for a regular file
	fd      int       // of a regular file
	cache   disk.Avoidance

	buffers buffers
	window  []byte
	start   int64 // of the window
	offset  int64 // of the next Read
	err     error // the first from the file itself, which a decoder might disguise
}

func (a *Archive) newSource(ctx context.Context, options queue.Options) *source {
	s := &source{Archive: a, ctx: ctx, options: options, stream: a.Stream()}
	if a.info == nil {
		s.cache.Doubtful = true
		return s
	}
	s.fd = int(a.file.Fd())
	unix.Fadvise(s.fd, 0, 0, unix.FADV_SEQUENTIAL)
	if options.Cache == queue.KeepCache {
		return s
	}
	if policy := disk.PolicyOf(s.fd); options.Cache == queue.DropCache {
		s.cache = policy.Drop(s.fd, disk.Whole(a.info.Size()))
	} else {
		s.cache = policy.BypassAndSpare(s.fd, disk.Whole(a.info.Size()))
	}
	if s.cache.Direct && disk.SetFlag(s.fd, unix.O_DIRECT, true) != nil {
		s.giveUpDirect()
	}
	return s
}

func (s *source) giveUpDirect() {
	s.cache.ThroughCache(s.fd)
	disk.SetFlag(s.fd, unix.O_DIRECT, false)
}

func (s *source) close() {
	s.cache.Restore(s.fd)
	s.buffers.close()
}

// at returns the bytes from an offset on, as far as the window goes.
func (s *source) at(offset int64) ([]byte, error) {
	if offset < s.start || offset >= s.start+int64(len(s.window)) {
		if s.err == nil {
			s.err = s.fill(offset)
		}
		if s.err != nil {
			return nil, s.err
		}
		if offset >= s.start+int64(len(s.window)) {
			return nil, io.EOF
		}
	}
	return s.window[offset-s.start:], nil
}

// fill moves the window. It is small after a jump, when only a header may be wanted,
// and doubles while the reads follow each other.
func (s *source) fill(offset int64) error {
	end, size := s.start+int64(len(s.window)), pageSize
	if s.stream != nil {
		size = windowSize
	} else if offset >= end && offset < end+pageSize {
		size = min(max(2*len(s.window)&^(pageSize-1), pageSize), windowSize)
	}
	if limit := s.options.Limit; limit != nil && s.stream == nil {
		size = min(size, max(limit.Burst()&^(pageSize-1), pageSize))
	}
	memory, err := s.buffers.next()
	if err != nil {
		return err
	}
	var n int
	if s.stream != nil {
		s.start = end
		n, err = io.ReadAtLeast(s.stream, memory, 1)
	} else if s.start = offset &^ (pageSize - 1); offset < s.info.Size() {
		n, err = s.readFile(memory[:size])
	}
	if s.window = memory[:n]; err != nil && err != io.EOF {
		return err
	}
	s.cache.Trim(s.fd, s.start)
	if s.options.Limit != nil {
		select {
		case <-time.After(time.Until(throttle.Charge(s.options.Limit, n))):
		case <-s.ctx.Done():
		}
	}
	return s.ctx.Err()
}

// readFile does not ask for what lies past the end, as O_DIRECT may refuse to say.
func (s *source) readFile(p []byte) (int, error) {
	for n, want := 0, int(min(int64(len(p)), s.info.Size()-s.start)); ; {
		got, err := unix.Pread(s.fd, p[n:], s.start+int64(n))
		switch n += max(got, 0); {
		case err == unix.EINTR:
		case err == unix.EINVAL && s.cache.Direct:
			s.giveUpDirect()
		case err != nil:
			return 0, &disk.ReadError{Offset: s.start + int64(n), Err: err}
		case n >= want:
			return want, nil
		case got == 0:
			return 0, errChanged
		}
	}
}

// ofTheFile reports whether a decoder has only passed on a source's error, which is no
// sign that the archive's bytes are damaged.
func ofTheFile(err error) bool {
	_, stored := errors.AsType[*disk.ReadError](err)
	_, streamed := errors.AsType[*fs.PathError](err)
	return stored || streamed || err == errChanged
}

func (s *source) Read(p []byte) (int, error) {
	b, err := s.at(s.offset)
	n := copy(p, b)
	s.offset += int64(n)
	return n, err
}

func (s *source) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, errors.New("an offset in the archive is negative")
	}
	for n < len(p) && err == nil {
		var b []byte
		b, err = s.at(offset + int64(n))
		n += copy(p[n:], b)
	}
	return n, err
}
