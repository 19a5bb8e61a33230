package queue

import (
	"cmp"

	"golang.org/x/sys/unix"
)

const (
	smallChunk = 32 << 10
	bigChunk   = 256 << 10
	largeFile  = 256 << 10
	// hugeFile is the size that repays touching big buffers and starting threads.
	hugeFile   = 8 << 20
	maxAhead   = 4
	maxRereads = 3
)

// A reader is a file's reads. They complete in any order and are consumed in
// offset order. The size is only a hint: a file ends with a read of zero bytes at
// pos or, if exact, with one that stops short just at its size.
type reader struct {
	size       int64
	positional bool  // reads name their offsets, so several can be in flight
	exact      bool  // its file system keeps true sizes, and fills a read if it can
	pos        int64 // how many bytes have gone to the hashers
	next       int64 // where the next read is expected to begin
	resync     bool  // a read surprised: drain those after it, and go on from pos
	readable   bool  // a stream's poll has completed

	limit int64   // if not 0, where reading stops
	parts []*part // that follow the limit
	whole bool    // not to be split

	chunks      [maxAhead]chunk
	first, used int
	feeding     bool // the first chunk is with the hashers
}

// A chunk is one read and its buffer.
type chunk struct {
	op
	start, end int64       // the bytes that it should return
	pool       *bufferPool // nil for a probe, which only looks for the end
}

func (r *reader) chunk(i int) *chunk { return &r.chunks[(r.first+i)%maxAhead] }

func (f *file) long() bool {
	return f.positional && f.phase >= awaitingRoom && f.phase <= reading && f.left() >= longFile
}

// left is how many bytes a file is expected to read yet.
func (r *reader) left() int64 { return cmp.Or(r.limit, r.size) - r.pos }

// atRest reports whether a file could go to another worker as it is.
func (f *file) atRest() bool { return f.phase == awaitingRoom || f.phase == reading && f.used == 0 }

// read consumes completed chunks and asks for more.
func (w *worker) read(f *file) (moved bool) {
	for f.phase == reading && f.used > 0 && w.consume(f) {
		moved = true
	}
	if f.used == 0 {
		f.next, f.resync = f.pos, false
		if f.phase == reading && f.limit != 0 && f.pos == f.limit {
			return w.atLimit(f) || moved
		}
	}
	w.split(f)
	w.startStreaming(f) // if it was handed over, and there is room
	for f.phase == reading && !f.resync && !f.leaving && w.request(f) {
		moved = true
	}
	return moved
}

// consume deals with the first chunk, or the end behind it, if it can.
func (w *worker) consume(f *file) bool {
	c := f.chunk(0)
	if f.feeding {
		// Seeing the end early lets the padding follow the data through a lane.
		idle := f.sinksIdle()
		if !idle && f.inKernel() {
			return false
		}
		if err := f.sendError(); err != nil {
			w.fail(f, "hash", err)
			return true
		}
		if f.sawEnd() && !w.changed(f) {
			w.finishSinks(f)
			return true
		}
		if !idle {
			return false
		}
		w.release(f)
		w.trimCache(f)
		return true
	}
	switch {
	case c.pending:
		return false
	case c.start != f.pos: // read ahead of a short read
	case c.res < 0:
		w.readFailed(f, c)
	case c.res == 0 && !c.plain && !f.stream && (f.positional && f.pos < f.size || f.size == 0 && !f.exact):
		f.plain, f.resync = true, true // an end that may be early is believed only of a plain read
	case c.res == 0:
		w.reachedEnd(f)
		return true
	case c.pool == nil: // the file has grown
		f.resync, f.size = true, 0
	default:
		f.pos += int64(c.res)
		f.resync = f.resync || f.positional && f.pos != c.end
		f.feeding = true
		w.counts.Bytes += int64(c.res)
		w.feed(f, c.buf[:c.res])
		return true
	}
	w.release(f)
	return true
}

// sawEnd reports whether the chunk being fed is known to be the last.
func (r *reader) sawEnd() bool {
	if c := r.chunk(0); r.exact && r.pos == r.size && c.res < len(c.buf) {
		return true
	}
	c := r.chunk(1)
	return r.used > 1 && !c.pending && c.res == 0 && c.start == r.pos && r.pos == r.size
}

func (w *worker) readFailed(f *file, c *chunk) {
	f.resync = true
	switch err := c.err(); {
	case err == unix.EAGAIN && f.stream: // poll again
	case err == unix.EAGAIN && !f.blocking && f.File == nil: // a ring before 5.12 honours O_NONBLOCK on files
		f.blocking = true
		setFlag(f.fd, unix.O_NONBLOCK, false)
	case err == unix.EINVAL && c.flags&unix.O_DIRECT != 0:
		w.giveUpDirect(f)
	case f.retryPlain(err):
	default:
		w.fail(f, "read", err)
	}
}

func (w *worker) reachedEnd(f *file) {
	if !w.changed(f) {
		w.finishSinks(f)
		return
	}
	if f.rereads == maxRereads {
		w.fail(f, "read", ErrChanged)
		return
	}
	for i := range f.used {
		if f.chunk(i).pending { // and so must outlive this reader
			w.release(f)
			f.resync = true
			return
		}
	}
	w.dropChunks(f)
	w.detach(f)
	w.stopStreaming(f)
	w.leaveDisk(f)
	w.publishLink(f)
	f.restoreCache()
	f.closeNow() // the name may belong to another file by now
	f.rereads++
	f.phase = unopened
}

// changed reports whether a file that has reached its end should be read again, as
// the bytes may not all be of one version of it. Unless the run is Stable, that is
// only when it was cut short: a direct read then returns zeros that it never held.
func (w *worker) changed(f *file) bool {
	if f.part != nil || f.stream || f.File != nil || !w.Stable && f.pos >= f.stat.size && w.Cache == KeepCache {
		return false
	}
	now, err := statOf(f.fd)
	if !w.Stable {
		return err == nil && now.size < f.stat.size
	}
	return err != nil || now.size != f.stat.size || now.mtime != f.stat.mtime || now.ctime != f.stat.ctime ||
		f.positional && f.stat.kind == unix.S_IFREG && f.pos != now.size
}

// request submits one more read if that is wise, and reports whether it did.
func (w *worker) request(f *file) bool {
	// Few files leave room in the cache for big chunks, and a core for the copying.
	few := f.stream || f.large && (w.streaming <= 2 && f.size >= hugeFile || f.inKernel())
	async := f.size >= hugeFile && f.long() && w.spareCore && !f.direct && !f.inKernel()
	ahead := 2
	if async || f.direct {
		ahead = maxAhead
	}
	known := f.positional && f.next < f.size
	probing := f.positional && f.next == f.size
	switch {
	case f.used >= ahead || f.limit != 0 && f.next >= f.limit:
		return false
	case known:
	case probing && f.used > 0:
		if last := f.chunk(f.used - 1); last.pool == nil || f.exact && last.end-last.start < int64(len(last.buf)) {
			return false
		}
	case f.used == 0:
	case f.used == 1 && f.feeding:
		f.next = f.pos
	default: // where this read begins depends on the last
		return false
	}
	if f.stream && !f.readable {
		return w.poll(f)
	}

	c := chunk{start: f.next, end: f.next}
	c.op = op{kind: opRead, fd: f.fd, offset: -1, buf: w.probe[:], async: async && known, plain: f.plain}
	if f.positional {
		c.offset = f.next
	}
	if f.direct && (probing || f.next%directAlign != 0) {
		if f.used > 0 {
			return false
		}
		if probing { // nothing is left to come from the cache
			f.direct = !setFlag(f.fd, unix.O_DIRECT, false)
		} else {
			w.giveUpDirect(f)
		}
	}
	if f.direct {
		c.flags = unix.O_DIRECT
	}
	if !probing {
		if c.pool = &w.small; (few || f.direct && f.size > smallChunk) && w.big.available() {
			c.pool = &w.big
		}
		var err error
		if c.buf, err = c.pool.get(); c.buf == nil {
			if err != nil {
				w.fail(f, "read", err)
			}
			return false
		}
		if f.limit != 0 {
			c.buf = c.buf[:min(int64(len(c.buf)), f.limit-f.next)]
		}
		if c.end += int64(len(c.buf)); known {
			c.end = min(c.end, f.size)
		}
		f.next = c.end
	}
	f.readable = false
	slot := f.chunk(f.used)
	*slot = c
	f.used++
	w.sys.submit(&slot.op)
	return true
}

// poll waits until a stream has data or has ended. A FIFO that has had no writer
// yet would read as an empty file.
func (w *worker) poll(f *file) bool {
	c := &f.control
	switch {
	case c.pending:
		return false
	case c.kind != opPoll:
		*c = op{kind: opPoll, fd: f.fd}
		w.sys.submit(c)
		return true
	case c.res >= 0 || f.stat.kind != unix.S_IFIFO: // a device that cannot be polled is just read
		f.readable = true
	case c.err() != unix.ECANCELED && c.err() != unix.EINTR:
		w.fail(f, "poll", c.err())
	}
	*c = op{}
	return true
}

// release frees the first chunk, which is not in flight.
func (w *worker) release(f *file) {
	if c := f.chunk(0); c.pool != nil {
		c.pool.put(c.buf[:cap(c.buf)])
	}
	f.first, f.used, f.feeding = (f.first+1)%maxAhead, f.used-1, false
}

// dropChunks frees chunks as they fall idle. It reports whether no read is in flight.
func (w *worker) dropChunks(f *file) bool {
	for f.used > 0 && !f.chunk(0).pending && (!f.feeding || f.sinksIdle()) {
		w.release(f)
	}
	for i := range f.used {
		if f.chunk(i).pending {
			return false
		}
	}
	return true
}
