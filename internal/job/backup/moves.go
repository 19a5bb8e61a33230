package backup

import (
	"path"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/manifest"
)

// moves words an update's renames as such, and a whole folder's as one.
type moves struct {
	strays  *compare.Strays
	folders map[string]string // the old name of each renamed one, by its new
	gone    compare.Index     // the old strays, by name
	told    []bool            // for each old stray: it is not to be called dropped
}

// findMoves takes a new directory for a vanished one if most of the files that came into
// it came from there, to the same places.
func findMoves(strays *compare.Strays) *moves {
	m := &moves{strays: strays, folders: map[string]string{}, told: make([]bool, strays.Old.Len())}
	for n, i := range strays.Old.All() {
		m.gone.Add(i.Name, n)
	}
	type rename struct{ from, to string }
	arrived, votes := map[string]bool{}, map[rename]int{}
	var renames []rename
	for n, i := range strays.New.All() {
		if i.Kind == manifest.Dir {
			arrived[i.Name] = true
		}
		origin := strays.Origin(n)
		if origin == nil {
			continue
		}
		var r rename
		for from, to := origin.Name, i.Name; path.Base(from) == path.Base(to); {
			from, to = compare.Parent(from), compare.Parent(to)
			if _, dir := m.find(from, manifest.Dir); dir == nil || !arrived[to] {
				break
			}
			r = rename{from, to}
		}
		if votes[r]++; votes[r] == 1 && r.to != "" {
			renames = append(renames, r)
		}
	}
	best := map[string]rename{} // by either name
	for _, r := range renames {
		for _, name := range [...]string{r.from, r.to} {
			if rival, has := best[name]; !has || votes[r] > votes[rival] {
				best[name] = r
			}
		}
	}
	for _, r := range renames {
		if best[r.from] == r && best[r.to] == r {
			m.folders[r.to] = r.from
		}
	}
	return m
}

// find returns the old stray of a name and kind, or nil.
func (m *moves) find(name string, kind manifest.Kind) (int, *compare.Item) {
	for n := range m.gone.Find(name) {
		if i := m.strays.Old.At(n); i.Name == name && i.Kind == kind {
			return n, i
		}
	}
	return 0, nil
}

// reword returns what to say of an added item, if its folder's line does not say it all.
func (m *moves) reword(f compare.Finding, i, origin *compare.Item) (_ compare.Finding, tell bool) {
	folder := i.Name
	for folder != "" && m.folders[folder] == "" {
		folder = compare.Parent(folder)
	}
	if folder != "" {
		n, old := m.find(m.folders[folder]+i.Name[len(folder):], i.Kind)
		if old != nil && !m.told[n] && old.Target == i.Target && old.Meta.Special() == i.Meta.Special() && (!i.IsFile() || origin != nil && origin.Name == old.Name && isMove(old, i)) {
			m.told[n], f.Status, f.From = true, compare.Moved, old.Name
			f.Fields = compare.MovedFields(old, i)
			return f, folder == i.Name || f.Fields != 0
		}
	}
	if origin != nil && isMove(origin, i) {
		if n, old := m.find(origin.Name, manifest.File); old != nil {
			m.told[n], f.Status, f.From = true, compare.Moved, old.Name
			f.Fields = compare.MovedFields(old, i)
		}
	}
	return f, true
}

func isMove(old, new *compare.Item) bool {
	return statusAlone(compare.Pair{Old: old, New: new}) == compare.Moved
}

// tells reports whether an old item has been spoken of as moved.
func (m *moves) tells(i *compare.Item) bool {
	if m == nil {
		return false
	}
	n, old := m.find(i.Name, i.Kind)
	return old != nil && m.told[n]
}
