package sysio

import (
	"math"
	"runtime"

	"github.com/kdigest/kdigest/ring"
	"golang.org/x/sys/unix"
)

// Completions with these ids belong to no operation.
const (
	idTick    = math.MaxUint64
	idIgnored = math.MaxUint64 - 1
	idWake    = math.MaxUint64 - 2
)

// A uringSystem batches operations on a ring.
type uringSystem struct {
	ring   *ring.Ring
	counts *Counts
	waker  *Waker
	// table holds each operation in flight at its id. That also keeps the memory
	// which the kernel is using alive; the collector does not move it.
	table              []*Op
	freeIDs            []uint64
	completed          int  // since the last collect
	ticking, listening bool // a timeout is in flight, and a poll of the waker
	timespec           ring.Timespec
	err                error
}

// lockMortalThread locks the goroutine to a thread that will end with it, which is any
// but the main one: Go parks that for good. To get off it, the goroutine yields it to
// another that sits there meanwhile. The scheduler may seat that one elsewhere.
func lockMortalThread() {
	runtime.LockOSThread()
	for tries := 64; tries > 0 && unix.Gettid() == unix.Getpid(); tries-- {
		runtime.UnlockOSThread()
		seated, moved := make(chan struct{}), make(chan struct{})
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			close(seated)
			<-moved
		}()
		<-seated
		runtime.LockOSThread()
		close(moved)
	}
}

func newUring(l Limits, waker *Waker, counts *Counts) (*uringSystem, error) {
	// The thread is never unlocked. When it ends, it takes the ring's helper
	// threads with it; closing the ring leaves one of them.
	lockMortalThread()
	r, err := ring.New(min(4*l.Files, 256))
	if err != nil {
		runtime.UnlockOSThread()
		return nil, err
	}
	// A filter may allow a ring to be set up, and not to be entered.
	r.SQE().AsyncCancel(idIgnored, idTick)
	if _, err := r.Enter(false); err != nil {
		r.Close()
		return nil, err
	}
	r.SetMaxWorkers(l.RingThreads, l.Cores) // older kernels keep their own limits
	return &uringSystem{ring: r, waker: waker, counts: counts, timespec: ring.Timespec{Nsec: Tick.Nanoseconds()}}, nil
}

func (s *uringSystem) InFlight() int { return len(s.table) - len(s.freeIDs) }

func (s *uringSystem) Submit(o *Op) {
	o.Pending = true
	id := uint64(len(s.table))
	if n := len(s.freeIDs); n > 0 {
		id, s.freeIDs = s.freeIDs[n-1], s.freeIDs[:n-1]
	} else {
		s.table = append(s.table, nil)
	}
	s.table[id] = o
	e := s.entry()
	switch o.Kind {
	case OpOpen:
		e.Openat(id, unix.AT_FDCWD, o.Buf, o.Flags)
	case OpRead:
		e.Read(id, o.FD, o.Buf, o.Offset)
	case OpPoll:
		e.PollAdd(id, o.FD, unix.POLLIN)
	case OpSend:
		e.Send(id, o.FD, o.Buf, o.Flags)
	case OpRecv:
		e.Recv(id, o.FD, o.Buf, 0)
	case OpClose:
		e.Close(id, o.FD)
	default:
		assert(false, "the ring is given only what it can do")
	}
	if o.Async {
		e.Async()
	}
}

// entry returns a free SQE, or a dummy once the ring has failed.
func (s *uringSystem) entry() *ring.SQE {
	for s.err == nil {
		if e := s.ring.SQE(); e != nil {
			return e
		}
		s.enter(false)
	}
	return new(ring.SQE)
}

func (s *uringSystem) enter(wait bool) {
	if s.err != nil {
		return
	}
	called, err := s.ring.Enter(wait)
	s.err = err
	if called {
		s.counts.Calls++
	}
	for c, ok := s.ring.CQE(); ok; c, ok = s.ring.CQE() {
		switch c.UserData {
		case idIgnored:
		case idTick:
			s.ticking = false
		case idWake:
			s.listening = false
			s.waker.clear()
		default:
			s.table[c.UserData].Complete(int(c.Res))
			s.table[c.UserData] = nil
			s.freeIDs = append(s.freeIDs, c.UserData)
			s.completed++
		}
	}
}

// sleep submits, and waits for a completion, a tick or the waker.
func (s *uringSystem) sleep(eventfd int) {
	if !s.ticking {
		s.entry().Timeout(idTick, &s.timespec)
		s.ticking = true
	}
	if !s.listening && eventfd >= 0 {
		s.entry().PollAdd(idWake, eventfd, unix.POLLIN)
		s.listening = true
	}
	s.enter(s.completed == 0)
}

func (s *uringSystem) Collect(wait bool) (int, error) {
	if wait {
		s.waker.during(s.sleep)
	} else {
		s.enter(false)
	}
	n := s.completed
	s.completed = 0
	return n, s.err
}

func (s *uringSystem) Close() bool {
	for s.InFlight() > 0 && s.err == nil {
		for id, o := range s.table {
			if o != nil && o.Kind != OpClose {
				s.entry().AsyncCancel(idIgnored, uint64(id))
			}
		}
		s.enter(false)
		if s.InFlight() > 0 {
			s.Collect(true)
		}
	}
	s.ring.Close()
	return s.err == nil
}
