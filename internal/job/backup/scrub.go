package backup

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/internal/linux/replace"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/queue"
)

// A Scrub is a request to reread the next share of a snapshot's files. Cancelling its
// context stops it with its place kept.
type Scrub struct {
	Options
	Snapshot, Dir string
	State         string        // "" for a file in the snapshot's history
	For           time.Duration // 0 for the rest of the pass
	Shard         walk.Shard
	Guards        compare.Guards
	// Reason words a read error, for later runs to repeat.
	Reason func(error) string
	// Saved is told where the scrub stands, whenever that is written down.
	Saved func(Place)
	// Working, if set, is called now and then during work that reads no file.
	Working func()
	// Ending, if set, is called once the run has done with the tree.
	Ending func()
}

// A Pass is one reading of every file.
type Pass struct {
	Done         float64   // the share of its bytes
	LastFinished time.Time // zero before the first has
}

// A Place is what would be left of a run that got no further.
type Place struct {
	Pass
	Unfinished string // the first file in line, if any
	// Untold yields the known problems that the run has checked, and not reported.
	Untold iter.Seq[compare.Finding]
	// NoteFailure tells the history that the run could not do its job.
	NoteFailure func()
}

// ScrubTotals say how a run ended.
type ScrubTotals struct {
	Pass
	Ended     bool // the pass
	NoMatch   bool // and none of its files was as recorded
	Hung      bool // some call has not returned
	Resumed   bool // an earlier run began it
	Unsettled int  // files with a problem that have changed, and have not been read since
	// Stuck is why the run got nowhere, or why others like it will never end the pass.
	Stuck error
}

// ErrNothingRead is a way to be stuck.
var ErrNothingRead = errors.New("the time was up before anything could be read")

var (
	errTimeUp      = errors.New("the time is up")
	errNextSegment = errors.New("the snapshot is to be opened again")
	errScrubbing   = errors.New("another scrub is running with this state")
)

const (
	saveEvery = 500 * time.Millisecond
	// surveyGrace lets even the shortest run find out how much of the pass is done.
	surveyGrace = 500 * time.Millisecond
)

// A scrubber is a Scrub under way.
type scrubber struct {
	*job
	request Scrub
	shard   walk.Shard // 1/1 for all
	tree    *tree
	copyID  string
	file    *placeFile
	place   *place
	backlog backlog
	last    *segment // that has begun to read
	saveAt  time.Time
	stands  history.Scrub // as the history has it

	// familiar is set if the tree has been scrubbed before. Any other may be an empty mount
	// point, of which nothing is written down until a file has been read.
	familiar bool
	narrow   bool        // this run began with one file at a time
	advanced atomic.Bool // it has got further with some file
	totals   ScrubTotals
}

// Run reports each file that it has read and all known problems, the last in order.
func (request Scrub) Run(ctx context.Context) (ScrubTotals, error) {
	s := &scrubber{job: newJob(ctx, request.Options), request: request, shard: walk.Shard{K: max(request.Shard.K, 1), N: max(request.Shard.N, 1)}}
	defer s.fail(nil)
	// The name has the content that counts, also where the snapshot was taken through links.
	s.Walk.Follow, s.tree = true, s.newTree(request.Dir)
	if s.Queue.Stats == nil {
		s.Queue.Stats = new(queue.Stats)
	}
	if request.Working == nil {
		s.request.Working = func() {}
	}
	h, err := s.begin()
	if s.file != nil {
		defer s.file.lock.Release()
	}
	if err == nil {
		err = s.runSegments(h)
	}
	if request.Ending != nil {
		request.Ending()
	}
	err = s.end(err)
	s.backlog.tellRest(s.Report)
	return s.totals, err
}

func (s *scrubber) openHistory() (*history.History, error) {
	if s.request.State == "" {
		return history.Open(s.request.Snapshot)
	}
	return history.OpenWith(s.request.Snapshot, replace.Resolve(s.request.State)+history.Suffix)
}

func (s *scrubber) begin() (*history.History, error) {
	if is, err := listing.IsSnapshot(s.request.Snapshot); !is {
		why := errors.New("it is not a snapshot, which a scrub needs to tell rot from an edit; 'kdigest snapshot' writes one")
		return nil, cmp.Or[error](err, &listing.Error{Name: s.request.Snapshot, Err: why})
	}
	h, err := s.openHistory()
	if err != nil {
		return nil, err
	}
	s.request.Working()
	path, _ := filepath.Abs(s.request.Dir) // the tree may hang at the first touch
	s.standAt(h.LastAt(path), path)
	if s.hasOtherKey(h) {
		return nil, &listing.Error{Name: s.request.Snapshot, Err: errors.New("the key is not the one that it was made with")}
	}
	if err := checkTree(s.request.Dir); err != nil {
		return nil, err
	}
	if s.copyID, err = s.tree.copyID(); err != nil {
		return nil, err
	}
	if h.Writable() {
		if err := h.Migrate(s.Warn); err != nil {
			return nil, err
		}
	}
	return h, s.openPlace(h)
}

// standAt tells how a copy, which may be nil, stood at the end of its last run.
func (s *scrubber) standAt(c *history.Copy, path string) {
	if s.stands = (history.Scrub{}); c != nil {
		s.stands = c.Scrubs[s.shard]
	}
	s.totals.Pass = Pass{s.stands.Done, s.stands.Finished}
	s.request.Saved(Place{Pass: s.totals.Pass, Untold: s.backlog.untold, NoteFailure: func() { s.noteFailure("", path) }})
}

func (s *scrubber) runSegments(h *history.History) (err error) {
	s.narrow, s.totals.Resumed, s.saveAt = s.place.narrow, s.place.reached != "", s.started.Add(saveEvery)
	for narrow := s.narrow; ; narrow = s.place.hung {
		if err = s.runSegment(h, narrow); err != errNextSegment {
			return err
		}
		if s.last != nil {
			if err := s.save(); err != nil {
				return err
			}
		}
		if h, err = s.openHistory(); err != nil {
			return err
		}
	}
}

// end writes down how the run has ended, which is nil for the end of the pass.
func (s *scrubber) end(cause error) (err error) {
	switch cause {
	case nil:
		s.totals.Ended, s.totals.NoMatch = true, !s.place.matched
		s.stands.Finished, s.stands.Medium = s.Clock.Now().Truncate(time.Second), !s.place.cached
		*s.place = place{}
	case errTimeUp:
		s.totals.Stuck = cmp.Or(s.totals.Stuck, s.findStuck())
	default:
		err = cause
	}
	interrupted := errors.Is(err, context.Canceled)
	if s.last == nil || err != nil && !s.familiar && !s.advanced.Load() {
		if !interrupted && !errors.Is(err, errScrubbing) {
			s.noteFailure(s.copyID, s.tree.identity())
		}
		return err
	}
	s.familiar, s.totals.Unsettled = true, s.backlog.expire()
	s.stands.Time, s.stands.Exit, s.stands.Done = s.Clock.Now(), compare.Passed, s.last.record().done
	if s.totals.NoMatch || s.backlog.hasProblem() {
		s.stands.Exit = compare.Differs
	}
	excused := s.totals.Stuck == ErrNothingRead && s.stands.Exit != compare.Passed
	if err != nil && !interrupted || s.totals.Stuck != nil && !excused {
		s.stands.Exit = compare.Trouble
	}
	if s.totals.Ended {
		s.stands.Done = 1
	}
	s.last.known.notes.Scrub(s.copyID, s.shard, s.stands)
	// An append is quick, and stands if a signal leaves no time for the sync.
	if failed := s.save(); failed != nil {
		s.noteFailure(s.copyID, s.tree.identity())
		return failed
	}
	return cmp.Or(s.file.Sync(), err)
}

// noteFailure puts a failure down to a copy that has been scrubbed, or else to the last one
// at the path. Any goroutine may call it.
func (s *scrubber) noteFailure(id, path string) {
	h, err := s.openHistory()
	if err != nil {
		return
	}
	c := h.Copies[id]
	if c == nil || len(c.Scrubs) == 0 {
		c = h.LastAt(path)
	}
	if c != nil {
		var notes history.Notes
		stands := c.Scrubs[s.shard]
		stands.Time, stands.Exit = s.Clock.Now(), compare.Trouble
		notes.Scrub(c.ID, s.shard, stands)
		h.Save(&notes, c.ID)
	}
}

// late reports whether the run's time has been up for so long.
func (s *scrubber) late(by time.Duration) bool {
	return s.request.For > 0 && s.Clock.Now().Sub(s.started)-by >= s.request.For
}

// save writes down the findings, and then the place that has passed them. It spends at most
// a twentieth of the run on that.
func (s *scrubber) save() (err error) {
	began, place := s.Clock.Now(), s.last.record()
	if s.familiar = s.familiar || s.advanced.Load(); s.familiar {
		if err = s.last.known.save(s.copyID); err == nil {
			took := s.Clock.Now().Sub(began)
			err = s.file.save(place)
			if !s.file.Durable() { // the odd sync may take any time, and says nothing of the next append
				took = s.Clock.Now().Sub(began)
			}
			s.saveAt = s.Clock.Now().Add(max(saveEvery, 20*took))
		}
	}
	if s.totals.Pass = (Pass{place.done, s.stands.Finished}); s.totals.Ended {
		s.totals.Done = 1
	}
	s.announce()
	return err
}

// announce tells the caller where the scrub stands.
func (s *scrubber) announce() {
	path := s.last.known.copy.Path
	s.request.Saved(Place{
		Pass: s.totals.Pass, Unfinished: s.last.firstInLine(), NoteFailure: func() { s.noteFailure(s.copyID, path) },
		Untold: s.backlog.untold,
	})
}
