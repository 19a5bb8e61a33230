package compare

import (
	"path"
	"strconv"
)

// A rule is one way in which an old and a new item may be the same file. They fit
// only if they have a key in common.
type rule struct {
	oldKeys, newKeys func(*Item) []string
	fits             func(old, new *Item) bool
}

// Match pairs the items one to one, the likeliest pairs first. Files are seen to
// have moved only if both have their digests.
func (s *Strays) Match(evidence Evidence) {
	s.evidence = evidence
	s.origin, s.taken = make([]uint32, s.New.Len()), make([]bool, s.Old.Len())
	s.stayed = make([]bool, s.Old.Len())
	if s.Old.Len()+s.Replaced.Len() == 0 || s.New.Len() == 0 {
		return
	}
	name := func(i *Item) []string { return []string{i.Name} }
	s.match(rule{name, name, func(old, new *Item) bool { return old.Name == new.Name }}, nil)
	copy(s.stayed, s.taken)

	s.movedFrom = map[string]string{}
	s.match(sameContentAnd(func(i *Item) (string, bool) { return path.Base(i.Name), true }), func(old, new *Item) {
		s.movedFrom[Parent(new.Name)] = Parent(old.Name)
	})
	s.claimOrigins(s.originByDigest)
	// All empty files are equal, so they need a name or a time to count as moved.
	s.match(sameContentAnd(func(i *Item) (string, bool) { return stamp(i), !i.ModTime.IsZero() }), nil)
	s.match(sameContentAnd(func(i *Item) (string, bool) { return "", i.Size != 0 }), nil)
	s.claimOrigins(s.originByTime)
	s.claimOrigins(s.originByPlace)
}

func sameContentAnd(feature func(*Item) (string, bool)) rule {
	keys := func(i *Item) (all []string) {
		if also, ok := feature(i); ok {
			for _, sum := range i.Digests {
				all = append(all, string(sum)+also)
			}
		}
		return all
	}
	return rule{keys, keys, func(old, new *Item) bool {
		same, _ := SameContent(old, new)
		x, _ := feature(old)
		y, _ := feature(new)
		return same && x == y
	}}
}

func stamp(i *Item) string { return strconv.FormatInt(i.ModTime.UnixNano(), 36) }

func (s *Strays) match(r rule, paired func(old, new *Item)) {
	var index Index
	for n, taken := range s.taken {
		if old := s.Old.unless(taken, n); old != nil {
			for _, key := range r.oldKeys(old) {
				index.Add(key, n)
			}
		}
	}
	for n := 0; n < len(s.origin) && len(index.slots) > 0; n++ {
		new := s.New.unless(s.origin[n] != 0, n)
		if new == nil {
			continue
		}
		for _, key := range r.newKeys(new) {
			var old *Item
			at, ok := index.first(key, s.taken, func(at int) bool {
				old = s.Old.At(at)
				return r.fits(old, new)
			})
			if !ok {
				continue
			}
			s.origin[n], s.taken[at] = uint32(at+1), true
			if paired != nil {
				paired(old, new)
			}
			break
		}
	}
}

func (s *Store) unless(skip bool, n int) *Item {
	if skip {
		return nil
	}
	return s.At(n)
}
