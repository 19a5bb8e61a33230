package backup

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/queue"
)

const (
	attendEvery = 50 * time.Millisecond
	// narrowFiles is how many are read one at a time, where a run must begin so.
	narrowFiles = 128
	// scrubBacklog is how many may be overtaken on a hard disk, and so stay open in the place.
	scrubBacklog = 1024
	// editedUnread is the size from which a file is not read if it has clearly been edited.
	editedUnread = 16 << 20
)

// attendAfter so many results, the loop over the queue judges them itself, which holds the
// queue back if need be. It is a variable for tests.
var attendAfter = 1024

// A segment is the part of a scrub's run that goes by one version of the snapshot. Files are
// judged as they finish, in any order: a huge one must not keep a night's work unsaved.
type segment struct {
	*scrubber
	halt   context.Context
	stop   context.CancelCauseFunc
	narrow bool
	seal   string
	list   *list
	known  *knowledge
	from   string   // how far the pass had come before it
	first  []*visit // as in its survey

	surveyed func() (*survey, error) // waits for it
	measured atomic.Pointer[survey]  // does not

	attending   sync.Mutex // for these, the reports and the saves
	hasFindings bool
	counted     map[string]bool // the settled files that have changed
	uncounted   []string        // those of them that the limit has not been applied to

	mu        sync.Mutex // for these, the visits and the place
	pending   map[string]*visit
	results   []visited
	spare     []visited // the last that were settled, for their memory
	arrivals  int
	abandoned bool  // its queue hangs, and is no longer listened to
	paid      int64 // the sizes of the files that the pass owed, and no longer does
}

type visited struct {
	queue.Result
	unread bool // it has only been measured
}

// runSegment returns nil at the end of the pass.
func (s *scrubber) runSegment(h *history.History, narrow bool) (err error) {
	l := &segment{scrubber: s, narrow: narrow, seal: history.Seal(s.request.Snapshot), from: s.place.reached, pending: map[string]*visit{}, counted: map[string]bool{}}
	l.halt, l.stop = context.WithCancelCause(s.ctx)
	defer l.stop(nil)
	if err = l.open(h); err == nil {
		defer l.list.Close()
		err = l.run()
	}
	if err != errTimeUp && s.ctx.Err() == nil && (err != nil || l.hasFindings) && l.outdated() {
		return errNextSegment
	}
	return err
}

func (l *segment) run() error {
	if err := l.lineUpFirst(); err != nil {
		return err
	}
	whole := l.read()
	_, unsurveyed := l.surveyed()
	l.settle()
	err := context.Cause(l.halt)
	if l.abandoned && len(l.pending) > 0 && (err == errTimeUp || err == errNextSegment) {
		if err := l.blameHang(); err != nil {
			return err
		}
	}
	switch l.record(); {
	case whole && len(l.pending) == 0 && unsurveyed == nil:
		return nil
	case err != nil:
		return err
	}
	return errNextSegment
}

// lineUpFirst begins the survey. Where nothing is to come first, the reading need not wait for it.
func (l *segment) lineUpFirst() error {
	lined := len(l.place.open) > 0 || l.hasFindings
	l.surveyed = sync.OnceValues(func() (*survey, error) {
		found, err := l.survey(lined)
		if l.measured.Store(found); err != nil {
			l.stop(err)
		}
		return found, err
	})
	found := new(survey)
	if lined {
		var err error
		if found, err = l.surveyed(); err == nil && l.hasFindings { // which are not to be taken for all that is missing
			err = l.checkPresence()
		}
		if err != nil {
			return err
		}
	} else {
		go l.surveyed()
	}
	l.first = found.first
	for _, v := range l.first {
		l.lineUp(v)
	}
	l.backlog.restart(l.known, append(found.problems, l.backlog.modified()...), found.changed)
	if l.applyLimit(); l.last == nil && l.Total != nil {
		l.Total(l.bytesToRead)
	}
	l.last = l
	l.announce()
	return nil
}

func (l *segment) bytesToRead() (int64, bool) {
	found, err := l.surveyed()
	if err != nil {
		return 0, false
	}
	return found.toRead, true
}

// visits yields those that were lined up, and then the rest of the pass.
func (l *segment) visits(yield func(*visit) bool) {
	early := map[string]bool{}
	for _, v := range l.first {
		if early[v.old.Name] = true; !yield(v) {
			return
		}
	}
	for i := range l.list.Items(l.stop) {
		if l.halt.Err() != nil {
			return
		}
		if !i.IsFile() || i.Name <= l.from || early[i.Name] || !l.shard.Has(i.Name) {
			continue
		}
		v := &visit{old: i, next: true, owed: true}
		l.mu.Lock()
		abandoned := l.abandoned
		if !abandoned {
			l.lineUp(v)
		}
		l.mu.Unlock()
		if abandoned || !yield(v) {
			return
		}
	}
}

// read runs the queue, and reports whether that was given all of the pass.
func (l *segment) read() bool {
	var whole atomic.Bool
	options := sparingCache(l.Queue)
	options.Checkpoint, options.Backlog = l.keepMark, scrubBacklog
	narrowed := narrowFiles
	if l.narrow {
		options.Depth = 1
	}
	if l.place.hung { // on a hard disk, the cause may be any file of the backlog
		narrowed += scrubBacklog
	}
	options.Finished = func(r queue.Result) {
		if l.Queue.Finished != nil {
			l.Queue.Finished(r)
		}
		l.finish(visited{Result: r})
	}
	jobs := func(yield func(queue.Job) bool) {
		n := 0
		for v := range l.visits {
			if n++; l.narrow && n > narrowed || !yield(l.jobFor(v)) {
				return
			}
		}
		whole.Store(l.halt.Err() == nil)
	}
	if l.watchClock(); l.halt.Err() != nil {
		return false
	}
	if l.request.For > 0 { // also while a save waits for the disk
		defer time.AfterFunc(l.request.For-l.Clock.Now().Sub(l.started), l.watchClock).Stop()
	}
	over := make(chan struct{})
	go func() {
		defer close(over)
		n := 0
		for _, err := range queue.Run(l.halt, jobs, options) {
			if n++; err != nil {
				l.stop(err)
			} else if n%attendAfter == 0 {
				l.attend()
			}
		}
	}()
	l.attendUntil(over)
	return whole.Load()
}

// attendUntil leaves a queue that hangs behind, as such a call cannot be cancelled.
func (l *segment) attendUntil(over <-chan struct{}) {
	tick := time.NewTicker(attendEvery)
	defer tick.Stop()
	for watch := new(hangWatch); !l.hangs(watch); l.attend() {
		select {
		case <-over:
			return
		case <-tick.C:
		}
	}
	l.stop(errNextSegment)
	l.request.Working()
	l.attending.Lock()
	defer l.attending.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.abandoned, l.totals.Hung = true, true
}

func (l *segment) watchClock() {
	if l.late(0) {
		l.stop(errTimeUp)
	}
}

// jobFor spares reading a large file that can only turn out to be modified, and one that
// is being written to from run to run.
func (l *segment) jobFor(v *visit) queue.Job {
	job := l.tree.jobFor(v.old.Name, l.list.Algorithms)
	job.Resume = v.mark
	if v.kept || v.next && v.old.Size >= editedUnread {
		now, err := stat(job)
		edited := err == nil && !compare.SameTime(v.old.ModTime, now.ModTime) && (now.Size != v.old.Size || v.restarts > 0)
		if f, _ := l.known.finding(v.old); edited && f.Doubt == "" {
			l.finish(visited{Result: now, unread: true})
			return queue.Job{}
		}
	}
	return job
}

func (l *segment) finish(r visited) {
	l.mu.Lock()
	l.results = append(l.results, r)
	l.mu.Unlock()
	l.watchClock()
}

// attend does all that is due, but reading.
func (l *segment) attend() {
	l.attending.Lock()
	defer l.attending.Unlock()
	if l.abandoned {
		return
	}
	l.watchClock()
	if l.settle(); l.halt.Err() != nil || l.Clock.Now().Before(l.saveAt) {
		return
	}
	if err := l.save(); err != nil {
		l.stop(err)
	} else if l.hasFindings && l.outdated() {
		l.stop(errNextSegment)
	} else if l.hasFindings {
		l.mu.Lock()
		upTo := l.place.reached
		for name := range l.pending {
			upTo = min(upTo, name)
		}
		l.mu.Unlock()
		l.backlog.tellBefore(upTo, l.Report)
	}
}
