package compare

import (
	"cmp"
	"iter"

	"github.com/kdigest/kdigest/manifest"
)

// A Pair is what two sides have of one file. One item may be nil.
type Pair struct {
	Old, New *Item
	// Trusted is set if the content was left unread on purpose, so that sizes and
	// times alone must tell.
	Trusted bool
}

// Either returns the new item if there is one, and otherwise the old.
func (p Pair) Either() *Item { return cmp.Or(p.New, p.Old) }

// Release is [Item.Release] for both.
func (p Pair) Release() {
	p.Old.Release()
	p.New.Release()
}

// Merge pairs two sorted sequences. What lies below something that a side could
// not read is not absent from that side: it gets an item with the same error.
func Merge(old, new iter.Seq[*Item]) iter.Seq[Pair] {
	return func(yield func(Pair) bool) {
		var oldHidden, newHidden hidden
		emit := func(o, n *Item) bool { return yield(Pair{Old: oldHidden.see(o, n), New: newHidden.see(n, o)}) }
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
	for name := other.Name; len(*h) > 0 && name != ""; name = Parent(name) {
		if err := (*h)[name]; err != nil {
			return &Item{Entry: manifest.Entry{Name: other.Name, Kind: other.Kind}, Err: err}
		}
	}
	return nil
}
