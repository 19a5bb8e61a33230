package queue

import (
	"errors"
	"fmt"

	"github.com/kdigest/kdigest/digest"
	"golang.org/x/sys/unix"
)

// A sink is where a file's bytes go for one algorithm: a stream in the worker's
// batch, or an AF_ALG socket. This file has the engine's only back-end branches.
type sink struct {
	stream *digest.Stream // nil for a socket
	socket int
	op     op // the socket's one send or receive in flight
}

// hashers holds what finished files have left for reuse, by algorithm.
type hashers map[*digest.Algorithm]*hasherPool

type hasherPool struct {
	streams  []*digest.Stream
	sockets  []int
	listener *digest.Listener
}

func (h *hashers) of(a *digest.Algorithm) *hasherPool {
	p := (*h)[a]
	if p == nil {
		// A caller may make a new Algorithm for every job.
		if len(*h) > 32 || *h == nil {
			h.close()
		}
		p = new(hasherPool)
		(*h)[a] = p
	}
	return p
}

// close frees everything that no file is using.
func (h *hashers) close() {
	for _, p := range *h {
		for _, fd := range p.sockets {
			unix.Close(fd)
		}
		if p.listener != nil {
			p.listener.Close()
		}
	}
	*h = hashers{}
}

func (p *hasherPool) socket(a *digest.Algorithm) (fd int, err error) {
	if fd, ok := pop(&p.sockets); ok {
		return fd, nil
	}
	if p.listener == nil {
		if p.listener, err = a.Listen(); err != nil {
			return -1, err
		}
	}
	return p.listener.Accept()
}

// attach gives a file a sink for each algorithm.
func (w *worker) attach(f *file) error {
	for _, a := range f.Algorithms {
		pool := w.hashers.of(a)
		if a.BackendFor(f.size) == digest.Kernel {
			fd, err := pool.socket(a)
			if err == nil {
				f.sinks = append(f.sinks, sink{socket: fd})
				w.counts.Kernel = true
				continue
			}
			if a.Backend() == digest.Kernel {
				return err
			}
		}
		stream, ok := pop(&pool.streams)
		if !ok {
			stream = a.NewStream()
		}
		f.sinks = append(f.sinks, sink{stream: stream, socket: -1})
		w.counts.CPU = true
	}
	return nil
}

// detach takes back a file's idle sinks. A socket is reused only after its digest
// was received: any other would carry bytes into the next file's hash.
func (w *worker) detach(f *file) {
	for i := range f.sinks {
		switch s, pool := &f.sinks[i], w.hashers.of(f.Algorithms[i]); {
		case s.stream != nil:
			s.stream.Reset()
			pool.streams = append(pool.streams, s.stream)
		case s.op.kind == opRecv && s.op.res == len(s.op.buf):
			pool.sockets = append(pool.sockets, s.socket)
		default:
			s.closeSocket()
		}
	}
	f.sinks = f.sinks[:0]
}

func (s *sink) closeSocket() {
	if s.stream == nil {
		unix.Close(s.socket)
	}
}

func (f *file) inKernel() bool {
	for i := range f.sinks {
		if f.sinks[i].stream == nil {
			return true
		}
	}
	return false
}

func (f *file) sinksIdle() bool {
	for i := range f.sinks {
		if s := &f.sinks[i]; s.op.pending || s.stream != nil && s.stream.Busy() {
			return false
		}
	}
	return true
}

// feed gives the next bytes to idle sinks.
func (w *worker) feed(f *file, data []byte) {
	for i := range f.sinks {
		s := &f.sinks[i]
		if s.stream != nil {
			w.batch.Write(s.stream, data)
			continue
		}
		// A plain send hashes on this thread; an async one costs a wake-up.
		async := w.budget.cores > 1 && len(data) >= 16<<10
		s.op = op{kind: opSend, fd: s.socket, buf: data, flags: unix.MSG_MORE, async: async, plain: f.plain}
		w.sys.submit(&s.op)
	}
}

// sendError checks the last feed. After a short send the kernel has dropped the
// hash state, so sending the rest would hash only the rest.
func (f *file) sendError() error {
	for i := range f.sinks {
		if s := &f.sinks[i]; s.stream == nil {
			if err := s.op.incomplete("send"); err != nil {
				return err
			}
		}
	}
	return nil
}

var errShort = errors.New("cut short")

func (o *op) incomplete(name string) error {
	err := o.err()
	if err == nil && o.res != len(o.buf) {
		err = errShort
	}
	if err != nil {
		return fmt.Errorf("AF_ALG %s: %w", name, err)
	}
	return nil
}

// finishSinks ends the message. Sockets are idle; streams may be busy.
func (w *worker) finishSinks(f *file) {
	for i := range f.sinks {
		s := &f.sinks[i]
		if s.stream != nil {
			w.batch.End(s.stream)
			continue
		}
		s.op = op{kind: opRecv, fd: s.socket, buf: w.sums.bytes(f.Algorithms[i].Size()), plain: f.plain}
		w.sys.submit(&s.op)
	}
	f.phase = ending
}

// gather collects the digests from idle, finished sinks.
func (w *worker) gather(f *file) {
	f.Digests = w.sums.list(len(f.sinks))
	for i := range f.sinks {
		s, a := &f.sinks[i], f.Algorithms[i]
		if s.stream != nil {
			f.Digests[i] = s.stream.Sum(w.sums.bytes(a.Size())[:0])
			continue
		}
		if err := s.op.incomplete("recv"); err != nil {
			w.fail(f, "hash", err)
		}
		a.Normalize(s.op.buf)
		f.Digests[i] = s.op.buf
	}
}

// A sumArena cuts results' small slices from larger allocations.
type sumArena struct {
	data  []byte
	lists [][]byte
}

func (a *sumArena) bytes(n int) []byte  { return cut(&a.data, n, 2048) }
func (a *sumArena) list(n int) [][]byte { return cut(&a.lists, n, 64) }

func cut[T any](from *[]T, n, refill int) []T {
	if len(*from) < n {
		*from = make([]T, max(n, refill))
	}
	part := (*from)[:n:n]
	*from = (*from)[n:]
	return part
}
