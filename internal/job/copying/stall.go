package copying

import (
	"sync/atomic"
	"time"

	"github.com/kdigest/kdigest/queue"
)

// A pulse tells a destination that has stopped answering from one that is slow, or is itself
// waiting for the source.
type pulse struct {
	calls    atomic.Int32 // under way
	steps    atomic.Int64
	readBack queue.Stats
	behind   atomic.Bool // the first pass has gone on without it
}

// during runs something that waits for nothing but the destination.
func (p *pulse) during(work func()) {
	p.steps.Add(1)
	p.calls.Add(1)
	defer p.calls.Add(-1)
	work()
}

func (p *pulse) progress() int64 {
	read := p.readBack.Counts()
	return p.steps.Load() + read.Files + read.Bytes
}

func (p *pulse) isBehind() bool { return p.behind.Load() }

// send waits for a destination to take something, unless it has been left behind, or now is.
// A pass that has no other destination waits for as long as it takes.
func send[T *task | *chunk](p *pass, d *destination, to chan<- T, value T) (taken bool) {
	if len(p.to) == 1 {
		to <- value
		return true
	}
	if d.isBehind() {
		return false
	}
	select {
	case to <- value:
		return true
	default:
	}
	timer := time.NewTicker(p.patience)
	defer timer.Stop()
	for before := d.progress(); !d.isBehind(); {
		select {
		case to <- value:
			return true
		case <-timer.C:
		}
		now := d.progress()
		stalled := now == before && d.calls.Load() > 0
		if before = now; stalled && !d.behind.Swap(true) {
			p.warn(d.path, "it is not answering, so the other destinations go on; the source will be read again for it")
		}
	}
	return false
}
