package queue

import "github.com/kdigest/kdigest/queue/internal/sysio"

// A setback is a reason to start a file over, or a set of them. Later attempts go by
// those that the file has had.
type setback uint16

const (
	noDescriptor  setback = 1 << iota // for itself or a socket, so it waits for one
	leased                            // someone holds a lease, which the open must wait for
	notOwner                          // O_NOATIME was refused
	ringRefused                       // the ring could not open it
	isDevice                          // a block device, which needs a plain, blocking open
	seekRefused                       // it refused a read at an offset
	sendCancelled                     // the ring cancelled a send or a receive
	lanesSpoilt                       // another file's mapping faulted
	mappingSpoilt                     // it changed or faulted under its own
	overstated                        // it ended no later than its span begins, though its size said otherwise
	outdated                          // it is no longer the version that was opened
	overwritten                       // bytes that were read have been written to
	unconfirmed                       // it was touched, so a second reading must agree with the first

	barsMapping = mappingSpoilt | overwritten | unconfirmed
	// These can come again and again, so they count towards maxRereads.
	counted = sendCancelled | outdated | overwritten
	// These keep the descriptor: a log may have been rotated, and a file removed.
	rewinds = overwritten | unconfirmed
)

const maxRereads = 3

func (s setback) has(some setback) bool { return s&some != 0 }

// retries is what one attempt at a file leaves for the next.
type retries struct {
	setbacks setback
	rereads  int
	first    *firstReading  // set while the same bytes are read for the second time
	begun    sysio.FileStat // the version that was first read, if the job allows no other
	starvation
}

// startOver is the one place where an attempt ends and another follows.
func (f *file) startOver(why setback) {
	f.setbacks |= why
	if why.has(counted) {
		assert(f.mayReread(), "rereads are bounded")
		f.rereads++
	}
	if why.has(outdated | overwritten) {
		f.first = nil
	}
	next, err := unopened, error(nil)
	switch {
	case f.subtree != nil: // its owner reads that stretch, and meets the cause
		next = finished
	case why == noDescriptor:
		next = starved
	case why.has(rewinds) && f.borrowed:
		err = f.w.kernel.SeekBack(f.fd, f.at)
	case why.has(rewinds) && f.plan.seekable():
		next = identifying
		if f.cache.Direct {
			err = f.endDirect(f.w.kernel)
		}
	}
	if err != nil {
		f.fail("read", ErrChanged)
		return
	}
	f.leave(next)
}

func (f *file) mayReread() bool { return f.rereads < maxRereads }

// rereadOrFail starts over a file that has changed, unless that has been tried often enough.
func (f *file) rereadOrFail(why setback, err error) {
	if f.mayReread() {
		f.startOver(why)
	} else {
		f.fail("read", err)
	}
}
