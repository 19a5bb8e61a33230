package disk

import (
	"math"
	"slices"

	"golang.org/x/sys/unix"
)

// An Avoidance says how to keep one file's reads out of the page cache.
type Avoidance struct {
	Direct   bool    // read with O_DIRECT
	Buffered bool    // some reads may go through the cache even so
	Uncached []Range // what to evict after reads that did
	Doubtful bool    // the bytes may not come from the medium

	bypass  bool  // the medium is to be read
	evicted int64 // how far Trim has come
}

const evictEvery = 8 << 20

// ThroughCache does what can be done for a file that O_DIRECT does not work on. The
// caller clears that flag, if it has set it.
func (a *Avoidance) ThroughCache(fd int) {
	a.Direct, a.Buffered = false, true
	if a.bypass {
		a.Doubtful = true
		Purge(fd, Scope{})
	}
}

// Trim drops what has been read, now and then, so that a large file does not push
// anything else out before its end.
func (a *Avoidance) Trim(fd int, done int64) {
	if a.Buffered && done-a.evicted >= evictEvery {
		a.Uncached, a.evicted = Evict(fd, a.Uncached, done), done
	}
}

// Restore drops the rest, once the reads are over.
func (a *Avoidance) Restore(fd int) {
	if a.Buffered {
		Evict(fd, a.Uncached, math.MaxInt64)
	}
}

// SetFlag turns a flag of an open file, such as O_DIRECT, on or off.
func SetFlag(fd, flag int, on bool) error {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil {
		return err
	}
	flags &^= flag
	if on {
		flags |= flag
	}
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags)
	return err
}

// Drop plans reads that leave the page cache as they find it.
func (p *Policy) Drop(fd int, of Scope) Avoidance {
	a := Avoidance{Uncached: Uncached(fd, of)}
	if len(a.Uncached) > 0 && p.Direct {
		a.Direct, _ = directSupport(fd)
		a.Buffered = p.medium == byExtent && extentFlags(fd) != 0
	}
	a.Buffered = a.Buffered || !a.Direct
	return a
}

// Bypass plans reads that reach the medium, and empties the cache of the file
// wherever O_DIRECT is not known to be enough.
func (p *Policy) Bypass(fd int, of Scope) Avoidance {
	a := Avoidance{bypass: true}
	promised := false
	if p.Direct {
		a.Direct, promised = directSupport(fd)
	}
	if a.Direct && (p.medium == byDirect || p.medium == byPromise && promised) {
		return a
	}
	gone := Purge(fd, of)
	a.Buffered, a.Uncached = true, []Range{of.Range}
	switch p.medium {
	case byEviction:
		a.Doubtful = !gone
	case byPromise: // before Linux 6.1, nothing tells where ext4 ignores O_DIRECT
		a.Doubtful = !gone || !a.Direct
	case byExtent: // an inline extent is cached with the metadata
		flags := extentFlags(fd)
		a.Doubtful = flags&extentInline != 0 || !gone && (flags != 0 || !a.Direct)
	default:
		a.Doubtful = true
	}
	return a
}

// BypassAndSpare is Bypass for reads that are to leave the page cache as they find it. Where
// the way to the medium is to evict, it reads through the cache, which puts back what was there.
func (p *Policy) BypassAndSpare(fd int, of Scope) Avoidance {
	if p.Direct {
		possible, promised := directSupport(fd)
		if possible && (p.medium != byPromise || promised) && (p.medium != byExtent || extentFlags(fd) == 0) {
			return Avoidance{Direct: true, Uncached: []Range{of.Range}, Doubtful: p.medium == noRoute, bypass: true}
		}
	}
	before := Uncached(fd, of)
	a := p.Bypass(fd, of)
	if len(before) != 1 || before[0].Start > of.Start || before[0].End < of.End {
		a.Direct, a.Buffered, a.Uncached = false, true, before
	}
	return a
}

// Purge drops a file from the page cache, and reports whether the scope is known to
// be gone. Pages that some process has mapped stay.
func Purge(fd int, of Scope) bool {
	drop := func() bool {
		unix.Fadvise(fd, 0, 0, unix.FADV_DONTNEED)
		uncached, known := residency(fd, of)
		return known && slices.ContainsFunc(uncached, func(r Range) bool { return r.Start == of.Start && r.End >= of.End })
	}
	if drop() {
		return true
	}
	unix.Fdatasync(fd) // only clean pages can be dropped
	return drop()
}

// directSupport asks whether O_DIRECT may work on a file, and is promised to.
func directSupport(fd int) (possible, promised bool) {
	var stx unix.Statx_t
	if unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_DIOALIGN, &stx) != nil || stx.Mask&unix.STATX_DIOALIGN == 0 {
		return true, false
	}
	return stx.Dio_offset_align != 0, stx.Dio_offset_align != 0
}

// SetDirect turns O_DIRECT on or off, and reports whether it is on.
func SetDirect(fd int, on bool) bool {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if flags &^= unix.O_DIRECT | unix.O_NONBLOCK; on {
		flags |= unix.O_DIRECT
	}
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags)
	}
	return on && err == nil
}
