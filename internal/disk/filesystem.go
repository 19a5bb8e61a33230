package disk

import "golang.org/x/sys/unix"

// ExactSizes reports whether a file lies on a local file system that keeps true
// sizes, where a read that stops short just at the size has found the end.
func ExactSizes(fd int) bool {
	switch magic(fd) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC:
		return true
	}
	return false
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

func magic(fd int) uint32 {
	var fs unix.Statfs_t
	if unix.Fstatfs(fd, &fs) != nil {
		return 0
	}
	return uint32(fs.Type)
}
