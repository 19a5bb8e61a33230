package queue

import (
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/kdigest/kdigest/internal/disk"
	"github.com/kdigest/kdigest/internal/extra"
	"golang.org/x/sys/unix"
)

// This file moves bytes from a file's source to its sinks, and decides at the end
// whether they were the file.

const maxRereads = 3

var (
	errDeviceShrank  = errors.New("the device lost its size while it was read")
	errPartsOfStream = errors.New("it cannot seek, so its parts cannot be read side by side")
)

func (f *file) start() {
	w := f.w
	if f.large && f.writtenLately() && !f.mayHaveWriters() {
		w.kernel.awaitWrite(f.fd, f.stat.size) // whose mtime the stat has already seen
	}
	switch err := f.feed.attach(&w.hasher, f.Algorithms, f.amount(), f.repeatable()); {
	case isShortage(err):
		f.starve(err)
	case err != nil:
		f.fail("hash", err)
	case f.mayHaveWriters():
		f.awaitWriters()
	case w.Cache == KeepCache || f.supply != nil || f.stat.size == 0 && f.volume.ExactSizes:
		f.phase = preparing
	case f.fleeting: // whoever writes it may have read a cache
		f.cache.Doubtful, f.phase = w.Cache == BypassCache, preparing
	default:
		avoid := func() { f.avoidCache(w.kernel, f.cacheMode(), f.scope(), f.seekable) }
		f.await(op{kind: opCall, fd: f.fd, call: avoid, plain: true, remote: f.remote}, preparing)
	}
}

// lately is how long after its mtime a file may still be changing under it: one write of
// 2 GiB to a slow disk, or a dirty page that the kernel has not written back.
const lately = 15 * time.Minute

func (f *file) writtenLately() bool {
	local := f.seekable && !f.device && !f.borrowed && !f.volume.LatencyBound
	return local && f.stat.size > 0 && time.Since(time.Unix(f.stat.mtime.Unix())) < lately
}

// mayHaveWriters reports whether it is worth the write-back that exposes a mapping's stores.
func (f *file) mayHaveWriters() bool { return (f.w.Stable || f.written) && f.writtenLately() }

// awaitWriters leaves the wait to a helper, unless the file is too small to cause one.
func (f *file) awaitWriters() {
	w := f.w
	prepare := func() {
		w.kernel.awaitWriters(f.fd, f.stat.size)
		if w.Cache != KeepCache {
			f.avoidCache(w.kernel, f.cacheMode(), f.scope(), true)
		}
	}
	if f.large || w.Cache != KeepCache {
		f.await(op{kind: opCall, fd: f.fd, call: prepare, plain: true}, preparing)
		return
	}
	prepare()
	f.phase = preparing
}

func (f *file) prepared() {
	if err := f.control.err(); err != nil {
		f.fail("read", err)
		return
	}
	if f.Extra != nil && f.Extra.Once {
		if f.begun = cmp.Or(f.begun, f.stat); f.begun != f.stat {
			f.fail("read", extra.ErrChanged)
			return
		}
	}
	if f.stat.kind == unix.S_IFIFO {
		f.w.kernel.growPipe(f.fd, 4*bigChunk) // fewer wake-ups; may be refused
	}
	f.mapped = f.seekable && f.worthMapping()
	f.takeUpMarks()
	f.source, f.phase = f.newSource(), reading
	if header := f.header(); header != nil {
		data := header(f.stat.size)
		f.write(block{data, keptBlock{}}, data)
	}
}

func (f *file) newSource() source {
	switch {
	case f.supply != nil:
		return f.supply
	case !f.seekable:
		return newStream(&f.descriptor, f.stat.kind, f.span.to)
	case f.mapped:
		return f.newMapping()
	}
	return &f.extent
}

// pump gives the sinks what has been read, and asks for more.
func (f *file) pump() (moved bool) {
	w := f.w
	for {
		idle, room := f.feed.settle()
		if idle && len(f.feed.sinks) > 1 {
			f.spread()
		}
		if idle && f.saves && time.Since(epoch) >= f.markDue {
			f.mark()
		}
		if f.at >= f.span.to {
			return f.sourceStopped(io.EOF, idle) || moved
		}
		b, err := f.source.next(&w.reader, room)
		if err != nil {
			return f.sourceStopped(err, idle) || moved
		}
		if b.data == nil {
			break
		}
		data := f.span.cut(b.data, f.at)
		f.at, f.blocks, moved = f.at+int64(len(b.data)), f.blocks+1, true
		w.counts.Bytes += int64(len(data))
		if !f.write(b, data) {
			return true
		}
	}
	if f.destination != nil {
		return moved || f.movable()
	}
	if f.large || f.fleeting {
		f.trimCache(w.kernel, f.at)
		f.split()
	}
	return f.source.request(&w.reader, f.appetite()) || moved
}

// write gives the sinks some of a block, and reports whether they took it.
func (f *file) write(b block, data []byte) bool {
	err := f.feed.write(&f.w.hasher, b, data)
	if err != nil {
		f.sinkFailed(err)
	}
	return err == nil
}

// sourceStopped deals with a source's error, and reports whether that changed anything.
func (f *file) sourceStopped(err error, sinksIdle bool) bool {
	switch err {
	case io.EOF:
		switch {
		case f.part != nil: // it fell short
			f.leave(finished)
		case f.mapped && !sinksIdle: // a window can change until it has been hashed
			return false
		case f.mustVerify():
			f.awaitStat(&f.fresh, verifying)
		default:
			f.phase = summing
		}
	case errLimit:
		return sinksIdle && f.atLimit()
	case errUnseekable:
		if !f.source.drain() {
			return false
		}
		f.readAsStream()
	default:
		if f.supply == nil && !f.fleeting {
			err = &disk.ReadError{Offset: f.at, Err: err}
		}
		f.fail("read", err)
	}
	return true
}

// readAsStream goes on with a file that has refused a read at an offset.
func (f *file) readAsStream() {
	switch {
	case f.part != nil:
		f.leave(finished)
	case f.Extra != nil && f.Extra.Continues: // each part would read all those before it
		f.fail("read", errPartsOfStream)
	case f.at > 0:
		f.unseekable = true
		f.leave(unopened)
	case f.cache.Direct && f.giveUpDirect(f.w.kernel) != nil:
		f.fail("read", unix.ESPIPE)
	default:
		f.seekable, f.mapped, f.saves = false, false, false
		f.source = f.newSource()
	}
}

// sinkFailed fails the file, or starts it over if the ring cancelled a send or a receive:
// it does that when it cannot start a helper thread, as on Linux 6.1 with a signal pending.
func (f *file) sinkFailed(err error) {
	if errors.Is(err, unix.ECANCELED) && f.repeatable() && f.rereads < maxRereads {
		f.rereads++
		f.leave(unopened)
		return
	}
	f.fail("hash", err)
}

// mustVerify reports whether a file at its end needs another look. Unless the run is
// Stable, that is only if it took several reads, or may have been cut short: a direct read
// then returns zeros that it never held.
func (f *file) mustVerify() bool {
	return !f.fleeting && f.supply == nil &&
		(f.w.Stable || f.mayBeTorn() || f.witness != nil || f.mapped || f.at < min(f.stat.size, f.span.to) || f.w.Cache != KeepCache || f.beliesHeader())
}

func (f *file) beliesHeader() bool {
	return f.header() != nil && f.at != f.stat.size
}

// verify has a file read again if its bytes may not all be of one version of it.
func (f *file) verify() {
	was, now, err := &f.stat, &f.fresh, f.control.err()
	endedEarly := f.seekable && f.at < min(was.size, f.span.to)
	changed := err != nil || now.size < was.size || endedEarly && f.volume.ExactSizes || f.beliesHeader()
	if f.w.Stable && !f.borrowed {
		changed = changed || f.touched() || f.seekable && f.at != now.size && f.at < f.span.to
	}
	if changed {
		f.witness = nil
	}
	switch {
	case was.kind == unix.S_IFBLK && err == nil && (endedEarly || now.size < was.size):
		f.fail("read", errDeviceShrank) // read again, it might pass for an empty one
	case f.mapped && changed:
		f.unmappable = true
		f.leave(unopened)
	case !changed && endedEarly && f.at == f.span.from && f.at > 0 && !f.overstated: // nothing shows that it reaches so far
		f.overstated = true
		f.leave(unopened)
	case !changed:
		f.weigh()
	case f.borrowed || f.rereads == maxRereads:
		f.fail("read", cmp.Or(err, ErrChanged))
	default:
		f.rereads++
		f.leave(unopened) // the name may belong to another file by now
	}
}

func (f *file) sum() {
	if !f.span.coveredBy(f.at) {
		f.fail("read", extra.ErrShort)
		return
	}
	if !f.feed.end(&f.w.hasher) {
		return
	}
	sums, err := f.feed.sums(&f.w.hasher)
	if err != nil {
		f.sinkFailed(err)
		return
	}
	if !f.believes(sums) {
		return
	}
	f.Digests, f.Size, f.Cached = sums, f.span.in(f.at), f.cache.Doubtful && (f.at > 0 || f.fleeting)
	f.leave(finished)
}
