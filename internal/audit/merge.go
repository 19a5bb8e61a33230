// Package audit compares two sets of entries. It does no I/O: [Merge] pairs the
// entries by name, the caller fills in digests, and [Judge] and [Strays] say what
// differs.
package audit

import (
	"cmp"
	"iter"
	"strings"

	"github.com/kdigest/kdigest/manifest"
)

// An Item is what one side has under a name.
type Item struct {
	manifest.Entry
	Special bool   // a FIFO, socket or device, whatever Kind says
	Path    string // where it is on disk; empty if it comes from a list
	Err     error  // why it could not be read
}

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

// A Pair is the two sides' items of one name. One may be nil.
type Pair struct{ Old, New *Item }

// Either returns the new item if there is one, and otherwise the old.
func (p Pair) Either() *Item { return cmp.Or(p.New, p.Old) }

// Merge pairs two sorted sequences. What lies below something that a side could
// not read is not absent from that side: it gets an item with the same error.
func Merge(old, new iter.Seq[*Item]) iter.Seq[Pair] {
	return func(yield func(Pair) bool) {
		var oldHidden, newHidden hidden
		emit := func(o, n *Item) bool { return yield(Pair{oldHidden.see(o, n), newHidden.see(n, o)}) }
		next, stop := iter.Pull(old)
		defer stop()
		o, _ := next()
		for n := range new {
			for ; o != nil && Compare(o, n) < 0; o, _ = next() {
				if !emit(o, nil) {
					return
				}
			}
			var twin *Item
			if o != nil && Compare(o, n) == 0 {
				twin = o
				o, _ = next()
			}
			if !emit(twin, n) {
				return
			}
		}
		for ; o != nil && emit(o, nil); o, _ = next() {
		}
	}
}

// hidden holds the names that one side could not read.
type hidden map[string]error

// see returns the side's item, or a stand-in if other lies where it cannot look.
func (h *hidden) see(own, other *Item) *Item {
	if own != nil {
		if own.Err != nil {
			if *h == nil {
				*h = hidden{}
			}
			(*h)[own.Name] = own.Err
		}
		return own
	}
	for name := other.Name; len(*h) > 0 && name != ""; name = parent(name) {
		if err := (*h)[name]; err != nil {
			return &Item{Entry: manifest.Entry{Name: other.Name, Kind: other.Kind}, Err: err}
		}
	}
	return nil
}

func parent(name string) string { return name[:max(strings.LastIndexByte(name, '/'), 0)] }
