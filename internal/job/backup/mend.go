package backup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/internal/history/progress"
	"github.com/kdigest/kdigest/internal/job/mend"
	"github.com/kdigest/kdigest/internal/job/proved"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/internal/linux/replace"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/meta"
	"github.com/kdigest/kdigest/queue"
)

// A Mend is a request to put a snapshot's files back into a tree. This package chooses them and
// keeps the history, and package mend does the rest.
type Mend struct {
	Options
	Snapshot, Dir string
	From          []string // directories and archives
	Paths         []string // none for the known damage
	AsOf          *history.When
	DryRun        bool
	// Done is told of each name that was not as recorded. Report gets those that are.
	Done func(mend.Outcome)

	beforeWrite func(proved.Step, string) error // for tests
}

// MendTotals say what else a mend has done, or left.
type MendTotals struct {
	Generation int  // the one that it added, or 0
	Later      int  // files in the named folders that the earlier generation did not have
	OtherTree  bool // the snapshot did not follow, as it is kept up to date from another tree
}

// A mender is a Mend under way. Its snapshotter writes the next generation, if there is one.
type mender struct {
	*snapshotter
	asked   Mend
	disk    *mend.Tree
	current *list
	wanted  *list // the same, but for AsOf
	named   compare.Places
	learns  bool // the history is to have what the run finds

	needs   []*mend.Need
	folders map[string]*compare.Item // the wanted entries of those above the needs
	left    map[string]bool          // names that have been reported as left alone
	good    map[string]bool          // names that had a problem, and are now as wanted
	changed map[string]*compare.Item // entries that the tree now has, and the snapshot lacks
	// replaces has the needs whose entries are not the snapshot's.
	replaces map[*mend.Need]bool
	result   MendTotals
}

// Run may be killed at any point, and run again.
func (request Mend) Run(ctx context.Context) (MendTotals, error) {
	s := &snapshotter{job: newJob(ctx, request.Options), target: replace.Resolve(request.Snapshot)}
	defer s.fail(nil)
	s.request = Snapshot{Dir: request.Dir, Output: request.Snapshot, DryRun: request.DryRun, Reported: func() {}}
	s.tree = s.newTree(request.Dir)
	s.tree.follows, s.Queue.Stable = true, true // as a scrub reads
	m := &mender{
		snapshotter: s, asked: request, folders: map[string]*compare.Item{}, good: map[string]bool{},
		left: map[string]bool{}, changed: map[string]*compare.Item{}, replaces: map[*mend.Need]bool{},
	}
	err := m.run()
	return m.result, err
}

func (m *mender) run() (err error) {
	var sources []*mend.Source
	for _, name := range m.asked.From {
		source, err := mend.OpenSource(name, m.Queue.Cache)
		if err != nil {
			return err
		}
		defer source.Close()
		sources = append(sources, source)
	}
	reading := m.Queue
	reading.Finished = nil
	// A good donor is good from the cache too, and is copied from there once it has been found.
	if reading.Cache == queue.BypassCache {
		reading.Cache = queue.KeepCache
	}
	options := proved.Options{Queue: reading, Batched: true, Before: m.asked.beforeWrite}
	if m.disk, err = mend.OpenTree(m.asked.Dir, options, m.started); err != nil {
		return err
	}
	defer m.disk.Close()
	unlock, err := m.lockSnapshot()
	if err != nil {
		return err
	}
	defer unlock()
	defer m.closeLists()
	if err := m.open(); err != nil {
		return err
	}
	if err := m.choose(); err != nil {
		return err
	}
	if err := m.saveNotes(); err != nil { // so that a run that is killed leaves what it found to the next
		return err
	}
	folders := map[string]*meta.Data{}
	for name, entry := range m.folders {
		folders[name] = entry.Meta
	}
	err = mend.Job{
		Tree: m.disk, From: sources, Needs: m.needs, Folders: folders, Algorithm: m.by[0],
		Queue: reading, DryRun: m.asked.DryRun, Done: m.done, Warn: m.Warn,
	}.Run(m.ctx)
	if err != nil {
		return err
	}
	m.countLater()
	return m.record()
}

// lockSnapshot keeps updates and other mends out, and leaves an interrupted update its journal.
// It sets request.DryRun if neither the snapshot nor its history is to be written.
func (m *mender) lockSnapshot() (unlock func(), err error) {
	snapshot, err := history.OpenSnapshot(m.asked.Snapshot)
	if err != nil {
		return nil, err
	}
	snapshot.Close()
	h, err := history.Open(m.target)
	switch {
	case err != nil:
		return nil, err
	case m.asked.DryRun:
		return func() {}, nil
	case !h.Writable() && m.asked.AsOf != nil:
		return nil, m.refuse("its history cannot be written, so it could not follow --as-of; work with a copy of both")
	case !h.Writable():
		m.Warn(m.asked.Snapshot, "warning: its history cannot be written, and will not know what is mended")
		m.request.DryRun = true
		return func() {}, nil
	}
	job, err := m.journalJob()
	if err != nil {
		return nil, err
	}
	journal, err := progress.Hold(job)
	if errors.Is(err, progress.ErrBusy) {
		return nil, &listing.Error{Name: m.asked.Snapshot, Err: errBusy}
	} else if err != nil {
		return nil, err
	}
	return func() { journal.Close() }, nil
}

func (m *mender) open() error {
	h, err := m.openHistory()
	if err != nil {
		return err
	}
	if m.current, err = m.openPrevious(); m.current == nil {
		return cmp.Or(err, m.refuse("it has gone"))
	}
	if m.hasOtherKey(h) {
		return m.refuse("the key is not the one that it was made with")
	}
	if m.wanted, m.root = m.current, m.current.Root; m.asked.AsOf != nil {
		text, err := history.AsOf(m.asked.Snapshot, *m.asked.AsOf, m.started)
		if err != nil {
			return err
		}
		if m.wanted, err = m.openListOn(m.asked.Snapshot, io.NopCloser(bytes.NewReader(text))); err != nil {
			return err
		}
	}
	m.known = m.newKnowledge(h, m.wanted.Items(m.fail), m.by, m.tree)
	if m.named, err = placesNamed("it", m.asked.Dir, m.asked.Paths, m.wanted.Items(m.fail)); err != nil {
		return err
	}
	id, err := m.tree.copyID()
	if err != nil {
		return err
	}
	if m.mayBeUnmounted(h, id) {
		return &listing.Error{Name: m.asked.Dir, Err: errors.New("it is empty, and is not the copy that was there; is the drive mounted? If it has been replaced, first drop the old one with 'kdigest status --forget'")}
	}
	m.known.enterCopy(id, false)
	c := m.known.copy
	isKnown := id == h.Tree.Copy || len(c.Scrubs) > 0 || !c.Findings.Empty()
	if !isKnown && len(m.named) == 0 {
		return &listing.Error{Name: m.asked.Dir, Err: errors.New("no update or scrub has read it, so no damage is known; give . as the PATH to read all of it")}
	}
	keyIsSure := m.Lists.Key == nil || h.Tree.Key != ""
	m.learns = isKnown && keyIsSure
	if !isKnown { // and is to stay so, as it may be a trial
		m.known.notes = history.Notes{}
	}
	return nil
}

// mayBeUnmounted reports whether the tree is a bare mount point, which must not be filled.
func (m *mender) mayBeUnmounted(h *history.History, id string) bool {
	path := m.tree.identity()
	if h.Copies[id] != nil || !walk.IsEmpty(path) || disk.IsMountPoint(path) {
		return false
	}
	for _, other := range h.Copies {
		if other.Path == path {
			return true
		}
	}
	return false
}

func (m *mender) closeLists() {
	if m.wanted != nil && m.wanted != m.current {
		m.wanted.Close()
	}
	if m.current != nil {
		m.current.Close()
	}
}

func (m *mender) saveNotes() error {
	if m.request.DryRun {
		return nil
	}
	return m.known.save("")
}

func (m *mender) done(n *mend.Need, o mend.Outcome) {
	if o.Err == nil {
		m.good[o.Name] = true
		if m.replaces[n] {
			m.changed[o.Name] = n.Entry
		}
	}
	m.asked.Done(o)
}
