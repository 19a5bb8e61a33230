package backup

import (
	"cmp"
	"slices"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/internal/job/mend"
	"github.com/kdigest/kdigest/internal/walk"
)

// This file finds the other recorded names of the files that a mend puts back.

// linkedFiles has needs by what shows that another name is the same file. Each key has the
// recorded digest, since names that were recorded with different ones must part.
type linkedFiles struct {
	byFile   map[onDisk]*mend.Need
	byRecord map[onRecord]*mend.Need
}

type onDisk struct {
	tag  history.Tag
	file mend.FileID
}

type onRecord struct {
	tag   history.Tag
	first string // of its names, as a snapshot with metadata has that
}

func recordOf(entry *compare.Item) onRecord {
	r := onRecord{history.TagOf(entry), entry.Name}
	if entry.Meta != nil {
		r.first = cmp.Or(entry.Meta.HardLink, r.first)
	}
	return r
}

func isFile(s mend.State) bool { return s.Exists && s.Kind == walk.File }

// add joins a need to the group of an earlier one, if it has any. It takes the files that the
// name has, or had when a mend was killed.
func (l linkedFiles) add(n *mend.Need, states []mend.State) {
	tag, record := history.TagOf(n.Entry), recordOf(n.Entry)
	first := cmp.Or(l.byRecord[record], n)
	states = slices.DeleteFunc(states, func(s mend.State) bool { return !isFile(s) })
	for _, s := range states {
		first = cmp.Or(l.byFile[onDisk{tag, s.File}], first)
	}
	n.Group, l.byRecord[record] = first.Group, first
	for _, s := range states {
		l.byFile[onDisk{tag, s.File}] = first
	}
}

// addHardLinks makes needs of the names that share a damaged file, and finds those that can be
// linked to: a name that is recorded as the same file, or that a killed mend has parted from it.
func (m *mender) addHardLinks() {
	files := linkedFiles{map[onDisk]*mend.Need{}, map[onRecord]*mend.Need{}}
	tags, needed := map[history.Tag]bool{}, map[string]bool{}
	for _, n := range m.needs {
		switch {
		case !n.Entry.IsFile():
			continue
		case n.Seen.Exists:
			files.add(n, []mend.State{n.Seen})
		default:
			files.add(n, m.disk.Replaced(n.Entry.Name))
		}
		tags[history.TagOf(n.Entry)], needed[n.Entry.Name] = true, true
	}
	if len(tags) == 0 {
		return
	}
	type link struct {
		to   *mend.Need
		seen mend.State
	}
	var subjects []*subject
	links := map[*subject]link{}
	for s := range m.allSubjects {
		if !s.entry.IsFile() || !tags[history.TagOf(s.entry)] || needed[s.entry.Name] || m.left[s.entry.Name] {
			continue
		}
		if seen, _ := m.disk.Look(s.entry.Name); isFile(seen) {
			if to := m.linkOf(s, seen, files); to != nil {
				subjects, links[s] = append(subjects, s), link{to, seen}
				if to.Hangs && to.Seen.File == seen.File {
					s.finding.Status, s.finding.Detail = compare.Unreadable, hangReason
				}
			}
		}
	}
	for s := range m.read(slices.Values(subjects)) {
		switch l := links[s]; {
		case l.seen.File == l.to.Seen.File:
			m.addNeed(s, l.seen).Group = l.to.Group
		case m.isAsWanted(s):
			l.to.Intact, l.to.IntactSeen = s.entry.Name, l.seen
		}
	}
}

// linkOf returns the need of which a subject is another name, or nil.
func (m *mender) linkOf(s *subject, seen mend.State, files linkedFiles) *mend.Need {
	tag := history.TagOf(s.entry)
	if n := cmp.Or(files.byFile[onDisk{tag, seen.File}], files.byRecord[recordOf(s.entry)]); n != nil {
		return n
	}
	for _, kept := range m.disk.Replaced(s.entry.Name) {
		if n := files.byFile[onDisk{tag, kept.File}]; n != nil {
			return n
		}
	}
	return nil
}
