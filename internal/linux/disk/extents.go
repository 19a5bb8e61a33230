package disk

import (
	"cmp"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file asks a file system where and how it has stored a file.

// From linux/fiemap.h.
const (
	fsIocFiemap   = 0xc020660b
	fiemapSync    = 1
	extentLast    = 0x1
	extentEncoded = 0x8
	extentInline  = 0x200
)

type fiemap struct {
	start, length           uint64
	flags, mapped, count, _ uint32
	extents                 [64]struct {
		logical, physical, length uint64
		_                         [2]uint64
		flags                     uint32
		_                         [3]uint32
	}
}

func (m *fiemap) ask(fd int) (answered bool) {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), fsIocFiemap, uintptr(unsafe.Pointer(m)))
	return errno == 0
}

// extentFlags says whether any of a file is compressed or inline, which btrfs reads
// through the cache despite O_DIRECT. If it cannot tell, it says both.
func extentFlags(fd int) (flags uint32) {
	const either = extentEncoded | extentInline
	m := new(fiemap)
	for start := uint64(0); flags == 0; {
		*m = fiemap{start: start, length: ^start, flags: fiemapSync, count: uint32(len(m.extents))}
		if !m.ask(fd) {
			return either
		}
		for _, e := range m.extents[:m.mapped] {
			flags |= e.flags & either
			start = e.logical + e.length
		}
		if m.mapped == 0 || m.extents[m.mapped-1].flags&extentLast != 0 {
			break
		}
	}
	return flags
}

// A Position is where some bytes lie on a disk. It is a hint, good only for choosing an order.
type Position struct {
	Volume  uint64 // st_dev
	Address uint64 // in the volume
}

func (p Position) compare(q Position) int {
	return cmp.Or(cmp.Compare(p.Volume, q.Volume), cmp.Compare(p.Address, q.Address))
}

// Address returns where a file's first data from an offset on lies in its volume, if the
// file system tells.
func Address(fd int, offset int64) (address uint64, known bool) {
	start := uint64(offset)
	m := fiemap{start: start, length: ^start, count: 1}
	if !m.ask(fd) || m.mapped == 0 {
		return 0, false
	}
	e := &m.extents[0]
	return e.physical + max(start, e.logical) - e.logical, true
}
