// Package longpath reaches files whose paths are longer than PATH_MAX.
package longpath

import (
	"strings"

	"github.com/kdigest/kdigest/internal/linux/eintr"
	"golang.org/x/sys/unix"
)

// at calls f with a directory and a short path from it that together mean path.
func at(path string, f func(dirfd int, rest string) error) error {
	dirfd := unix.AT_FDCWD
	release := func() {
		if dirfd != unix.AT_FDCWD {
			unix.Close(dirfd)
		}
	}
	defer release()
	const longest = unix.PathMax - 32 // which leaves room for throughProc
	for len(path) >= longest {
		cut := strings.LastIndexByte(path[:longest-1], '/')
		if cut < 0 {
			return unix.ENAMETOOLONG
		}
		next, err := unix.Openat(dirfd, path[:cut+1], unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		release()
		if dirfd, path = next, strings.TrimLeft(path[cut:], "/"); path == "" {
			path = "."
		}
	}
	return eintr.Retry(func() error { return f(dirfd, path) })
}

// Open is open(2), with O_CLOEXEC.
func Open(path string, flags int) (fd int, err error) {
	err = at(path, func(dirfd int, rest string) error {
		fd, err = unix.Openat(dirfd, rest, flags|unix.O_CLOEXEC|unix.O_LARGEFILE, 0)
		return err
	})
	return fd, err
}

// Stat is stat(2), or lstat(2) unless follow is set.
func Stat(path string, follow bool, st *unix.Stat_t) error {
	flags := unix.AT_SYMLINK_NOFOLLOW
	if follow {
		flags = 0
	}
	return at(path, func(dirfd int, rest string) error { return unix.Fstatat(dirfd, rest, st, flags) })
}

// Readlink is readlink(2).
func Readlink(path string) (target string, err error) {
	err = at(path, func(dirfd int, rest string) error {
		var buf [unix.PathMax]byte
		n, err := unix.Readlinkat(dirfd, rest, buf[:])
		target = string(buf[:max(n, 0)])
		return err
	})
	return target, err
}
