package compare

import (
	"hash/maphash"
	"iter"
	"math/bits"
	"slices"
)

// An Index finds numbered things by keys, in nine bytes for each. It may offer a
// number whose key only resembles the one asked for. The zero Index is empty.
type Index struct {
	slots  []uint64 // a key's hash above a number
	starts []uint32 // once they are sorted: where those with the same leading bits begin
	shift  int      // leaves those bits of a hash
	spent  []uint32 // at the start of a run of equal hashes: how many of it are used up
}

var seed = maphash.MakeSeed()

func hashOf(key string) uint64 { return maphash.String(seed, key) >> 32 }

// Add files a number under a key. All are added before the first search.
func (x *Index) Add(key string, n int) { x.add(hashOf(key), n) }

func (x *Index) add(hash uint64, n int) { x.slots = append(x.slots, hash<<32|uint64(n)) }

func (x *Index) sort() {
	slices.Sort(x.slots)
	leading := bits.Len(uint(len(x.slots) / 8))
	x.starts, x.shift = make([]uint32, 1<<leading+1), 32-leading
	for _, slot := range x.slots {
		x.starts[slot>>32>>x.shift+1]++
	}
	for n := range len(x.starts) - 1 {
		x.starts[n+1] += x.starts[n]
	}
}

// run returns where the slots with a hash begin.
func (x *Index) run(hash uint64) (start int, found bool) {
	if x.starts == nil {
		x.sort()
	}
	from, to := x.starts[hash>>x.shift], x.starts[hash>>x.shift+1]
	start, _ = slices.BinarySearch(x.slots[from:to], hash<<32)
	start += int(from)
	return start, start < len(x.slots) && x.slots[start]>>32 == hash
}

// Find yields the numbers that may have a key.
func (x *Index) Find(key string) iter.Seq[int] {
	return func(yield func(int) bool) {
		hash := hashOf(key)
		start, _ := x.run(hash)
		for _, slot := range x.slots[start:] {
			if slot>>32 != hash || !yield(int(uint32(slot))) {
				return
			}
		}
	}
}

// maxMisses keeps the time linear where many items share a key and do not fit.
const maxMisses = 256

// first returns the lowest number under a hash that is not taken, and fits.
func (x *Index) first(hash uint64, taken []bool, fits func(int) bool) (n int, ok bool) {
	start, found := x.run(hash)
	if !found {
		return 0, false
	}
	if x.spent == nil {
		x.spent = make([]uint32, len(x.slots))
	}
	for at, misses := start+int(x.spent[start]), 0; at < len(x.slots) && x.slots[at]>>32 == hash && misses < maxMisses; at++ {
		switch n := int(uint32(x.slots[at])); {
		case taken[n] && misses == 0:
			x.spent[start]++
		case !taken[n] && fits(n):
			return n, true
		default:
			misses++
		}
	}
	return 0, false
}
