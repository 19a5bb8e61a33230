package ring

import (
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const (
	enterGetEvents = 1 << 0

	sqCQOverflow = 1 << 1
	sqTaskrun    = 1 << 2
)

// A CQE is the result of one operation.
type CQE struct {
	UserData uint64
	Res      int32 // as the system call would return it, or minus the errno
	_        uint32
}

// SQE returns the next free entry, which the caller must prepare with one of its
// methods. It returns nil when the queue is full; [Ring.Enter] makes room.
func (r *Ring) SQE() *SQE {
	// Acquire: the kernel moves the head only after it has read the entry.
	if r.taken-atomic.LoadUint32(r.sqHead) == uint32(len(r.sqes)) {
		return nil
	}
	e := &r.sqes[r.taken&uint32(len(r.sqes)-1)]
	r.taken++
	return e
}

// Enter submits the prepared entries and, if wait is set, sleeps until there is a
// completion. It reports whether that took a system call. A signal or a shortage
// in the kernel can end it early without an error, leaving entries for the next
// call, so loop on [Ring.CQE].
func (r *Ring) Enter(wait bool) (called bool, err error) {
	// Release: the entries are written before the kernel can see the tail.
	atomic.StoreUint32(r.sqTail, r.taken)
	submit := r.taken - atomic.LoadUint32(r.sqHead)
	var complete uintptr
	if wait {
		complete = 1
	} else if submit == 0 && atomic.LoadUint32(r.sqFlags)&(sqCQOverflow|sqTaskrun) == 0 {
		return false, nil
	}
	// Not a raw call: the kernel may sleep here, or hash for a long time.
	_, _, errno := unix.Syscall6(unix.SYS_IO_URING_ENTER, uintptr(r.fd), uintptr(submit), complete, enterGetEvents, 0, 0)
	switch errno {
	case 0, unix.EINTR, unix.EAGAIN, unix.EBUSY:
		return true, nil
	}
	return true, os.NewSyscallError("io_uring_enter", errno)
}

// CQE takes the oldest completion, if there is one.
func (r *Ring) CQE() (CQE, bool) {
	head := *r.cqHead
	// Acquire: the kernel moves the tail only after it has written the entry.
	if head == atomic.LoadUint32(r.cqTail) {
		return CQE{}, false
	}
	c := r.cqes[head&uint32(len(r.cqes)-1)]
	// Release: the copy is made before the kernel may overwrite the entry.
	atomic.StoreUint32(r.cqHead, head+1)
	return c, true
}
