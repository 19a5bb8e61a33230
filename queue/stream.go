package queue

import (
	"io"

	"github.com/kdigest/kdigest/queue/internal/sysio"
	"golang.org/x/sys/unix"
)

// A stream is a source that reads from the descriptor's position, one read at a time,
// until one returns nothing.
type stream struct {
	d *descriptor
	// polled is set if each read waits for a poll. A FIFO that has had no writer yet
	// would read as an empty file.
	polled, fifo bool
	current      read // or a poll, or nothing
	readable     bool
	left         int64 // the most that it may take, as another process may want the rest
	err          error // final
}

func newStream(d *descriptor, kind uint32, most int64) *stream {
	// Where a file has a position, a ring read that had to wait may leave it unmoved.
	d.plain = d.plain || kind != unix.S_IFIFO && kind != unix.S_IFSOCK
	return &stream{d: d, left: most, polled: kind != unix.S_IFREG && kind != unix.S_IFBLK, fifo: kind == unix.S_IFIFO}
}

func (s *stream) resting() bool { return s.current.Kind == 0 }

func (s *stream) drain() bool {
	if !s.current.Pending {
		s.current.discard()
		s.current.Kind = 0
	}
	return s.resting()
}

func (s *stream) next(r *reader, take bool) (b block, err error) {
	switch c := &s.current; {
	case s.resting() || c.Pending:
		return block{}, s.err
	case c.Kind == sysio.OpPoll && (c.Res >= 0 || !s.fifo): // a device that cannot be polled is just read
		s.readable = true
	case c.Kind == sysio.OpPoll && c.Interrupted(), s.polled && c.Err() == unix.EAGAIN:
	case c.Kind == sysio.OpPoll:
		s.err = c.Err()
	case c.Res < 0:
		s.err = s.d.prepareRetry(r.kernel, &c.Op)
	case c.Res == 0:
		s.err = io.EOF
	case !take:
		return block{}, nil
	default:
		b = c.lend()
		s.left -= int64(len(b.data))
		r.pace.charge(int64(len(b.data)))
	}
	s.drain()
	return b, s.err
}

func (s *stream) request(r *reader, a readAhead) bool {
	c := &s.current
	if s.err != nil || !s.resting() || a.blocks <= 0 || !r.pace.allows() {
		return false
	}
	if s.polled && !s.readable {
		c.Op = sysio.Op{Kind: sysio.OpPoll, FD: s.d.fd}
		r.sys.Submit(&c.Op)
		return true
	}
	s.d.prepareRead(&c.Op, -1)
	var ok bool
	if ok, s.err = c.allocate(r, a.big); !ok {
		c.Kind = 0
		return s.err != nil
	}
	s.readable, c.Buf = false, c.Buf[:min(int64(len(c.Buf)), s.left)]
	r.sys.Submit(&c.Op)
	return true
}
