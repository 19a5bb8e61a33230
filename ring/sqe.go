package ring

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

const (
	opPollAdd     = 6
	opTimeout     = 11
	opAsyncCancel = 14
	opOpenat      = 18
	opClose       = 19
	opRead        = 22
	opSend        = 26
	opRecv        = 27

	sqeAsync = 1 << 4
)

// An SQE is a submission queue entry. Each method but Async overwrites all of
// it. The id comes back as the UserData of the operation's [CQE].
type SQE struct {
	opcode, flags uint8
	_             uint16
	fd            int32
	off, addr     uint64
	len, opFlags  uint32
	userData      uint64
	_             [3]uint64
}

// A Timespec is struct __kernel_timespec, the same on every architecture.
type Timespec struct{ Sec, Nsec int64 }

func (e *SQE) prepare(opcode uint8, id uint64, fd int, p []byte, flags int) {
	addr := uint64(uintptr(unsafe.Pointer(unsafe.SliceData(p))))
	*e = SQE{opcode: opcode, userData: id, fd: int32(fd), addr: addr, len: uint32(len(p)), opFlags: uint32(flags)}
}

// Openat opens an existing file. The path ends in a NUL byte.
func (e *SQE) Openat(id uint64, dirfd int, path []byte, flags int) {
	e.prepare(opOpenat, id, dirfd, path, flags)
	e.len = 0 // the mode
}

// Read reads at an offset, or from the file's position if that is -1.
func (e *SQE) Read(id uint64, fd int, p []byte, offset int64) {
	e.prepare(opRead, id, fd, p, 0)
	e.off = uint64(offset)
}

// Send is send(2).
func (e *SQE) Send(id uint64, fd int, p []byte, flags int) { e.prepare(opSend, id, fd, p, flags) }

// Recv is recv(2).
func (e *SQE) Recv(id uint64, fd int, p []byte, flags int) { e.prepare(opRecv, id, fd, p, flags) }

// Close is close(2).
func (e *SQE) Close(id uint64, fd int) { e.prepare(opClose, id, fd, nil, 0) }

// PollAdd completes once fd has one of the poll(2) events.
func (e *SQE) PollAdd(id uint64, fd int, events uint16) {
	e.prepare(opPollAdd, id, fd, nil, int(events))
	if cpu.IsBigEndian {
		e.opFlags <<= 16 // the field began as 16 bits, and kept their place
	}
}

// Timeout completes with ETIME after the given time.
func (e *SQE) Timeout(id uint64, after *Timespec) {
	*e = SQE{opcode: opTimeout, userData: id, fd: -1, addr: uint64(uintptr(unsafe.Pointer(after))), len: 1}
}

// AsyncCancel asks the operation whose id is target to end early.
func (e *SQE) AsyncCancel(id, target uint64) {
	*e = SQE{opcode: opAsyncCancel, userData: id, fd: -1, addr: target}
}

// Async makes a prepared operation run on a helper thread, not inside Enter.
func (e *SQE) Async() { e.flags |= sqeAsync }
