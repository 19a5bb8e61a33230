package queue

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// A system carries out operations, in any order and at any time. It is the one
// seam under the state machine: a ring, plain system calls, or a test's fake.
type system interface {
	// submit takes an operation, which is pending until a collect completes it.
	submit(*op)
	// collect starts what was submitted and returns how many have completed. With
	// wait, it sleeps for up to a tick until one does.
	collect(wait bool) (int, error)
	inFlight() int
	// close cancels what it can, and reports whether nothing is left pending.
	close() bool
}

// tick bounds how late a waiting worker notices new jobs or a cancellation.
const tick = 20 * time.Millisecond

type opKind uint8

const (
	opOpen opKind = iota + 1
	opRead
	opPoll
	opSend
	opRecv
	opClose
)

// An op is one system call's arguments and result.
type op struct {
	kind    opKind
	async   bool // worth running on another core
	plain   bool // must not go through a ring
	pending bool
	fd      int
	flags   int
	buf     []byte // for an open, the path and a NUL
	offset  int64  // -1 for the file's position
	res     int    // or minus the errno
}

func (o *op) complete(res int) { o.res, o.pending = res, false }

func (o *op) err() error {
	if o.res < 0 {
		return unix.Errno(-o.res)
	}
	return nil
}

func newSystem(b budget, counts *Counts) (system, error) {
	if b.io != Sync {
		s, err := newUring(b, counts)
		if err == nil {
			counts.Uring = true
			return s, nil
		}
		if b.io == Uring {
			return nil, fmt.Errorf("cannot use io_uring: %w (%s)", err, uringCure(err))
		}
	}
	counts.Sync = true
	return &plainSystem{counts: counts}, nil
}

func uringCure(err error) string {
	switch {
	case errors.Is(err, unix.EPERM), errors.Is(err, unix.EACCES):
		return "a seccomp filter, as in Docker, or the sysctl kernel.io_uring_disabled forbids it; allow it there, or use sync I/O"
	case errors.Is(err, unix.ENOSYS):
		return "the kernel is too old or built without it, or a seccomp filter hides it; use sync I/O"
	case errors.Is(err, unix.ENOMEM):
		return "raise the locked-memory limit with `ulimit -l`, or use sync I/O"
	}
	return "use sync I/O"
}
