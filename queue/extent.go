package queue

import (
	"cmp"
	"io"

	"golang.org/x/sys/unix"
)

// An extent is a source that reads at offsets, so several reads can be in flight.
// They complete in any order. The size is only a hint: the file ends with a read of
// zero bytes at pos or, if sizes are exact, with one that stops short just at it.
type extent struct {
	d     *descriptor
	size  int64 // where the file is expected to end; 0 once it has outgrown that
	limit int64 // if not 0, where reading stops, with errLimit
	pos   int64 // of the next byte to deliver
	ahead int64 // where the next read is expected to begin
	stale bool  // a read surprised: drain those after it, and go on from pos
	err   error // final

	reads       *[maxAhead]read
	first, used int
}

func (e *extent) read(i int) *read { return &e.reads[(e.first+i)%maxAhead] }

// left is how many bytes it is expected to deliver yet.
func (e *extent) left() int64 { return cmp.Or(e.limit, e.size) - e.pos }

// requestedAll reports whether a read has been made for each of those bytes.
func (e *extent) requestedAll() bool { return e.ahead >= cmp.Or(e.limit, e.size) }

func (e *extent) resting() bool { return e.used == 0 }

// skipTo moves a resting extent past bytes that were had some other way.
func (e *extent) skipTo(offset int64) {
	assert(e.resting() && offset >= e.pos, "an extent skips forward, with no read in flight")
	e.pos, e.ahead = offset, offset
}

func (e *extent) dropFirst() {
	e.read(0).discard()
	e.first, e.used = (e.first+1)%maxAhead, e.used-1
	if e.used == 0 {
		e.first, e.ahead, e.stale = 0, e.pos, false
	}
}

func (e *extent) drain() bool {
	for e.used > 0 && !e.read(0).Pending {
		e.dropFirst()
	}
	return e.used == 0
}

func (e *extent) next(r *reader, take bool) (block, error) {
	for e.err == nil && e.used > 0 && !e.read(0).Pending {
		switch c := e.read(0); {
		case c.Offset != e.pos: // read ahead of a short read
		case c.Res == -int(unix.ESPIPE):
			e.err = errUnseekable
		case c.Res < 0:
			e.stale, e.err = true, e.d.prepareRetry(r.kernel, &c.Op)
		case c.Res == 0 && !c.Plain && e.pos < e.size: // an early end is believed only of a plain read
			e.stale, e.d.plain = true, true
		case c.Res == 0:
			e.err = io.EOF
		case c.pool == nil: // the file has grown
			e.stale, e.size = true, 0
		case !take:
			return block{}, nil
		default:
			return e.deliver(c), nil
		}
		e.dropFirst()
	}
	if e.err == nil && e.limit != 0 && e.pos == e.limit && e.used == 0 {
		return block{}, errLimit
	}
	return block{}, e.err
}

func (e *extent) deliver(c *read) block {
	assert(c.Res <= len(c.Buf), "a read fits its buffer")
	e.pos += int64(c.Res)
	short := c.Res < len(c.Buf)
	if short && e.pos == e.size && e.d.volume.ExactSizes {
		e.err = io.EOF
	}
	e.stale = e.stale || short && e.pos != e.size || e.pos > e.size
	b := c.lend()
	e.dropFirst()
	return b
}

func (e *extent) request(r *reader, a readAhead) (moved bool) {
	for e.err == nil && !e.stale && e.used < min(a.blocks, maxAhead) && e.requestOne(r, a) {
		moved = true
	}
	return moved || e.err != nil && e.err != io.EOF
}

func (e *extent) requestOne(r *reader, a readAhead) bool {
	within, atEnd := e.ahead < e.size, e.ahead == e.size
	switch {
	case e.limit != 0 && e.ahead >= e.limit:
		return false
	case within || e.used == 0:
	case !atEnd: // where this read begins depends on the last
		return false
	default:
		last := e.read(e.used - 1)
		if last.pool == nil || e.d.volume.ExactSizes && last.Offset+int64(len(last.Buf)) > e.size {
			return false // that one will find the end
		}
	}
	if e.d.cache.Direct && (atEnd || e.ahead%directAlign != 0) {
		switch {
		case e.used > 0:
			return false
		case atEnd: // nothing is left to come from the cache
			e.err = e.d.endDirect(r.kernel)
		default:
			e.err = e.d.giveUpDirect(r.kernel)
		}
		if e.err != nil {
			return false
		}
	}

	c := e.read(e.used)
	e.d.prepareRead(&c.Op, e.ahead)
	if atEnd {
		c.Buf = c.probe[:]
	} else {
		if !r.pace.allows() {
			return false
		}
		var ok bool
		if ok, e.err = c.allocate(r, a.big); !ok {
			return false
		}
		if e.limit != 0 {
			c.Buf = c.Buf[:min(int64(len(c.Buf)), e.limit-e.ahead)]
		}
		c.Async = a.async && within
		e.ahead += int64(len(c.Buf))
		if within {
			e.ahead = min(e.ahead, e.size)
		}
		r.pace.charge(e.ahead - c.Offset)
	}
	e.used++
	r.sys.Submit(&c.Op)
	return true
}
