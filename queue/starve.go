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

// starve parks a file that found no descriptor for itself or for a socket.
func (w *worker) starve(f *file, err error) {
	w.detach(f)
	w.hashers.close()
	w.depth = max(w.depth*3/4, 1)
	if f.File == nil && !f.stream { // make way for a file that has come further
		w.stopStreaming(f)
		w.leaveDisk(f)
		w.publishLink(f)
		f.closeNow()
	}
	f.phase = starved
	switch {
	case f.shortage.IsZero() || w.othersHold():
		f.shortage = time.Now()
	case time.Since(f.shortage) > patience:
		w.fail(f, "open", err)
	}
}

func (w *worker) tryAgain(f *file) {
	if f.fd >= 0 {
		w.start(f)
	} else {
		w.open(f)
	}
}
