package cli

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/job/backup"
)

// This file ends a scrub whose time is up while a disk or a mount hangs. The scrub gets round a
// read that does, but it may be any call that names the tree, so the run is watched from outside.

const (
	// hangsAfter so long without a byte, a run is not just waiting for a slow disk.
	hangsAfter = 5 * time.Second
	// overtime is what any run has for ending by itself.
	overtime       = 700 * time.Millisecond
	lookForStallAt = 100 * time.Millisecond
)

// A stallWatch stands between a scrub and its output, so that it can finish that alone.
type stallWatch struct {
	*invocation
	timer  *time.Timer // nil without --for
	gaveUp atomic.Bool

	mu     sync.Mutex // kept by the watch once it gives up on the run
	place  backup.Place
	active time.Time
	over   bool
}

// watchForStall begins to look shortly before the time is up.
func (in *invocation) watchForStall() *stallWatch {
	w := &stallWatch{invocation: in}
	if in.window > 0 {
		w.timer = time.AfterFunc(in.window-hangsAfter, w.watch)
	}
	return w
}

// stop returns only if the watch has not given up on the run.
func (w *stallWatch) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.over = true; w.timer != nil {
		w.timer.Stop()
	}
}

func (w *stallWatch) saved(p backup.Place) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.place = p
	w.pass.Store(&p.Pass)
}

func (w *stallWatch) working() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.active = time.Now()
}

// reporting counts a report as a sign of life, and also the wait for a slow reader of it.
func (w *stallWatch) reporting(report func(compare.Finding)) func(compare.Finding) {
	return func(f compare.Finding) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if report(f); f.Status != compare.OK {
			w.active = time.Now()
		}
	}
}

func (w *stallWatch) watch() {
	read := int64(-1)
	for ; ; time.Sleep(lookForStallAt) {
		w.mu.Lock()
		if c := w.counters.Counts(); c.Bytes+c.Files != read {
			read, w.active = c.Bytes+c.Files, time.Now()
		}
		if w.over {
			w.mu.Unlock()
			return
		} else if time.Since(w.active) >= hangsAfter && time.Since(w.began)-overtime >= w.window {
			w.giveUp()
		}
		w.mu.Unlock()
	}
}

func (w *stallWatch) giveUp() {
	w.gaveUp.Store(true)
	if w.place.Untold != nil {
		found := findings{invocation: w.invocation}
		w.place.Untold(func(f compare.Finding) bool { found.report(f); return true })
		noted := make(chan struct{})
		go func() { w.place.NoteFailure(); close(noted) }()
		select {
		case <-noted:
		case <-time.After(time.Second): // the history may be on the same mount
		}
	}
	message := show.Name(w.operands[1]) + ": the time is up, and no file has been read for " + hangsAfter.String() + "; does a disk or a mount hang? The scrub keeps its place"
	if w.place.Unfinished != "" {
		message += "; its first unfinished file is " + show.Name(w.place.Unfinished)
	}
	w.Finish()
	w.Alarm(message)
	w.Abandon(compare.Trouble)
}
