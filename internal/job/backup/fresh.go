package backup

import (
	"errors"
	"iter"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/compare/requeue"
	"github.com/kdigest/kdigest/queue"
)

// A file that is written within a tick of being read can change again under the same
// mtime. So a snapshot records only what it read once that tick was over, and every
// digest in it stands: other content under a recorded mtime is always damage.

// fresh reports whether a file that was read some time between from and to could
// have been written afterwards without getting another stamp.
func fresh(stamp, from, to time.Time) bool {
	return !isPastTick(stamp, from) && stamp.Before(to.Add(compare.Tick(stamp)))
}

// isPastTick reports whether a write at some time would get a later stamp than this.
func isPastTick(stamp, at time.Time) bool { return !stamp.Add(compare.Tick(stamp)).After(at) }

// awaitTick waits until a write would give a file another stamp than this.
func (j *job) awaitTick(stamp time.Time) {
	if wait := stamp.Add(compare.Tick(stamp)).Sub(j.Clock.Now()); wait > 0 {
		j.Clock.Sleep(wait)
	}
}

// readPastTick is hash for a tree whose digests are to be recorded. The old items, if any,
// are a snapshot's.
func (t *tree) readPastTick(steps iter.Seq[step]) iter.Seq[*step] {
	// Waiting beforehand for what was written just before the run saves reading it
	// twice. That matters for large files, so it is worth a stat only while they are few.
	const worthAStat = 256
	patient := func(yield func(step) bool) {
		read := 0
		for s := range steps {
			if s.by != nil {
				if read++; read <= worthAStat {
					t.measure(s.New)
				}
				if stamp := s.New.ModTime; s.New.Size >= 0 && fresh(stamp, t.started, t.started) {
					t.awaitTick(stamp)
				}
				s.queued = t.Clock.Now()
			}
			if !yield(s) {
				return
			}
		}
	}
	again := requeue.Pass[step]{
		Options: t.Queue, Fail: t.fail,
		Job: func(s *step) queue.Job {
			if s.by == nil || !s.New.IsFile() || s.New.Digests == nil || isPastTick(s.New.ModTime, s.queued) || !fresh(s.New.ModTime, s.queued, t.Clock.Now()) {
				return queue.Job{}
			}
			t.awaitTick(s.New.ModTime)
			return t.jobFor(s.New.Name, s.by)
		},
		Done: func(s *step, r *queue.Result) {
			// A file that has been written again keeps its first digest: that stamp is no
			// longer its own, so the next update reads it. A busy log would never be past its tick.
			if r.Err == nil && compare.SameTime(s.New.ModTime, r.ModTime) || r.Err != nil && !errors.Is(r.Err, queue.ErrChanged) {
				t.receive(s.New, r)
			}
		},
	}
	return func(yield func(*step) bool) {
		for s := range again.Over(t.ctx, t.hash(new(list), t, patient)) {
			if s.dropRemoved() && !yield(s) {
				return
			}
		}
	}
}
