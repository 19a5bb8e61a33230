package history

import (
	"cmp"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/manifest"
)

// This file answers questions about files by reading through the generations.

// Former gives take the files that the snapshot had once, if their mtimes are wanted.
func (h *History) Former(by compare.Algorithms, wanted func(time.Time) bool, take func(*compare.Item)) error {
	var r reader
	for n := range h.Generations {
		g := &h.Generations[n]
		if g.Algorithm != by.String() {
			continue
		}
		for c := range r.changes(g) {
			mtime, _, isFile := fileFields(c.before)
			if isFile && (c.status == compare.Dropped || c.status == compare.Changed) && wanted((&fields{rest: mtime}).mtime()) {
				take(entryOf(c.name, c.before, by))
			}
		}
	}
	return r.close()
}

// Since sets, for each digest that is a key, the generation that brought it into the
// snapshot. It leaves 0 for one that was there from the start.
func (h *History) Since(digests map[string]int) error {
	unseen := map[string]string{}
	for digest := range digests {
		unseen[hex.EncodeToString([]byte(digest))] = digest
	}
	var r reader
	for n := range h.Generations {
		g, brought := &h.Generations[n], map[string]bool{}
		for c := range r.changes(g) {
			if _, digits, _ := fileFields(c.before); unseen[digits] != "" {
				delete(unseen, digits)
			}
			if _, digits, _ := fileFields(c.after); unseen[digits] != "" {
				brought[digits] = true
			}
		}
		for digits := range brought {
			if digest := unseen[digits]; digest != "" {
				digests[digest] = g.Number
				delete(unseen, digits)
			}
		}
	}
	return r.close()
}

// A Version is what a generation made of a file.
type Version struct {
	*Generation
	Status     compare.Status
	Name, From string
	// Entry is the new one or, with Dropped, the last. It names no algorithm.
	Entry *compare.Item
}

// A located change is one of a generation, by its place in the history.
type located struct {
	at int
	change
}

// Versions returns those of the files at some places, under their earlier and later names
// too, from old to new. The snapshot, which may be nil, has those that have never changed.
func (h *History) Versions(places compare.Places, s *Snapshot) ([]Version, error) {
	var r reader
	changes := h.followBack(&r, h.followOn(&r, places))
	if err := r.close(); err != nil {
		return nil, err
	}
	slices.SortFunc(changes, func(a, b located) int { return cmp.Or(a.at-b.at, strings.Compare(a.name, b.name)) })
	var all []Version
	mentioned := map[string]bool{}
	for _, c := range slices.Compact(changes) {
		// What a name had before its first change, it had from the start.
		if !mentioned[c.name] && c.before != none && c.at > 0 {
			all = append(all, Version{h.beginningOf(c.at - 1), compare.Added, c.name, "", entryOf(c.name, c.before, nil)})
		}
		if mentioned[c.name] = true; c.status != left {
			entry := cmp.Or(entryOf(c.name, c.after, nil), entryOf(c.name, c.before, nil))
			all = append(all, Version{&h.Generations[c.at], c.status, c.name, c.from, entry})
		}
	}
	if s != nil {
		beginning := h.beginningOf(len(h.Generations) - 1)
		for i := range s.entries() {
			if i.Kind != manifest.Dir && places.Cover(i.Name) && !mentioned[i.Name] {
				all = append(all, Version{beginning, compare.Added, i.Name, "", i})
			}
		}
		r.err = s.err
	}
	slices.SortStableFunc(all, func(a, b Version) int { return cmp.Or(a.Number-b.Number, strings.Compare(a.Name, b.Name)) })
	return all, r.err
}

// beginningOf returns the generation that the run of changes up to another starts from.
func (h *History) beginningOf(at int) *Generation {
	for at > 0 && !h.Generations[at].Begins {
		at--
	}
	return &h.Generations[at]
}

// followOn returns the changes at some places, and those of files that have moved away from there.
func (h *History) followOn(r *reader, places compare.Places) (found []located) {
	later := map[string]bool{}
	followed := func(name string) bool { return name != "" && (later[name] || places.Cover(name)) }
	for at := range h.Generations {
		first := len(found)
		for c := range r.changes(&h.Generations[at]) {
			if (followed(c.name) || followed(c.from)) && !c.isDir() {
				found = append(found, located{at, c})
			}
		}
		for _, c := range found[first:] {
			if later[c.name] = true; c.after == none {
				delete(later, c.name)
			}
		}
	}
	return found
}

// followBack adds the changes that some files had under their earlier names.
func (h *History) followBack(r *reader, found []located) []located {
	earlier, next := map[string]bool{}, len(found)-1
	for at := len(h.Generations) - 1; at >= 0; at-- {
		for ; next >= 0 && found[next].at == at; next-- {
			if from := found[next].from; from != "" {
				earlier[from] = true
			}
		}
		// A name that a file came from has its own line in the same generation.
		for wanted := maps.Clone(earlier); len(wanted) > 0; {
			sources := map[string]bool{}
			for c := range r.changes(&h.Generations[at]) {
				if !wanted[c.name] || c.isDir() {
					continue
				}
				if found = append(found, located{at, c}); c.before == none {
					delete(earlier, c.name)
				}
				if c.from != "" && !earlier[c.from] {
					earlier[c.from], sources[c.from] = true, true
				}
			}
			wanted = sources
		}
	}
	return found
}
