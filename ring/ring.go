// Package ring is a small binding to Linux's io_uring, for kernel 5.10 and
// later. It keeps the kernel's names and has no policy of its own.
//
// Start with [New]. Take entries with [Ring.SQE], hand them over with
// [Ring.Enter] and read the results with [Ring.CQE].
//
// A Ring belongs to the thread that made it: call [runtime.LockOSThread] first.
// The garbage collector cannot see addresses held by the kernel, so memory given
// to an operation must not be on a stack, and must stay reachable until its CQE.
package ring

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	setupSubmitAll    = 1 << 7
	setupCoopTaskrun  = 1 << 8
	setupTaskrunFlag  = 1 << 9
	setupSingleIssuer = 1 << 12
	setupDeferTaskrun = 1 << 13

	featSingleMmap    = 1 << 0
	featNoDrop        = 1 << 1
	featSubmitStable  = 1 << 2
	featRWCurPos      = 1 << 3
	featFastPoll      = 1 << 5
	featNativeWorkers = 1 << 9
	featRequired      = featSingleMmap | featNoDrop | featSubmitStable | featRWCurPos | featFastPoll

	offSQRing = 0
	offSQEs   = 0x10000000
)

// setupFlags holds what Linux 6.1, 5.19 and 5.10 understand. A kernel answers a
// flag that it does not know with EINVAL.
var setupFlags = []uint32{
	setupSubmitAll | setupTaskrunFlag | setupSingleIssuer | setupDeferTaskrun,
	setupSubmitAll | setupTaskrunFlag | setupCoopTaskrun,
	0,
}

// params is struct io_uring_params.
type params struct {
	sqEntries, cqEntries, flags, _, _, features uint32
	_                                           [4]uint32

	sq struct {
		head, tail, mask, _, flags, _, array uint32
		_                                    [3]uint32
	}
	cq struct {
		head, tail, mask, _, _, cqes uint32
		_                            [4]uint32
	}
}

// A Ring is a submission queue and its completion queue.
type Ring struct {
	fd           int
	features     uint32
	rings, table []byte // the two mappings

	sqHead, sqTail, sqFlags *uint32
	sqes                    []SQE
	taken                   uint32 // the tail, counting entries not yet published

	cqHead, cqTail *uint32
	cqes           []CQE
}

// New sets up a ring with room for at least that many submissions at a time,
// using the newest features that the kernel has. Its error wraps the errno:
// EPERM or ENOSYS where io_uring is blocked, ENOMEM when locked memory is short.
func New(entries int) (r *Ring, err error) {
	for _, flags := range setupFlags {
		if r, err = setup(entries, flags); !errors.Is(err, unix.EINVAL) {
			break
		}
	}
	return r, err
}

func setup(entries int, flags uint32) (*Ring, error) {
	p := params{flags: flags}
	fd, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, uintptr(entries), uintptr(unsafe.Pointer(&p)), 0)
	if errno != 0 {
		return nil, os.NewSyscallError("io_uring_setup", errno)
	}
	r := &Ring{fd: int(fd), features: p.features}
	if err := r.mapQueues(&p); err != nil {
		r.Close()
		return nil, os.NewSyscallError("io_uring_setup", err)
	}
	return r, nil
}

func (r *Ring) mapQueues(p *params) (err error) {
	// These features date from 5.7, which has every operation in this package.
	if p.features&featRequired != featRequired {
		return unix.ENOSYS
	}
	const prot, flags = unix.PROT_READ | unix.PROT_WRITE, unix.MAP_SHARED | unix.MAP_POPULATE
	size := max(p.sq.array+4*p.sqEntries, p.cq.cqes+p.cqEntries*uint32(unsafe.Sizeof(CQE{})))
	if r.rings, err = unix.Mmap(r.fd, offSQRing, int(size), prot, flags); err != nil {
		return err
	}
	if r.table, err = unix.Mmap(r.fd, offSQEs, int(p.sqEntries)*int(unsafe.Sizeof(SQE{})), prot, flags); err != nil {
		return err
	}
	word := func(offset uint32) *uint32 { return (*uint32)(unsafe.Pointer(&r.rings[offset])) }
	r.sqHead, r.sqTail, r.sqFlags = word(p.sq.head), word(p.sq.tail), word(p.sq.flags)
	r.cqHead, r.cqTail = word(p.cq.head), word(p.cq.tail)
	r.sqes = unsafe.Slice((*SQE)(unsafe.Pointer(&r.table[0])), p.sqEntries)
	r.cqes = unsafe.Slice((*CQE)(unsafe.Pointer(&r.rings[p.cq.cqes])), p.cqEntries)
	// Entries are submitted in table order, so the index array never changes.
	for i := range p.sqEntries {
		*word(p.sq.array + 4*i) = i
	}
	return nil
}

// NativeWorkers reports whether the kernel's helper threads are threads of this
// process, as from 5.12. Before that, an open of /proc/self or /dev/stdin on the
// ring may fail or name another file.
func (r *Ring) NativeWorkers() bool { return r.features&featNativeWorkers != 0 }

// SetMaxWorkers caps the kernel's helper threads: bounded ones serve files and
// block devices, unbounded ones everything else. It fails before 5.15.
func (r *Ring) SetMaxWorkers(bounded, unbounded int) error {
	const registerIOWQMaxWorkers = 19
	limits := [2]uint32{uint32(bounded), uint32(unbounded)}
	_, _, errno := unix.Syscall6(unix.SYS_IO_URING_REGISTER, uintptr(r.fd), registerIOWQMaxWorkers, uintptr(unsafe.Pointer(&limits)), 2, 0, 0)
	if errno != 0 {
		return os.NewSyscallError("io_uring_register", errno)
	}
	return nil
}

// Close releases the ring. The kernel tears it down later, so collect the CQE of
// each operation before reusing that operation's memory.
func (r *Ring) Close() error {
	var errs []error
	for _, mapping := range [][]byte{r.rings, r.table} {
		if mapping != nil {
			errs = append(errs, unix.Munmap(mapping))
		}
	}
	errs = append(errs, unix.Close(r.fd))
	*r = Ring{fd: -1}
	return errors.Join(errs...)
}
