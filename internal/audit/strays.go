package audit

import (
	"path"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/manifest"
)

// Strays gathers the items that only one side has. What became of each is known
// only at the end, so they are the one thing that an audit keeps in memory.
type Strays struct {
	Old, New []*Item
	// A plain list knows no links or directories, so it neither lacks nor gains any.
	OldIsPlain, NewIsPlain bool
}

// Add takes a pair that has one item.
func (s *Strays) Add(p Pair) {
	if p.Old != nil {
		s.Old = append(s.Old, p.Old)
	} else {
		s.New = append(s.New, p.New)
	}
}

// Settle returns the findings, sorted by name. Files are seen to have moved only
// if both have their digests.
func (s *Strays) Settle() []Finding {
	oldParents, newParents := parents(s.Old), parents(s.New)
	var findings []Finding
	retyped := func(_, new *Item) { findings = append(findings, Found(Modified, new)) }
	moved := func(old, new *Item) {
		findings = append(findings, Finding{Status: Moved, Name: new.Name, From: old.Name})
	}
	s.match(func(i *Item) []clue { return []clue{{name: i.Name}} }, nil, retyped)
	sameContent := func(old, new *Item) bool { same, _ := SameContent(old, new); return same }
	// Among equal files, one that has kept its name or its time is the best guess.
	// All empty files are equal, so they need that much to count as moved.
	s.match(func(i *Item) []clue { return clues(i, clue{name: path.Base(i.Name)}) }, sameContent, moved)
	s.match(func(i *Item) []clue {
		if i.ModTime.IsZero() {
			return nil
		}
		return clues(i, clue{time: i.ModTime.UnixNano()})
	}, sameContent, moved)
	s.match(func(i *Item) []clue {
		if i.Size == 0 {
			return nil
		}
		return clues(i, clue{})
	}, sameContent, moved)

	report := func(items []*Item, status Status, otherIsPlain bool, parents map[string]bool) {
		for _, i := range items {
			switch {
			case i.Err != nil:
				findings = append(findings, Found(Unreadable, i))
			case i.Special, otherIsPlain && !i.IsFile():
			case i.Kind == manifest.Dir && parents[i.Name]: // its contents tell the story
			default:
				findings = append(findings, Found(status, i))
			}
		}
	}
	report(s.Old, Missing, s.NewIsPlain, oldParents)
	report(s.New, New, s.OldIsPlain, newParents)
	slices.SortFunc(findings, func(a, b Finding) int { return strings.Compare(a.Name, b.Name) })
	return findings
}

func parents(items []*Item) map[string]bool {
	names := map[string]bool{}
	for _, i := range items {
		if !i.Special {
			names[parent(i.Name)] = true
		}
	}
	return names
}

// A clue is something that an old and a new item may have in common.
type clue struct {
	algorithm, digest, name string
	time                    int64
}

func clues(i *Item, c clue) (all []clue) {
	for n, sum := range i.Digests {
		c.algorithm, c.digest = i.Algorithms[n].Name(), string(sum)
		all = append(all, c)
	}
	return all
}

// match pairs items one to one where they share a clue and fits, if given, agrees.
// It removes them from the strays.
func (s *Strays) match(cluesOf func(*Item) []clue, fits func(old, new *Item) bool, paired func(old, new *Item)) {
	if len(s.Old) == 0 || len(s.New) == 0 {
		return
	}
	waiting := map[clue][]int{}
	for at, old := range s.Old {
		for _, c := range cluesOf(old) {
			waiting[c] = append(waiting[c], at)
		}
	}
	s.New = slices.DeleteFunc(s.New, func(new *Item) bool {
		for _, c := range cluesOf(new) {
			for len(waiting[c]) > 0 && s.Old[waiting[c][0]] == nil {
				waiting[c] = waiting[c][1:]
			}
			if line := waiting[c]; len(line) > 0 && (fits == nil || fits(s.Old[line[0]], new)) {
				paired(s.Old[line[0]], new)
				s.Old[line[0]] = nil
				return true
			}
		}
		return false
	})
	s.Old = slices.DeleteFunc(s.Old, func(old *Item) bool { return old == nil })
}
