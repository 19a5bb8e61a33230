package queue

import (
	"errors"

	"github.com/kdigest/kdigest/queue/internal/sysio"
	"golang.org/x/sys/unix"
)

const (
	smallChunk = 32 << 10
	bigChunk   = 256 << 10
	maxAhead   = 4 // reads in flight for one file
)

// A source delivers a file's bytes in order, and knows where they end.
type source interface {
	// request starts reading what comes next, and reports whether it did anything.
	request(*reader, readAhead) bool
	// next returns the next bytes, which the caller must recycle, or a block without data
	// if there are none yet. Unless take is set, it only looks for the end or an error.
	// The end is io.EOF.
	next(r *reader, take bool) (block, error)
	// drain throws away what has been read, and reports whether nothing is in flight.
	drain() bool
	// resting reports whether it holds nothing of its worker's.
	resting() bool
}

var (
	errLimit      = errors.New("the extent's limit is reached")
	errUnseekable = errors.New("the file must be read as a stream")
)

// A block is some of a file's bytes, on loan.
type block struct {
	data  []byte
	owner interface{ recycle([]byte) }
}

// An readAhead is how the scheduler wants a file read just now.
type readAhead struct {
	blocks int  // how many the source may hold or have in flight
	lent   int  // how many more the sinks have
	files  int  // how many large ones the worker is reading
	big    bool // few files are being read, which leaves room in the CPU's cache
	async  bool // a core is free to do the copying
}

// A reader is what a worker lends to its sources.
type reader struct {
	sys        sysio.System
	kernel     sysio.Kernel
	small, big bufferPool
	windows    windows
	pace       pace
	waker      *sysio.Waker
}

// A read is one operation and its buffer.
type read struct {
	sysio.Op
	pool  *bufferPool // nil for a probe, which only looks for the end
	probe [1]byte
}

// allocate gives a read a buffer. It reports false if all are in use.
func (c *read) allocate(r *reader, big bool) (ok bool, err error) {
	pool := &r.small
	if big && r.big.available() {
		pool = &r.big
	}
	if c.Buf, err = pool.get(); c.Buf == nil {
		return false, err
	}
	c.pool = pool
	return true, nil
}

// lend turns a read that found bytes into a block.
func (c *read) lend() block {
	b := block{c.Buf[:c.Res], c.pool}
	c.pool = nil
	return b
}

func (c *read) discard() {
	assert(!c.Pending, "a buffer is not reused while the kernel has it")
	if c.pool != nil {
		c.pool.recycle(c.Buf)
		c.pool = nil
	}
}

// prepareRetry returns nil if a failed read is worth another try, and prepares for that.
func (d *descriptor) prepareRetry(k sysio.Kernel, c *sysio.Op) error {
	switch err := c.Err(); {
	case err == unix.EAGAIN && !d.blocking && !d.borrowed: // a ring before 5.12 honours O_NONBLOCK on files
		d.blocking = true
		return k.SetFlag(d.fd, unix.O_NONBLOCK, false)
	case err == unix.EAGAIN && !c.Plain, c.Interrupted(): // SCSI can refuse a ring again and again
		d.plain = true
	case err == unix.EINVAL && c.Flags&unix.O_DIRECT != 0:
		return d.giveUpDirect(k)
	default:
		return err
	}
	return nil
}
