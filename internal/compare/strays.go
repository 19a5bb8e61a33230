package compare

import (
	"bytes"
	"iter"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/manifest"
)

// Strays gathers the items that only one side has, and the edits that may be other files
// under an old name. What became of each is known only at the end, so they are the one
// thing that a comparison keeps in memory.
type Strays struct {
	Old, New Store
	// Replaced has the old items of the edits, and then files that the old side had once.
	// They are not missing, but may have turned up elsewhere.
	Replaced Store
	// Edits has the new items of the edits whose verdicts wait for the end.
	Edits  Store
	editOf []uint32 // for each of those, its number in Replaced

	origin []uint32 // for each new item, the number of its old one plus one; those in Replaced follow Old's
	taken  []bool   // for each old item
	stayed []bool   // it was taken by something of its own name

	movedFrom map[string]string // by folder
	evidence  Evidence
	origins   *origins // nil until it is needed
	arrived   *Index   // the new items and the edits, by digest; likewise
}

// Add takes a pair that has one item.
func (s *Strays) Add(p Pair) error {
	if p.Old != nil {
		return s.Old.Add(p.Old)
	}
	return s.New.Add(p.New)
}

// AddEdit takes a pair of one name and other content, for [Strays.Edited].
func (s *Strays) AddEdit(p Pair) error {
	s.editOf = append(s.editOf, uint32(s.Replaced.Len()))
	if err := s.Replaced.Add(p.Old); err != nil {
		return err
	}
	return s.Edits.Add(p.New)
}

// Close frees the memory.
func (s *Strays) Close() {
	for _, store := range [...]*Store{&s.Old, &s.New, &s.Replaced, &s.Edits} {
		store.Close()
	}
}

// old returns an item of Old or, past its end, of Replaced.
func (s *Strays) old(n int) *Item {
	if n < s.Old.Len() {
		return s.Old.At(n)
	}
	return s.Replaced.At(n - s.Old.Len())
}

// Origin returns the old item that a new one has been matched with, or nil.
func (s *Strays) Origin(n int) *Item {
	if s.origin[n] == 0 {
		return nil
	}
	return s.old(int(s.origin[n]) - 1)
}

// Moved reports whether an old file has been found under another name.
func (s *Strays) Moved(n int) bool { return s.taken[n] && !s.stayed[n] }

// Edit returns one by its number.
func (s *Strays) Edit(n int) Pair {
	return Pair{Old: s.Replaced.At(int(s.editOf[n])), New: s.Edits.At(n)}
}

// Edited yields the number of each edit, with the old file of which it is a bad copy, or
// nil. Call it once, after [Strays.Match] and before [Strays.Pairs].
func (s *Strays) Edited() iter.Seq2[int, *Item] {
	return func(yield func(int, *Item) bool) {
		for n, i := range s.Edits.All() {
			var origin *Item
			at := s.claim(s.originByDigest, i)
			if at < 0 {
				at = s.claim(s.originByTime, i)
			}
			if at >= 0 {
				origin = s.old(at)
			}
			if !yield(n, origin) {
				return
			}
		}
	}
}

// Survives reports whether an old file's content is among the edits, or the new files that
// have not just moved.
func (s *Strays) Survives(old *Item) bool {
	if old.Digests == nil || old.Size == 0 {
		return false
	}
	at := func(n int) *Item {
		if n < s.New.Len() {
			return s.New.At(n)
		}
		return s.Edits.At(n - s.New.Len())
	}
	if s.arrived == nil {
		s.arrived = new(Index)
		for n := range s.New.Len() + s.Edits.Len() {
			moved := n < s.New.Len() && s.origin[n] != 0 && int(s.origin[n]) <= s.Old.Len()
			if i := at(n); i != nil && i.Digests != nil && !moved {
				s.arrived.Add(string(i.Digests[0]), n)
			}
		}
	}
	for n := range s.arrived.Find(string(old.Digests[0])) {
		if same, _ := SameContent(old, at(n)); same {
			return true
		}
	}
	return false
}

// Pairs yields the matches and the items without one, in the order of their names. With
// each it says whether that is a directory whose contents tell its story.
func (s *Strays) Pairs() iter.Seq2[Pair, bool] {
	return func(yield func(Pair, bool) bool) {
		// A number below zero is the complement of an old item's.
		order := make([]int32, 0, len(s.origin))
		for n, at := range s.Old.places {
			if at != removed && !s.taken[n] {
				order = append(order, ^int32(n))
			}
		}
		for n, at := range s.New.places {
			if at != removed {
				order = append(order, int32(n))
			}
		}
		nameOf := func(b []byte, n int32) []byte {
			if n < 0 {
				b, _ = s.Old.appendName(b[:0], s.Old.places[^n])
			} else {
				b, _ = s.New.appendName(b[:0], s.New.places[n])
			}
			return b
		}
		var x, y []byte
		slices.SortFunc(order, func(a, b int32) int {
			x, y = nameOf(x, a), nameOf(y, b)
			return bytes.Compare(x, y)
		})
		for _, n := range order {
			var p Pair
			store, at := &s.New, int(n)
			if n < 0 {
				store, at = &s.Old, int(^n)
				p.Old = store.At(at)
			} else {
				p = Pair{Old: s.Origin(at), New: store.At(at)}
			}
			lone := p.Old == nil || p.New == nil
			if !yield(p, lone && store.hasContents(p.Either(), at)) {
				return
			}
		}
	}
}

// hasContents reports whether an item is a readable directory with more in it than
// FIFOs and devices that go unreported.
func (s *Store) hasContents(dir *Item, n int) bool {
	if dir.Kind != manifest.Dir || dir.Err != nil {
		return false
	}
	for n++; n < s.Len(); n++ {
		switch next := s.At(n); {
		case next == nil:
		case !strings.HasPrefix(next.Name, dir.Name+"/"):
			return false
		case !next.Unwatched():
			return true
		}
	}
	return false
}
