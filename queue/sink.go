package queue

import (
	"errors"
	"fmt"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/queue/internal/sysio"
	"golang.org/x/sys/unix"
)

// This file has the engine's only branches on the back end.

// A sink takes a file's bytes for one algorithm.
type sink interface {
	// backlog returns how many of the latest blocks it still uses, and whether it is too
	// full for another. An end that it is working on counts as a block.
	backlog() (blocks int, full bool)
	write(h *hasher, data []byte) error
	// end marks the end of the message. It reports false if it is too early for that.
	end(*hasher) bool
	// sum returns the digest, once it has ended and has no backlog.
	sum(*hasher) ([]byte, error)
	// release gives it up, in any state, unless the kernel is still working on it.
	release(*hasher)
}

// A demand is what jobs ask of the back ends.
type demand struct {
	sockets int  // the most that one job needs
	cpu     bool // the workers' own threads will hash
}

func (d *demand) add(job Job) {
	sockets := 0
	for _, a := range job.Algorithms {
		if a.Backend() == digest.Kernel {
			sockets++
		}
	}
	d.sockets, d.cpu = max(d.sockets, sockets), d.cpu || sockets < len(job.Algorithms)
}

// A hasher is what a worker lends to its sinks.
type hasher struct {
	sys        sysio.System
	kernel     sysio.Kernel
	counts     *Counts
	asyncSends bool // there are other cores for them
	// A fault in a mapped window spoils batch, so what cannot be read again is kept apart.
	batch, apart digest.Batch
	pools        map[*digest.Algorithm]*sinkPool
	sums         sumArena
}

// A sinkPool holds what finished files have left for reuse.
type sinkPool struct {
	lanes    []*laneSink
	sockets  []*socketSink
	listener *digest.Listener
}

func (h *hasher) pool(a *digest.Algorithm) *sinkPool {
	p := h.pools[a]
	if p == nil {
		// A caller may make a new Algorithm for every job.
		if len(h.pools) > 32 || h.pools == nil {
			h.emptyPools()
		}
		p = new(sinkPool)
		h.pools[a] = p
	}
	return p
}

// emptyPools frees everything that no file is using.
func (h *hasher) emptyPools() {
	for _, p := range h.pools {
		for _, s := range p.sockets {
			h.kernel.Close(s.fd)
		}
		if p.listener != nil {
			p.listener.Close()
		}
	}
	h.pools = map[*digest.Algorithm]*sinkPool{}
}

// newSink returns an empty sink for about that many bytes.
func (h *hasher) newSink(a *digest.Algorithm, size int64, repeatable bool) (sink, error) {
	if a.BackendFor(size) == digest.Kernel {
		s, err := h.newSocket(a)
		if err == nil {
			// The ring may cancel an async send, and then the file must start over.
			s.async, h.counts.Kernel = h.asyncSends && repeatable, true
			return s, nil
		}
		if a.Backend() == digest.Kernel {
			return nil, err
		}
	}
	h.counts.CPU = true
	s, ok := pop(&h.pool(a).lanes)
	if !ok {
		s = &laneSink{algorithm: a, stream: a.NewStream()}
	}
	s.apart = !repeatable
	return s, nil
}

// A laneSink is a stream in its worker's batch.
type laneSink struct {
	algorithm *digest.Algorithm
	stream    *digest.Stream
	apart     bool
}

func (s *laneSink) batch(h *hasher) *digest.Batch {
	if s.apart {
		return &h.apart
	}
	return &h.batch
}

// laneOf returns nil for a sink that is hashed elsewhere than on the worker's thread.
func laneOf(s sink) *laneSink {
	lane, _ := s.(*laneSink)
	return lane
}

func (s *laneSink) backlog() (int, bool) {
	if s.stream.Busy() {
		return 1, true
	}
	return 0, false
}

func (s *laneSink) write(h *hasher, data []byte) error {
	s.batch(h).Write(s.stream, data)
	return nil
}

// end is never early, which lets the padding follow the data through a lane.
func (s *laneSink) end(h *hasher) bool {
	s.batch(h).End(s.stream)
	return true
}

func (s *laneSink) sum(h *hasher) ([]byte, error) {
	return s.stream.Sum(h.sums.bytes(s.algorithm.Size())[:0]), nil
}

func (s *laneSink) release(h *hasher) {
	if !s.stream.Busy() {
		s.stream.Reset()
		p := h.pool(s.algorithm)
		p.lanes = append(p.lanes, s)
	}
}

// A socketSink is an AF_ALG socket, with at most one send or receive in flight.
type socketSink struct {
	algorithm *digest.Algorithm
	fd        int
	async     bool
	last      sysio.Op
}

func (h *hasher) newSocket(a *digest.Algorithm) (s *socketSink, err error) {
	p := h.pool(a)
	if s, ok := pop(&p.sockets); ok {
		return s, nil
	}
	if p.listener == nil {
		if p.listener, err = a.Listen(); err != nil {
			return nil, err
		}
	}
	fd, err := h.kernel.Accept(p.listener)
	return &socketSink{algorithm: a, fd: fd}, err
}

func (s *socketSink) backlog() (int, bool) {
	if s.last.Pending {
		return 1, true
	}
	return 0, false
}

var errShort = errors.New("cut short")

// failure checks the last operation. After a short send the kernel has dropped the
// hash state, so sending the rest would hash only the rest.
func (s *socketSink) failure() error {
	assert(!s.last.Pending, "a socket has one operation in flight")
	err := s.last.Err()
	switch {
	case err == nil && s.last.Res == len(s.last.Buf):
		return nil
	case err == nil:
		err = errShort
	}
	if s.last.Kind == sysio.OpRecv {
		return fmt.Errorf("AF_ALG recv: %w", err)
	}
	return fmt.Errorf("AF_ALG send: %w", err)
}

func (s *socketSink) write(h *hasher, data []byte) error {
	if err := s.failure(); err != nil {
		return err
	}
	// A plain send hashes on this thread; an async one costs a wake-up.
	s.last = sysio.Op{Kind: sysio.OpSend, FD: s.fd, Buf: data, Flags: unix.MSG_MORE, Async: s.async && len(data) >= 16<<10}
	h.sys.Submit(&s.last)
	return nil
}

// end leaves a failed send in place, for sum to report.
func (s *socketSink) end(h *hasher) bool {
	if s.last.Pending {
		return false
	}
	if s.failure() == nil {
		s.last = sysio.Op{Kind: sysio.OpRecv, FD: s.fd, Buf: h.sums.bytes(s.algorithm.Size())}
		h.sys.Submit(&s.last)
	}
	return true
}

func (s *socketSink) sum(*hasher) ([]byte, error) {
	if err := s.failure(); err != nil {
		return nil, err
	}
	assert(s.last.Kind == sysio.OpRecv, "a sum follows the end")
	s.algorithm.Normalize(s.last.Buf)
	return s.last.Buf, nil
}

// release keeps a socket only after its digest was received: any other would carry
// bytes into the next file's hash.
func (s *socketSink) release(h *hasher) {
	if s.last.Kind != sysio.OpRecv || s.last.Pending || s.failure() != nil {
		h.kernel.Close(s.fd)
		return
	}
	s.last = sysio.Op{}
	p := h.pool(s.algorithm)
	p.sockets = append(p.sockets, s)
}
