package backup

import (
	"slices"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
)

// This file is the middle of an update: what becomes of the files that have changed or gone.

// A loss is that of a recorded file's content.
type loss struct {
	doubt  compare.Doubt
	counts bool // towards the limit
	link   bool // it is another name of a file that has been counted
	judged bool // it is no edit, and has been dealt with
}

// weigh decides on all that has waited.
func (u *updater) weigh(c *comparison) error {
	if err := u.addFormerFiles(); err != nil {
		return err
	}
	edited, versions := make([]loss, u.strays.Edits.Len()), map[compare.Version]bool{}
	for n, v := range c.edits() {
		switch edited[n].judged = v.Status != compare.Modified; {
		case history.TagOf(v.Old) != history.TagOf(u.strays.Edit(n).Old):
			u.carried[v.From] = true
			u.decide(carried(v, v.Old))
		case v.Status != compare.Modified:
			u.decide(outcome{verdict: v})
		default:
			edited[n] = u.lossOf(v)
			edited[n].link = v.New.Version != 0 && versions[v.New.Version]
			if edited[n].counts {
				versions[v.New.Version] = true
			}
		}
	}
	if err := u.checkLosses(); err != nil {
		return err
	}
	u.findAwayDisks()
	u.findHidingPlaces()
	gone := make([]loss, u.strays.Old.Len())
	for n, i := range u.lost() {
		if !u.away.Cover(i.Name) {
			gone[n] = u.lossOf(u.known.judge(compare.Pair{Old: i}))
			u.countAccepted(i.Name)
		}
	}
	among := u.applyLimit(edited, gone)
	for n, l := range edited {
		p := u.strays.Edit(n)
		switch v := (verdict{compare.Found(compare.Suspect, p.New), p}); {
		case l.judged:
		case u.away.Cover(v.Name):
			u.standing[v.Name] = true
		case l.doubt == "":
			u.takeEdit(v)
		default:
			v.Doubt = l.doubt
			u.hold(v, among)
			u.tell(v.Finding)
		}
	}
	u.held = make([]compare.Doubt, len(gone))
	for n, l := range gone {
		if u.held[n] = l.doubt; l.doubt != "" {
			i := u.strays.Old.At(n)
			u.hold(verdict{compare.Finding{Name: i.Name, Doubt: l.doubt}, compare.Pair{Old: i}}, among)
			for folder := range foldersAbove(i.Name) {
				u.holding[folder] = true
			}
		}
	}
	u.findBlocked()
	u.entries.Sort()
	u.told.Sort()
	return nil
}

// findBlocked finds what has come in place of a file or a folder that stays recorded, and is of
// another kind. It is added once that has been settled.
func (u *updater) findBlocked() {
	if len(u.holding) == 0 {
		return
	}
	for i := range u.strays.New.Items() {
		if u.holding[i.Name] || u.standing[i.Name] {
			u.blocked[i.Name] = true
		}
	}
}

// addFormerFiles lets a file that comes back be compared with what it was when it left.
func (u *updater) addFormerFiles() error {
	if u.strays.New.Len()+u.strays.Edits.Len() == 0 || len(u.known.history.Generations) < 2 {
		return nil
	}
	stamps := new(compare.Times)
	for _, store := range [...]*compare.Store{&u.strays.New, &u.strays.Edits} {
		for i := range store.Items() {
			stamps.Add(i)
		}
	}
	var formers []*compare.Item
	err := u.known.history.Former(u.by, stamps.Has, func(i *compare.Item) { formers = append(formers, i) })
	for _, i := range slices.Backward(formers) { // the latest is the likeliest
		u.known.Times().Add(i)
		u.must(u.strays.Replaced.Add(i))
	}
	return err
}

// lossOf takes the verdict on a modified or missing file. Content that has turned up under
// another name is no loss, as when logs rotate.
func (u *updater) lossOf(v verdict) loss {
	l := loss{doubt: v.Doubt, counts: u.known.counts(v.Old)}
	earlier := u.known.Earlier(v.Old)
	moveExplains := earlier == "" || earlier == compare.TooMany || earlier == compare.Backdated // a scrub may have come first
	stands := !moveExplains || v.Doubt == compare.Frozen && v.New != nil
	if l != (loss{}) && !stands && u.strays.Survives(v.Old) {
		return loss{}
	}
	return l
}

// applyLimit holds back all that count, if they are too many, and returns their number.
func (u *updater) applyLimit(groups ...[]loss) (among int) {
	for _, group := range groups {
		for _, l := range group {
			if l.counts && !l.link {
				among++
			}
		}
	}
	if !u.known.tooMany(among) {
		return 0
	}
	for _, group := range groups {
		for n, l := range group {
			if l.counts && l.doubt == "" {
				group[n].doubt = compare.TooMany
			}
		}
	}
	return among
}

// hold has later runs repeat a doubt.
func (u *updater) hold(v verdict, among int) {
	f := u.known.findingOf(v)
	if v.Doubt == compare.TooMany && f.Among == 0 {
		f.Among = int32(among)
	}
	u.known.set(v.Name, f)
	u.standing[v.Name] = true
}
