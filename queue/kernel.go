package queue

import (
	"unsafe"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/disk"
	"github.com/kdigest/kdigest/internal/longpath"
	"golang.org/x/sys/unix"
)

// A kernel makes the calls that are not worth queueing. Any goroutine may use it.
type kernel interface {
	openNonblocking(path string) (int, error)
	dup(fd int) (int, error)
	close(fd int)
	setFlag(fd, flag int, on bool) error
	growPipe(fd, size int)
	seekBack(fd int, bytes int64) error
	// statPath is for estimates, and does not wait for a FIFO's writer or a medium.
	statPath(path string) (fileStat, error)

	policy(fd int) disk.Policy
	hardDisk(fd int, dev uint64) string
	adviseSequential(fd int)
	isCached(fd int, offset int64) bool
	uncached(fd int, of disk.Scope) []disk.Range
	avoidCache(mode Cache, p *disk.Policy, fd int, of disk.Scope) disk.Avoidance
	purge(fd int)
	awaitWrite(fd int, size int64)
	awaitWriters(fd int, size int64)
	evict(fd int, ranges []disk.Range, before int64) []disk.Range

	// mapMemory returns zeroed pages, which with touched are all present.
	mapMemory(size int, touched bool) ([]byte, error)
	mapFile(fd int, offset int64, size int) ([]byte, error)
	unmap(mapping []byte)

	listen(a *digest.Algorithm) (*digest.Listener, error)
	accept(l *digest.Listener) (int, error)
}

// A fileStat is what the engine needs of stat(2).
type fileStat struct {
	id           fileID
	size         int64 // of a block device too
	mtime, ctime unix.Timespec
	kind, owner  uint32
	permissions  uint16
	links        uint64
	allocated    bool
}

// A fileID has no inode number for a block device, whose own number is dev.
type fileID struct{ dev, ino uint64 }

func newFileStat(st *unix.Stat_t) fileStat {
	return fileStat{fileID{uint64(st.Dev), st.Ino}, st.Size, st.Mtim, st.Ctim, st.Mode & unix.S_IFMT, st.Uid, uint16(st.Mode & 0o777), uint64(st.Nlink), st.Blocks > 0}
}

func statOf(fd int) (fileStat, error) {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return fileStat{}, err
	}
	s := newFileStat(&st)
	if s.kind == unix.S_IFBLK {
		s.id = fileID{dev: uint64(st.Rdev)}
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.BLKGETSIZE64, uintptr(unsafe.Pointer(&s.size))); errno != 0 {
			return s, errno
		}
	}
	return s, nil
}

// linux is the real kernel.
type linux struct{}

func (linux) openNonblocking(path string) (int, error) {
	return longpath.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
}

func (linux) dup(fd int) (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) }
func (linux) close(fd int)            { unix.Close(fd) }
func (linux) growPipe(fd, size int)   { unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, size) }

func (linux) seekBack(fd int, bytes int64) error {
	_, err := unix.Seek(fd, -bytes, unix.SEEK_CUR)
	return err
}

func (linux) setFlag(fd, flag int, on bool) error {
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

func (k linux) statPath(path string) (fileStat, error) {
	var st unix.Stat_t
	if err := longpath.Stat(path, true, &st); err != nil || st.Mode&unix.S_IFMT != unix.S_IFBLK {
		return newFileStat(&st), err
	}
	fd, err := k.openNonblocking(path)
	if err != nil {
		return fileStat{}, err
	}
	defer unix.Close(fd)
	return statOf(fd)
}

func (linux) policy(fd int) disk.Policy                   { return disk.PolicyOf(fd) }
func (linux) hardDisk(fd int, dev uint64) string          { return disk.HardDisk(fd, dev) }
func (linux) adviseSequential(fd int)                     { unix.Fadvise(fd, 0, 0, unix.FADV_SEQUENTIAL) }
func (linux) uncached(fd int, of disk.Scope) []disk.Range { return disk.Uncached(fd, of) }
func (linux) awaitWrite(fd int, size int64)               { disk.AwaitWrite(fd, size) }
func (linux) awaitWriters(fd int, size int64)             { disk.AwaitWriters(fd, size) }
func (linux) purge(fd int)                                { disk.Purge(fd, disk.Scope{}) }

func (linux) avoidCache(mode Cache, p *disk.Policy, fd int, of disk.Scope) disk.Avoidance {
	switch mode {
	case BypassCache:
		return p.Bypass(fd, of)
	case bypassAndSpare:
		return p.BypassAndSpare(fd, of)
	}
	return p.Drop(fd, of)
}

func (linux) evict(fd int, ranges []disk.Range, before int64) []disk.Range {
	return disk.Evict(fd, ranges, before)
}

func (linux) mapMemory(size int, touched bool) ([]byte, error) {
	flags := unix.MAP_PRIVATE | unix.MAP_ANONYMOUS
	if touched {
		flags |= unix.MAP_POPULATE
	}
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, flags)
}

func (linux) mapFile(fd int, offset int64, size int) ([]byte, error) {
	return unix.Mmap(fd, offset, size, unix.PROT_READ, unix.MAP_SHARED)
}

// isCached asks about one byte. Unlike mincore, it works for any user under any filter.
func (linux) isCached(fd int, offset int64) bool {
	var b [1]byte
	n, _ := unix.Preadv2(fd, [][]byte{b[:]}, offset, unix.RWF_NOWAIT)
	return n == 1
}

func (linux) unmap(mapping []byte) { unix.Munmap(mapping) }

func (linux) listen(a *digest.Algorithm) (*digest.Listener, error) { return a.Listen() }
func (linux) accept(l *digest.Listener) (int, error)               { return l.Accept() }
