package history

import (
	"encoding/binary"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/internal/compare"
)

// A Finding is a verdict on one file of a copy. It stands while the snapshot has the same
// digest under the name, and is current while the file has the same version.
type Finding struct {
	Status  compare.Status
	Detail  string // with Unreadable the reason, and otherwise the digest's bytes, if the file was read
	Good    Tag
	Version compare.Version
	Doubt   compare.Doubt // why a change to the file is held back, if it is
	Among   int32         // with TooMany, how many files that was
}

// IsProblem tells a failure from a change that is only being counted.
func (f Finding) IsProblem() bool { return f.Status != compare.Modified }

// A Tag is the start of a digest, which is enough to tell an entry from its successor.
type Tag uint64

// TagOf returns that of a recorded file, or 0 for any other item.
func TagOf(i *compare.Item) Tag {
	if !i.IsFile() || i.Digests == nil {
		return 0
	}
	var start [8]byte
	copy(start[:], i.Digests[0])
	return Tag(binary.BigEndian.Uint64(start[:]))
}

// Findings are those of a copy, by name. A lost disk may leave millions, and they are mostly
// asked for in order, so they are a sorted slice. Not even Get is safe for concurrent use.
type Findings struct {
	sorted []packed
	recent map[string]packed // those that came out of order, until they are many
	at     int               // where the last search ended
}

// A packed finding has places in statuses and doubts. One that has ended has no status.
type packed struct {
	name, detail  string
	good          Tag
	version       compare.Version
	among         int32
	status, doubt uint8
}

var (
	statuses = []compare.Status{"", compare.Corrupt, compare.Suspect, compare.Modified, compare.Missing, compare.Unreadable}
	doubts   = append([]compare.Doubt{""}, compare.Doubts()...)
)

func (p packed) finding() Finding {
	return Finding{statuses[p.status], p.detail, p.good, p.version, doubts[p.doubt], p.among}
}

// Empty reports whether there are none.
func (all *Findings) Empty() bool {
	for range all.All() {
		return false
	}
	return true
}

func (all *Findings) search(name string) (found bool) {
	n := len(all.sorted)
	if all.at < n && all.sorted[all.at].name < name {
		all.at++
	}
	if isNext := (all.at == 0 || all.sorted[all.at-1].name < name) && (all.at == n || name <= all.sorted[all.at].name); !isNext {
		all.at, _ = slices.BinarySearchFunc(all.sorted, name, func(p packed, name string) int { return strings.Compare(p.name, name) })
	}
	return all.at < n && all.sorted[all.at].name == name
}

// Get returns the finding on a name, if it has one.
func (all *Findings) Get(name string) (_ Finding, has bool) {
	var p packed
	if all.search(name) {
		p = all.sorted[all.at]
	} else {
		p = all.recent[name]
	}
	return p.finding(), p.status != 0
}

// Set replaces the finding on a name, or with an empty one ends it.
func (all *Findings) Set(name string, f Finding) {
	p := packed{name, f.Detail, f.Good, f.Version, f.Among, uint8(slices.Index(statuses, f.Status)), uint8(slices.Index(doubts, f.Doubt))}
	switch {
	case all.search(name):
		all.sorted[all.at] = p
	case all.at == len(all.sorted):
		all.sorted = append(all.sorted, p)
	case all.recent == nil:
		all.recent = map[string]packed{name: p}
	default:
		if all.recent[name] = p; len(all.recent) > 1024+len(all.sorted)/16 {
			all.mergeRecent()
		}
	}
}

func (all *Findings) mergeRecent() {
	old := len(all.sorted)
	all.sorted = slices.Grow(all.sorted, len(all.recent))[:old+len(all.recent)]
	for n, name := range slices.Backward(slices.Sorted(maps.Keys(all.recent))) {
		for ; old > 0 && all.sorted[old-1].name > name; old-- {
			all.sorted[old+n] = all.sorted[old-1]
		}
		all.sorted[old+n] = all.recent[name]
	}
	all.recent, all.at = nil, 0
}

// All yields them in order. Meanwhile, Set may be called for the names that it has yielded.
func (all *Findings) All() iter.Seq2[string, Finding] {
	return func(yield func(string, Finding) bool) {
		all.mergeRecent()
		for _, p := range all.sorted {
			if p.status != 0 && !yield(p.name, p.finding()) {
				return
			}
		}
	}
}

// Standing returns the finding on a recorded file, if there is one. The copy may be nil.
func (c *Copy) Standing(recorded *compare.Item) (f Finding, stands bool) {
	if c == nil || len(c.Findings.sorted) == 0 || !recorded.IsFile() {
		return f, false
	}
	if f, stands = c.Findings.Get(recorded.Name); !stands || f.Good != TagOf(recorded) {
		return Finding{}, false
	}
	return f, true
}
