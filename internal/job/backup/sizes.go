package backup

import (
	"iter"
	"slices"

	"github.com/kdigest/kdigest/internal/compare"
)

// sizes are those of some files, sorted. An unknown one is -1.
type sizes []int64

func sizesOf(s side, stores ...*compare.Store) sizes {
	var all sizes
	for _, store := range stores {
		for i := range store.Items() {
			if s.measure(i); i.IsFile() && i.Err == nil {
				all = append(all, i.Size)
			}
		}
	}
	return all.with(nil)
}

// with returns the union, in the memory of the first.
func (s sizes) with(more []int64) sizes {
	s = append(s, more...)
	slices.Sort(s)
	return slices.Compact(s)
}

func (s sizes) mayHave(size int64) bool {
	_, found := slices.BinarySearch(s, size)
	return found || len(s) > 0 && s[0] < 0
}

// hashBySize yields each item as a step's new one, with digests if it is a file of one
// of the sizes.
func (a *auditor) hashBySize(s side, items iter.Seq[*compare.Item], wanted sizes, by compare.Algorithms) iter.Seq[*step] {
	return a.hash(s, s, func(yield func(step) bool) {
		for i := range items {
			next := step{Pair: compare.Pair{New: i}}
			if s.measure(i); i.IsFile() && wanted.mayHave(i.Size) {
				next.by = by
			}
			if !yield(next) {
				return
			}
		}
	})
}
