package queue

import (
	"cmp"
	"slices"

	"github.com/kdigest/kdigest/digest"
)

// Near the end of a job, long files move between workers so that the last ends as
// early as it can. A file goes slower the more lanes it shares a core with, so the
// longest may do best alone while the rest fill the lanes of another.

// longFile is how much of a file must be left for it to be worth moving.
const longFile = 1 << 20

func (f *file) long() bool {
	return f.plan.seekable() && f.phase >= awaitingRoom && f.phase <= reading && f.extent.left() >= longFile
}

func (f *file) worthMoving() bool { return f.plan.may(moveWorker) && f.long() }

// movable reports whether a file could go to another worker as it is.
func (f *file) movable() bool {
	atRest := f.phase == awaitingRoom || f.phase == reading && f.source.resting() && len(f.feed.lent) == 0
	return atRest && f.plan.may(moveWorker)
}

// A chain is a long file, as last seen by its worker.
type chain struct {
	file       *file // only that worker may look inside
	task       *task // which tells whether file has been reused
	algorithms []*digest.Algorithm
	left       int64
	at, to     int // stations, by index
}

// A load is a station's part in balancing.
type load struct {
	chains  []chain
	orders  []chain // to be sent away
	leaving int     // how many files have a destination
}

// A balancer decides which files move.
type balancer struct {
	due    bool // long files have come or gone since it last did
	chains []chain
}

// balance publishes the worker's long files, rebalances if that is due, and marks the
// files that are to go. The lock is held.
func (w *worker) balance() {
	r, s := w.run, w.station
	s.chains, s.leaving = s.chains[:0], w.census.leaving
	if s.long > 0 {
		for _, f := range w.files {
			if f.worthMoving() {
				s.chains = append(s.chains, chain{file: f, task: f.task, algorithms: f.Algorithms, left: f.extent.left()})
			}
		}
	}
	if r.balancer.due && r.claimed == r.tail && !slices.ContainsFunc(r.stations, (*station).inFlux) {
		r.rebalance()
	}
	for _, c := range s.orders {
		if slices.Contains(w.files, c.file) && c.file.task == c.task && c.file.long() {
			c.file.destination = r.stations[c.to]
			s.leaving++
		}
	}
	s.orders = s.orders[:0]
}

func (s *station) inFlux() bool { return len(s.orders)+s.leaving+len(s.inbox) > 0 }

// handOver sends a file to its destination, unless the run has stopped.
func (w *worker) handOver(f *file) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	to := f.destination
	f.destination = nil
	if w.stopped.Load() {
		return false
	}
	w.station.long--
	w.send(f, to)
	return true
}

func (r *run) rebalance() {
	chains := r.balancer.chains[:0]
	for i, s := range r.stations {
		for _, c := range s.chains {
			c.at, c.to = i, i
			chains = append(chains, c)
		}
	}
	r.balancer = balancer{chains: chains}
	if len(chains) < 2 || len(r.stations) < 2 {
		return
	}
	slices.SortStableFunc(chains, func(a, b chain) int { return cmp.Compare(b.left, a.left) })
	arrange(chains, len(r.stations), costsOf(chains[0].algorithms))
	for _, c := range chains {
		if from := r.stations[c.at]; c.to != c.at {
			from.orders = append(from.orders, c)
			from.waker.Wake()
		}
	}
}
