package queue

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// The budget keeps a run within the limit on descriptors, but the rest of the
// process can use them up at any time. That slows a run, and fails a file only
// when none comes free for this long while the run itself holds none.
const patience = time.Second

func isShortage(err error) bool { return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) }

// A starvation is a file's wait for a descriptor.
type starvation struct {
	since  time.Time // when one was last in sight
	chance uint64    // the worker's count of chances at its last try
}

// starve parks a file that found no descriptor for itself or for a socket.
func (f *file) starve(err error) {
	w := f.w
	f.leaveDisk()
	w.hasher.emptyPools()
	w.depth = max(w.depth*3/4, 1)
	f.chance = w.chances
	if f.since.IsZero() || w.anyHolds() {
		f.since = time.Now()
	}
	switch {
	case time.Since(f.since) > patience:
		f.fail("open", err)
	case f.borrowed || f.plan.piped():
		f.phase = starved
	default: // make way for a file that has come further
		f.startOver(noDescriptor)
	}
}

func (f *file) tryAgain() {
	switch {
	case f.chance == f.w.chances:
	case f.fd >= 0:
		f.phase = starting
	default:
		f.phase = unopened
	}
}
