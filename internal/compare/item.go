// Package compare owns the verdict on a file, for every command. It does no I/O:
// [Merge] pairs two sets of entries by name, [Strays] pairs what is left, the caller
// fills in digests, [Judge] says what a pair means, and a [Tally] what the run does.
package compare

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/meta"
)

// An Item is what one side has under a name.
type Item struct {
	manifest.Entry
	Special bool  // a FIFO, socket or device, whatever Kind says
	Err     error // why it could not be read
	Version Version
}

// A Version tells whether a file has been touched since it was read. Zero is unknown, and
// is no file's.
type Version uint64

// Absent is the version of a file that is not there.
const Absent Version = 1

// VersionOf returns that of a file. Histories store it, so it can never change.
func VersionOf(modified, changed time.Time, inode uint64) Version {
	var b [24]byte
	for n, fact := range [...]uint64{uint64(modified.UnixNano()), uint64(changed.UnixNano()), inode} {
		binary.LittleEndian.PutUint64(b[8*n:], fact)
	}
	return max(Version(xxhash.Sum64(b[:])), Absent+1)
}

// A new one is written to at once: fresh memory that is first read, if only by the check for
// nil, takes two page faults. Whoever takes an item sets its Entry.
var spareItems = sync.Pool{New: func() any { return &Item{Entry: manifest.Entry{Size: -1}} }}

// ItemOf returns the item for a list's entry.
func ItemOf(e manifest.Entry) *Item {
	i := spareItems.Get().(*Item)
	if i.Entry = e; e.Kind == manifest.Special {
		i.Kind, i.Special = manifest.File, true
	}
	return i
}

// Release lets [ItemOf] or a [Store] use an item again, which spares the collector most of its work
// where nearly all are looked at once. Nothing may refer to it any more.
func (i *Item) Release() {
	if i != nil {
		*i = Item{}
		spareItems.Put(i)
	}
}

// Record is the reverse of [ItemOf].
func (i *Item) Record() manifest.Entry {
	e := i.Entry
	e.Kind = i.recordedKind()
	return e
}

func (i *Item) recordedKind() manifest.Kind {
	if i.Meta.Special() != meta.NoNode {
		return manifest.Special
	}
	return i.Kind
}

// Unwatched reports whether an item is special, and so counts for nothing, as metadata is
// not being looked at.
func (i *Item) Unwatched() bool { return i.Special && i.Meta == nil }

// IsFile reports whether there is an item, and it is a regular file.
func (i *Item) IsFile() bool { return i != nil && i.Kind == manifest.File && !i.Special }

// Compare orders items as a walk does: by bytes, with a slash after a directory.
func Compare(a, b *Item) int {
	n := min(len(a.Name), len(b.Name))
	if order := strings.Compare(a.Name[:n], b.Name[:n]); order != 0 {
		return order
	}
	return cmp.Or(a.byteAt(n)-b.byteAt(n), len(a.Name)-len(b.Name))
}

func (i *Item) byteAt(n int) int {
	switch {
	case n < len(i.Name):
		return int(i.Name[n])
	case i.Kind == manifest.Dir:
		return '/'
	}
	return -1
}

// Parent returns the directory of a name, which is "" for the root.
func Parent(name string) string { return name[:max(strings.LastIndexByte(name, '/'), 0)] }

// Places is a set of names, each of which stands for all below it too. "." is the root.
type Places map[string]bool

// Cover reports whether a name is one of the places, or lies in one.
func (p Places) Cover(name string) bool {
	for ; len(p) > 0 && name != ""; name = Parent(name) {
		if p[name] {
			return true
		}
	}
	return p["."]
}

// Algorithms is a set of them, by name.
type Algorithms []*digest.Algorithm

// Has reports whether the set has an algorithm of that name.
func (set Algorithms) Has(a *digest.Algorithm) bool {
	return slices.ContainsFunc(set, func(b *digest.Algorithm) bool { return a == b || a.Name() == b.Name() })
}

// With returns the union, and leaves the set as it is.
func (set Algorithms) With(more ...*digest.Algorithm) Algorithms {
	if len(set) == 0 && len(more) == 1 {
		return slices.Clip(more)
	}
	for _, a := range more {
		if !set.Has(a) {
			set = append(slices.Clip(set), a)
		}
	}
	return set
}

func (set Algorithms) String() string {
	names := make([]string, len(set))
	for i, a := range set {
		names[i] = a.Name()
	}
	return strings.Join(names, ", ")
}

// DigestsBy returns the item's digests by some algorithms, if it has them all.
func (i *Item) DigestsBy(by Algorithms) (digests [][]byte, complete bool) {
	for _, a := range by {
		at := slices.IndexFunc(i.Algorithms, func(b *digest.Algorithm) bool { return a.Name() == b.Name() })
		if at < 0 || at >= len(i.Digests) {
			return nil, false
		}
		digests = append(digests, i.Digests[at])
	}
	return digests, true
}
