package longpath

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// Statx is statx(2) of a name in a directory, or with unix.AT_FDCWD of a path. Before Linux
// 4.11 it gives what stat(2) does.
func Statx(dirfd int, path string, follow bool, stx *unix.Statx_t) error {
	flags := unix.AT_NO_AUTOMOUNT | unix.AT_SYMLINK_NOFOLLOW
	if follow {
		flags = unix.AT_NO_AUTOMOUNT
	}
	return at(path, func(from int, rest string) error {
		if from == unix.AT_FDCWD {
			from = dirfd
		}
		err := unix.Statx(from, rest, flags, unix.STATX_BASIC_STATS, stx)
		if err != unix.ENOSYS {
			return err
		}
		var st unix.Stat_t
		err = unix.Fstatat(from, rest, &st, flags)
		seconds, nanos := st.Mtim.Unix()
		*stx = unix.Statx_t{
			Mode: uint16(st.Mode), Uid: st.Uid, Gid: st.Gid, Nlink: uint32(st.Nlink), Ino: st.Ino,
			Size: uint64(st.Size), Mtime: unix.StatxTimestamp{Sec: seconds, Nsec: uint32(nanos)},
			Dev_major: unix.Major(uint64(st.Dev)), Dev_minor: unix.Minor(uint64(st.Dev)),
			Rdev_major: unix.Major(uint64(st.Rdev)), Rdev_minor: unix.Minor(uint64(st.Rdev)),
		}
		return err
	})
}

// Listxattr is listxattr(2), or llistxattr(2) unless follow is set.
func Listxattr(path string, follow bool, buf []byte) (n int, err error) {
	call := unix.Llistxattr
	if follow {
		call = unix.Listxattr
	}
	err = at(path, func(dirfd int, rest string) error {
		n, err = call(throughProc(dirfd, rest), buf)
		return err
	})
	return n, err
}

// Getxattr is getxattr(2), or lgetxattr(2) unless follow is set.
func Getxattr(path, name string, follow bool, buf []byte) (n int, err error) {
	call := unix.Lgetxattr
	if follow {
		call = unix.Getxattr
	}
	err = at(path, func(dirfd int, rest string) error {
		n, err = call(throughProc(dirfd, rest), name, buf)
		return err
	})
	return n, err
}

// throughProc is for the calls that take no directory before Linux 6.13.
func throughProc(dirfd int, rest string) string {
	if dirfd == unix.AT_FDCWD {
		return rest
	}
	return "/proc/self/fd/" + strconv.Itoa(dirfd) + "/" + rest
}
