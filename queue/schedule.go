package queue

import (
	"slices"

	"github.com/kdigest/kdigest/queue/internal/sysio"
)

// This file is where workers meet the run: they claim tasks in order, publish results
// and sleep.

// A station is what other goroutines know of a worker. The run's lock guards it.
type station struct {
	waker     *sysio.Waker
	started   bool
	wantsWork bool    // it is waiting, with room for tasks
	lookingUp bool    // it is opening files, or soon can
	long      int     // how many long files it has, counting inbox
	holding   int     // how many of its files will close a descriptor some time
	inbox     []*file // handed over by others
	load
}

func newStations(n int) []*station {
	stations := make([]*station, n)
	for i := range stations {
		stations[i] = &station{waker: sysio.NewWaker()}
	}
	return stations
}

// wake wakes a worker, starting it if need be. The lock is held.
func (r *run) wake(s *station) {
	s.wantsWork = false
	if s.started {
		s.waker.Wake()
	} else if !r.stopped.Load() {
		s.started = true
		r.running.Go(func() { work(r, s) })
	}
}

// send gives a file to another worker. The lock is held, and the run has not stopped.
func (r *run) send(f *file, to *station) {
	to.inbox = append(to.inbox, f)
	to.long++
	r.wake(to)
}

func (r *run) wakeAll() {
	for _, s := range r.stations {
		s.waker.Wake()
	}
}

// exchange publishes the worker's results and takes on files. It reports whether
// it took any.
func (w *worker) exchange() bool {
	r, s := w.run, w.station
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range w.finished {
		t.done = true
		r.doneBytes += t.Size
	}
	if w.unblocked {
		r.wakeAll()
	}
	w.finished, w.unblocked = w.finished[:0], false

	had, long := len(w.files), w.census.long+len(s.inbox)
	r.balancer.due = r.balancer.due || long != s.long
	s.long, s.holding, s.wantsWork = long, w.census.holding+len(w.closer.inFlight), false
	w.takeInbox()
	w.fit(r.demand)
	w.serveDisks()
	for ; r.claimed < r.tail; r.claimed++ {
		if t := r.tasks.at(r.claimed); !t.done {
			if !w.hasRoom() {
				break
			}
			w.files = append(w.files, w.newFile(t, r.claimed))
		}
	}
	before := r.ready
	r.advance()
	r.makeRoom()
	r.tell(r.ready > before && r.claimed == r.tail && len(w.files) == had)
	takesTurns := r.Idle != nil && r.tail-r.ready <= 1 // with a program that waits for each answer
	w.turn, w.several = r.ready, w.several || r.files > 1 && !takesTurns
	w.spareCores, w.coresEach = 0, 1
	if r.ready > before && r.ready < r.claimed && r.turnWanted {
		r.turnWanted = false
		r.wakeAll()
	}
	r.turnWanted = r.turnWanted || w.census.queued > 0

	if w.alone {
		return len(w.files) > had
	}
	w.balance()
	if r.claimed == r.tail {
		long := r.longFiles()
		w.spareCores, w.coresEach = max(r.budget.cores-long, 0), r.budget.cores/max(long, 1)
	} else if i := slices.IndexFunc(r.stations, func(s *station) bool { return s.wantsWork || !s.started }); i >= 0 {
		r.wake(r.stations[i])
	}
	return len(w.files) > had
}

func (w *worker) takeInbox() {
	for _, f := range w.station.inbox {
		f.w, w.files = w, append(w.files, f)
	}
	w.station.inbox = nil
}

// hasRoom reports whether the worker may claim a task. The lock is held.
func (w *worker) hasRoom() bool { return w.belowDepth() && w.census.crowded == 0 && !w.disks.full }

func (w *worker) belowDepth() bool { return len(w.files)+len(w.closer.inFlight) < w.depth }

// wait sleeps until an operation completes, or another goroutine has something for it.
func (w *worker) wait() error {
	r, s, inFlight := w.run, w.station, w.sys.InFlight() > 0
	r.mu.Lock()
	r.tell(!inFlight || r.claimed == r.tail || w.census.piped > 0)
	s.wantsWork = w.hasRoom()
	missed := s.wantsWork && r.claimed < r.tail
	idle := len(w.files) == 0 && r.disks.backlog() == 0
	r.mu.Unlock()
	switch {
	case missed:
	case inFlight:
		_, err := w.sys.Collect(true)
		return err
	case idle:
		s.waker.Wait()
	default: // a descriptor can come free, and a sweep fall due, without a wake-up
		s.waker.WaitAtMost(sysio.Tick / 4)
	}
	return nil
}

func (r *run) longFiles() (n int) {
	for _, s := range r.stations {
		n += s.long
	}
	return n
}

// anyHolds reports whether some file of the run will close a descriptor.
func (r *run) anyHolds() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.stations, func(s *station) bool { return s.holding > 0 })
}
