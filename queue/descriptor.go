package queue

import (
	"slices"

	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/queue/internal/sysio"
	"golang.org/x/sys/unix"
)

const directAlign = 4096

// A descriptor is an open file, and what has been learnt of how to call on it.
type descriptor struct {
	fd       int  // or -1
	borrowed bool // the caller's: its flags and position are shared with other processes
	blocking bool // without O_NONBLOCK
	atime    bool // without O_NOATIME
	plain    bool // the ring may not or could not serve it
	remote   bool // calls on it may be round trips
	volume   *volume
	cache    disk.Avoidance
}

func (d *descriptor) op(kind sysio.OpKind) sysio.Op {
	return sysio.Op{Kind: kind, FD: d.fd, Plain: d.plain, Remote: d.remote}
}

func (d *descriptor) prepareRead(o *sysio.Op, offset int64) {
	*o = d.op(sysio.OpRead)
	o.Offset, o.Dev = offset, d.volume.dev
	if d.cache.Direct {
		o.Flags = unix.O_DIRECT
	}
}

// avoidCache prepares a stored file for a mode other than KeepCache. It may run on a
// helper. Only an extent aligns its reads for O_DIRECT.
func (d *descriptor) avoidCache(k sysio.Kernel, mode Cache, of disk.Scope, aligned bool) {
	switch mode {
	case DropCache:
		d.cache = d.volume.Drop(d.fd, of)
	case BypassAndSpareCache:
		d.cache = d.volume.BypassAndSpare(d.fd, of)
	default:
		d.cache = d.volume.Bypass(d.fd, of)
	}
	if d.cache.Direct && (!aligned || k.SetFlag(d.fd, unix.O_DIRECT, true) != nil) {
		d.cache.ThroughCache(d.fd)
	}
	d.cache.Doubtful = d.cache.Doubtful || mode.bypasses() && d.borrowed
}

func (d *descriptor) endDirect(k sysio.Kernel) error {
	d.cache.Direct = false
	return k.SetFlag(d.fd, unix.O_DIRECT, false)
}

func (d *descriptor) giveUpDirect(k sysio.Kernel) error {
	d.cache.ThroughCache(d.fd)
	return d.endDirect(k)
}

// A closer sees closes through, so that no file has to wait for its own.
type closer struct{ inFlight, spare []*sysio.Op }

func (c *closer) close(sys sysio.System, d *descriptor) {
	o, ok := pop(&c.spare)
	if !ok {
		o = new(sysio.Op)
	}
	*o = d.op(sysio.OpClose)
	c.inFlight = append(c.inFlight, o)
	sys.Submit(o)
}

// reap forgets the closes that are done, and makes those that the ring has cancelled.
func (c *closer) reap(k sysio.Kernel) {
	c.inFlight = slices.DeleteFunc(c.inFlight, func(o *sysio.Op) bool {
		if o.Pending {
			return false
		}
		if !o.Plain && o.Err() == unix.ECANCELED {
			k.Close(o.FD)
		}
		c.spare = append(c.spare, o)
		return true
	})
}
