package backup

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/internal/job/mend"
	"github.com/kdigest/kdigest/internal/linux/longpath"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/meta"
	"github.com/kdigest/kdigest/queue"
)

// This file decides which names a mend puts back, and which it leaves alone.

var (
	errSuspect      = errors.New("it is suspect, and may be new work; name it to mend it")
	errSinceVerdict = errors.New("it has changed since its verdict; name it to mend it")
	errSinceThen    = errors.New("it has changed since that generation; name it to mend it, or . for all")
	errNowLink      = errors.New("it is reached through a symbolic link; name it to put a file in the link's place")
	errFolderThere  = errors.New("a folder is in its place")
	errNoFolder     = errors.New("something else is in the folder's place")
	errSpecial      = errors.New("special files are not made")
)

// A subject is a wanted entry that a mend looks at.
type subject struct {
	entry   *compare.Item
	current *compare.Item // the snapshot's, or nil
	finding history.Finding
	named   bool
	unread  bool // by the last update
	found   *compare.Item
}

func (s *subject) isKnownBad() bool {
	return s.unread || s.finding.Status != "" && s.finding.IsProblem()
}

// hasOtherContent reports whether the snapshot's entry is not the wanted one, times and modes apart.
func (s *subject) hasOtherContent() bool {
	if s.current == nil {
		return true
	}
	status := statusAlone(compare.Pair{Old: s.current, New: s.entry})
	return status != compare.OK && status != compare.Metadata
}

func (m *mender) choose() error {
	if err := m.checkNamed(); err != nil {
		return err
	}
	for s := range m.read(m.subjects) {
		m.consider(s)
	}
	m.addHardLinks()
	slices.SortStableFunc(m.needs, func(a, b *mend.Need) int { return compare.Compare(a.Entry, b.Entry) })
	m.gatherFolders()
	return context.Cause(m.ctx)
}

// checkNamed refuses a path at which nothing is recorded.
func (m *mender) checkNamed() error {
	unseen := maps.Clone(m.named)
	if delete(unseen, rootName); len(unseen) == 0 {
		return nil
	}
	for i := range m.wanted.Items(m.fail) {
		delete(unseen, i.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(unseen)) {
		return &listing.Error{Name: name, Err: errors.New("the snapshot has no record of it to mend it by")}
	}
	return nil
}

// subjects yields what is named or, if nothing is, what is known not to be as wanted.
func (m *mender) subjects(yield func(*subject) bool) {
	unread := m.unreadByUpdate()
	for s := range m.allSubjects {
		s.named, s.unread = m.named.Cover(s.entry.Name), s.entry.IsFile() && unread.Cover(s.entry.Name)
		isKnown := s.isKnownBad() || s.current != s.entry && s.entry.IsFile() && s.hasOtherContent()
		if (s.named || len(m.named) == 0 && isKnown) && !yield(s) {
			return
		}
	}
}

func (m *mender) allSubjects(yield func(*subject) bool) {
	pairs := func(yield func(compare.Pair) bool) {
		for i := range m.current.Items(m.fail) {
			if !yield(compare.Pair{Old: i, New: i}) {
				return
			}
		}
	}
	if m.wanted != m.current {
		pairs = compare.Merge(m.current.Items(m.fail), m.wanted.Items(m.fail))
	}
	for p := range pairs {
		if p.New == nil {
			continue
		}
		s := &subject{entry: p.New, current: p.Old}
		s.finding, _ = m.known.finding(p.Old)
		if good := m.known.original(s.entry); good != nil { // the recorded digest has turned out to be damage
			good.Name, good.Meta = s.entry.Name, s.entry.Meta
			s.entry = good
		}
		if !yield(s) {
			return
		}
	}
}

func (m *mender) isUpdatedTree() bool { return m.known.copy.ID == m.known.history.Tree.Copy }

func (m *mender) unreadByUpdate() compare.Places {
	places := compare.Places{}
	for _, u := range m.known.history.Update.Unread {
		if m.isUpdatedTree() && u.Name != rootName {
			places[u.Name] = true
		}
	}
	return places
}

// read gives the subjects that are files what the tree has under their names.
func (m *mender) read(subjects iter.Seq[*subject]) iter.Seq[*subject] {
	jobs := func(yield func(queue.Job, *subject) bool) {
		for s := range subjects {
			var job queue.Job
			if name := s.entry.Name; s.entry.IsFile() {
				s.found = &compare.Item{Entry: manifest.Entry{Name: name}}
				if hangs(s.finding) {
					s.found.Err = errors.New(hangReason)
				} else if recalled := m.recallSuspect(s); recalled != nil {
					s.found = recalled
				} else {
					job = m.tree.jobFor(name, m.by)
				}
			}
			if !yield(job, s) {
				return
			}
		}
	}
	return func(yield func(*subject) bool) {
		for r, err := range queue.RunTagged(m.ctx, jobs, sparingCache(m.Queue)) {
			if m.must(err); err != nil {
				return
			}
			if r.Algorithms != nil {
				m.tree.receive(r.Tag.found, &r.Result)
			}
			if !yield(r.Tag) {
				return
			}
		}
	}
}

// recallSuspect spares reading a file that will be left alone.
func (m *mender) recallSuspect(s *subject) *compare.Item {
	if s.named || s.finding.Status != compare.Suspect {
		return nil
	}
	return m.known.recall(s.finding, m.tree.look(s.entry.Name))
}

func (m *mender) consider(s *subject) {
	if m.isAsWanted(s) {
		m.noteIntact(s)
		return
	}
	seen, err := m.disk.Look(s.entry.Name)
	if err == nil {
		err = m.objection(s, seen)
	}
	if err != nil {
		m.left[s.entry.Name] = true
		m.asked.Done(mend.Outcome{Name: s.entry.Name, Kind: s.entry.Record().Kind, Err: err})
		return
	}
	m.addNeed(s, seen)
}

// isAsWanted looks only at content, kind and a link's target.
func (m *mender) isAsWanted(s *subject) bool {
	switch path := m.tree.path(s.entry.Name); {
	case s.entry.IsFile():
		same, _ := compare.SameContent(s.entry, s.found)
		return same && s.found.Err == nil
	case s.entry.Special:
		return walk.TargetKind(path) == walk.Other
	case s.entry.Kind == manifest.Dir:
		return walk.IsDir(path)
	default:
		target, err := longpath.Readlink(path)
		return err == nil && target == s.entry.Target
	}
}

func (m *mender) noteIntact(s *subject) {
	name := s.entry.Name
	if _, hasFinding := m.known.findingOn(name); hasFinding || s.unread {
		m.good[name] = true
	}
	if s.current != s.entry && s.hasOtherContent() {
		m.changed[name] = s.entry
	}
	if s.entry.IsFile() {
		m.Report(compare.Found(compare.OK, s.entry))
	}
}

// objection says why a name that is not as wanted is left alone, if it is.
func (m *mender) objection(s *subject, seen mend.State) error {
	wasRead := s.found != nil && s.found.Digests != nil
	barred := s.found != nil && errors.Is(s.found.Err, fs.ErrPermission)
	switch {
	case m.isAway(s.entry.Name):
		return errAway
	case s.entry.Special:
		return errSpecial
	case s.entry.Kind == manifest.Dir && seen.Exists:
		return errNoFolder
	case seen.Exists && seen.Kind == walk.Dir:
		return errFolderThere
	case barred && int(seen.Owner) != os.Geteuid(): // which says nothing of its content
		return s.found.Err
	case s.found != nil && errors.Is(s.found.Err, queue.ErrChanged):
		return mend.ErrChanged
	case wasRead && seen.Exists && seen.Kind == walk.File && !seen.ModTime.Equal(s.found.ModTime):
		return mend.ErrChanged
	case s.named:
		return nil
	case !s.isKnownBad():
		return errSinceThen
	case s.finding.Status == compare.Suspect:
		return errSuspect
	case seen.Exists && seen.Kind == walk.Link:
		return errNowLink
	case !m.isAsFound(s, seen):
		return errSinceVerdict
	}
	return nil
}

// isAsFound reports whether the verdict on a file is still about what has its name. Only its
// content and mtime count, as a new hard link changes its version.
func (m *mender) isAsFound(s *subject, seen mend.State) bool {
	f := s.finding
	switch {
	case f.Status == compare.Missing:
		return !seen.Exists
	case !seen.Exists: // removed by its user, unless a mend was killed after moving it
		return len(m.disk.Replaced(s.entry.Name)) > 0
	case seen.Kind != walk.File:
		return false
	case f.Status == compare.Corrupt && s.found.Digests != nil && f.Detail == string(s.found.Digests[0]):
		return true
	case f.Version > compare.Absent && f.Status == compare.Corrupt:
		return f.Version == m.tree.look(s.entry.Name).Version
	}
	return s.current != nil && compare.SameTime(s.current.ModTime, seen.ModTime)
}

// isAway reports whether a name lies below a mount point that has no disk, and was not named
// by itself. It would land on the disk beneath.
func (m *mender) isAway(name string) bool {
	if !m.isUpdatedTree() {
		return false
	}
	return slices.ContainsFunc(m.known.history.Tree.Mounts, func(mount string) bool {
		isBelow := name == mount || strings.HasPrefix(name, mount+"/")
		return isBelow && !m.named[mount] && !m.named[name] && !m.disk.IsMountPoint(mount)
	})
}

func (m *mender) addNeed(s *subject, seen mend.State) *mend.Need {
	n := &mend.Need{Entry: s.entry, Seen: seen, Digest: m.known.digestOf(s.found), Hangs: hangs(s.finding), Group: s.entry.Name}
	m.needs = append(m.needs, n)
	if s.hasOtherContent() || !s.current.ModTime.Equal(s.entry.ModTime) || !meta.Equal(s.current.Meta, s.entry.Meta) {
		m.replaces[n] = true
	}
	if m.learns && n.Digest != nil && !s.hasOtherContent() {
		m.noteDamage(compare.Pair{Old: s.current, New: s.found})
	}
	return n
}

// noteDamage is for a file that may stay as it is, for want of a donor or through a kill.
func (m *mender) noteDamage(p compare.Pair) {
	if statusAlone(p) == compare.Corrupt && m.tree.lookAgain(p.New, p.Old) {
		return
	}
	if v := m.known.judge(p); v.Status == compare.Corrupt {
		m.known.learnDamage(p, v.Name)
		m.known.set(v.Name, m.known.findingOf(v))
	}
}

// gatherFolders finds the entries of those above all that may be put back or recorded.
func (m *mender) gatherFolders() {
	above := compare.Places{}
	add := func(name string) {
		for folder := range foldersAbove(name + "/") {
			above[folder] = true
		}
	}
	for _, n := range m.needs {
		add(n.Entry.Name)
	}
	for name := range m.changed {
		add(name)
	}
	if len(above) == 0 {
		return
	}
	for i := range m.wanted.Items(m.fail) {
		if i.Kind == manifest.Dir && above[i.Name] {
			m.folders[i.Name] = i
		}
	}
}

// countLater counts what an earlier generation did not have, in the folders that are named.
func (m *mender) countLater() {
	isFolder := func(name string) bool { return walk.IsDir(m.tree.path(name)) }
	if m.asked.AsOf == nil || !slices.ContainsFunc(slices.Collect(maps.Keys(m.named)), isFolder) {
		return
	}
	last := m.known.history.Tree
	if filter, err := walk.NewFilter(last.Excludes); err == nil {
		m.Walk.Exclude = filter.Below(last.Root)
	}
	for p := range compare.Merge(m.wanted.Items(m.fail), m.tree.items()) {
		if p.Old == nil && p.New.IsFile() && m.named.Cover(p.New.Name) && !m.tree.own(p.New) {
			m.result.Later++
		}
	}
}
