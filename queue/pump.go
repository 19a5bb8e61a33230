package queue

import (
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/queue/internal/sysio"
	"golang.org/x/sys/unix"
)

// This file moves bytes from a file's source to its sinks.

var errRangesOfStream = errors.New("it cannot seek, so its parts cannot be read side by side")

func (f *file) start() {
	w := f.w
	switch err := f.feed.attach(&w.hasher, f.Algorithms, f.amount(), f.repeatable()); {
	case isShortage(err):
		f.starve(err)
		return
	case err != nil:
		f.fail("hash", err)
		return
	}
	if f.feed.elsewhere {
		f.plan.hashedElsewhere()
	}
	f.checkWriters()
	if f.plan.cache == KeepCache {
		f.cache.Doubtful = f.plan.piped() && w.Cache.bypasses() // whoever writes it may have read a cache
		f.phase = preparing
		return
	}
	avoid := func() { f.avoidCache(w.kernel, f.plan.cache, f.scope(), f.plan.seekable()) }
	f.await(sysio.Op{Kind: sysio.OpCall, FD: f.fd, Call: avoid, Plain: true, Remote: f.remote}, preparing)
}

// lately is how long after its mtime a file may still be changing under it: one write of
// 2 GiB to a slow disk, or a dirty page that the kernel has not written back.
const lately = 15 * time.Minute

func (f *file) checkWriters() {
	switch {
	case f.plan.writers == ignoreWriters, f.w.now.Sub(time.Unix(f.stat.Mtime.Unix())) >= lately:
	case f.plan.writers == awaitWrite:
		f.volume.AwaitWrite(f.fd, f.stat.Size)
	default:
		f.volume.AwaitWriters(f.fd, f.stat.Size)
	}
}

func (f *file) prepared() {
	if err := f.control.Err(); err != nil {
		f.fail("read", err)
		return
	}
	if f.OneVersion {
		f.begun = cmp.Or(f.begun, f.stat)
		if f.begun != f.stat {
			f.fail("read", ErrNewVersion)
			return
		}
	}
	if f.stat.Kind == unix.S_IFIFO {
		f.w.kernel.GrowPipe(f.fd, 4*bigChunk) // fewer wake-ups; may be refused
	}
	f.takeUpMarks()
	f.source, f.phase = f.newSource(), reading
	if f.Prefix != nil {
		data := f.Prefix(f.stat.Size)
		f.write(block{data, keptBlock{}}, data)
	}
}

func (f *file) newSource() source {
	switch f.plan.source {
	case fromReader:
		return f.supply
	case fromOffsets:
		return &f.extent
	case fromMapping:
		return f.newMapping()
	}
	return newStream(&f.descriptor, f.stat.Kind, f.span.to)
}

// pump gives the sinks what has been read, and asks for more.
func (f *file) pump() (moved bool) {
	w := f.w
	for {
		idle, room := f.feed.settle()
		if idle && f.plan.may(spreadSinks) {
			f.spread()
		}
		if idle && f.plan.may(saveMarks) && time.Since(epoch) >= f.markDue {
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
	if f.plan.large {
		f.cache.Trim(f.fd, f.at)
		f.split()
	}
	return f.source.request(&w.reader, f.readAhead()) || moved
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
		case f.subtree != nil: // it fell short
			f.leave(finished)
		case f.plan.mapped() && !sinksIdle: // a window can change until it has been hashed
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
		if f.plan.stored() {
			err = &disk.ReadError{Offset: f.at, Err: err}
		}
		f.fail("read", err)
	}
	return true
}

// readAsStream goes on with a file that has refused a read at an offset.
func (f *file) readAsStream() {
	switch {
	case f.Continues: // each range would read all those before it
		f.fail("read", errRangesOfStream)
	case f.at > 0, f.subtree != nil:
		f.startOver(seekRefused)
	case f.cache.Direct && f.giveUpDirect(f.w.kernel) != nil:
		f.fail("read", unix.ESPIPE)
	default:
		f.plan.withoutOffsets()
		f.source = f.newSource()
	}
}

// sinkFailed fails the file, or starts it over if the ring cancelled a send or a receive:
// it does that when it cannot start a helper thread, as on Linux 6.1 with a signal pending.
func (f *file) sinkFailed(err error) {
	if errors.Is(err, unix.ECANCELED) && f.repeatable() && f.mayReread() {
		f.startOver(sendCancelled)
		return
	}
	f.fail("hash", err)
}
