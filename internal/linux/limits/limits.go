// Package limits says how many descriptors and threads the process may use.
package limits

import (
	"math"
	"path"
	"strconv"
	"strings"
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

// Threads estimates how many more threads the user's limit and the process's control
// groups allow. The Go runtime aborts when it cannot get one.
var Threads = sync.OnceValue(func() int {
	threads := cgroupThreads("/sys/fs/cgroup", read("/proc/self/cgroup"))
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NPROC, &limit) == nil {
		threads = int(min(limit.Cur, uint64(threads)))
	}
	return threads
})

// FewThreads reports whether there are so few threads that none should be spent on speed.
func FewThreads() bool { return Threads() < 128 }

// Cores returns on how many of the wanted cores there are threads enough to work.
// Each takes a worker, the collector's thread and some of the ring's.
func Cores(wanted int) int {
	if FewThreads() {
		return 1
	}
	return min(wanted, Threads()/16)
}

// cgroupThreads returns the least room in the groups of a /proc/PID/cgroup and above them.
func cgroupThreads(mount, groups string) int {
	root, group := mount, "/"
	for line := range strings.Lines(groups) {
		_, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		controllers, name, _ := strings.Cut(rest, ":")
		if controllers == "pids" { // version 1
			root, group = mount+"/pids", name
			break
		}
		if controllers == "" {
			group = name
		}
	}
	room := math.MaxInt32
	for group = path.Join("/", group); ; group = path.Dir(group) {
		if limit, err := strconv.Atoi(read(path.Join(root, group, "pids.max"))); err == nil {
			used, _ := strconv.Atoi(read(path.Join(root, group, "pids.current")))
			room = min(room, max(limit-used, 0))
		}
		if group == "/" {
			return room
		}
	}
}

// read returns a short file of the kernel's, or "". os.ReadFile would start the poller.
func read(name string) string {
	fd, err := unix.Open(name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var buf [4096]byte
	n, _ := unix.Read(fd, buf[:])
	return strings.TrimSpace(string(buf[:max(n, 0)]))
}
