package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"syscall"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/internal/history/progress"
	"github.com/kdigest/kdigest/internal/linux/attrs"
	"github.com/kdigest/kdigest/internal/linux/replace"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/meta"
)

// The files beside a snapshot have its name, and then these.
const (
	workingInfix = history.Suffix + "-"
	draftSuffix  = workingInfix + "new"
)

// A Snapshot is a request to record a tree, or to update its record.
type Snapshot struct {
	Options
	Dir, Output string
	Guards      compare.Guards
	Excludes    []string // the patterns of the walk's filter, for audits to repeat
	Accept      []string // paths that are taken as they are now
	Force       bool     // take what the guards hold back, and drop what has gone with its disk
	Moves       bool     // report a rename as such, and not as added and dropped
	Metadata    bool     // write format 2, as an update of that does anyway
	DryRun      bool
	// ForgetBefore, if set, is the oldest generation to keep.
	ForgetBefore *history.When
	// Reason words a read error, for the history to keep.
	Reason func(error) string
	// ReadFirst, if set, is called with the algorithm once the snapshot is known to be usable. It
	// reads the tree for ends of its own, and returns what spares the snapshot a second reading.
	ReadFirst func(*digest.Algorithm) (Readings, error)
	// Begin is told whether there is a snapshot to update, before any finding.
	Begin func(update bool)
	// Reported is called after the last finding, while the old record still stands. It
	// returns only if the user has been told them all.
	Reported func()
}

// SnapshotTotals describe the snapshot as it is afterwards.
type SnapshotTotals struct {
	Files, Resumed int
	Bytes          int64
	// AcceptedCorrupt and AcceptedSuspect count the files that were so, and have been taken.
	AcceptedCorrupt, AcceptedSuspect int
	Upgraded                         bool     // from format 1
	Away                             []string // places whose entries were kept, as their disk seems to be away
}

func (t *SnapshotTotals) count(i *compare.Item) {
	if i.IsFile() {
		t.Files++
		t.Bytes += i.Size
	}
}

// A snapshotter is a Snapshot under way.
type snapshotter struct {
	*job
	request Snapshot
	tree    *tree
	target  string             // the file to replace
	by      compare.Algorithms // the one algorithm
	root    *meta.Data         // for format 2
	known   *knowledge
	totals  SnapshotTotals

	tally    compare.Tally
	unread   []history.Unread
	unreadAt compare.Places
	standing map[string]bool // the names whose findings outlast this run
}

var errBusy = errors.New("another kdigest is writing this snapshot")

// Take writes the snapshot. After an error, the old one is as it was.
func (request Snapshot) Take(ctx context.Context) (SnapshotTotals, error) {
	s := &snapshotter{job: newJob(ctx, request.Options), request: request, target: replace.Resolve(request.Output), unreadAt: compare.Places{}, standing: map[string]bool{}}
	defer s.fail(nil)
	s.tree = s.newTree(request.Dir)
	s.Walk.Exclude, s.Walk.Mounts, s.Queue.Stable = s.Walk.Exclude.Below(request.Dir), true, true
	var ending sync.Once
	s.OnInterrupt(func() { ending.Do(s.noteFailure) })
	err := s.take()
	ending.Do(func() {
		if err != nil && !errors.Is(err, errBusy) {
			s.noteFailure()
		}
	})
	s.totals.Resumed = s.resumed
	return s.totals, err
}

func (s *snapshotter) take() (err error) {
	if err := s.request.checkOperands(); err != nil {
		return err
	}
	if !s.request.DryRun {
		if err := s.lock(); err != nil {
			return err
		}
		defer func() {
			if err == nil || errors.Is(err, errWrongKey) {
				s.journal.Remove()
			} else {
				s.journal.Close()
			}
		}()
	}
	h, err := s.openHistory()
	if err != nil {
		return err
	}
	previous, err := s.openPrevious()
	if err != nil {
		return err
	}
	if previous != nil {
		defer previous.Close()
	} else if len(h.Generations) > 0 {
		if walk.Exists(s.target) {
			return s.refuse("it is empty, though its history shows that it held digests; put it back from a backup, or remove it to begin afresh")
		}
		s.Warn(s.request.Output, "warning: it has a history, and is missing, so every file is recorded afresh; to keep the old digests, put it back from a backup")
	}
	if s.request.ReadFirst != nil {
		if s.tree.readings, err = s.request.ReadFirst(s.by[0]); err != nil {
			return err
		}
	}
	if err := s.learn(h, previous); err != nil {
		return err
	}
	if s.request.Metadata || previous != nil && previous.Root != nil {
		s.tree.meta = new(attrs.Reader)
		s.root = s.tree.rootMeta()
	}
	if s.request.Begin(previous != nil); previous == nil {
		err = s.first()
	} else {
		err = s.update(previous)
	}
	if err != nil || s.request.DryRun {
		return err
	}
	return s.conclude()
}

func (s *snapshotter) refuse(why string) error {
	return &listing.Error{Name: s.request.Output, Err: errors.New(why)}
}

func checkTree(dir string) error {
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		return &fs.PathError{Op: "open", Path: dir, Err: syscall.ENOTDIR}
	}
	return err
}

func (request Snapshot) checkOperands() error {
	if err := checkTree(request.Dir); err != nil {
		return err
	}
	if info, err := os.Stat(request.Output); err == nil && !info.Mode().IsRegular() {
		return &listing.Error{Name: request.Output, Err: errors.New("it exists and is not a snapshot, which must be a regular file")}
	}
	return nil
}

// lock opens the journal, which keeps other updates out.
func (s *snapshotter) lock() error {
	job, err := s.journalJob()
	if err != nil {
		return err
	}
	if err = s.openJournal(job); errors.Is(err, progress.ErrBusy) {
		return &listing.Error{Name: s.request.Output, Err: errBusy}
	}
	return err
}

// journalJob makes the journal's folder.
func (s *snapshotter) journalJob() (progress.Job, error) {
	folder := history.Folder(s.target)
	if err := replace.MakeFolder(folder, s.target); err != nil {
		return progress.Job{}, err
	}
	for _, name := range [...]string{"journal", "marks"} { // of version 1, from beside the snapshot
		os.Rename(s.target+workingInfix+name, folder+"/"+name)
	}
	return progress.Job{ID: s.plainID(s.tree.identity()), Path: folder + "/journal", MarksPath: folder + "/marks", Restart: true}, nil
}

// openHistory first clears up after a run that was killed.
func (s *snapshotter) openHistory() (*history.History, error) {
	if !s.request.DryRun {
		if err := replace.Finish(s.target, s.target+draftSuffix, s.isLastGeneration); err != nil {
			return nil, err
		}
		restored, err := replace.Recover(s.target, s.target+draftSuffix, isIntactSnapshot)
		if err != nil {
			return nil, err
		}
		if restored {
			s.Warn(s.request.Output, "it was missing, so the version that an earlier run left beside it has been put in its place")
		}
	}
	s.Walk.Own.Hide(s.target)
	s.Walk.Own.Hide(history.Folder(s.target))
	h, err := history.Open(s.target)
	if err != nil {
		return nil, err
	}
	for _, path := range h.ReleasedFiles() {
		s.Walk.Own.Hide(path)
	}
	if !s.request.DryRun {
		err = h.Migrate(s.Warn)
	}
	return h, err
}

func isIntactSnapshot(name string) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	return manifest.IntactSnapshot(file)
}

// isLastGeneration reports whether a draft's run was killed between its generation and its rename.
func (s *snapshotter) isLastGeneration(draft string) bool {
	h, err := history.Open(s.target)
	if err != nil || len(h.Generations) < 2 {
		return false
	}
	before := h.Generations[len(h.Generations)-2]
	return history.Seal(s.target) == before.Seal && history.Seal(draft) == h.Last().Seal && isIntactSnapshot(draft)
}

// openPrevious settles the algorithm, and returns the snapshot to update, if any.
func (s *snapshotter) openPrevious() (*list, error) {
	info, err := os.Stat(s.request.Output)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		a, err := s.algorithm()
		s.by = compare.Algorithms{a}
		return nil, err
	}
	if is, err := listing.IsSnapshot(s.request.Output); !is {
		return nil, cmp.Or(err, s.refuse("it exists and is not a snapshot, so it is left alone"))
	}
	l, err := s.openList(s.request.Output)
	if err != nil {
		return nil, err
	}
	switch chosen := s.Lists.Algorithm; {
	case l.Damage != nil:
		err = &listing.Error{Name: l.Name, Err: l.Damage}
	case chosen != nil && !l.Algorithms.Has(chosen):
		err = s.refuse(fmt.Sprintf("it holds %s digests; for %s, write a new snapshot", l.Algorithms, chosen.Name()))
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	s.by = l.Algorithms
	return l, nil
}

// learn gathers what is known before the tree is read.
func (s *snapshotter) learn(h *history.History, previous *list) (err error) {
	recorded := func(func(*compare.Item) bool) {}
	if previous != nil {
		recorded = previous.Items(s.fail)
	}
	s.known = s.newKnowledge(h, recorded, s.by, s.tree)
	s.known.guards, s.known.forced = &s.request.Guards, s.request.Force
	if s.known.accepted, err = placesNamed("--accept", s.request.Dir, s.request.Accept, recorded); err != nil {
		return err
	}
	id, err := s.tree.copyID()
	if err != nil {
		return err
	}
	if s.known.enterCopy(id, true); len(s.request.Accept) > 0 {
		s.known.narrowAccepted()
	}
	return nil
}

// first records a tree that has no record yet. It may have a history all the same.
func (s *snapshotter) first() error {
	s.tree.readMetaOnOpen()
	steps := func(yield func(step) bool) {
		for i := range s.tree.items() {
			next := step{Pair: compare.Pair{New: i}}
			if i.IsFile() {
				next.by = s.by
			}
			if !s.tree.own(i) && !yield(next) {
				return
			}
		}
	}
	entries := 0
	fill := func(record func(*compare.Item)) {
		s.reportRoot(nil)
		var links attrs.Links
		for next := range s.tree.readPastTick(steps) {
			if s.tree.completeMeta(next.New, &links); next.New.Unwatched() {
				continue
			}
			o := s.arrival(next.New, nil)
			s.remember(o)
			if s.report(o.Finding); o.record != nil {
				record(o.record)
				if o.record.Kind != manifest.Dir {
					entries++
				}
			}
			if o.Status == compare.Added {
				next.Release()
			}
		}
		s.noteTree(nil)
	}
	return s.write(fill, func(draft string, head history.Head) error {
		if h := s.known.history; len(h.Generations) > 0 {
			return h.Adopt(draft, s.Clock.Now(), true)
		}
		return s.known.history.First(head, entries, s.Clock.Now())
	})
}

// reportRoot tells of the root's metadata, if that has changed or cannot be read.
func (s *snapshotter) reportRoot(old *meta.Data) {
	if v := s.known.judge(rootPair(old, s.root)); v.Status != compare.OK {
		s.report(v.Finding)
	}
}
