package queue

import (
	"sync/atomic"

	"github.com/kdigest/kdigest/digest"
	"golang.org/x/sys/unix"
)

// This file lets idle workers help with one file, if its hash is a tree. Each gets
// a part, which goes through the state machine as a file of its own. A part that
// fails is ignored: the owner reads that stretch itself, and meets the cause.

// leastPart is how long a part must be to repay waking a worker.
const leastPart = 8 * digest.PartSize

// A part is a stretch of another worker's file.
type part struct {
	end    int64
	stream *digest.Stream // nil if it fell short
	done   atomic.Bool
}

// split shares what is left of a file with the workers that have no long one.
func (w *worker) split(f *file) {
	// The wait for the first chunks lets other long files show themselves.
	if !w.spareCore || f.limit != 0 || f.pos < bigChunk || !f.long() || f.size-f.next < 3*leastPart ||
		w.Cache != KeepCache || f.gate != nil || len(f.sinks) != 1 || f.inKernel() || f.whole {
		return
	}
	if f.whole = f.sinks[0].stream.Part(0) == nil; f.whole {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	var idle []*seat
	for _, s := range w.seats {
		if s != w.seat && s.long == 0 && int64(len(idle)+3)*leastPart <= f.size-f.next && !w.stopped.Load() {
			idle = append(idle, s)
		}
	}
	length := (f.size - f.next - 1) / int64(len(idle)+1) &^ (digest.PartSize - 1)
	start := (f.next + length) &^ (digest.PartSize - 1)
	for _, s := range idle {
		fd, err := unix.FcntlInt(uintptr(f.fd), unix.F_DUPFD_CLOEXEC, 0)
		if f.whole = err != nil; f.whole {
			return
		}
		if f.limit == 0 {
			f.limit = start
		}
		p := w.newFile(&task{Result: Result{Job: f.Job}}, f.seq)
		p.fd, p.stat, p.phase, p.part = fd, f.stat, reading, &part{end: start + length}
		p.plain, p.blocking = f.plain, f.blocking
		p.reader = reader{size: f.size, positional: true, pos: start, next: start, limit: p.part.end}
		p.sinks = append(p.sinks, sink{stream: f.sinks[0].stream.Part(start), socket: -1})
		f.parts, start = append(f.parts, p.part), p.part.end
		s.inbox = append(s.inbox, p)
		s.long++
		w.rouse(s)
	}
	w.spareCore = false
}

// atLimit deals with a file that has hashed all up to its limit. It reports whether
// the file moved on.
func (w *worker) atLimit(f *file) bool {
	if f.part != nil {
		f.phase = ending
		return true
	}
	p := f.parts[0]
	if !p.done.Load() {
		return false
	}
	if p.stream != nil {
		f.sinks[0].stream.Join(p.stream)
		f.pos, f.next, f.limit, f.parts = p.end, p.end, p.end, f.parts[1:]
	}
	if f.whole = f.whole || p.stream == nil; p.stream == nil || len(f.parts) == 0 {
		f.limit, f.parts = 0, nil
	}
	return true
}

// endPart gives an idle part's stream to the file's owner.
func (w *worker) endPart(f *file) {
	if f.Err == nil && f.pos == f.limit {
		f.part.stream = f.sinks[0].stream
	}
	f.part.done.Store(true)
	f.sinks, f.phase, w.unblocked = f.sinks[:0], finished, true
}
