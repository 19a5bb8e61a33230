package walk

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// seekTime is less than a head takes to move, and more than a cached directory takes to answer.
var seekTime = time.Millisecond

// An inodeFetch brings the inodes of a directory's entries from a hard disk into the cache, in
// the order of their numbers. That is how they lie, while the order of the names could cost a
// seek for every few.
type inodeFetch struct {
	cold    bool // the directory itself had to come from the platter
	entries []inodeEntry
}

type inodeEntry struct {
	number uint64
	name   string
}

func (f *inodeFetch) add(number uint64, name []byte) {
	if f.cold {
		f.entries = append(f.entries, inodeEntry{number, string(name)})
	}
}

// run looks at the entries that have been added. Whoever opens one will meet any error.
func (f *inodeFetch) run(dirfd int) {
	slices.SortFunc(f.entries, func(a, b inodeEntry) int { return cmp.Compare(a.number, b.number) })
	var st unix.Stat_t
	for _, e := range f.entries {
		fstatat(dirfd, e.name, &st, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT)
	}
	f.entries = f.entries[:0]
}

// fstatat is replaced by tests, to see the order.
var fstatat = unix.Fstatat
