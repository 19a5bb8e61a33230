package compare

import (
	"bytes"
	"cmp"
	"math"
	"path"
	"slices"
	"strconv"
	"time"

	"golang.org/x/text/unicode/norm"
)

// This file finds the old file of which a new one is a bad copy. With other content, only
// what is known of its digest can tell, or its size and mtime.

// Evidence is what that takes beyond the strays. It is asked only if need be.
type Evidence interface {
	// Times returns those of all the old side's files.
	Times() *Times
	// Shift returns by how much all mtimes have moved, if they have.
	Shift() time.Duration
	// Originals returns the digests of which a file's is known to be damage.
	Originals(*Item) [][]byte
	// Doubted reports whether a pair would be corrupt or held back, if it had one name.
	Doubted(Pair) bool
	// Sound reports whether a file has been accepted, or the old side has its content under its base name.
	Sound(*Item) bool
}

// origins has the old files by all that may lead to one.
type origins struct {
	byDigest, byName, byBase Index
	byTime                   []timed
	inFolder                 map[folderTime]int // how many there are; and with no time, of all times
}

type folderTime struct {
	folder  string
	seconds int64
}

const anyTime = math.MinInt64

type timed struct {
	nanoseconds int64
	number      uint32
}

func (s *Strays) index() *origins {
	if s.origins != nil {
		return s.origins
	}
	o := &origins{inFolder: map[folderTime]int{}}
	for n := range s.Old.Len() + s.Replaced.Len() {
		old := s.old(n)
		if !old.IsFile() || old.Digests == nil {
			continue
		}
		if o.byDigest.Add(string(old.Digests[0]), n); !old.ModTime.IsZero() {
			o.byName.Add(norm.NFC.String(old.Name), n)
			o.byBase.Add(baseAndSeconds(old.Name, old.ModTime, 0), n)
			o.byTime = append(o.byTime, timed{old.ModTime.UnixNano(), uint32(n)})
			if o.inFolder[folderTime{Parent(old.Name), anyTime}]++; old.ModTime.Nanosecond() == 0 {
				o.inFolder[folderTime{Parent(old.Name), old.ModTime.Unix()}]++
			}
		}
	}
	slices.SortFunc(o.byTime, func(a, b timed) int { return cmp.Compare(a.nanoseconds, b.nanoseconds) })
	s.origins = o
	return o
}

// baseAndSeconds keys a file by stretches of two seconds, which is the most by which the
// same time can differ.
func baseAndSeconds(name string, stamp time.Time, offset int64) string {
	return baseName(name) + "/" + strconv.FormatInt(stamp.Unix()>>1+offset, 36)
}

// baseName is the same for the two ways in which Unicode can spell "café".
func baseName(name string) string { return norm.NFC.String(path.Base(name)) }

// claimOrigins gives each new file without one the origin that find does.
func (s *Strays) claimOrigins(find func(*Item) int) {
	for n := range s.origin {
		if new := s.New.unless(s.origin[n] != 0, n); new != nil {
			s.origin[n] = uint32(s.claim(find, new) + 1)
		}
	}
}

// claim returns the number of an old item, which then counts as found, or -1.
func (s *Strays) claim(find func(*Item) int, new *Item) int {
	if !new.IsFile() || s.Old.Len()+s.Replaced.Len() == 0 {
		return -1
	}
	at := find(new)
	if at >= 0 && at < len(s.taken) {
		s.taken[at] = true
	}
	return at
}

// isCopy reports whether a new file has some old one's content and base name. All empty files
// are equal, so that says nothing of them.
func (s *Strays) isCopy(new *Item) bool {
	if new.Digests == nil || new.Size == 0 {
		return false
	}
	return s.search(&s.index().byDigest, string(new.Digests[0]), func(_ int, old *Item) bool {
		same, _ := SameContent(old, new)
		return same && baseName(old.Name) == baseName(new.Name)
	}) >= 0
}

func (s *Strays) originByDigest(new *Item) int {
	for _, good := range s.evidence.Originals(new) {
		fits := func(at int, old *Item) bool {
			// Any new file may be empty, so that damage needs its mtime as well.
			return bytes.Equal(old.Digests[0], good) && old.Name != new.Name && (new.Size != 0 || SameTime(old.ModTime, new.ModTime))
		}
		unclaimed := func(at int, old *Item) bool { return s.unclaimed(at) && fits(at, old) }
		for _, wanted := range [...]func(int, *Item) bool{unclaimed, fits} {
			if at := s.search(&s.index().byDigest, string(good), wanted); at >= 0 && !s.isCopy(new) {
				return at
			}
		}
	}
	return -1
}

func (s *Strays) originByTime(new *Item) int {
	if new.ModTime.IsZero() || len(s.index().byTime) == 0 {
		return -1
	}
	at := s.originAt(new, new.ModTime)
	if at < 0 && s.evidence.Shift() != 0 {
		at = s.originAt(new, new.ModTime.Add(-s.evidence.Shift()))
	}
	if at >= 0 && (s.isCopy(new) || s.evidence.Sound(new)) {
		return -1
	}
	return at
}

// originAt tries the likeliest first: where the file's neighbours came from, its own name, its
// base name, and any name.
func (s *Strays) originAt(new *Item, stamp time.Time) int {
	o := s.index()
	fits := func(at int, old *Item) bool { return s.isBadCopy(at, old, new, stamp) }
	for _, name := range [...]string{s.formerName(new), new.Name} {
		if at := s.search(&o.byName, norm.NFC.String(name), fits); at >= 0 {
			return at
		}
	}
	for _, offset := range [...]int64{0, -1, 1} {
		if at := s.search(&o.byBase, baseAndSeconds(new.Name, stamp, offset), fits); at >= 0 {
			return at
		}
	}
	nearest := o.nearest(stamp)
	for _, t := range o.byTime[max(nearest-1, 0):min(nearest+1, len(o.byTime))] {
		if at := int(t.number); fits(at, s.old(at)) {
			return at
		}
	}
	return -1
}

// isBadCopy is the rule: the same size, and an mtime that is evidence. 10:00:03.123456 on
// two files called a.jpg is, and so is a time that no other file has. So is a whole second
// that most of its folder does not share, as in a camera's burst. The one that a package gives
// to all its files in every version is not.
//
// A file that was cut short has lost its size, so it must have kept its base name, and
// have a time of its own. A fraction of a second may be shared with files that have stayed, or
// that have moved along with it.
func (s *Strays) isBadCopy(at int, old, new *Item, stamp time.Time) bool {
	same, comparable := SameContent(old, new)
	if differs := comparable && !same || new.Err != nil || !SizesAgree(old, new); !differs || !SameTime(old.ModTime, stamp) {
		return false
	}
	respelt := old.Name != new.Name && norm.NFC.String(old.Name) == norm.NFC.String(new.Name)
	sameBase, fraction := baseName(old.Name) == baseName(new.Name), old.ModTime.Nanosecond() != 0
	ownTime := func() bool { return s.evidence.Times().onlyOne(old, stamp) }
	switch {
	case respelt, old.Name == new.Name:
		return true
	case old.Size == new.Size:
		return sameBase && (fraction || s.index().standsOut(old)) || ownTime()
	case new.Size < 0 || new.Size > old.Size || !sameBase || !s.unclaimed(at) || old.ModTime.Sub(stamp).Abs() >= time.Microsecond:
		return false
	}
	return fraction && (old.Name == s.formerName(new) || s.index().hasOnce(old.ModTime)) || ownTime()
}

// nearest returns the place in byTime where a time is, or would be.
func (o *origins) nearest(stamp time.Time) int {
	at, _ := slices.BinarySearchFunc(o.byTime, stamp.UnixNano(), func(t timed, n int64) int { return cmp.Compare(t.nanoseconds, n) })
	return at
}

func (o *origins) standsOut(old *Item) bool {
	folder := Parent(old.Name)
	return 2*o.inFolder[folderTime{folder, old.ModTime.Unix()}] <= o.inFolder[folderTime{folder, anyTime}]
}

// hasOnce takes the time of one of the files, and reports whether no other has it.
func (o *origins) hasOnce(stamp time.Time) bool {
	next := o.nearest(stamp) + 1
	return next == len(o.byTime) || o.byTime[next].nanoseconds != stamp.UnixNano()
}

func (s *Strays) unclaimed(at int) bool { return at >= len(s.taken) || !s.taken[at] || s.stayed[at] }

// search returns the first old item under a key that fits, or -1.
func (s *Strays) search(x *Index, key string, fits func(at int, old *Item) bool) int {
	tried := 0
	for at := range x.Find(key) {
		if tried++; tried > maxMisses {
			break
		}
		if fits(at, s.old(at)) {
			return at
		}
	}
	return -1
}

// originByPlace finds the file that has gone from the same place in a folder that has moved, if
// what has become of it would not have passed there.
func (s *Strays) originByPlace(new *Item) int {
	name := s.formerName(new)
	if name == new.Name || new.Digests == nil {
		return -1
	}
	return s.search(&s.index().byName, norm.NFC.String(name), func(at int, old *Item) bool {
		return at < len(s.taken) && !s.taken[at] && old.Name == name && s.evidence.Doubted(Pair{Old: old, New: new})
	})
}

// formerName is what a new item was called, if it has moved as its neighbours have.
func (s *Strays) formerName(i *Item) string {
	dir := Parent(i.Name)
	for above := dir; above != ""; above = Parent(above) {
		if from, moved := s.movedFrom[above]; moved {
			return path.Join(from, i.Name[len(above):])
		}
	}
	return path.Join(cmp.Or(s.movedFrom[""], dir), path.Base(i.Name))
}
