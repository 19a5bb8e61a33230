package queue

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/queue/internal/sysio"
)

// This file gives some of one file's digests to idle cores, from the same reads.

// relayDepth is how many blocks a relay may lag, so that it never waits for the next.
const relayDepth = 8

// A relay is a sink that has taken a stream to a goroutine of its own.
type relay struct {
	lane    *laneSink
	blocks  chan []byte // nil for the end
	waiting atomic.Int32
	exited  chan struct{}
}

func newRelay(lane *laneSink, worker *sysio.Waker) *relay {
	r := &relay{lane: lane, blocks: make(chan []byte, relayDepth+1), exited: make(chan struct{})}
	go func() {
		defer close(r.exited)
		var batch digest.Batch
		for data := range r.blocks {
			if data == nil {
				batch.End(lane.stream)
			} else {
				batch.Write(lane.stream, data)
			}
			for lane.stream.Busy() {
				batch.Run(true)
			}
			if r.waiting.Add(-1) <= relayDepth/2 {
				worker.Wake()
			}
		}
	}()
	return r
}

func (r *relay) backlog() (int, bool) {
	n := int(r.waiting.Load())
	return n, n >= relayDepth
}

func (r *relay) write(_ *hasher, data []byte) error {
	r.waiting.Add(1)
	r.blocks <- data
	return nil
}

func (r *relay) end(h *hasher) bool { return r.write(h, nil) == nil }

func (r *relay) sum(h *hasher) ([]byte, error) { return r.lane.sum(h) }

func (r *relay) release(h *hasher) {
	close(r.blocks)
	<-r.exited
	r.lane.release(h)
}

// spread relays a file's slowest digests until the worker is left with its share. The
// sinks are idle.
func (f *file) spread() {
	w, sinks := f.w, f.feed.sinks
	done := f.at - f.span.from
	begun := done >= bigChunk // the wait for the first chunks lets other long files show themselves
	huge := max(f.amount(), done) >= hugeFile
	if w.coresEach < 2 || !begun || !huge || f.destination != nil {
		return
	}
	cost := func(s sink) float64 { return laneOf(s).algorithm.Cost(1) }
	kept, relayed := copyCost, 0.0
	for _, s := range sinks {
		kept += cost(s)
	}
	slowestFirst := slices.SortedFunc(slices.Values(sinks), func(a, b sink) int { return cmp.Compare(cost(b), cost(a)) })
	for _, s := range slowestFirst[:len(sinks)-1] {
		if c := cost(s); (relayed+c)/float64(w.coresEach-1) < kept {
			kept, relayed = kept-c, relayed+c
			sinks[slices.Index(sinks, s)] = newRelay(laneOf(s), w.station.waker)
		}
	}
	f.feed.elsewhere, f.feed.lag = true, relayDepth
	f.plan.hashedElsewhere()
}
