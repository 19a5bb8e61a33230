package queue

import (
	"io"
	"sync"
	"sync/atomic"

	"github.com/kdigest/kdigest/queue/internal/sysio"
)

// This file hashes what a job's reader gives. The feeder reads it into slabs, which
// small jobs share, while the workers hash.

const (
	slabSize  = 256 << 10
	mostSlabs = 32
	slabAlign = 64 // a cache line, so that no two cores share one
)

// A slab goes back to its pool once nobody holds any of it.
type slab struct {
	slabs   *slabPool
	bytes   []byte
	holders atomic.Int32
}

func (s *slab) recycle([]byte) {
	if s.holders.Add(-1) == 0 {
		s.slabs.free <- s
	}
}

// A slabPool is the feeder's slabs.
type slabPool struct {
	free    chan *slab
	made    int
	current *slab
	used    int   // of current
	loan    *loan // the last from a lender
}

// room returns the unused end of the current slab, or nil if the run stops first.
func (r *slabPool) room(stopped <-chan struct{}) []byte {
	if r.current != nil && r.used < slabSize {
		return r.current.bytes[r.used:]
	}
	if r.current != nil {
		r.current.recycle(nil)
	}
	if r.made == 0 {
		r.free = make(chan *slab, mostSlabs)
	}
	if len(r.free) == 0 && r.made < mostSlabs {
		r.made++
		r.free <- &slab{slabs: r, bytes: make([]byte, slabSize)}
	}
	select {
	case r.current = <-r.free:
	case <-stopped:
		return nil
	}
	r.current.holders.Store(1)
	r.used = 0
	return r.current.bytes
}

// lend makes a block of the start of the room.
func (r *slabPool) lend(room []byte) block {
	r.current.holders.Add(1)
	r.used += (len(room) + slabAlign - 1) &^ (slabAlign - 1)
	return block{room, r.current}
}

// A supply is a source that the feeder fills.
type supply struct {
	mu     sync.Mutex
	blocks []block
	first  [2]block     // enough for most
	err    error        // follows the blocks
	waiter *sysio.Waker // of a worker that found it empty
	closed bool         // the job has its result
	quiet  bool         // it wakes no worker; only the feeder looks
}

// supply adds a job that has a reader, and reads that to its end. It reports whether
// the run goes on.
func (r *run) supply(job Job) bool {
	s := new(supply)
	s.blocks = s.first[:0]
	lender, _ := job.Reader.(Lender)
	for pushed := false; ; {
		var b block
		var err error
		if lender != nil {
			b, err = r.borrow(lender, s)
		} else if room := r.slabs.room(r.halted); room == nil {
			return false
		} else {
			var n int
			n, err = fill(job.Reader, room)
			b = r.slabs.lend(room[:n])
		}
		s.add(b, err)
		if !pushed && !r.push(job, s) {
			return false
		}
		pushed = true
		if err != nil || r.stopped.Load() {
			return err != nil
		}
	}
}

// A Lender is a [Job.Reader] that has its bytes in memory, and so saves a copy. Its job's
// result may wait until the jobs end, or a later one borrows from another buffer.
type Lender interface {
	// Lend returns the next bytes, if any, and io.EOF with or after the last. It may wait
	// for a buffer to come back, until stopped is closed.
	Lend(stopped <-chan struct{}) ([]byte, Loan, error)
}

// A Loan is the buffer that some bytes lie in. Loans are compared, so make it a pointer.
type Loan interface {
	// Return ends one loan, from any goroutine. A run that stops may keep some.
	Return()
}

// A loan is a lender's buffer, as the owner of blocks.
type loan struct{ Loan }

func (l *loan) recycle([]byte) {
	if l.Loan != nil {
		l.Return()
	}
}

// borrow takes a lender's next bytes. The jobs that lie whole in one buffer wake a worker
// once between them, which also fills its lanes.
func (r *run) borrow(from Lender, s *supply) (block, error) {
	data, buffer, err := from.Lend(r.halted)
	if buffer == nil {
		return block{nil, new(loan)}, err
	}
	if r.slabs.loan != nil && r.slabs.loan.Loan == buffer {
		s.quiet = err != nil
	} else {
		r.slabs.loan = &loan{buffer}
		r.mu.Lock()
		r.announce()
		r.mu.Unlock()
	}
	return block{data, r.slabs.loan}, err
}

// fill is io.ReadFull, but keeps the end apart from a reader's own io.ErrUnexpectedEOF.
func fill(from io.Reader, room []byte) (n int, err error) {
	for n < len(room) && err == nil {
		var more int
		more, err = from.Read(room[n:])
		n += more
	}
	return n, err
}

func (s *supply) add(b block, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = err
	if s.closed || len(b.data) == 0 {
		b.owner.recycle(b.data)
	} else {
		s.blocks = append(s.blocks, b)
	}
	if s.waiter != nil {
		s.waiter.Wake()
		s.waiter = nil
	}
}

func (s *supply) next(r *reader, take bool) (b block, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(s.blocks) == 0:
		s.waiter = r.waker
		return block{}, s.err
	case take:
		b, s.blocks = s.blocks[0], s.blocks[1:]
	}
	return b, nil
}

func (*supply) request(*reader, readAhead) bool { return false }
func (*supply) resting() bool                   { return true }

// drain keeps the blocks, which cannot be had again, for an attempt that has yet to take any.
func (*supply) drain() bool { return true }

// close throws away what is left, and what is yet to come.
func (s *supply) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.blocks {
		b.owner.recycle(b.data)
	}
	s.blocks, s.closed = nil, true
}
