package queue

import (
	"os"
	"time"

	"github.com/kdigest/kdigest/queue/internal/sysio"
)

// A phase is where a file is in the state machine. The usual way is top to bottom.
type phase uint8

const (
	unopened     phase = iota
	opening            // its open is in flight
	identifying        // and its stat
	awaitingTurn       // a stream: for earlier jobs, which may be reading the same one
	awaitingDisk       // for the files before it on a hard disk
	awaitingLink       // for another name of the same data
	awaitingRoom       // large: for a place among those streaming
	starting           // about to take sinks
	preparing          // for the page cache to be dealt with
	reading
	verifying // that it has not changed
	summing   // for the digests
	draining  // for all that is in flight, on the way to release
	starved   // for a descriptor
	setAside  // its task is with a hard disk's elevator
	finished
)

// A file is one task being worked on. It joins a source to a feed.
type file struct {
	*task
	w     *worker // that has it just now
	seq   uint64
	phase phase
	then  phase // what follows draining
	retries
	diskUse
	attempt

	// These keep their memory from task to task.
	path  []byte // NUL-terminated
	feed  feed
	reads [maxAhead]read // for its extent
	fresh sysio.FileStat // at its end
}

// An attempt is the state of a file from its open to its close.
type attempt struct {
	descriptor
	control   sysio.Op // the one operation on it that is not a source's or a sink's
	stat      sysio.FileStat
	fifosRead uint64 // how many had been read when it was opened

	plan   plan
	source source
	extent extent // the source, or what lies behind it, if seekable
	span   span
	at     int64 // the offset of the next byte from the source
	blocks int64 // how many the source has delivered

	doubted bool // it was touched while it was read
	admission
	splitting
	marking
	destination *station // set while it is to be handed to another worker
}

func (f *file) beginAttempt() {
	f.attempt = attempt{}
	f.fd, f.span = -1, spanOf(&f.Job)
	if f.first != nil {
		f.span.to = f.first.end
	}
}

func (f *file) repeatable() bool { return !f.plan.piped() && !f.borrowed && f.supply == nil }

func assert(holds bool, invariant string) {
	if !holds {
		panic("queue: broken invariant: " + invariant)
	}
}

// step moves a file on as far as it can go, and reports whether it moved.
func (f *file) step() (moved bool) {
	for !f.control.Pending {
		before := f.phase
		switch f.phase {
		case unopened:
			f.open()
		case opening:
			f.opened()
		case identifying:
			f.identify()
		case awaitingTurn:
			f.takeTurn()
		case awaitingDisk:
			f.awaitDisk()
		case awaitingLink:
			f.shareLink()
		case awaitingRoom: // the worker chooses among those that wait
		case starting:
			f.start()
		case preparing:
			f.prepared()
		case reading:
			moved = f.pump() || moved
		case verifying:
			f.verify()
		case summing:
			f.sum()
		case draining:
			f.drain()
		case starved:
			f.tryAgain()
		}
		if f.phase == before {
			break
		}
		moved = true
	}
	return moved
}

// await submits the file's control operation. The phase begins when that completes.
func (f *file) await(o sysio.Op, next phase) {
	assert(!f.control.Pending, "a file has one control operation")
	f.control, f.phase = o, next
	f.w.sys.Submit(&f.control)
}

func (f *file) awaitStat(into *sysio.FileStat, next phase) {
	f.await(sysio.Op{Kind: sysio.OpStat, FD: f.fd, Stat: into, Plain: true, Remote: f.remote}, next)
}

// leave ends an attempt. Once everything is given back, the file goes on from a phase:
// finished, setAside, or one that [file.startOver] has chosen. For identifying, it stays open.
func (f *file) leave(then phase) { f.phase, f.then, f.destination = draining, then, nil }

func (f *file) fail(action string, err error) {
	f.Err = &os.PathError{Op: action, Path: f.Path, Err: err}
	f.leave(finished)
}

func (f *file) drain() {
	idle, _ := f.feed.settle()
	drained := f.source == nil || f.source.drain()
	if !drained || !idle {
		return
	}
	mustClose := f.release()
	if mustClose && f.then != identifying {
		f.w.closer.close(f.w.sys, &f.descriptor)
	}
	f.phase = f.then
	switch {
	case f.phase == identifying:
		kept := descriptor{fd: f.fd, blocking: f.blocking, remote: f.remote}
		f.beginAttempt()
		f.descriptor = kept
		f.awaitStat(&f.stat, identifying)
	case f.phase != finished:
		f.beginAttempt()
	case f.subtree == nil:
		f.leaveDisk()
		f.report()
	}
}

// release is the one place where a file gives back what it holds, whether it is done,
// has failed, starts over or is abandoned. It reports whether fd is left to be closed.
func (f *file) release() (mustClose bool) {
	w := f.w
	if f.source != nil {
		f.source.drain()
	}
	f.endSubtree()
	f.feed.release(&w.hasher)
	f.withdraw()
	if f.fd < 0 {
		return false
	}
	f.cache.Restore(f.fd)
	if f.plan.piped() {
		w.shared.noteRead(f.stat.ID)
		w.unblocked = true
	}
	return !f.borrowed
}

func (f *file) report() {
	assert((f.Err == nil) == (len(f.Digests) == len(f.Algorithms)), "a result has an error or all its digests")
	f.ModTime, f.ChangeTime = time.Unix(f.stat.Mtime.Unix()), time.Unix(f.stat.Ctime.Unix())
	f.Inode, f.Perm = f.stat.ID.Ino, os.FileMode(f.stat.Permissions)
	if f.supply != nil {
		f.supply.close()
	}
	f.w.finish(f.task)
}

// abandon releases a file when the run stops, after its system was closed.
func (f *file) abandon() {
	switch c := &f.control; {
	case c.Pending: // the ring has failed
		return
	case f.phase == opening && c.Res >= 0:
		f.fd = c.Res
	}
	if f.release() {
		f.w.kernel.Close(f.fd)
	}
}

func pop[T any](stack *[]T) (top T, ok bool) {
	if n := len(*stack); n > 0 {
		top, *stack = (*stack)[n-1], (*stack)[:n-1]
		return top, true
	}
	return top, false
}
