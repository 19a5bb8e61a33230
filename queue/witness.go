package queue

import (
	"bytes"
	"slices"

	"golang.org/x/sys/unix"
)

// This file deals with a file that was touched between two of its reads, where the run
// does not insist on one that lies still. An append or a rename leaves the bytes that were
// read as they were, but a stat cannot show that nothing else happened. So those bytes are
// read once more, and count if both readings agree.

// A witness is a reading that waits for a second.
type witness struct {
	sums [][]byte
	end  int64
}

// mayBeTorn reports whether a write could have come between two of the file's reads.
func (f *file) mayBeTorn() bool {
	return f.stat.kind == unix.S_IFREG && (f.blocks > 1 || f.mapped)
}

// touched reports whether the stat at the file's end differs from the one before.
func (f *file) touched() bool {
	was, now := &f.stat, &f.fresh
	return now.size != was.size || now.mtime != was.mtime || now.ctime != was.ctime
}

// overwritten reports whether the bytes that were read have likely been written to. Two
// readings then prove little, as a busy writer can tear both alike. The mtime tells less
// where a server may make it up, or where the job is only a part of the file.
func (f *file) overwritten() bool {
	return f.fresh.mtime != f.stat.mtime && f.fresh.size == f.stat.size && !f.volume.LatencyBound && spanOf(&f.Job) == wholeFile
}

// weigh decides what follows a reading that nothing has cut short.
func (f *file) weigh() {
	f.doubted = f.mayBeTorn() && f.touched()
	if f.doubted && f.overwritten() || f.witness != nil && f.at < f.witness.end {
		f.disbelieve()
		return
	}
	f.phase = summing
}

// believes reports whether the digests stand. If not, the file has left its attempt.
func (f *file) believes(sums [][]byte) bool {
	switch {
	case f.witness != nil && !slices.EqualFunc(f.witness.sums, sums, bytes.Equal):
		f.disbelieve()
	case f.witness == nil && f.doubted:
		f.witness = &witness{sums, min(f.at, f.span.to)}
		f.rewind()
	default:
		return true
	}
	return false
}

// disbelieve reads the whole file afresh, unless that has been tried often enough.
func (f *file) disbelieve() {
	if f.rereads == maxRereads {
		f.fail("read", ErrChanged)
		return
	}
	f.witness, f.written = nil, true
	f.rereads++
	f.rewind()
}

// rewind begins another attempt, if it can on the same descriptor: a log may have been
// rotated, and a file removed.
func (f *file) rewind() {
	var err error
	then := unopened
	switch {
	case f.borrowed:
		err = f.w.kernel.seekBack(f.fd, f.at)
	case f.seekable:
		if then = identifying; f.cache.Direct {
			err = f.endDirect(f.w.kernel)
		}
	}
	if err != nil {
		f.fail("read", ErrChanged)
		return
	}
	f.unmappable = true
	f.leave(then)
}
