package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/audit"
	"github.com/kdigest/kdigest/internal/journal"
	"github.com/kdigest/kdigest/internal/replace"
	"github.com/kdigest/kdigest/manifest"
)

// A snapshot's working files have its name and one of these.
const (
	journalSuffix = ".kdigest-journal"
	draftSuffix   = ".kdigest-new"
)

// A Snapshot is a request to record a tree, or to update its record.
type Snapshot struct {
	Options
	Dir, Output string
	Accept      []string // paths whose content is taken as it is now
	Force       bool     // even if most of the tree has gone
	// Begin is told whether there is a snapshot to update, before any finding.
	Begin func(update bool)
}

// SnapshotTotals describe the snapshot that was written.
type SnapshotTotals struct {
	Files, Resumed int
	Bytes          int64
}

// A snapshotter is a Snapshot under way.
type snapshotter struct {
	*job
	algorithms []*digest.Algorithm
	accept     []string
	out        *manifest.SnapshotWriter
	totals     SnapshotTotals
	// The old snapshot's files were hashed between these times. Its own mtime and
	// ctime keep them, as its bytes must depend on the tree alone.
	oldFrom, oldTo time.Time
	stamp          time.Time // the new snapshot's mtime
	losses         losses
}

// Take writes the snapshot. After an error, the old one is as it was.
func (request Snapshot) Take(ctx context.Context) (totals SnapshotTotals, err error) {
	s := &snapshotter{job: newJob(ctx, request.Options)}
	defer s.fail(nil)
	s.roots, s.stamp = []string{request.Dir}, s.started
	if s.accept, err = request.acceptedNames(); err != nil {
		return totals, err
	}
	target := replace.Resolve(request.Output)
	if err := s.openJournal(target+journalSuffix, canonical(request.Dir), true); errors.Is(err, journal.ErrBusy) {
		return totals, &ListError{request.Output, errors.New("another kdigest is writing this snapshot")}
	} else if err != nil {
		return totals, err
	}
	defer func() { s.journal.Close(err == nil) }()

	old := slices.Values([]*audit.Item(nil))
	previous, err := s.openPrevious(request.Output)
	if err != nil {
		return totals, err
	}
	if previous != nil {
		defer previous.file.Close()
		old = previous.items()
	}
	request.Begin(previous != nil)

	os.Remove(target + draftSuffix) // a killed run's
	draft, err := replace.Create(target, target+draftSuffix)
	if err != nil {
		return totals, err
	}
	defer draft.Close()
	defer draft.Discard()
	s.OnInterrupt(draft.Discard)
	s.Walk.Skip.Add(target)
	s.Walk.Skip.Add(draft.Name())
	s.out = manifest.NewSnapshotWriter(draft, s.algorithms[0])
	for p := range s.hash(s.plan(audit.Merge(old, s.tree(request.Dir)))) {
		if err := s.record(p); err != nil {
			return totals, err
		}
	}
	if err := context.Cause(s.ctx); err != nil {
		return totals, err
	}
	if gone := s.losses.vanished(); 2*gone > s.losses.files && !request.Force {
		return totals, &ListError{request.Dir, fmt.Errorf("%d of the snapshot's %d files have gone; is the disk mounted? If they should go, use --force", gone, s.losses.files)}
	}
	if err := s.out.Close(); err != nil {
		return totals, err
	}
	if err := os.Chtimes(draft.Name(), time.Time{}, s.stamp); err != nil {
		s.Warn(request.Output, "its mtime cannot be set, so the next update may miss a file that was being written just now")
	}
	if err := draft.Commit(); err != nil {
		return totals, err
	}
	for _, i := range s.losses.dropped {
		s.Report(audit.Found(audit.Dropped, i))
	}
	s.totals.Resumed = s.resumed
	return s.totals, nil
}

// acceptedNames takes each path as relative to the tree or, failing that, to the
// current directory.
func (request Snapshot) acceptedNames() (accepted []string, err error) {
	if info, err := os.Stat(request.Dir); err != nil {
		return nil, err
	} else if !info.IsDir() {
		return nil, &fs.PathError{Op: "open", Path: request.Dir, Err: syscall.ENOTDIR}
	}
	inTree := func(name string) bool {
		_, err := os.Lstat(request.Dir + "/" + name)
		return err == nil && filepath.IsLocal(name)
	}
	for _, given := range request.Accept {
		name := given
		if !inTree(name) {
			if name, _ = filepath.Rel(canonical(request.Dir), canonical(given)); given == "" || !inTree(name) {
				return nil, &ListError{given, errors.New("--accept names nothing in the tree")}
			}
		}
		accepted = append(accepted, path.Clean(name))
	}
	return accepted, nil
}

// openPrevious settles the algorithm, and returns the snapshot to update, if any.
func (s *snapshotter) openPrevious(name string) (*list, error) {
	info, err := os.Stat(name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		a, err := s.algorithm()
		s.algorithms = []*digest.Algorithm{a}
		return nil, err
	}
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || !isSnapshot(name) {
		return nil, &ListError{name, errors.New("it exists and is not a snapshot, so it is left alone")}
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	l, err := s.openList(name, file, nil)
	if chosen := s.Lists.Algorithm; err == nil && chosen != nil && !has(l.algorithms, chosen) {
		err = &ListError{name, fmt.Errorf("it holds %s digests; for %s, write a new snapshot", names(l.algorithms), chosen.Name())}
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	s.algorithms, s.losses.updating = l.algorithms, true
	s.oldFrom, s.oldTo = info.ModTime(), time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
	s.Walk.Skip.AddOpen(int(file.Fd()))
	return l, nil
}

// isSnapshot reports whether a regular file begins as one. One that cannot be read
// may be.
func isSnapshot(name string) bool {
	file, err := os.Open(name)
	if err != nil {
		return true
	}
	defer file.Close()
	return manifest.BeginsSnapshot(file)
}

// plan marks the files that must be hashed.
func (s *snapshotter) plan(pairs iter.Seq[audit.Pair]) iter.Seq[audit.Pair] {
	return func(yield func(audit.Pair) bool) {
		for p := range pairs {
			if p.New.IsFile() && !(p.Old.IsFile() && s.trusts(p)) {
				p.New.Algorithms = s.algorithms
			}
			if !yield(p) {
				return
			}
		}
	}
}

// trusts reports whether the recorded digest of a file stands.
func (s *snapshotter) trusts(p audit.Pair) bool {
	s.measure(p.New)
	name := p.New.Name
	accepted := slices.ContainsFunc(s.accept, func(a string) bool { return a == "." || a == name || strings.HasPrefix(name, a+"/") })
	return p.New.ModTime.Equal(p.Old.ModTime) && !accepted && !s.wasRacy(p.Old)
}

func (s *snapshotter) wasRacy(old *audit.Item) bool {
	return old.IsFile() && racy(old.ModTime, s.oldFrom, s.oldTo)
}

// record writes what the new snapshot should say of a name, and reports on it.
func (s *snapshotter) record(p audit.Pair) error {
	if p.Old.IsFile() {
		s.losses.files++
	}
	keep, status := p.New, audit.OK
	switch {
	case p.New == nil || p.New.Special || errors.Is(p.New.Err, fs.ErrNotExist):
		if p.Old != nil {
			s.losses.drop(p.Old, s.Walk.Exclude.Excludes(p.Old.Name, p.Old.Kind == manifest.Dir))
		}
		return nil
	case p.New.Err != nil:
		if keep, status = p.Old, audit.Unreadable; s.wasRacy(p.Old) {
			s.stamp = s.oldFrom // so that it is still racy next time
		}
		if p.New.Kind == manifest.Dir {
			keep = p.New
		}
	case p.Old == nil:
		status = audit.Added
		s.losses.add(p.New)
	case p.Old.Kind != p.New.Kind || p.Old.Target != p.New.Target:
		status = audit.Changed
	case !p.New.IsFile():
	case p.New.Digests == nil:
		if keep = p.Old; p.New.Size != p.Old.Size {
			status = audit.Corrupt
		}
	default:
		if same, _ := audit.SameContent(p.Old, p.New); !same {
			status = audit.Changed
		}
	}
	if status != audit.OK {
		s.Report(audit.Found(status, p.New))
	}
	if keep == nil {
		return nil
	}
	if keep.IsFile() {
		s.totals.Files++
		s.totals.Bytes += keep.Size
	}
	return s.out.Write(keep.Entry)
}
