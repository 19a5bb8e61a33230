package queue

import (
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/kdigest/kdigest/queue/internal/sysio"
)

// A worker is one goroutine with one system and many files. It reads and hashes on
// the same core, whose cache then holds the bytes.
type worker struct {
	*run
	station *station
	sys     sysio.System
	reader  reader
	hasher  hasher
	closer  closer
	counts  Counts       // not yet added to Stats
	calls   sysio.Counts // likewise

	// ringless is set until there are several files at once, or a huge one. For one small
	// file, a ring and its thread would cost more than all the rest.
	ringless, several bool
	hasRing           bool
	// alone is set while a single ring runs the whole job, as async sends to the
	// kernel back end reach the other cores.
	alone                  bool
	maxDepth, maxStreaming int
	depth                  int       // lower than maxDepth after descriptors ran short
	spareCores             int       // how many have no long file
	coresEach              int       // how many there are for each long file
	faulted                bool      // in a mapped window
	turn                   uint64    // all tasks before this one are finished
	chances                uint64    // counts the times that a descriptor may have come free
	now, yielded           time.Time // when this round of the loop began, and the last that yielded
	forecast               forecast
	volumeID               volumeID // of the forecast's

	files     []*file
	unused    []*file
	census    census
	finished  []*task     // not yet published
	aside     []asideFile // likewise
	unblocked bool        // something happened that another file may be waiting for
}

// A census counts a worker's files by what they are doing.
type census struct {
	long, leaving, mapped int
	lookingUp             int // not yet open
	streaming             int // large, and being read
	crowded               int // waiting for a place among those
	queued                int // waiting for their turn
	holding               int // will close a descriptor without waiting for an earlier job
	piped                 int // may wait for ever
}

func (c *census) count(f *file) {
	add := func(n *int, applies bool) {
		if applies {
			*n++
		}
	}
	add(&c.long, f.long())
	add(&c.leaving, f.destination != nil)
	add(&c.mapped, f.plan.mapped())
	add(&c.lookingUp, f.phase <= identifying)
	add(&c.streaming, f.streaming)
	add(&c.crowded, f.phase == awaitingRoom)
	add(&c.queued, f.phase == awaitingTurn)
	add(&c.holding, f.fd >= 0 && f.phase != awaitingTurn && f.phase != starved)
	add(&c.piped, f.plan.piped())
}

func work(r *run, s *station) {
	w := &worker{run: r, station: s, depth: maxDepth, yielded: time.Now()}
	touched := r.Cache != KeepCache
	w.reader = reader{
		kernel:  r.kernel,
		waker:   s.waker,
		pace:    pace{limit: r.Limit},
		windows: windows{kernel: r.kernel},
		small:   bufferPool{kernel: r.kernel, size: smallChunk, touched: touched},
		big:     bufferPool{kernel: r.kernel, size: bigChunk, touched: touched},
	}
	w.hasher = hasher{kernel: r.kernel, counts: &w.counts, asyncSends: r.budget.cores > 1}
	defer w.shutDown()
	r.mu.Lock()
	w.ringless = s == r.stations[0] && r.budget.io == AutoIO && r.demand.cpu && r.wrap == nil
	r.mu.Unlock()
	err := w.setUpSystem()
	if err == nil {
		err = w.loop()
	}
	if err != nil {
		r.stop(err)
	}
}

// setUpSystem uses the ring if it may and can.
func (w *worker) setUpSystem() error {
	share := sysio.Limits{Files: w.budget.depth, Helpers: w.budget.helpers, RingThreads: w.budget.ringThreads, Cores: w.budget.cores}
	sys := sysio.NewPlain(share, w.station.waker, &w.calls)
	if !w.ringless && w.budget.io != Sync {
		ring, err := sysio.NewRing(share, w.station.waker, &w.calls)
		mayDoWithout := isShortage(err) && w.station != w.stations[0] // the first has a ring, and the descriptors
		switch {
		case err == nil:
			sys, w.hasRing = ring, true
		case w.budget.io == Uring && !mayDoWithout:
			return fmt.Errorf("cannot use io_uring: %w (%s)", err, sysio.RingCure(err))
		}
	}
	if w.wrap != nil {
		sys = w.wrap(sys)
	}
	w.sys, w.reader.sys, w.hasher.sys = sys, sys, sys
	w.counts.Uring, w.counts.Sync = w.hasRing, !w.hasRing && !w.ringless
	return nil
}

func (w *worker) publishCounts() {
	w.counts.Operations, w.counts.Calls = w.calls.Operations, w.calls.Calls
	w.Stats.Add(w.counts)
	w.counts, w.calls = Counts{}, sysio.Counts{}
}

// fit sizes the worker for the jobs that the run has had.
func (w *worker) fit(d demand) {
	b := &w.budget
	depth, streaming := b.depthFor(d.sockets), b.streaming
	w.alone = w.hasRing && !d.cpu && w.station == w.stations[0]
	if w.alone {
		depth, streaming = min(depth*b.workers, maxDepth), max(streaming, b.cores)
	}
	if depth != w.maxDepth || streaming != w.maxStreaming {
		w.maxDepth, w.maxStreaming, w.depth = depth, streaming, min(w.depth, depth)
		w.reader.small.limit = depth + 2*defaultStreaming
		w.reader.big.limit = 2 * max(defaultStreaming, min(streaming, b.cores))
	}
}

func (w *worker) loop() error {
	for !w.stopped.Load() {
		w.now = time.Now()
		w.yieldIfDue()
		w.publishCounts()
		w.closer.reap(w.kernel)
		moved := w.exchange()
		if w.ringless && w.readyForRing() {
			w.ringless = false
			if err := w.setUpSystem(); err != nil {
				return err
			}
		}
		moved = w.stepAll() || moved
		// Submit before hashing, so that the next reads are in flight meanwhile.
		completed, err := w.sys.Collect(false)
		if err != nil {
			return err
		}
		moved = moved || completed > 0
		if w.hash(!moved) || moved {
			continue
		}
		if err := w.wait(); err != nil {
			return err
		}
		w.chances++
	}
	return nil
}

// yieldIfDue comes before Go's scheduler would preempt the worker, after 10 ms. If that finds
// it in a system call, the runtime's monitor wakes some fifty times, each at the cost of a small file.
func (w *worker) yieldIfDue() {
	if w.now.Sub(w.yielded) > 8*time.Millisecond {
		runtime.Gosched()
		w.yielded = w.now
	}
}

// readyForRing reports whether a ringless worker should set up its ring now. It looks
// at a file only once nothing is in flight, as a helper may be writing the stat.
func (w *worker) readyForRing() bool {
	return w.sys.InFlight() == 0 && (w.several || len(w.files) > 0 && w.files[0].stat.Size >= hugeFile)
}

// hash runs the lanes, and reports whether that got any stream through its block.
func (w *worker) hash(starved bool) (moved bool) {
	switch h := &w.hasher; {
	case w.faulted:
	case w.census.mapped > 0 || w.stopped.Load(): // when files come in uncounted
		moved = w.guarded(func() bool { return h.batch.Run(starved) })
	default:
		moved = h.batch.Run(starved)
	}
	if w.faulted {
		w.recoverFromFault()
	}
	return w.hasher.apart.Run(starved) || moved
}

// stepAll takes each file as far as it can go, and reports whether any moved.
func (w *worker) stepAll() (moved bool) {
	var counted census
	w.files = slices.DeleteFunc(w.files, func(f *file) bool {
		if f.destination != nil && f.movable() && w.handOver(f) {
			moved = true
			return true
		}
		if f.plan.mapped() {
			moved = w.guarded(f.step) || moved
		} else {
			moved = f.step() || moved
		}
		if f.phase == finished || f.phase == setAside {
			w.unused = append(w.unused, f)
			return true
		}
		if f.destination != nil && !f.worthMoving() {
			f.destination, moved = nil, true
		}
		counted.count(f)
		return false
	})
	w.census = counted
	return w.admitLongest() || moved
}

func (w *worker) newFile(t *task, seq uint64) *file {
	f, ok := pop(&w.unused)
	if !ok {
		f = new(file)
	}
	f.task, f.w, f.seq, f.phase = t, w, seq, unopened
	f.retries, f.diskUse = retries{}, diskUse{}
	f.beginAttempt()
	return f
}

// finish takes a task's result, which the next exchange publishes.
func (w *worker) finish(t *task) {
	if w.Finished != nil {
		w.Finished(t.Result)
	}
	if !t.Continues {
		w.counts.Files++
	}
	w.chances++
	w.depth = min(w.depth+1, w.maxDepth)
	w.finished = append(w.finished, t)
}

// shutDown gives back everything, whatever state the files are in.
func (w *worker) shutDown() {
	drained := w.sys == nil || w.sys.Close()
	w.mu.Lock()
	w.takeInbox()
	w.mu.Unlock()
	w.markAll()
	for _, f := range w.files {
		f.abandon()
	}
	w.closer.reap(w.kernel)
	w.hasher.emptyPools()
	w.station.waker.Close()
	w.counts.Sync = w.counts.Sync || w.ringless
	w.publishCounts()
	if drained { // or else the kernel may yet write to them
		w.reader.small.unmap()
		w.reader.big.unmap()
	}
}
