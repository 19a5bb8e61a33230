package queue

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// This file decides, at a file's end, whether the bytes that were read are of one version of it.
//
// Unless the run is Stable, a file may be touched between two of its reads. An append or a
// rename leaves the bytes that were read as they were, but a stat cannot show that nothing else
// happened. So those bytes are read once more, and count if both readings agree.

var errDeviceShrank = errors.New("the device lost its size while it was read")

// A firstReading waits for a second to confirm it.
type firstReading struct {
	sums [][]byte
	end  int64
}

// mustVerify reports whether a file at its end needs another stat.
func (f *file) mustVerify() bool {
	switch {
	case !f.plan.stored():
		return false
	case f.w.Stable, f.first != nil:
		return true
	case f.w.Cache != KeepCache: // a direct read of a file that was cut short returns zeros that it never held
		return true
	}
	return f.mayBeTorn() || f.fellShort() || f.beliesPrefix()
}

// mayBeTorn reports whether a write could have come between two of the file's reads.
func (f *file) mayBeTorn() bool {
	return f.plan.mapped() || f.stat.Kind == unix.S_IFREG && f.blocks > 1
}

func (f *file) fellShort() bool    { return f.at < min(f.stat.Size, f.span.to) }
func (f *file) beliesPrefix() bool { return f.Prefix != nil && f.at != f.stat.Size }

// touched reports whether the stat at the file's end differs from the one before.
func (f *file) touched() bool {
	was, now := &f.stat, &f.fresh
	return now.Size != was.Size || now.Mtime != was.Mtime || now.Ctime != was.Ctime
}

// likelyOverwritten reports whether the bytes that were read have been written to. Two
// readings then prove little, as a busy writer can tear both alike. The mtime tells less
// where a server may make it up, or where the job is only a range of the file.
func (f *file) likelyOverwritten() bool {
	mtimeTells := !f.volume.LatencyBound && spanOf(&f.Job) == wholeFile
	return mtimeTells && f.fresh.Mtime != f.stat.Mtime && f.fresh.Size == f.stat.Size
}

// verify compares the two stats, and has the file summed, read again or failed.
func (f *file) verify() {
	err := f.control.Err()
	var (
		shrank     = f.fresh.Size < f.stat.Size
		endedEarly = f.plan.seekable() && f.fellShort()
		missedEnd  = f.plan.seekable() && f.at != f.fresh.Size && f.at < f.span.to
		unstable   = f.w.Stable && !f.borrowed && (f.touched() || missedEnd)
		changed    = err != nil || shrank || endedEarly && f.volume.ExactSizes || f.beliesPrefix() || unstable
		// No byte was read that shows the file to reach its span.
		unproven = endedEarly && f.at > 0 && f.at == f.span.from
	)
	f.doubted = f.mayBeTorn() && f.touched()
	switch {
	case f.stat.Kind == unix.S_IFBLK && err == nil && (endedEarly || shrank):
		f.fail("read", errDeviceShrank) // read again, it might pass for an empty one
	case changed && f.plan.mapped():
		f.startOver(mappingSpoilt)
	case changed && f.borrowed:
		f.fail("read", cmp.Or(err, ErrChanged))
	case changed:
		f.rereadOrFail(outdated, cmp.Or(err, ErrChanged))
	case unproven && !f.setbacks.has(overstated):
		f.startOver(overstated)
	case f.doubted && f.likelyOverwritten(), f.first != nil && f.at < f.first.end:
		f.rereadOrFail(overwritten, ErrChanged)
	default:
		f.phase = summing
	}
}

func (f *file) sum() {
	if !f.span.coveredBy(f.at) {
		f.fail("read", ErrShort)
		return
	}
	if !f.feed.end(&f.w.hasher) {
		return
	}
	switch sums, err := f.feed.sums(&f.w.hasher); {
	case err != nil:
		f.sinkFailed(err)
	case f.first != nil && !slices.EqualFunc(f.first.sums, sums, bytes.Equal):
		f.rereadOrFail(overwritten, ErrChanged)
	case f.first == nil && f.doubted:
		f.first = &firstReading{sums, min(f.at, f.span.to)}
		f.startOver(unconfirmed)
	default:
		f.Digests, f.Size = sums, f.span.in(f.at)
		f.Cached = f.cache.Doubtful && (f.at > 0 || f.plan.piped())
		f.leave(finished)
	}
}
