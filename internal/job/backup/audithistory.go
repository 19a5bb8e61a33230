package backup

import (
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
)

// This file is what an audit takes from a snapshot's history, and adds to it.

// consultHistory does so if the old side is a snapshot in a file.
func (a *auditor) consultHistory(request Audit) error {
	recorded := func(yield func(*compare.Item) bool) {
		for i := range a.old.items() {
			if a.old.measure(i); !yield(i) {
				return
			}
		}
	}
	t, _ := a.new.(*tree)
	a.known = a.newKnowledge(new(history.History), recorded, nil, t)
	for _, l := range a.lists {
		if l.Snapshot && l.Info() != nil {
			a.Walk.Own.Hide(history.Folder(l.Name))
		}
	}
	l, isList := a.old.(*list)
	if !isList || !l.Snapshot || request.Contained {
		return nil
	}
	if a.known.by = l.Algorithms; l.Info() == nil {
		return nil
	}
	h, err := history.Open(l.Name)
	if err != nil {
		return err
	}
	a.known.history = h
	a.learns = request.AsOf == nil && h.Exists() && h.Writable() && !a.hasOtherKey(h)
	if t != nil && l.below == "" && request.AsOf == nil && len(h.Copies) > 0 {
		if id, err := t.copyID(); err == nil {
			a.known.copy = h.Copies[id]
		}
	}
	return a.repeatExcludes(l, request.AsOf == nil && history.Seal(l.Name) == h.Update.Seal)
}

// repeatExcludes leaves out what the last update did, unless the list is another and has some of it.
func (a *auditor) repeatExcludes(l *list, isLast bool) error {
	last := a.known.history.Tree
	filter, err := walk.NewFilter(last.Excludes)
	if filter == nil {
		return err
	}
	filter = filter.Below(last.Root)
	if exclude := filter.Matcher(); !isLast {
		for i := range l.Items(a.fail) {
			if exclude.Excludes(i.Name, i.Kind == manifest.Dir) {
				return nil
			}
		}
	}
	a.Walk.Exclude = a.Walk.Exclude.Or(filter.Within(l.below))
	return nil
}

func (a *auditor) hasFinding(recorded *compare.Item) bool {
	_, has := a.known.finding(recorded)
	return has
}

// remember adds damage, and brings up to date what was known of the file.
func (a *auditor) remember(v verdict) {
	k := a.known
	if !a.learns || !v.Old.IsFile() || v.New == nil || v.New.Digests == nil {
		return
	}
	if v.Status == compare.Corrupt {
		k.learnDamage(v.Pair, a.lists[0].below+v.Old.Name)
	}
	switch {
	case v.From != "":
	case v.Status == compare.Corrupt, v.Doubt != "":
		k.set(v.Name, k.findingOf(v))
	case v.Status == compare.OK, v.Status == compare.Metadata:
		if a.hasFinding(v.Old) {
			k.clear(v.Name)
		}
	}
}

func (a *auditor) saveFindings() {
	if !a.learns {
		return
	}
	if err := a.known.save(""); err != nil {
		a.Warn(history.Folder(a.lists[0].Name), "warning: what the audit found could not be added to this history: "+unwrapPath(err).Error())
	}
}
