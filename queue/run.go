package queue

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kdigest/kdigest/queue/internal/sysio"
)

// A task is a job's place in the window. One worker owns it until it is done.
type task struct {
	Result
	done   bool
	supply *supply // if the job has a reader
}

// A run joins three parties: the feeder, which ranges over the jobs; the workers;
// and the consumer, which is the caller's goroutine.
type run struct {
	Options
	shared  sharedFiles
	stopped atomic.Bool
	halted  chan struct{} // closed once stopped is set
	running sync.WaitGroup
	slabs   slabPool // the feeder's own

	mu    sync.Mutex
	tasks circle[task]
	// Tasks are numbered. Those before head are reported, before ready finished,
	// before claimed taken by a worker, and before tail known.
	head, ready, claimed, tail uint64
	names                      int   // bytes of path from head to tail
	files                      int64 // how many jobs have had algorithms
	doneBytes                  int64 // the sizes of all finished tasks
	eager                      bool  // someone wants the total, so the feeder ignores lookahead
	fed                        bool  // tail is final
	err                        error
	room, news                 sync.Cond // for the feeder, and for the consumer
	told                       time.Time // when the consumer was last woken
	budget                     budget
	demand                     demand     // of all the jobs so far
	stations                   []*station // nil until the first job that reads a file
	balancer                   balancer
	disks                      hardDisks
	turnWanted                 bool // a stream is waiting for ready to reach it
}

func newRun(options Options) *run {
	r := &run{Options: options, halted: make(chan struct{})}
	r.room.L, r.news.L = &r.mu, &r.mu
	if r.Stats == nil {
		r.Stats = new(Stats)
	}
	if r.kernel == nil {
		r.kernel = sysio.Linux{}
	}
	return r
}

// results is the consumer. It returns nil if yield stops it.
func (r *run) results(ctx context.Context, jobs iter.Seq[Job], yield func(Result, error) bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	defer r.Stats.follow(r)()
	defer r.running.Wait()
	defer r.stop(nil)
	defer context.AfterFunc(ctx, func() { r.stop(ctx.Err()) })()
	r.running.Go(func() { r.feed(jobs) })

	var head uint64
	for names := 0; ; {
		ready, err := r.await(head, names)
		if err != nil || ready == head {
			// An iterator that watches the context may be why the jobs ran out.
			if err == nil {
				err = ctx.Err()
			}
			return err
		}
		for names = 0; head < ready; head++ {
			if err := ctx.Err(); err != nil {
				return err
			}
			result := r.tasks.take(head).Result
			names += len(result.Path)
			if !yield(result, nil) {
				return nil
			}
		}
	}
}

// await frees the tasks before head and waits for more results. It returns head
// itself when there will be none.
func (r *run) await(head uint64, names int) (ready uint64, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.head, r.names = head, r.names-names
	r.makeRoom()
	waiting := func() bool { return r.err == nil && r.ready == head && !(r.fed && head == r.tail) }
	if r.Idle != nil && waiting() {
		r.mu.Unlock()
		func() {
			defer r.mu.Lock() // even if it panics
			r.Idle()
		}()
	}
	for waiting() {
		r.news.Wait()
	}
	return min(r.ready, head+windowSize/8), r.err
}

func (r *run) lookahead() uint64 { return lookahead * uint64(max(len(r.stations), 2)) }

// makeRoom wakes the feeder once it can add a good number of jobs.
func (r *run) makeRoom() {
	if r.tail-r.head <= windowSize*3/4 && r.names <= windowNames*3/4 && (r.tail-r.claimed <= r.lookahead()/2 || r.eager) {
		r.room.Signal()
	}
}

func (r *run) feed(jobs iter.Seq[Job]) {
	for job := range jobs {
		if !r.take(job) {
			return
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fed = true
	r.announce()
	r.news.Signal()
}

// take adds a job, and reports whether the run goes on.
func (r *run) take(job Job) bool {
	if job.Reader != nil && len(job.Algorithms) > 0 {
		return r.supply(job)
	}
	return r.push(job, nil)
}

func (r *run) push(job Job, from *supply) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for !r.stopped.Load() && (r.tail-r.head == windowSize || r.names > windowNames || r.tail-r.claimed >= r.lookahead() && !r.eager) {
		r.announce()
		r.news.Signal()
		r.room.Wait()
	}
	if r.stopped.Load() {
		return false
	}
	t := r.tasks.grow(r.tail)
	t.Job, t.supply, t.done = job, from, len(job.Algorithms) == 0
	if t.done && r.claimed == r.tail {
		r.claimed++
	}
	r.tail++
	r.names += len(job.Path)
	if t.done {
		r.advance()
		if r.ready == r.tail {
			r.news.Signal()
		}
		return true
	}
	r.files++
	r.demand.add(job)
	if r.stations == nil {
		r.budget = newBudget(r.Options, r.demand)
		r.stations = newStations(r.budget.workers)
		r.wake(r.stations[0])
	}
	if from == nil || !from.quiet {
		r.announce()
	}
	return true
}

// announce wakes a worker for the tasks that none has claimed. The lock is held.
func (r *run) announce() {
	for _, s := range r.stations {
		if s.wantsWork && r.claimed < r.tail {
			r.wake(s)
			break
		}
	}
}

// advance moves ready past the tasks that are done.
func (r *run) advance() {
	for r.ready < r.claimed && r.tasks.at(r.ready).done {
		r.ready++
	}
}

// tell wakes the consumer if there are results. Unless urgent, it lets them
// gather: a wake-up costs as much as a small file.
func (r *run) tell(urgent bool) {
	if r.ready == r.head {
		return
	}
	if now := time.Now(); urgent || now.Sub(r.told) > 4*time.Millisecond {
		r.told = now
		r.news.Signal()
	}
}

// stop ends the run. The first call's error is the run's.
func (r *run) stop(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.stopped.Swap(true) {
		r.err = err
		close(r.halted)
		r.room.Signal()
		r.news.Signal()
		r.wakeAll()
	}
}
