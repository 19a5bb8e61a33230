package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/compare/requeue"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/listing/ascmhl"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/meta"
	"github.com/kdigest/kdigest/queue"
)

// An Audit is a request to compare two sides: directories, snapshots, lists or archives.
type Audit struct {
	Options
	Old, New string
	Quick    bool   // trust equal sizes and times
	Resume   string // the journal, if any
	Subtree  string // the only folder of Old to compare, if any
	Shard    walk.Shard
	// Contained asks only whether the content of each of Old's files is anywhere in New.
	Contained bool
	Metadata  MetadataChoice
	AsOf      *history.When // the generation of Old to compare, if not the last
	Moves     bool          // report a moved folder as one
	// Allow has the statuses that pass, unless an update with these Guards would hold the change back.
	Allow  []compare.Status
	Guards compare.Guards
	// Note is told of liberties taken with a list, on any goroutine.
	Note func(listing.Note)
}

// AuditTotals say how the findings came about.
type AuditTotals struct {
	Trusted, Resumed int   // files that this run did not read
	Unrelated        bool  // a plain list or an archive had no name in common with the other side
	Mirrored         bool  // each file was compared with itself
	Damage           error // of a list or an archive, whose other entries have been compared

	// TooMany is how many files have changed or gone, if that is more than Allow lets pass.
	// Undated is set if it has not let a file pass for want of an mtime.
	TooMany int
	Undated bool

	// Uncompared entries have metadata on the old side that the new one cannot tell.
	Uncompared       int
	UncomparedFields meta.Fields
}

// An auditor is an Audit under way.
type auditor struct {
	*job
	old, new side
	lists    []*list            // the sides that are
	archives []*packed          // and those
	fallback compare.Algorithms // where neither is a list
	quick    bool
	metadata bool // it is compared
	note     func(listing.Note)

	listsInUse sync.Mutex // held by whoever reads them beside the audit, until its context ends

	comparison
	learns    bool // what it finds goes into the old side's history
	absence   absence
	allowance *allowance // or nil
	common    int        // names on both sides
	apart     bool       // a file has been seen to be two
	totals    AuditTotals
}

// Run reports each path. Its error means that the audit is not complete.
func (request Audit) Run(ctx context.Context) (totals AuditTotals, err error) {
	a := &auditor{job: newJob(ctx, request.Options), quick: request.Quick, note: request.Note}
	defer a.close()
	a.sparesCache = true
	if err := a.openSides(request); err != nil {
		return totals, err
	}
	if err := a.chooseAlgorithms(); err != nil {
		return totals, err
	}
	if err := a.consultHistory(request); err != nil {
		return totals, err
	}
	if err := a.chooseMetadata(request); err != nil {
		return totals, err
	}
	if err := cmp.Or(a.readArchives(request), a.Lists.Prefix.Err()); err != nil {
		return totals, err
	}
	if request.Resume != "" {
		if err := a.resume(request.Resume); err != nil {
			return totals, err
		}
		defer func() { err = a.closeJournal(request.Resume, err) }()
	}
	a.expect(request)
	a.allowance = a.newAllowance(request)
	if len(a.trees) == 2 {
		defer walk.FetchOtherDisks([]string{a.trees[0].root, a.trees[1].root}, a.Walk)()
	}
	if request.Contained {
		a.findContained()
	} else {
		a.compare(a.plan(a.skipNestedFolders(a.pairs(request.Shard))))
		a.settleStrays(request.Moves)
	}
	a.saveFindings()
	a.totals.Resumed, a.totals.TooMany = a.resumed, a.allowance.tooMany()
	return a.totals, context.Cause(a.ctx)
}

func (a *auditor) close() {
	a.fail(nil)
	a.listsInUse.Lock()
	defer a.listsInUse.Unlock()
	a.strays.Close()
	for _, l := range a.lists {
		l.Close()
	}
	for _, p := range a.archives {
		p.close()
	}
}

func (a *auditor) openSides(request Audit) (err error) {
	old, new, folder := request.Old, request.New, path.Clean(request.Subtree)
	if folder != "." && isTree(old) {
		if old, folder = old+"/"+folder, "."; !filepath.IsLocal(request.Subtree) || !isTree(old) {
			return noFolder(request.Subtree)
		}
	}
	for _, name := range [...]string{old, new} {
		if isTree(name) {
			a.Lists = a.Lists.In((&listing.Disk{}).Dir(name))
		}
	}
	if request.AsOf != nil {
		a.Lists.Instead = func(name string) ([]byte, error) { return history.AsOf(name, *request.AsOf, a.started) }
		if isTree(old) {
			return &listing.Error{Name: old, Err: errors.New("--as-of needs a snapshot as the old side")}
		}
	}
	a.old, err = a.openSide(old)
	if a.Lists.Instead = nil; err != nil {
		return err
	}
	if folder != "." && len(a.archives) > 0 {
		a.archives[0].below = folder + "/"
	} else if folder != "." && !a.lists[0].narrow(folder) {
		return cmp.Or(context.Cause(a.ctx), noFolder(request.Subtree))
	}
	if a.new, err = a.openSide(new); err != nil {
		return err
	}
	if len(a.archives) > 0 && len(a.lists) > 0 && a.lists[0].Pieces {
		return &listing.Error{Name: a.lists[0].Name, Err: errors.New("it lists pieces of files, which cannot be compared with an archive's members")}
	}
	for _, t := range a.trees {
		a.Walk.Exclude, t.throughLinks = a.Walk.Exclude.Below(t.root), a.old.plain() || a.new.plain()
	}
	a.totals.Mirrored = len(a.trees) == 0 && request.AsOf == nil && old != "-" && new != "-" && walk.SameFile(old, new)
	a.quick = a.quick && !a.old.plain() && !a.new.plain()
	a.Walk.Stat = a.quick || request.Contained
	return nil
}

func noFolder(subtree string) error {
	return &listing.Error{Name: subtree, Err: errors.New("--subtree names no folder of the old side")}
}

func isHistory(name string) bool {
	_, is := ascmhl.RootOf(walk.Mounted{}, name)
	return is
}

func isTree(name string) bool { return name != "-" && walk.IsDir(name) && !isHistory(name) }

func (a *auditor) openSide(name string) (side, error) {
	if isTree(name) {
		return a.newTree(name), nil
	}
	if name == "-" {
		a.Walk.Own.MarkOpen(0)
	} else {
		a.Walk.Own.Mark(name)
	}
	if isHistory(name) {
		return a.openListSide(name, nil)
	}
	return a.openFile(name)
}

func (a *auditor) chooseAlgorithms() error {
	switch len(a.lists) {
	case 0:
		algorithm, err := a.algorithm()
		a.fallback = compare.Algorithms{algorithm}
		return err
	case 2:
		old, new := a.lists[0], a.lists[1]
		if len(old.Algorithms) > 0 && len(new.Algorithms) > 0 && !slices.ContainsFunc(old.Algorithms, new.Algorithms.Has) && !a.learn(old, new) && !a.learn(new, old) {
			return fmt.Errorf("the two lists have no algorithm in common: the old has %s, and the new has %s", old.Algorithms, new.Algorithms)
		}
	}
	return nil
}

// learn settles a list's guess by the first digest that it shares with another.
func (a *auditor) learn(l *list, from side) bool {
	if !l.Guessed {
		return false
	}
	for p := range compare.Merge(l.items(), from.items()) {
		if settled, notes := l.guess.Learn(p.Old, p.New); settled {
			a.notes(notes)
			return true
		}
	}
	return false
}

func (a *auditor) notes(notes []listing.Note) {
	for _, note := range notes {
		a.note(note)
	}
}

// plan says which files must be hashed, and by what.
func (a *auditor) plan(pairs iter.Seq[compare.Pair]) iter.Seq[step] {
	return func(yield func(step) bool) {
		for p := range pairs {
			s := step{Pair: p}
			if p.Old != nil && p.New != nil && p.Old.Err == nil && p.New.Err == nil {
				a.planPair(&s)
			}
			if !yield(s) {
				return
			}
		}
	}
}

func (a *auditor) planPair(s *step) {
	// A directory's word on an entry's type is only a hint.
	if a.quick || s.Old.IsFile() != s.New.IsFile() {
		a.old.measure(s.Old)
		a.new.measure(s.New)
	}
	readable := func(i *compare.Item, own, other side) bool {
		return i.IsFile() || i.Kind == manifest.Link && own.recorded() == nil && other.plain()
	}
	switch {
	case !readable(s.Old, a.old, a.new) || !readable(s.New, a.new, a.old):
	case a.quick && (s.Old.Digests == nil || s.New.Digests == nil) && compare.LooksUnchanged(s.Pair) && !a.hasFinding(s.Old):
		s.Trusted = true
		a.totals.Trusted++
	case s.Old.Digests != nil:
		s.by = s.Old.Algorithms
	case s.New.Digests != nil:
		s.by = s.New.Algorithms
	default:
		s.by = a.fallback
	}
}

// compare reads pairs, and reports those whose verdicts need not wait.
func (a *auditor) compare(steps iter.Seq[step]) {
	for s := range a.read(steps) {
		switch lone := s.Old == nil || s.New == nil; {
		case lone:
			a.addStray(s.Pair)
		case !s.Old.Unwatched() || !s.New.Unwatched():
			if a.noticeCommon(s); a.old.plain() || a.new.plain() || !a.waits(s.Pair, a.mayBeAnother) {
				v := a.known.judge(s.Pair)
				a.report(v)
				if v.Status == compare.OK {
					s.Release()
				}
			}
		}
	}
}

func (a *auditor) read(steps iter.Seq[step]) iter.Seq[*step] {
	hashed := a.hash(a.old, a.new, steps)
	if len(a.lists) == 1 && len(a.trees) == 1 && a.lists[0].Guessed {
		return a.reviewGuesses(a.lists[0], a.trees[0]).Over(a.ctx, hashed)
	}
	return hashed
}

// noticeCommon takes a name that both sides have.
func (a *auditor) noticeCommon(s *step) {
	a.common++
	a.noticeMirror(s.Pair)
	if s.by == nil || statusAlone(s.Pair) != compare.Corrupt {
		return
	}
	if t, isTree := a.old.(*tree); isTree {
		t.lookAgain(s.Old, s.New)
	}
	if t, isTree := a.new.(*tree); isTree {
		t.lookAgain(s.New, s.Old)
	}
}

// mayBeAnother reports whether an edit may be another of a snapshot's files, damaged.
func (a *auditor) mayBeAnother(edit compare.Pair) bool {
	return a.known.by != nil && edit.New.IsFile() && (a.known.Originals(edit.New) != nil || a.known.Times().Has(edit.New.ModTime))
}

func (a *auditor) reviewGuesses(l *list, t *tree) requeue.Pass[step] {
	split := func(s *step) (listed, file *compare.Item) {
		if a.old == side(l) {
			return s.Old, s.New
		}
		return s.New, s.Old
	}
	return requeue.Pass[step]{
		Options: a.Queue, Fail: a.fail,
		Job: func(s *step) queue.Job {
			listed, file := split(s)
			again, notes := l.guess.Review(a.ctx, listed, file, t.jobFor(s.Either().Name, nil), a.Queue)
			a.notes(notes)
			return again
		},
		Done: func(s *step, r *queue.Result) {
			_, file := split(s)
			t.receive(file, r)
		},
	}
}

// noticeMirror looks at files until one turns out to be two. Links, bind mounts and
// `cp -al` all make a copy that is none.
func (a *auditor) noticeMirror(p compare.Pair) {
	if len(a.trees) == 2 && !a.apart && p.Old.IsFile() && p.New.IsFile() {
		a.apart = !walk.SameFile(a.trees[0].path(p.Old.Name), a.trees[1].path(p.New.Name))
		a.totals.Mirrored = !a.apart
	}
}

// report keeps an audit's own words, so a doubt is for the history alone.
func (a *auditor) report(v verdict) {
	if v.Status == "" { // the job has failed
		return
	}
	a.noteUncompared(v.Pair, v.Status)
	a.remember(v)
	v.Doubt = ""
	if a.allowance != nil {
		a.allow(&v)
	}
	if v.Status != compare.OK || v.Kind != manifest.Dir {
		a.Report(v.Finding)
	}
}
