package queue

import (
	"slices"

	"github.com/kdigest/kdigest/internal/longpath"
	"golang.org/x/sys/unix"
)

// A plainSystem makes one system call for each operation.
type plainSystem struct {
	counts *Counts
	queued []*op
	cold   []*op // reads that found nothing in the page cache
	polls  []*op
	// blockingOnly is set once a file system has refused RWF_NOWAIT.
	blockingOnly bool
}

func (s *plainSystem) inFlight() int { return len(s.queued) + len(s.cold) + len(s.polls) }

func (s *plainSystem) submit(o *op) {
	o.pending = true
	s.counts.Operations++
	if o.kind == opPoll {
		s.polls = append(s.polls, o)
	} else {
		s.queued = append(s.queued, o)
	}
}

func (s *plainSystem) collect(wait bool) (int, error) {
	before := s.inFlight()
	for _, o := range s.queued {
		if !s.tryCached(o) {
			s.counts.Calls++
			o.complete(perform(o))
		}
	}
	s.queued = s.queued[:0]
	if wait {
		for _, o := range s.cold {
			s.counts.Calls++
			o.complete(perform(o))
		}
		s.cold = s.cold[:0]
	}
	s.poll(wait && s.inFlight() == before)
	return before - s.inFlight(), nil
}

// tryCached reads without waiting. A miss starts the kernel's read-ahead, so the
// disk gets a deep queue although the calls are made one by one. It reports
// whether the operation is dealt with.
func (s *plainSystem) tryCached(o *op) bool {
	if o.kind != opRead || o.offset < 0 || len(o.buf) == 1 || o.flags&unix.O_DIRECT != 0 || s.blockingOnly {
		return false
	}
	s.counts.Calls++
	n, err := unix.Preadv2(o.fd, [][]byte{o.buf}, o.offset, unix.RWF_NOWAIT)
	switch {
	case err == unix.EAGAIN:
		s.cold = append(s.cold, o)
		return true
	case err == nil && n > 0: // on Linux 5.10, 0 need not mean the end
		o.complete(n)
		return true
	}
	s.blockingOnly = err != nil
	return false
}

func (s *plainSystem) poll(wait bool) {
	if len(s.polls) == 0 {
		return
	}
	fds := make([]unix.PollFd, len(s.polls))
	for i, o := range s.polls {
		fds[i] = unix.PollFd{Fd: int32(o.fd), Events: unix.POLLIN}
	}
	timeout := 0
	if wait {
		timeout = int(tick.Milliseconds())
	}
	s.counts.Calls++
	_, err := unix.Poll(fds, timeout)
	for i, o := range s.polls {
		if fds[i].Revents != 0 || err != nil && err != unix.EINTR {
			o.complete(result(int(fds[i].Revents), err))
		}
	}
	s.polls = slices.DeleteFunc(s.polls, func(o *op) bool { return !o.pending })
}

func (s *plainSystem) close() bool {
	for _, o := range slices.Concat(s.queued, s.cold, s.polls) {
		o.complete(-int(unix.ECANCELED))
	}
	return true
}

// perform makes an operation's system call. It does not do polls.
func perform(o *op) int {
	for {
		var n int
		var err error
		switch {
		case o.kind == opOpen:
			n, err = longpath.Open(string(o.buf[:len(o.buf)-1]), o.flags)
		case o.kind == opClose:
			return result(0, unix.Close(o.fd))
		case o.kind == opSend:
			n, err = unix.SendmsgN(o.fd, o.buf, nil, nil, o.flags)
			return result(n, err)
		case o.kind == opRecv || o.offset < 0:
			n, err = unix.Read(o.fd, o.buf)
		default:
			n, err = unix.Pread(o.fd, o.buf, o.offset)
		}
		if err != unix.EINTR {
			return result(n, err)
		}
	}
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
