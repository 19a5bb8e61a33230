// Package limits says how many descriptors and threads the process may use.
package limits

import (
	"bytes"
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// Descriptors estimates how many more files the process can open.
func Descriptors() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return 16
	}
	if limit.Cur > 256 {
		return int(min(limit.Cur, 1<<20)) * 3 / 4
	}
	free := 0
	for fd := range uintptr(limit.Cur) {
		if _, err := unix.FcntlInt(fd, unix.F_GETFD, 0); err != nil {
			free++
		}
	}
	return free
}

// FewThreads reports whether the user or the container may have so few threads
// that none should be spent on speed. The Go runtime aborts when it cannot get one.
var FewThreads = sync.OnceValue(func() bool {
	const few = 128
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NPROC, &limit) == nil && limit.Cur < few {
		return true
	}
	text, _ := os.ReadFile("/sys/fs/cgroup/pids.max")
	pids, err := strconv.Atoi(string(bytes.TrimSpace(text)))
	return err == nil && pids < few
})
