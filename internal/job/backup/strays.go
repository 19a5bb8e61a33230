package backup

import (
	"iter"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/manifest"
)

// This file is the end of an audit: what to make of the names that only one side has.

// A half is a side with its strays.
type half struct {
	side
	strays *compare.Store
}

func (a *auditor) addStray(p compare.Pair) {
	if p.Old != nil && a.old.own(p.Old) || p.New != nil && a.new.own(p.New) {
		return
	}
	a.spare(p)
	a.noticeAbsence(p)
	a.waits(p, nil)
}

func (a *auditor) settleStrays(byFolder bool) {
	old, new := half{a.old, &a.strays.Old}, half{a.new, &a.strays.New}
	for _, l := range a.lists {
		listed, other := old, new
		if a.new == side(l) {
			listed, other = new, old
		}
		if l.plain() && listed.strays.Len() > 0 {
			for s := range a.read(a.plan(a.resolveNames(l, listed, other))) {
				a.common++
				a.report(a.known.judge(s.Pair))
			}
		}
		for _, t := range a.trees {
			isCopy := l.copies(t)
			for n, i := range other.strays.All() {
				if isCopy(i) {
					other.strays.Remove(n)
				}
			}
		}
	}
	if old.strays.Len() > 0 && new.strays.Len() > 0 {
		a.hashCandidates(old, new.side, sizesOf(new.side, new.strays))
	}
	if new.strays.Len() > 0 {
		a.hashCandidates(new, old.side, sizesOf(old.side, old.strays, &a.strays.Replaced).with(a.known.badSizes()))
	}
	if a.ctx.Err() != nil {
		return
	}
	for _, v := range a.edits() {
		a.report(v)
	}
	isTold := func(compare.Pair) bool { return false }
	if byFolder {
		isTold = a.reportMovedFolders()
	} else if a.allowance != nil && a.metadata {
		a.reportAlteredFolders()
	}
	for p, implied := range a.strays.Pairs() {
		if optional := p.New == nil && p.Old.Claim != nil && p.Old.Claim.Optional; implied || optional || isTold(p) {
			continue
		}
		// A plain list knows no links or directories, so it neither lacks nor gains any.
		i, otherIsPlain := p.Either(), p.Old == nil && a.old.plain() || p.New == nil && a.new.plain()
		if lone := p.Old == nil || p.New == nil; !lone || i.Err != nil || i.IsFile() || !i.Unwatched() && !otherIsPlain {
			a.report(a.known.judge(a.withUnreached(p)))
			a.totals.Unrelated = a.common == 0 && (a.old.plain() || a.new.plain() || len(a.archives) > 0)
		}
	}
}

// reportMovedFolders returns what tells whether a folder's line has stood for a pair.
func (a *auditor) reportMovedFolders() (isTold func(compare.Pair) bool) {
	moves, told := findMoves(&a.strays), map[string]bool{}
	for n, i := range a.strays.New.All() {
		f, tell := moves.reword(compare.Found(compare.New, i), i, a.strays.Origin(n))
		isFolder := f.Status == compare.Moved && f.Kind != manifest.File
		if told[i.Name] = !tell || isFolder; tell && isFolder {
			a.report(verdict{f, compare.Pair{Old: i, New: i}})
		}
	}
	return func(p compare.Pair) bool {
		if p.New != nil {
			return told[p.New.Name]
		}
		return moves.tells(p.Old)
	}
}

// reportAlteredFolders tells of those that have moved and have other metadata. Their files' lines
// would otherwise stand for them, and may be allowed.
func (a *auditor) reportAlteredFolders() {
	moves := findMoves(&a.strays)
	for i := range a.strays.New.Unusual {
		if f, _ := moves.reword(compare.Found(compare.New, i), i, nil); f.Kind == manifest.Dir && f.Fields != 0 {
			a.report(verdict{f, compare.Pair{Old: i, New: i}})
		}
	}
}

// resolveNames takes out of the strays, and yields, the files that a plain list
// names in some other way.
func (a *auditor) resolveNames(l *list, listed, other half) iter.Seq[compare.Pair] {
	return func(yield func(compare.Pair) bool) {
		files, exclude := listing.Among(other.strays), a.Walk.Exclude.Matcher()
		resolver := l.Resolver(files, false)
		for n, i := range listed.strays.All() {
			if i.Err != nil {
				continue
			}
			found := resolver.Resolve(&i.Entry)
			if exclude.Excludes(found.Name, false) {
				listed.strays.Remove(n)
				continue
			}
			if a.notes(found.Notes); !found.Found {
				continue
			}
			at := files.Number(found.Name)
			p := compare.Pair{Old: i, New: other.strays.At(at)}
			listed.strays.Remove(n)
			other.strays.Remove(at)
			i.Name = found.Name
			if l.measure(i); a.new == side(l) {
				p.Old, p.New = p.New, p.Old
			}
			if !yield(p) {
				return
			}
		}
	}
}

// hashCandidates gives digests to the stray files of one side that have the size of one that
// may have moved, or of known damage.
func (a *auditor) hashCandidates(own half, other side, wanted sizes) {
	if l, isList := own.side.(*list); len(wanted) == 0 || isList && !l.misguessed(own.strays) {
		return
	}
	by := a.fallback.With(other.recorded()...)
	if l, isList := other.(*list); isList {
		by = by.With(l.guess.Settled()...)
	}
	var hashed compare.Store
	for s := range a.hashBySize(own.side, own.strays.Items(), wanted, by) {
		a.must(hashed.Add(s.New))
	}
	own.strays.Close()
	*own.strays = hashed
}
