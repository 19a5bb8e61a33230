// Package copying copies a tree to several destinations from one read, and proves each copy on
// its medium. Start at [Copy.Open] and [Job.Run].
//
// A pass walks the source, reads many entries ahead, and hands each in order to every
// destination. A destination writes drafts, and settles them in batches through package
// proved. All that lies between is bounded, so the slowest sets the pace; but one that stops
// answering is left behind, and has a pass of its own when the others have finished.
package copying

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/job/proved"
	"github.com/kdigest/kdigest/internal/linux/attrs"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/internal/linux/limits"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/queue"
)

// A Copy is a request.
type Copy struct {
	Source       string
	Destinations []string
	Exclude      *walk.Filter
	Queue        queue.Options
	// Algorithm is what the copies are proved by, and that of an MHL generation.
	Algorithm *digest.Algorithm
	Against   string // a list of the source's files, or ""
	Lists     listing.Options
	Twice     bool
	MHL       bool
	Version   string // kdigest's, for MHL

	// These are called one at a time. Findings come in the order of a walk, for the source and
	// for each destination.
	Report   func(Finding)
	Warn     func(name, message string)
	Finished func(Outcome)

	// For tests.
	before   func(proved.Step, string) error
	patience time.Duration
}

// A Finding is about an entry at a destination or, if that is "", in the source. Its Name is a
// whole path.
type Finding struct {
	compare.Finding
	Destination string
}

// An Outcome is how a destination has ended. Its counts are of all but directories.
type Outcome struct {
	Destination     string
	Copied, Present int   // written now; there already
	Lacking         int   // in the source, and not there as they should be
	Bytes           int64 // of those that are there
	Whole           bool  // all of the source is there, directories too
	Lost            attrs.Lost
	Cached          bool  // some reading back may not have reached the medium
	SharesDevice    bool  // with the source
	Err             error // why it could not be used at all
	MHLErr          error // why it has no new generation
}

// Totals are what there is to say of the source.
type Totals struct {
	Excluded, Unlisted int
	Cached             bool  // a read that was to reach its medium may not have
	Damage             error // of a history in it
}

// A Job is a Copy whose operands have been accepted.
type Job struct {
	Copy
	ctx          context.Context
	source       source
	against      *expectations // or nil
	destinations []*destination
	by           compare.Algorithms // for every file; the first is the proof's
	readings     *readings          // nil unless they are wanted afterwards
	descriptors  int                // that the source, and each destination, may use

	mu      sync.Mutex // for the callbacks, and these:
	totals  Totals
	corrupt []*compare.Item
	flawed  bool // something in the source could not be read
}

// Open refuses what cannot be done, before it makes the destinations.
func (request Copy) Open(ctx context.Context) (j *Job, err error) {
	j = &Job{Copy: request, ctx: ctx, by: compare.Algorithms{request.Algorithm}}
	j.patience = cmp.Or(j.patience, 15*time.Second)
	j.descriptors = limits.Descriptors() / (2 + len(j.Destinations))
	if j.source, err = openSource(j.Source, disk.Kind(j.Queue.Disk)); err != nil {
		return nil, err
	}
	if err := j.refuseOverlaps(); err != nil {
		return nil, err
	}
	if j.Against != "" {
		if j.against, err = j.openAgainst(); err != nil {
			return nil, err
		}
	}
	for _, path := range j.Destinations {
		j.destinations = append(j.destinations, j.openDestination(path))
	}
	if err := j.refuseAliases(); err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

// Close frees what the job holds.
func (j *Job) Close() {
	for _, d := range j.destinations {
		if d.root != nil {
			d.root.Close()
		}
	}
	if j.against != nil {
		j.against.list.Close()
	}
	if j.readings != nil {
		j.readings.close()
	}
}

// Run copies. If it is given an algorithm, it keeps the digests by that for [Job.Readings].
func (j *Job) Run(keep *digest.Algorithm) (_ Totals, err error) {
	if keep != nil {
		j.by = j.by.With(keep)
	}
	if keep != nil || j.MHL {
		if j.readings, err = newReadings(); err != nil {
			return Totals{}, err
		}
	}
	var usable []*destination
	for _, d := range j.destinations {
		if d.root != nil {
			usable = append(usable, d)
		} else {
			j.Finished(d.outcome)
		}
	}
	if len(usable) == 0 {
		return Totals{}, errors.New("there is no destination to copy to")
	}
	j.warnOfLimits(usable)
	for _, d := range usable {
		d.start()
	}
	err = j.newPass(usable, nil).run()
	var ending sync.WaitGroup
	for _, d := range usable {
		ending.Go(func() { j.finish(d, err) })
	}
	ending.Wait()
	return j.totals, err
}

// finish takes a destination from the end of the first pass to its outcome.
func (j *Job) finish(d *destination, err error) {
	if d.isBehind() && err == nil {
		err = j.newPass([]*destination{d}, &d.reached).run()
	}
	d.wait()
	j.mu.Lock()
	d.outcome.Whole = !d.flawed && !j.flawed && err == nil
	j.mu.Unlock()
	if j.MHL {
		d.outcome.MHLErr = d.addGeneration()
	}
	j.locked(func() { j.Finished(d.outcome) })
}

// Readings returns a way to ask, in the order of a walk, what each file held.
func (j *Job) Readings() func(name string) *compare.Item { return j.readings.cursor() }

func (j *Job) locked(do func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	do()
}

func (j *Job) warn(name, message string) { j.locked(func() { j.Warn(name, message) }) }
