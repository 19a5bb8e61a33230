package queue

import (
	"math"

	"github.com/kdigest/kdigest/internal/disk"
	"golang.org/x/sys/unix"
)

const (
	directAlign = 4096
	evictEvery  = 8 << 20
)

// A cacheState is how a file keeps out of the page cache.
type cacheState struct {
	direct   bool         // O_DIRECT is set
	uncached []disk.Range // what the cache did not hold at first
	evict    []disk.Range // without O_DIRECT: what to drop after reading
	evicted  int64        // how far that has come
}

// prepareCache applies Options.Cache to a file that is about to be read.
func (w *worker) prepareCache(f *file) {
	f.cacheState = cacheState{}
	if w.Cache == KeepCache || f.stream {
		return
	}
	if w.Cache == DropCache {
		if f.uncached = disk.Uncached(f.fd, f.size, f.stat.owner); len(f.uncached) == 0 {
			return
		}
	}
	if f.File == nil && f.size == 0 {
		return
	}
	// A borrowed descriptor shares its flags with other processes.
	// A block device's node lies on a file system in memory, which says nothing of it.
	if f.direct = f.File == nil && (f.stat.kind == unix.S_IFBLK || disk.CanReadDirect(f.fd)) && setFlag(f.fd, unix.O_DIRECT, true); f.direct {
		f.positional = true
		return
	}
	w.giveUpDirect(f)
}

// giveUpDirect does what can be done for a file that O_DIRECT does not work on.
func (w *worker) giveUpDirect(f *file) {
	if f.direct {
		f.direct = false
		setFlag(f.fd, unix.O_DIRECT, false)
	}
	f.evict = f.uncached
	if w.Cache == BypassCache && !f.Cached {
		f.Cached = true
		unix.Fdatasync(f.fd) // only clean pages can be dropped
		unix.Fadvise(f.fd, 0, 0, unix.FADV_DONTNEED)
	}
}

// trimCache drops what has been read, now and then, so that a large file does not
// push anything else out before its end.
func (w *worker) trimCache(f *file) {
	if len(f.evict) > 0 && f.pos-f.evicted >= evictEvery {
		f.evict, f.evicted = disk.Evict(f.fd, f.evict, f.pos), f.pos
	}
}

func (f *file) restoreCache() { f.evict = disk.Evict(f.fd, f.evict, math.MaxInt64) }

func setFlag(fd, flag int, on bool) bool {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if flags &^= flag; on {
		flags |= flag
	}
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags)
	}
	return err == nil
}
