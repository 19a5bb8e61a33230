package queue

import (
	"math/bits"
	"runtime"
	"runtime/debug"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/queue/internal/sysio"
)

// This file hashes a cached file where it lies, without a copy. A file that is cut short
// under a mapping faults, or reads as zeros to the end of a page. A fault has it read
// again, and so does any change that a stat finds once the last window has been hashed.

const (
	// canMap is set where recovery from a fault in the hashers' assembly has been tested.
	canMap = runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64"
	// mappedBudget is how much a worker's windows add to the resident memory.
	mappedBudget = 16 << 20
	leastWindow  = 256 << 10 // and a multiple of any page size
	mostWindow   = 4 << 20
)

// A mapping is a source that maps windows of a file for as long as they are cached. It
// leaves the rest, and finding the end, to an extent.
type mapping struct {
	rest   *extent
	lender *windows
	window []byte // mapped, and not yet delivered
	cold   bool
	// solo is set if the hash gains nothing from other files beside it. A few such files
	// then take turns with the largest windows, as each unmap interrupts the other cores.
	solo bool
}

// windows counts what a worker has mapped.
type windows struct {
	kernel sysio.Kernel
	bytes  int64
}

// size returns how much to map next, for one of that many files.
func (w *windows) size(files int) int64 {
	share := min(int64(mappedBudget)>>bits.Len(uint(max(files, 1)-1)), mostWindow)
	for share > leastWindow && w.bytes+share > mappedBudget {
		share /= 2
	}
	return max(share, leastWindow)
}

// get returns nil if the bytes are not cached, as a fault would then stall every file
// of the worker.
func (w *windows) get(fd int, offset, length int64) []byte {
	if !w.kernel.IsCached(fd, offset+length-1) {
		return nil
	}
	window, _ := w.kernel.MapFile(fd, offset, int(length))
	w.bytes += int64(len(window))
	return window
}

func (w *windows) recycle(window []byte) {
	w.bytes -= int64(len(window))
	w.kernel.Unmap(window)
}

func (m *mapping) resting() bool { return m.window == nil && m.rest.resting() }

func (m *mapping) drain() bool {
	if m.window != nil {
		m.lender.recycle(m.window)
		m.window = nil
	}
	return m.rest.drain()
}

func (m *mapping) next(r *reader, take bool) (b block, err error) {
	if m.window == nil {
		return m.rest.next(r, take)
	}
	if take {
		b, m.window = block{m.window, m.lender}, nil
	}
	return b, nil
}

func (m *mapping) request(r *reader, a readAhead) bool {
	e := m.rest
	if m.window != nil {
		return false
	}
	size := r.windows.size(a.files)
	if m.solo {
		size = mostWindow
	}
	length := min(size-e.ahead%size, e.left()-(e.ahead-e.pos)) / leastWindow * leastWindow
	switch {
	case m.cold || a.async || length <= 0 || e.ahead%leastWindow != 0: // another core's copy is cheaper yet
		return e.request(r, a)
	case a.lent > 0 || !e.resting() || m.solo && r.windows.bytes+length > mappedBudget:
		return false
	}
	m.lender, m.window = &r.windows, r.windows.get(e.d.fd, e.pos, length)
	if m.window == nil {
		m.cold = true
		return e.request(r, a)
	}
	e.skipTo(e.pos + length)
	return true
}

func (f *file) newMapping() *mapping {
	a := f.Algorithms[0]
	crowded := f.w.census.streaming > mappedBudget/mostWindow
	sharesNoLanes := func() bool { return a.Cost(2) >= 2*a.Cost(1) && a.Cost(8) >= 8*a.Cost(1) }
	return &mapping{rest: &f.extent, solo: crowded && sharesNoLanes()}
}

// guarded calls hash, which may touch mapped windows, and notes a fault.
func (w *worker) guarded(hash func() bool) (moved bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover(); cause.(type) {
		case nil:
		case interface{ Addr() uintptr }:
			w.faulted, moved = true, true
		default:
			panic(cause)
		}
	}()
	return hash()
}

// recoverFromFault starts over every file that had a stream in the batch, since a fault
// leaves all its lanes in mid-block. Files that cannot be read again are in another.
func (w *worker) recoverFromFault() {
	w.faulted, w.hasher.batch = false, digest.Batch{}
	for _, f := range w.files {
		if !f.repeatable() || len(f.feed.sinks) == 0 {
			continue
		}
		for _, s := range f.feed.sinks {
			if lane := laneOf(s); lane != nil && lane.stream.Busy() {
				lane.stream.Reset()
			}
		}
		switch {
		case f.phase < reading || f.phase >= draining:
		case f.plan.mapped():
			f.startOver(mappingSpoilt)
		default:
			f.startOver(lanesSpoilt)
		}
	}
}
