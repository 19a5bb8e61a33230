package backup

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/audit"
	"github.com/kdigest/kdigest/internal/journal"
	"github.com/kdigest/kdigest/manifest"
)

// An Audit is a request to compare two sides: directories, snapshots or lists.
type Audit struct {
	Options
	Old, New    string
	Quick       bool   // trust equal sizes and times
	Resume      string // the journal, if any
	StripPrefix string
}

// AuditTotals say how the findings came about.
type AuditTotals struct {
	Trusted, Resumed int  // files that this run did not read
	Unrelated        bool // a plain list had no name in common with the other side
}

// An auditor is an Audit under way.
type auditor struct {
	*job
	old, new *side
	fallback []*digest.Algorithm // for two directories
	quick    bool
	totals   AuditTotals
}

// Run reports each path. Its error means that the audit is not complete.
func (request Audit) Run(ctx context.Context) (totals AuditTotals, err error) {
	a := &auditor{job: newJob(ctx, request.Options), quick: request.Quick}
	defer a.fail(nil)
	if a.old, a.new, err = a.openSides(request); err != nil {
		return totals, err
	}
	defer a.old.close()
	defer a.new.close()
	if err := a.chooseAlgorithms(); err != nil {
		return totals, err
	}
	if request.Resume != "" {
		if err := a.openJournal(request.Resume, a.old.identity()+"\x00"+a.new.identity(), false); errors.Is(err, journal.ErrOtherJob) {
			return totals, &ListError{request.Resume, errors.New("it is from another audit, or a side has been replaced since; remove it to start afresh")}
		} else if err != nil {
			return totals, err
		}
		// Old results must never be replayed, so failing to remove them is an error.
		defer func() {
			if closed := a.journal.Close(err == nil); err == nil {
				err = closed
			}
		}()
	}
	err = a.compare()
	a.totals.Resumed = a.resumed
	return a.totals, err
}

func (a *auditor) chooseAlgorithms() error {
	old, new := a.old.list, a.new.list
	switch {
	case old == nil && new == nil:
		algorithm, err := a.algorithm()
		a.fallback = []*digest.Algorithm{algorithm}
		return err
	case old != nil && new != nil && !slices.ContainsFunc(old.algorithms, func(x *digest.Algorithm) bool { return has(new.algorithms, x) }):
		return fmt.Errorf("the two lists have no algorithm in common: the old has %s, and the new has %s", names(old.algorithms), names(new.algorithms))
	}
	return nil
}

func (a *auditor) compare() error {
	strays := audit.Strays{OldIsPlain: a.old.plain(), NewIsPlain: a.new.plain()}
	common := 0
	for p := range a.hash(a.plan(audit.Merge(a.old.items(), a.new.items()))) {
		if p = settle(p); p.Old == nil || p.New == nil {
			if p.Either() != nil {
				strays.Add(p)
			}
			continue
		}
		finding, err := audit.Judge(p)
		if err != nil {
			return err
		}
		if finding.Status == audit.Corrupt && (a.touched(p.Old) || a.touched(p.New)) {
			finding.Status = audit.Modified
		}
		if p.Old.Special && p.New.Special {
			continue
		}
		if common++; finding.Status != audit.OK || finding.Kind != manifest.Dir {
			a.Report(finding)
		}
	}
	strays.Old = slices.DeleteFunc(strays.Old, a.new.isOwnCopy)
	strays.New = slices.DeleteFunc(strays.New, a.old.isOwnCopy)
	for range a.hash(a.moveCandidates(&strays)) {
	}
	if err := context.Cause(a.ctx); err != nil {
		return err
	}
	findings := strays.Settle()
	if common == 0 && len(findings) == 0 {
		return errors.New("there is nothing to compare")
	}
	for _, finding := range findings {
		a.Report(finding)
	}
	a.totals.Unrelated = common == 0 && (strays.OldIsPlain || strays.NewIsPlain)
	return nil
}

// touched reports whether a file on disk has been written since it was opened.
func (a *auditor) touched(i *audit.Item) bool {
	if i.Path == "" {
		return false
	}
	now, err := a.stat(i)
	return err == nil && !now.ModTime.Equal(i.ModTime)
}

// plan marks the files that must be hashed.
func (a *auditor) plan(pairs iter.Seq[audit.Pair]) iter.Seq[audit.Pair] {
	return func(yield func(audit.Pair) bool) {
		for p := range pairs {
			if p.Old != nil && p.New != nil && p.Old.Err == nil && p.New.Err == nil {
				a.planPair(p)
			}
			if !yield(p) {
				return
			}
		}
	}
}

func (a *auditor) planPair(p audit.Pair) {
	// The tool that wrote a plain list may have read through a link, as check does.
	readable := func(i *audit.Item, other *side) bool {
		return i.IsFile() || i.Kind == manifest.Link && i.Path != "" && other.plain()
	}
	if !readable(p.Old, a.new) || !readable(p.New, a.old) || p.Old.Path == "" && p.New.Path == "" {
		return
	}
	algorithms := a.fallback
	for _, i := range [...]*audit.Item{p.Old, p.New} {
		if i.Path == "" {
			algorithms = i.Algorithms
		}
	}
	p.Old.Algorithms, p.New.Algorithms = algorithms, algorithms
	if !a.quick || a.old.plain() || a.new.plain() {
		return
	}
	a.measure(p.Old)
	a.measure(p.New)
	if p.Old.Err == nil && p.New.Err == nil && p.Old.Size == p.New.Size && audit.SameTime(p.Old.ModTime, p.New.ModTime) {
		p.Old.Digests = [][]byte{nil} // equal, without having been read
		p.New.Digests = p.Old.Digests
		a.totals.Trusted++
	}
}

// moveCandidates yields the stray files on disk that are worth hashing, as the
// other side has a stray that may be of the same size.
func (a *auditor) moveCandidates(strays *audit.Strays) iter.Seq[audit.Pair] {
	return func(yield func(audit.Pair) bool) {
		if len(strays.Old) == 0 || len(strays.New) == 0 {
			return
		}
		algorithms := a.fallback
		var sizes [2]map[int64]bool
		var files [2][]*audit.Item
		for n, items := range [...][]*audit.Item{strays.Old, strays.New} {
			sizes[n] = map[int64]bool{}
			for _, i := range items {
				if i.IsFile() {
					a.measure(i)
					sizes[n][i.Size], files[n], algorithms = true, append(files[n], i), union(algorithms, i.Algorithms)
				}
			}
		}
		for n := range files {
			for _, i := range files[n] {
				if other := sizes[1-n]; i.Path != "" && (other[i.Size] || other[-1]) {
					if i.Algorithms = algorithms; !yield(audit.Pair{New: i}) {
						return
					}
				}
			}
		}
	}
}
