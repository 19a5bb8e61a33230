package queue

import (
	"slices"

	"github.com/kdigest/kdigest/digest"
)

// A worker is one goroutine with one ring and many files. It reads and hashes on
// the same core, whose cache then holds the bytes.
type worker struct {
	*run
	seat *seat
	sys  system
	// ringless is set until there are several files, or a huge one. For one small
	// file, a ring and its thread would cost more than all the rest.
	ringless, several bool
	// alone is set when a single ring runs the whole job, as async sends to the
	// kernel back end reach the other cores.
	alone                  bool
	maxDepth, maxStreaming int
	depth                  int    // lower than maxDepth after descriptors ran short
	spareCore              bool   // a core has no long file, and could do the copying
	turn                   uint64 // all tasks before this one are finished
	touches                bool   // reads update access times, as O_NOATIME has been refused
	retry                  bool   // files that found no descriptor should try again

	files     []*file
	idle      []*file // for reuse
	streaming int     // how many files are large and being read
	census    census
	finished  []*task // not yet published
	unblocked bool    // something happened that another worker may be waiting for

	batch      digest.Batch
	hashers    hashers
	small, big bufferPool
	probe      [1]byte
	devices    map[uint64]*device
	sums       sumArena
	counts     Counts // not yet added to Stats
}

// A census counts a worker's files by what they are doing.
type census struct {
	long, leaving int
	crowded       int // waiting for a place among those streaming
	holding       int // will close a descriptor without waiting for an earlier job
	streams       int // may wait for ever
}

func work(r *run, s *seat) {
	w := &worker{run: r, seat: s, maxDepth: r.budget.depth, maxStreaming: r.budget.streaming, devices: map[uint64]*device{}}
	defer w.shutDown()
	if w.ringless = s == r.seats[0] && r.budget.io == AutoIO && !r.budget.oneRing && r.wrap == nil; w.ringless {
		w.sys = &plainSystem{counts: &w.counts}
	} else if err := w.setUpSystem(); err != nil {
		r.stop(err)
		return
	}
	if w.alone = w.counts.Uring && s == r.seats[0] && r.budget.oneRing; w.alone {
		w.maxDepth = min(w.maxDepth*r.budget.workers, maxDepth)
		w.maxStreaming = max(w.maxStreaming, r.budget.cores)
	}
	w.depth = w.maxDepth
	w.small = bufferPool{size: smallChunk, limit: w.depth + 2*defaultStreaming}
	w.big = bufferPool{size: bigChunk, limit: 2 * min(w.maxStreaming, max(defaultStreaming, r.budget.cores))}
	w.big.limit = max(w.big.limit, maxAhead)
	if err := w.loop(); err != nil {
		r.stop(err)
	}
}

func (w *worker) setUpSystem() (err error) {
	w.ringless = false
	w.sys, err = newSystem(w.budget, &w.counts)
	if isShortage(err) && w.seat != w.seats[0] { // the first has a ring, and the descriptors
		w.sys, w.counts.Sync, err = &plainSystem{counts: &w.counts}, true, nil
	}
	if err == nil && w.wrap != nil {
		w.sys = w.wrap(w.sys)
	}
	return err
}

func (w *worker) loop() error {
	for !w.stopped.Load() {
		w.Stats.add(&w.counts)
		moved := w.exchange()
		if w.ringless && (w.several || len(w.files) > 0 && w.files[0].size >= hugeFile) && w.sys.inFlight() == 0 {
			if err := w.setUpSystem(); err != nil {
				return err
			}
		}
		moved = w.stepAll() || moved
		// Submit before hashing, so that the next reads are in flight meanwhile.
		completed, err := w.sys.collect(false)
		if err != nil {
			return err
		}
		moved = moved || completed > 0
		if w.batch.Run(!moved) || moved {
			continue
		}
		if w.sys.inFlight() == 0 {
			w.sleep()
		} else {
			w.announce(w.census.streams > 0)
			if _, err := w.sys.collect(true); err != nil {
				return err
			}
		}
		w.retry = true
	}
	return nil
}

// stepAll takes each file as far as it can go, and reports whether any moved.
func (w *worker) stepAll() (moved bool) {
	w.census = census{}
	w.files = slices.DeleteFunc(w.files, func(f *file) bool {
		if f.leaving && f.atRest() && w.handOver(f) {
			moved = true
			return true
		}
		for f.phase != finished && w.step(f) {
			moved = true
		}
		if f.phase == finished {
			w.idle = append(w.idle, f)
			return true
		}
		w.census.count(f)
		return false
	})
	w.retry = len(w.finished) > 0
	return moved
}

func (c *census) count(f *file) {
	add := func(n *int, applies bool) {
		if applies {
			*n++
		}
	}
	add(&c.long, f.long())
	add(&c.leaving, f.leaving)
	add(&c.crowded, f.phase == awaitingRoom)
	add(&c.holding, f.fd >= 0 && f.phase != awaitingTurn && f.phase != starved)
	add(&c.streams, f.stream)
}

// shutDown gives back everything, whatever state the files are in.
func (w *worker) shutDown() {
	drained := w.sys == nil || w.sys.close()
	w.mu.Lock()
	w.files = append(w.files, w.seat.inbox...)
	w.mu.Unlock()
	for _, f := range w.files {
		f.abandon()
	}
	w.hashers.close()
	w.counts.Sync = w.counts.Sync || w.ringless
	w.Stats.add(&w.counts)
	if drained { // or else the kernel may yet write to them
		w.small.unmap()
		w.big.unmap()
	}
}
