package disk

import "golang.org/x/sys/unix"

// A Trust is how far a file system's answers can be taken at their word.
type Trust int

const (
	// SyncOnly is for FUSE, and for overlayfs, which may lie on it. On Linux 7.3, an
	// asynchronous read of a direct_io file there claims bytes that it did not
	// deliver, and stops at a made-up size.
	SyncOnly Trust = iota
	// Usual file systems may have made-up sizes, and short reads anywhere.
	Usual
	// Exact ones are local, and keep true sizes: a read that stops short just at the
	// size has found the end.
	Exact
)

// TrustOf judges the file system of an open file.
func TrustOf(fd int) Trust {
	switch magic(fd) {
	case unix.FUSE_SUPER_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, 0:
		return SyncOnly
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC:
		return Exact
	}
	return Usual
}

// CanReadDirect reports whether O_DIRECT on this file, if accepted, reaches a
// medium. Some file systems accept the flag and read from memory all the same.
func CanReadDirect(fd int) bool {
	const zfsMagic = 0x2fc12fc1
	switch magic(fd) {
	case unix.TMPFS_MAGIC, unix.RAMFS_MAGIC, zfsMagic:
		return false
	}
	var stx unix.Statx_t
	err := unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_DIOALIGN, &stx)
	return err != nil || stx.Mask&unix.STATX_DIOALIGN == 0 || stx.Dio_offset_align != 0
}

// magic returns 0 if the file system does not answer.
func magic(fd int) uint32 {
	var fs unix.Statfs_t
	if unix.Fstatfs(fd, &fs) != nil {
		return 0
	}
	return uint32(fs.Type)
}
