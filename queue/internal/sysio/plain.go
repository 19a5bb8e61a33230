package sysio

import (
	"slices"
	"time"
	"unsafe"

	"github.com/kdigest/kdigest/internal/linux/longpath"
	"golang.org/x/sys/unix"
)

// A plainSystem makes one system call for each operation.
type plainSystem struct {
	counts *Counts
	waker  *Waker
	queued []*Op
	cold   []*Op // reads that found nothing in the page cache
	polls  []*Op
	// blockingOnly holds the file systems that have refused RWF_NOWAIT.
	blockingOnly map[uint64]bool
}

func (s *plainSystem) InFlight() int { return len(s.queued) + len(s.cold) + len(s.polls) }

func (s *plainSystem) Submit(o *Op) {
	o.Pending = true
	if o.Kind == OpPoll {
		s.polls = append(s.polls, o)
	} else {
		s.queued = append(s.queued, o)
	}
}

func (s *plainSystem) Collect(wait bool) (int, error) {
	before := s.InFlight()
	for _, o := range s.queued {
		if !s.tryCached(o) {
			s.counts.Calls++
			o.Complete(Perform(o))
		}
	}
	s.queued = s.queued[:0]
	if wait {
		for _, o := range s.cold {
			s.counts.Calls++
			o.Complete(Perform(o))
		}
		s.cold = s.cold[:0]
	}
	switch {
	case len(s.polls) == 0:
	case wait && s.InFlight() == before:
		s.waker.during(func(eventfd int) { s.poll(eventfd, Tick) })
	default:
		s.poll(-1, 0)
	}
	return before - s.InFlight(), nil
}

// tryCached reads without waiting. A miss starts the kernel's read-ahead, so the
// disk gets a deep queue although the calls are made one by one. It reports
// whether the operation is dealt with.
func (s *plainSystem) tryCached(o *Op) bool {
	if o.Kind != OpRead || o.Offset < 0 || len(o.Buf) == 1 || o.Flags&unix.O_DIRECT != 0 || s.blockingOnly[o.Dev] {
		return false
	}
	s.counts.Calls++
	n, err := unix.Preadv2(o.FD, [][]byte{o.Buf}, o.Offset, unix.RWF_NOWAIT)
	switch {
	case err == unix.EAGAIN:
		s.cold = append(s.cold, o)
		return true
	case err == nil && n > 0: // on Linux 5.10, 0 need not mean the end
		o.Complete(n)
		return true
	case err == unix.EOPNOTSUPP || err == unix.ENOSYS || err == unix.EINVAL:
		if s.blockingOnly == nil {
			s.blockingOnly = map[uint64]bool{}
		}
		s.blockingOnly[o.Dev] = true
	}
	return false
}

func (s *plainSystem) poll(eventfd int, timeout time.Duration) {
	fds := make([]unix.PollFd, 0, len(s.polls)+1)
	for _, o := range s.polls {
		fds = append(fds, unix.PollFd{Fd: int32(o.FD), Events: unix.POLLIN})
	}
	fds = append(fds, unix.PollFd{Fd: int32(eventfd), Events: unix.POLLIN}) // ignored if negative
	s.counts.Calls++
	_, err := unix.Poll(fds, int(timeout.Milliseconds()))
	if fds[len(s.polls)].Revents != 0 {
		s.waker.clear()
	}
	for i, o := range s.polls {
		if fds[i].Revents != 0 || err != nil && err != unix.EINTR {
			o.Complete(result(int(fds[i].Revents), err))
		}
	}
	s.polls = slices.DeleteFunc(s.polls, func(o *Op) bool { return !o.Pending })
}

func (s *plainSystem) Close() bool {
	for _, o := range slices.Concat(s.queued, s.cold, s.polls) {
		o.Complete(-int(unix.ECANCELED))
	}
	return true
}

// Perform makes an operation's system call. It does not do polls.
func Perform(o *Op) int {
	for {
		var n int
		var err error
		switch {
		case o.Kind == OpOpen && len(o.Buf) <= unix.PathMax:
			n, err = openTerminated(o.Buf, o.Flags)
		case o.Kind == OpOpen:
			n, err = longpath.Open(string(o.Buf[:len(o.Buf)-1]), o.Flags)
		case o.Kind == OpStat:
			*o.Stat, err = StatOf(o.FD)
		case o.Kind == OpCall:
			o.Call()
		case o.Kind == OpClose:
			return result(0, unix.Close(o.FD))
		case o.Kind == OpSend:
			n, err = unix.SendmsgN(o.FD, o.Buf, nil, nil, o.Flags)
			return result(n, err)
		case o.Kind == OpRecv || o.Offset < 0:
			n, err = unix.Read(o.FD, o.Buf)
		default:
			n, err = unix.Pread(o.FD, o.Buf, o.Offset)
		}
		if err != unix.EINTR {
			return result(n, err)
		}
	}
}

// openTerminated spares the two copies that a string would need.
func openTerminated(path []byte, flags int) (int, error) {
	cwd := unix.AT_FDCWD
	fd, _, errno := unix.Syscall6(unix.SYS_OPENAT, uintptr(cwd), uintptr(unsafe.Pointer(&path[0])), uintptr(flags), 0, 0, 0)
	if errno != 0 {
		return -1, errno
	}
	return int(fd), nil
}

func result(n int, err error) int {
	if err == nil {
		return n
	}
	if errno, ok := err.(unix.Errno); ok {
		return -int(errno)
	}
	return -int(unix.EIO)
}
