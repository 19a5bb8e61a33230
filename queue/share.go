package queue

import (
	"cmp"
	"slices"
	"time"
)

// This file shares the work between workers: they claim tasks in order, and near
// the end of the job they hand long files to each other until all hold as many.

// longFile is how much of a file must be left for it to be worth moving.
const longFile = 1 << 20

// A seat is what other goroutines know of a worker. The run's lock guards it.
type seat struct {
	wake    chan struct{}
	started bool
	hungry  bool    // asleep, with room for tasks
	long    int     // how many long files it has, counting inbox
	holding int     // how many of its files will close a descriptor some time
	inbox   []*file // handed over by others
}

func newSeats(n int) []*seat {
	seats := make([]*seat, n)
	for i := range seats {
		seats[i] = &seat{wake: make(chan struct{}, 1)}
	}
	return seats
}

func (s *seat) nudge() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// rouse wakes a worker, starting it if need be. The lock is held.
func (r *run) rouse(s *seat) {
	s.hungry = false
	if s.started {
		s.nudge()
	} else if !r.stopped.Load() {
		s.started = true
		r.running.Go(func() { work(r, s) })
	}
}

// exchange publishes the worker's results and takes on files. It reports whether
// it took any.
func (w *worker) exchange() bool {
	r := w.run
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range w.finished {
		t.done = true
		r.doneBytes += t.Size
	}
	if w.unblocked {
		for _, s := range r.seats {
			s.nudge()
		}
	}
	w.finished, w.unblocked = w.finished[:0], false

	had := len(w.files)
	w.files = append(w.files, w.seat.inbox...)
	w.seat.long, w.seat.holding = w.census.long+len(w.seat.inbox), w.census.holding
	w.seat.inbox, w.seat.hungry = nil, false
	for ; r.claimed < r.tail; r.claimed++ {
		if t := r.tasks.at(r.claimed); !t.done {
			if !w.hasRoom() {
				break
			}
			w.files = append(w.files, w.newFile(t, r.claimed))
		}
	}
	r.advance()
	r.makeRoom()
	r.tell(r.fed && r.ready == r.tail)
	w.turn, w.several = r.ready, r.files > 1

	switch {
	case w.alone:
	case r.claimed < r.tail:
		if i := slices.IndexFunc(r.seats, func(s *seat) bool { return s.hungry || !s.started }); i >= 0 {
			r.rouse(r.seats[i])
		}
	case w.census.leaving == 0:
		w.chooseLeavers(r.surplus(w.seat))
	}
	w.spareCore = r.claimed == r.tail && r.longFiles() < r.budget.cores
	return len(w.files) > had
}

func (w *worker) hasRoom() bool { return len(w.files) < w.depth && w.census.crowded == 0 }

// sleep waits, with nothing in flight, for something that another goroutine does.
func (w *worker) sleep() {
	r := w.run
	r.mu.Lock()
	r.tell(true)
	w.seat.hungry = w.hasRoom()
	missed := w.seat.hungry && r.claimed < r.tail
	r.mu.Unlock()
	switch {
	case missed:
	case len(w.files) == 0:
		<-w.seat.wake
	default: // for a turn, a disk or a descriptor
		select {
		case <-w.seat.wake:
		case <-time.After(tick / 4):
		}
	}
}

// announce reports the results so far, before the worker waits for I/O.
func (w *worker) announce(urgent bool) {
	w.run.mu.Lock()
	defer w.run.mu.Unlock()
	w.run.tell(urgent)
}

func (r *run) longFiles() (n int) {
	for _, s := range r.seats {
		n += s.long
	}
	return n
}

func (r *run) leastLoaded() *seat {
	return slices.MinFunc(r.seats, func(a, b *seat) int { return a.long - b.long })
}

// surplus is how many long files a worker should give away.
func (r *run) surplus(s *seat) int {
	if s.long < 2 || s.long < r.leastLoaded().long+2 {
		return 0
	}
	fair := (r.longFiles() + len(r.seats) - 1) / len(r.seats)
	return max(s.long-fair, 1)
}

// chooseLeavers marks n files to be handed over. It takes every other one by
// length, so that the longest do not end up together.
func (w *worker) chooseLeavers(n int) {
	if n == 0 {
		return
	}
	movable := slices.DeleteFunc(slices.Clone(w.files), func(f *file) bool { return !f.long() || f.inKernel() })
	slices.SortFunc(movable, func(a, b *file) int { return cmp.Compare(b.left(), a.left()) })
	for first := 1; first >= 0; first-- {
		for i := first; i < len(movable) && n > 0; i, n = i+2, n-1 {
			movable[i].leaving = true
		}
	}
}

// handOver gives away a file that has nothing in flight, if that still helps.
func (w *worker) handOver(f *file) bool {
	r := w.run
	r.mu.Lock()
	defer r.mu.Unlock()
	f.leaving = false
	if r.stopped.Load() || r.surplus(w.seat) == 0 {
		return false
	}
	w.stopStreaming(f)
	to := r.leastLoaded()
	to.inbox = append(to.inbox, f)
	to.long++
	w.seat.long--
	r.rouse(to)
	return true
}

// othersHold reports whether some file of the run will close a descriptor.
func (r *run) othersHold() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.seats, func(s *seat) bool { return s.holding > 0 })
}
