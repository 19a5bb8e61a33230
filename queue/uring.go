package queue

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
)

// A uringSystem batches operations on a ring.
type uringSystem struct {
	ring   *ring.Ring
	counts *Counts
	// table holds each operation in flight at its id. That also keeps the memory
	// which the kernel is using alive; the collector does not move it.
	table     []*op
	freeIDs   []uint64
	completed int // since the last collect
	ticking   bool
	timespec  ring.Timespec
	err       error
}

func newUring(b budget, counts *Counts) (*uringSystem, error) {
	// The thread is never unlocked. It ends with the goroutine, and takes the
	// ring's helper threads with it.
	runtime.LockOSThread()
	r, err := ring.New(min(4*b.depth, 256))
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
	r.SetMaxWorkers(16, b.cores) // older kernels keep their own limits
	return &uringSystem{ring: r, counts: counts, timespec: ring.Timespec{Nsec: tick.Nanoseconds()}}, nil
}

func (s *uringSystem) inFlight() int { return len(s.table) - len(s.freeIDs) }

func (s *uringSystem) submit(o *op) {
	s.counts.Operations++
	if o.plain || o.kind == opOpen && !s.ring.NativeWorkers() {
		s.counts.Calls++
		o.complete(perform(o))
		s.completed++
		return
	}
	o.pending = true
	id, ok := pop(&s.freeIDs)
	if !ok {
		id, s.table = uint64(len(s.table)), append(s.table, nil)
	}
	s.table[id] = o
	e := s.entry()
	switch o.kind {
	case opOpen:
		e.Openat(id, unix.AT_FDCWD, o.buf, o.flags)
	case opRead:
		e.Read(id, o.fd, o.buf, o.offset)
	case opPoll:
		e.PollAdd(id, o.fd, unix.POLLIN)
	case opSend:
		e.Send(id, o.fd, o.buf, o.flags)
	case opRecv:
		e.Recv(id, o.fd, o.buf, 0)
	case opClose:
		e.Close(id, o.fd)
	}
	if o.async {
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
	if s.err = err; called {
		s.counts.Calls++
	}
	for c, ok := s.ring.CQE(); ok; c, ok = s.ring.CQE() {
		switch c.UserData {
		case idIgnored:
		case idTick:
			s.ticking = false
		default:
			s.table[c.UserData].complete(int(c.Res))
			s.table[c.UserData] = nil
			s.freeIDs = append(s.freeIDs, c.UserData)
			s.completed++
		}
	}
}

func (s *uringSystem) collect(wait bool) (int, error) {
	if wait && !s.ticking {
		s.entry().Timeout(idTick, &s.timespec)
		s.ticking = true
	}
	s.enter(wait && s.completed == 0)
	n := s.completed
	s.completed = 0
	return n, s.err
}

func (s *uringSystem) close() bool {
	for s.inFlight() > 0 && s.err == nil {
		for id, o := range s.table {
			if o != nil && o.kind != opClose {
				s.entry().AsyncCancel(idIgnored, uint64(id))
			}
		}
		s.enter(false)
		if s.inFlight() > 0 {
			s.collect(true)
		}
	}
	s.ring.Close()
	return s.err == nil
}
