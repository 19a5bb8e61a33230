package proved

import (
	"os"
	"strings"
	"sync/atomic"

	"github.com/kdigest/kdigest/internal/linux/attrs"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/internal/linux/eintr"
	"github.com/kdigest/kdigest/internal/linux/longpath"
	"github.com/kdigest/kdigest/meta"
	"golang.org/x/sys/unix"
)

// A Dir is an open directory. Several goroutines may use it at once. Its errors are bare
// errnos, and each name that it takes is one component.
type Dir struct {
	fd       int
	path     string
	device   uint64
	policy   disk.Policy
	inherits bool // it has a default ACL, which new entries get
	options  *Options
	holders  atomic.Int32
}

// OpenDir opens the top of a tree. Only in this path are links followed.
func OpenDir(path string, options Options) (*Dir, error) {
	fd, err := longpath.Open(path, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	return newDir(fd, path, &Dir{options: &options})
}

func newDir(fd int, path string, parent *Dir) (*Dir, error) {
	var st unix.Stat_t
	if err := eintr.Retry(func() error { return unix.Fstat(fd, &st) }); err != nil {
		unix.Close(fd)
		return nil, err
	}
	d := &Dir{fd: fd, path: path, device: uint64(st.Dev), policy: parent.policy, options: parent.options}
	if d.device != parent.device {
		d.policy = disk.PolicyOf(fd)
	}
	size, err := unix.Fgetxattr(fd, meta.DefaultXattr, nil)
	d.inherits = err == nil && size > 0
	d.announce()
	return d.Hold(), nil
}

// Open opens a directory in this one. A link gives ENOTDIR.
func (d *Dir) Open(name string) (*Dir, error) {
	fd, err := d.open(name, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	return newDir(fd, d.Path(name), d)
}

// OpenFile opens an entry for reading. It does not wait for a FIFO.
func (d *Dir) OpenFile(name string) (*os.File, error) {
	fd, err := d.open(name, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), d.Path(name)), nil
}

func (d *Dir) open(name string, flags int, mode uint32) (fd int, err error) {
	if !areComponents(name) {
		return -1, unix.EINVAL
	}
	err = eintr.Retry(func() (err error) {
		fd, err = unix.Openat(d.fd, name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC|unix.O_NOCTTY|unix.O_LARGEFILE, mode)
		return err
	})
	return fd, err
}

func areComponents(names ...string) bool {
	for _, name := range names {
		if name == ".." || strings.Contains(name, "/") {
			return false
		}
	}
	return true
}

// Hold keeps the directory open until one more Close. A draft holds its own.
func (d *Dir) Hold() *Dir {
	d.holders.Add(1)
	return d
}

// Close undoes an open or a Hold.
func (d *Dir) Close() {
	if d.holders.Add(-1) == 0 {
		unix.Close(d.fd)
	}
}

// Fd lends the descriptor.
func (d *Dir) Fd() int { return d.fd }

// Policy is that of the directory's file system.
func (d *Dir) Policy() disk.Policy { return d.policy }

// Path returns an entry's path, for messages.
func (d *Dir) Path(name string) string { return strings.TrimSuffix(d.path, "/") + "/" + name }

// do takes a step on an entry.
func (d *Dir) do(step Step, name string, call func() error) error {
	if !areComponents(name) {
		return unix.EINVAL
	}
	if before := d.options.Before; before != nil {
		if err := before(step, d.Path(name)); err != nil {
			return err
		}
	}
	return eintr.Retry(call)
}

// Mkdir makes a directory, which lasts once this one is synced.
func (d *Dir) Mkdir(name string, mode uint32) error {
	return d.do(StepMkdir, name, func() error { return unix.Mkdirat(d.fd, name, mode) })
}

// Link gives an entry a further name, which lasts once that directory is synced.
func (d *Dir) Link(name string, to *Dir, newName string) error {
	if !areComponents(name) {
		return unix.EINVAL
	}
	return to.do(StepLink, newName, func() error { return unix.Linkat(d.fd, name, to.fd, newName, 0) })
}

// Move renames an entry, or fails with EEXIST. That lasts once both directories are synced.
func (d *Dir) Move(name string, to *Dir, newName string) error {
	if !areComponents(name) {
		return unix.EINVAL
	}
	return to.do(StepRename, newName, func() error {
		err := unix.Renameat2(d.fd, name, to.fd, newName, unix.RENAME_NOREPLACE)
		if err == unix.EINVAL || err == unix.ENOSYS {
			return d.moveByLink(name, to, newName)
		} else if err != nil {
			return err
		}
		return to.fillEntry(newName)
	})
}

// fillEntry follows each rename of a file, before a sync of the directory could make an empty one last.
func (d *Dir) fillEntry(name string) error {
	if !d.policy.RenamesEmpty {
		return nil
	}
	return d.syncFile(name)
}

func (d *Dir) syncFile(name string) error {
	fd, err := d.open(name, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return eintr.Retry(func() error { return unix.Fsync(fd) })
}

// moveByLink is for NFS and FUSE, which may lack RENAME_NOREPLACE. Where there are no hard
// links either, all that can be done is to look first.
func (d *Dir) moveByLink(name string, to *Dir, newName string) error {
	switch err := unix.Linkat(d.fd, name, to.fd, newName, 0); err {
	case nil:
		return eintr.Retry(func() error { return unix.Unlinkat(d.fd, name, 0) })
	case unix.EPERM, unix.EOPNOTSUPP, unix.ENOSYS, unix.EMLINK:
	default:
		return err
	}
	var st unix.Stat_t
	switch err := unix.Fstatat(to.fd, newName, &st, unix.AT_SYMLINK_NOFOLLOW); err {
	case nil:
		return unix.EEXIST
	case unix.ENOENT:
		return unix.Renameat(d.fd, name, to.fd, newName)
	default:
		return err
	}
}

// SetMetadata sets the directory's own, and returns what could not be kept.
func (d *Dir) SetMetadata(m Metadata) (lost attrs.Lost, err error) {
	err = d.do(StepMetadata, ".", func() (err error) {
		lost, err = attrs.Target{Fd: d.fd, IsDir: true, MayHaveACL: true}.Write(m.Meta, m.AccessTime, m.ModTime)
		return err
	})
	return lost, err
}

// Sync makes the directory's entries last.
func (d *Dir) Sync() error {
	return d.do(StepSyncDir, ".", func() error {
		if err := unix.Fsync(d.fd); err != unix.EINVAL && err != unix.EOPNOTSUPP { // SMB has nothing to sync
			return err
		}
		return nil
	})
}

// syncsAsWhole reports whether syncfs is known to write all. It does not reach a FUSE daemon.
func (d *Dir) syncsAsWhole() bool { return !d.policy.LatencyBound && !d.policy.Stacked }

// syncFileSystem ends with an fsync, since on FAT only that empties the drive's cache.
func (d *Dir) syncFileSystem() error {
	if err := d.do(StepSync, ".", func() error { return unix.Syncfs(d.fd) }); err != nil {
		return err
	}
	return d.Sync()
}

// SyncAll syncs directories, and returns the errors of those that failed.
func SyncAll(dirs map[*Dir]bool) map[*Dir]error {
	const worthASyncfs = 4 // which also waits for what other programs have written
	failed, whole := map[*Dir]error{}, map[uint64]error{}
	for d := range dirs {
		var err error
		if len(dirs) >= worthASyncfs && d.syncsAsWhole() {
			err = d.syncOnce(whole)
		} else {
			err = d.Sync()
		}
		if err != nil {
			failed[d] = err
		}
	}
	return failed
}

// syncOnce syncs the file system, unless it is among those that have been.
func (d *Dir) syncOnce(synced map[uint64]error) error {
	if _, done := synced[d.device]; !done {
		synced[d.device] = d.syncFileSystem()
	}
	return synced[d.device]
}
