package sysio

import (
	"unsafe"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/internal/linux/longpath"
	"golang.org/x/sys/unix"
)

// A Kernel makes the calls that are not worth queueing. Any goroutine may use it.
type Kernel interface {
	OpenNonblocking(path string) (int, error)
	Dup(fd int) (int, error)
	Close(fd int)
	SetFlag(fd, flag int, on bool) error
	GrowPipe(fd, size int)
	SeekBack(fd int, bytes int64) error
	// StatPath is for estimates, and does not wait for a FIFO's writer or a medium.
	StatPath(path string) (FileStat, error)

	Policy(fd int) disk.Policy
	HardDisk(kind disk.Kind, fd int, dev uint64) string
	Address(fd int, offset int64) (address uint64, known bool)
	AdviseSequential(fd int)
	IsCached(fd int, offset int64) bool

	// MapMemory returns zeroed pages, which with touched are all present.
	MapMemory(size int, touched bool) ([]byte, error)
	MapFile(fd int, offset int64, size int) ([]byte, error)
	Unmap(mapping []byte)

	Accept(l *digest.Listener) (int, error)
}

// A FileStat is what the engine needs of stat(2).
type FileStat struct {
	ID           FileID
	Size         int64 // of a block device too
	Mtime, Ctime unix.Timespec
	Kind, Owner  uint32
	Permissions  uint16
	Links        uint64
	Allocated    bool
}

// A FileID has no inode number for a block device, whose own number is Dev.
type FileID struct{ Dev, Ino uint64 }

func newFileStat(st *unix.Stat_t) FileStat {
	return FileStat{FileID{uint64(st.Dev), st.Ino}, st.Size, st.Mtim, st.Ctim, st.Mode & unix.S_IFMT, st.Uid, uint16(st.Mode & 0o777), uint64(st.Nlink), st.Blocks > 0}
}

func StatOf(fd int) (FileStat, error) {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return FileStat{}, err
	}
	s := newFileStat(&st)
	if s.Kind == unix.S_IFBLK {
		s.ID = FileID{Dev: uint64(st.Rdev)}
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.BLKGETSIZE64, uintptr(unsafe.Pointer(&s.Size))); errno != 0 {
			return s, errno
		}
	}
	return s, nil
}

// Linux is the real kernel.
type Linux struct{}

func (Linux) OpenNonblocking(path string) (int, error) {
	return longpath.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
}

func (Linux) Dup(fd int) (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) }
func (Linux) Close(fd int)            { unix.Close(fd) }
func (Linux) GrowPipe(fd, size int)   { unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, size) }

func (Linux) SeekBack(fd int, bytes int64) error {
	_, err := unix.Seek(fd, -bytes, unix.SEEK_CUR)
	return err
}

func (Linux) SetFlag(fd, flag int, on bool) error { return disk.SetFlag(fd, flag, on) }

func (k Linux) StatPath(path string) (FileStat, error) {
	var st unix.Stat_t
	if err := longpath.Stat(path, true, &st); err != nil || st.Mode&unix.S_IFMT != unix.S_IFBLK {
		return newFileStat(&st), err
	}
	fd, err := k.OpenNonblocking(path)
	if err != nil {
		return FileStat{}, err
	}
	defer unix.Close(fd)
	return StatOf(fd)
}

func (Linux) Policy(fd int) disk.Policy { return disk.PolicyOf(fd) }
func (Linux) AdviseSequential(fd int)   { unix.Fadvise(fd, 0, 0, unix.FADV_SEQUENTIAL) }

func (Linux) HardDisk(kind disk.Kind, fd int, dev uint64) string { return kind.HardDisk(fd, dev) }
func (Linux) Address(fd int, offset int64) (uint64, bool)        { return disk.Address(fd, offset) }

func (Linux) MapMemory(size int, touched bool) ([]byte, error) {
	flags := unix.MAP_PRIVATE | unix.MAP_ANONYMOUS
	if touched {
		flags |= unix.MAP_POPULATE
	}
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, flags)
}

func (Linux) MapFile(fd int, offset int64, size int) ([]byte, error) {
	return unix.Mmap(fd, offset, size, unix.PROT_READ, unix.MAP_SHARED)
}

// IsCached asks about one byte. Unlike mincore, it works for any user under any filter.
func (Linux) IsCached(fd int, offset int64) bool {
	var b [1]byte
	n, _ := unix.Preadv2(fd, [][]byte{b[:]}, offset, unix.RWF_NOWAIT)
	return n == 1
}

func (Linux) Unmap(mapping []byte) { unix.Munmap(mapping) }

func (Linux) Accept(l *digest.Listener) (int, error) { return l.Accept() }
