package compare

import (
	"hash/maphash"
	"path"
	"strconv"
)

// A rule is one way in which an old and a new item may be the same file: they have a feature
// in common, and perhaps their content too.
type rule struct {
	feature   func(*Item) (_ string, has bool)
	byContent bool
}

// appendKeys appends hashes, of which two items that fit have one in common.
func (r rule) appendKeys(keys []uint64, i *Item) []uint64 {
	feature, has := r.feature(i)
	switch {
	case has && r.byContent:
		for _, sum := range i.Digests {
			keys = append(keys, hashOf(feature)^maphash.Bytes(seed, sum)>>32)
		}
	case has:
		keys = append(keys, hashOf(feature))
	}
	return keys
}

func (r rule) fits(old, new *Item) bool {
	same, _ := SameContent(old, new)
	x, _ := r.feature(old)
	y, _ := r.feature(new)
	return x == y && (same || !r.byContent)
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
	s.match(rule{feature: func(i *Item) (string, bool) { return i.Name, true }}, nil)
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

func sameContentAnd(feature func(*Item) (string, bool)) rule { return rule{feature, true} }

func stamp(i *Item) string { return strconv.FormatInt(i.ModTime.UnixNano(), 36) }

// match lends paired its items.
func (s *Strays) match(r rule, paired func(old, new *Item)) {
	var (
		index    Index
		old, new Item
		keys     []uint64
	)
	for n, taken := range s.taken {
		if taken || s.Old.places[n] == removed {
			continue
		}
		s.Old.View(n, &old)
		keys = r.appendKeys(keys[:0], &old)
		for _, key := range keys {
			index.add(key, n)
		}
	}
	fits := func(at int) bool {
		s.Old.View(at, &old)
		return r.fits(&old, &new)
	}
	for n := 0; n < len(s.origin) && len(index.slots) > 0; n++ {
		if s.origin[n] != 0 || s.New.places[n] == removed {
			continue
		}
		s.New.View(n, &new)
		keys = r.appendKeys(keys[:0], &new)
		for _, key := range keys {
			at, ok := index.first(key, s.taken, fits)
			if !ok {
				continue
			}
			s.origin[n], s.taken[at] = uint32(at+1), true
			if paired != nil {
				paired(&old, &new)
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
