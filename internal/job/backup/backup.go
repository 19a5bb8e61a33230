// Package backup takes snapshots of trees, audits copies, scrubs and mends them. It joins the walk,
// the lists, the queue and the history; package compare gives the verdicts. Start at
// [Snapshot.Take], [Audit.Run], [Scrub.Run] or [Mend.Run]. All judge through knowledge.
package backup

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"sync/atomic"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history/progress"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/queue"
)

// Options are common to snapshots and audits.
type Options struct {
	Queue queue.Options
	Walk  walk.Options
	// Lists says how to read lists. Its Algorithm is also the one for a new
	// snapshot, and for comparing two directories.
	Lists listing.Options
	Clock Clock // nil for the system's

	Report func(compare.Finding)
	// Warn is told of things about a file that do not stop the job.
	Warn func(name, message string)
	// OnInterrupt is given what should be done if the process must end early.
	OnInterrupt func(func())
	// Total, if set, is given a way to learn how many bytes the job will read, where a
	// snapshot says so. That may take a while, and any goroutine may ask.
	Total func(func() (bytes int64, known bool))
}

// A Clock is the time that files are stamped with.
type Clock interface {
	Now() time.Time
	Sleep(time.Duration)
}

type systemClock struct{}

func (systemClock) Now() time.Time        { return time.Now() }
func (systemClock) Sleep(d time.Duration) { time.Sleep(d) }

// A job is what a snapshot and an audit both do: fill in the digests of files.
type job struct {
	Options
	ctx         context.Context
	fail        context.CancelCauseFunc
	started     time.Time
	trees       []*tree           // the sides that are directories
	journal     *progress.Journal // or nil
	resumed     int               // how many digests came from it
	sparesCache bool              // the files that hash reads past the cache stay in it
	spared      atomic.Int64      // bytes that turned out not to need reading
}

func newJob(ctx context.Context, options Options) *job {
	if options.Clock == nil {
		options.Clock = systemClock{}
	}
	j := &job{Options: options, started: options.Clock.Now()}
	j.ctx, j.fail = context.WithCancelCause(ctx)
	j.Queue.ShareLinks = true
	return j
}

// must ends the job if there is an error.
func (j *job) must(err error) {
	if err != nil {
		j.fail(err)
	}
}

// algorithm returns the chosen algorithm, ready for use.
func (j *job) algorithm() (*digest.Algorithm, error) {
	switch {
	case j.Lists.Algorithm != nil:
		return j.Lists.Ready(j.Lists.Algorithm)
	case j.Lists.Key != nil:
		return j.Lists.Ready(digest.Builtin("hmac-sha256"))
	}
	return j.Lists.Ready(digest.Builtin("sha256"))
}

// A step is a pair on its way to a verdict.
type step struct {
	compare.Pair
	by     compare.Algorithms // what its files are to be read with, if they are
	queued time.Time          // for a snapshot, a time before they were opened
}

// hash reads the steps' files, and yields the steps in their order, without the items
// that have been removed meanwhile. Afterwards, the context's cause says whether it
// got to the end.
func (j *job) hash(old, new side, steps iter.Seq[step]) iter.Seq[*step] {
	type tag struct {
		step
		forOld, last bool
	}
	jobs := func(yield func(queue.Job, tag) bool) {
		for s := range steps {
			first, second := j.request(old, s.Old, s.by), j.request(new, s.New, s.by)
			switch {
			case second.Algorithms == nil:
				if !yield(first, tag{s, true, true}) {
					return
				}
			case first.Algorithms != nil && !yield(first, tag{s, true, false}), !yield(second, tag{s, false, true}):
				return
			}
		}
	}
	return func(yield func(*step) bool) {
		options := j.Queue
		if j.sparesCache {
			options = sparingCache(options)
		}
		if j.journal != nil {
			options.Checkpoint = j.keepMark
		}
		var r queue.Tagged[tag]
		var err error
		for r, err = range queue.RunTagged(j.ctx, jobs, options) {
			switch {
			case err != nil:
				j.fail(err)
				return
			case r.Algorithms == nil:
			case r.Tag.forOld:
				old.receive(r.Tag.Old, &r.Result)
			default:
				new.receive(r.Tag.New, &r.Result)
			}
			if r.Tag.last && r.Tag.dropRemoved() && !yield(&r.Tag.step) {
				return
			}
		}
	}
}

// sparingCache has a run that bypasses the page cache leave there what it finds.
func sparingCache(options queue.Options) queue.Options {
	if options.Cache == queue.BypassCache {
		options.Cache = queue.BypassAndSpareCache
	}
	return options
}

// request returns the job that gives an item its digests, if it needs one.
func (j *job) request(s side, i *compare.Item, by compare.Algorithms) queue.Job {
	if i == nil || i.Err != nil || by == nil {
		return queue.Job{}
	}
	return s.request(i, by)
}

// dropRemoved reports whether the step has an item left.
func (s *step) dropRemoved() bool {
	if s.Old != nil && s.Old.Err == errRemoved {
		s.Old = nil
	}
	if s.New != nil && s.New.Err == errRemoved {
		s.New = nil
	}
	return s.Either() != nil
}

func unwrapPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}
