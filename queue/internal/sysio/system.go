// Package sysio is the seam between the queue and Linux. It has two halves, and tests
// replace both: a [System] for the calls that may wait, and a [Kernel] for the quick ones
// that can fail or that describe the storage.
//
// Start with [NewRing] or [NewPlain].
package sysio

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// A System carries out operations, in any order and at any time.
type System interface {
	// Submit takes an operation. Unless that completes at once, it is pending until a
	// Collect completes it.
	Submit(*Op)
	// Collect starts what was submitted and returns how many have completed. With
	// wait, it sleeps for up to a Tick until one does, or its Waker is woken.
	Collect(wait bool) (int, error)
	InFlight() int
	// Close cancels what it can, and reports whether nothing is left pending.
	Close() bool
}

// Tick bounds how late a waiting worker notices what does not wake it.
const Tick = 20 * time.Millisecond

type OpKind uint8

const (
	OpOpen OpKind = iota + 1
	OpStat
	OpRead
	OpPoll
	OpSend
	OpRecv
	OpClose
	OpCall // a function that makes several calls
	opKinds
)

// An Op is one system call's arguments and result. While it is pending, its buffer, its
// stat and what its call writes belong to the kernel or a helper.
type Op struct {
	Kind    OpKind
	Async   bool // worth running on another core
	Plain   bool // must not go through a ring
	Remote  bool // may be a round trip to a server or a daemon
	Pending bool
	FD      int
	Flags   int
	Dev     uint64 // the file system of a read
	Buf     []byte // for an open, the path and a NUL
	Offset  int64  // -1 for the file's position
	Stat    *FileStat
	Call    func()
	Res     int // or minus the errno
}

func (o *Op) Complete(res int) { o.Res, o.Pending = res, false }

func (o *Op) Err() error {
	if o.Res < 0 {
		return unix.Errno(-o.Res)
	}
	return nil
}

// Interrupted reports whether a failure is the ring's doing, not the file's. The ring
// cancels an operation when it cannot start a helper thread for it.
func (o *Op) Interrupted() bool {
	return !o.Plain && (o.Res == -int(unix.ECANCELED) || o.Res == -int(unix.EINTR))
}

// Limits are one worker's share of a run.
type Limits struct {
	Files       int // in flight
	Helpers     int // goroutines for slow calls, each of which is a thread
	RingThreads int // the kernel's own, for reads
	Cores       int // for asynchronous sends
}

// Counts is what a System has done. It leaves out what only asks about a file.
type Counts struct{ Operations, Calls int64 }

// NewRing returns a System on io_uring. It locks the goroutine to its thread for good.
func NewRing(l Limits, waker *Waker, counts *Counts) (System, error) {
	s, err := newUring(l, waker, counts)
	if err != nil {
		return nil, err
	}
	return &dispatcher{batched: s, ring: true, ringOpens: s.ring.NativeWorkers(), counts: counts, waker: waker, helpers: l.Helpers}, nil
}

// NewPlain returns a System that makes one system call for each operation.
func NewPlain(l Limits, waker *Waker, counts *Counts) System {
	return &dispatcher{batched: &plainSystem{counts: counts, waker: waker}, counts: counts, waker: waker, helpers: l.Helpers}
}

// RingCure says what a user can do about an error from [NewRing].
func RingCure(err error) string {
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

func assert(holds bool, invariant string) {
	if !holds {
		panic("sysio: broken invariant: " + invariant)
	}
}
