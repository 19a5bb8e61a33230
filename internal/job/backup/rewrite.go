package backup

import (
	"iter"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/meta"
)

// This file is the end of an update: writing and telling the differences.

// arrivals yields, in order, the outcome for each name that the snapshot did not have, with
// the old file that it has been matched with, or nil.
func (u *updater) arrivals(yield func(outcome, *compare.Item) bool) {
	for n, i := range u.strays.New.All() {
		if u.away.Cover(i.Name) || u.blocked.Cover(i.Name) {
			continue
		}
		origin := u.strays.Origin(n)
		o := u.arrival(i, origin)
		if u.hiding[i.Name] { // or it would not be new next time
			o.record = nil
		}
		if !yield(o, origin) {
			return
		}
	}
}

// A departure is an old entry whose name has gone.
type departure struct {
	compare.Finding // OK for a folder that stays with its files
	entry           *compare.Item
	moved           bool
}

func (u *updater) departures(yield func(departure) bool) {
	exclude := u.Walk.Exclude.Matcher()
	for n, i := range u.strays.Old.All() {
		d := departure{compare.Found(compare.Dropped, i), i, u.strays.Moved(n)}
		switch isDir := i.Kind == manifest.Dir; {
		case u.away.Cover(i.Name) && !exclude.Excludes(i.Name, isDir):
			d.Status, d.Err = compare.Unreadable, u.whyKept(i.Name)
		case u.held[n] != "":
			d.Status, d.Doubt = compare.Suspect, u.held[n]
		case isDir && u.holding[i.Name]:
			d.Status = compare.OK
		}
		if !yield(d) {
			return
		}
	}
}

// A change is what becomes of one name's entry. Either may be nil.
type change struct {
	key           *compare.Item // what it sorts by
	before, after *compare.Item
	moved         bool
	from          string
}

// changes yields them in order, without their old entries.
func (u *updater) changes() iter.Seq[change] {
	dropped := func(yield func(change) bool) {
		for d := range u.departures {
			if d.Status == compare.Dropped && !yield(change{key: d.entry, moved: d.moved}) {
				return
			}
		}
	}
	replaced := func(yield func(change) bool) {
		for i := range u.entries.Items() {
			if !u.away.Cover(i.Name) && !yield(change{key: i, after: i}) {
				return
			}
		}
	}
	added := func(yield func(change) bool) {
		for o, origin := range u.arrivals {
			c := change{key: o.New, after: o.record}
			if c.moved = origin != nil && origin.Name != o.Name; c.moved {
				c.from = origin.Name
			}
			if o.record != nil && !yield(c) {
				return
			}
		}
	}
	return overlay(overlay(dropped, replaced), added)
}

// overlay joins two sorted sequences. Where both have a name, the second says what becomes of it.
func overlay(under, over iter.Seq[change]) iter.Seq[change] {
	return func(yield func(change) bool) {
		next, stop := iter.Pull(over)
		defer stop()
		top, more := next()
		for c := range under {
			for ; more && compare.Compare(top.key, c.key) < 0; top, more = next() {
				if !yield(top) {
					return
				}
			}
			if more && compare.Compare(top.key, c.key) == 0 {
				top.before = c.before
				c = top
				top, more = next()
			}
			if !yield(c) {
				return
			}
		}
		for ; more && yield(top); top, more = next() {
		}
	}
}

func (u *updater) changesSnapshot() bool {
	for range u.changes() {
		return true
	}
	return !meta.Equal(u.previous.Root, u.root)
}

// rewrite records the old entries with the changes, and those as the next generation.
func (u *updater) rewrite() (err error) {
	var generation *history.Next
	if !u.request.DryRun {
		if generation, err = u.known.history.Next(); err != nil {
			return err
		}
		defer generation.Discard()
	}
	entries := func(yield func(change) bool) {
		for i := range u.previous.Items(u.fail) {
			if !yield(change{key: i, before: i, after: i}) {
				return
			}
		}
	}
	fill := func(record func(*compare.Item)) {
		for c := range overlay(entries, u.changes()) {
			if c.after != nil {
				record(c.after)
			}
			if c.before != c.after && generation != nil {
				generation.Add(c.before, c.after, c.moved, c.from)
			}
			c.before.Release()
		}
		if u.ctx.Err() == nil {
			u.tellAll()
		}
	}
	return u.write(fill, func(_ string, head history.Head) error {
		if head.Seal == u.known.history.Last().Seal {
			return nil
		}
		return generation.Commit(head, u.Clock.Now())
	})
}

// tellAll tells of the names that the tree has, in its order, and then of those that have gone.
func (u *updater) tellAll() {
	u.reportRoot(u.previous.Root)
	folders := u.known.findHeldFolders(u.heldAsTooMany)
	report := func(f compare.Finding) {
		if f, tell := folders.reword(f); tell {
			u.report(f)
		}
	}
	n := 0
	tellUpTo := func(next *compare.Item) {
		for ; n < u.told.Len(); n++ {
			i := u.told.At(n)
			if next != nil && compare.Compare(i, next) > 0 {
				return
			}
			said := u.said[i.Line]
			f := compare.Found(said.status, i)
			if f.Fields, f.Doubt, f.From = said.fields, said.doubt, said.from; f.Status != compare.Metadata || !u.away.Cover(i.Name) {
				report(f)
			}
		}
	}
	var renames *moves
	if u.request.Moves {
		renames = findMoves(u.strays)
	}
	for o, origin := range u.arrivals {
		tellUpTo(o.New)
		finding, tell := o.Finding, true
		if renames != nil && o.Status == compare.Added {
			finding, tell = renames.reword(o.Finding, o.New, origin)
		}
		if tell {
			report(finding)
		}
		if o.From != "" {
			u.carried[o.From] = true
		} else if o.Old == nil && origin != nil {
			o.Old = origin
		}
		u.remember(o)
		if o.Status == compare.Added {
			o.Release()
		}
	}
	tellUpTo(nil)
	for _, place := range u.totals.Away {
		u.unread, u.unreadAt[place] = append(u.unread, history.Unread{Name: place, Reason: errAway.Error()}), true
	}
	for d := range u.departures {
		if d.Status == compare.Unreadable {
			u.standing[d.Name] = true
		}
		if toldAlready := d.Status == compare.Dropped && (u.carried[d.Name] && d.moved || renames.tells(d.entry)); d.Status != compare.OK && !toldAlready {
			report(d.Finding)
		}
		d.entry.Release()
	}
	u.noteTree(u.awayMounts())
}

func (u *updater) heldAsTooMany(yield func(string) bool) {
	for i := range u.told.Items() {
		if u.said[i.Line].doubt == compare.TooMany && !yield(i.Name) {
			return
		}
	}
	for n, doubt := range u.held {
		if doubt == compare.TooMany && !yield(u.strays.Old.At(n).Name) {
			return
		}
	}
}
