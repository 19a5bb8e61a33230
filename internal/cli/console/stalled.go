package console

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// askFileSystems returns once the file system of every open file has answered.
// Unlike a close, the question can be cut short by the end of the process.
func askFileSystems() {
	open, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		if fd, err := strconv.Atoi(entry.Name()); err == nil {
			unix.Fstatfs(fd, new(unix.Statfs_t))
		}
	}
}

// leaveFilesToChild lets the process end while a mount is stalled. The last user of
// a descriptor table closes its files, and FUSE makes it wait for the server, deaf
// to every signal. So a child shares the table, outlives this process, and does
// that waiting. The caller must be locked to its thread.
func leaveFilesToChild() {
	pidfd, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return
	}
	var all, before unix.Sigset_t
	for i := range all.Val {
		all.Val[i] = ^all.Val[i]
	}
	unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before)
	forkAndAwait(&unix.PollFd{Fd: int32(pidfd), Events: unix.POLLIN})
	unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
}

// The child has no runtime, so it may do nothing but raw system calls.
//
//go:nosplit
//go:norace
//go:nocheckptr
func forkAndAwait(parent *unix.PollFd) {
	first, second := uintptr(unix.CLONE_FILES|unix.SIGCHLD), uintptr(0)
	if runtime.GOARCH == "s390x" { // takes the stack before the flags
		first, second = second, first
	}
	if child, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, first, second, 0, 0, 0, 0); child == 0 && errno == 0 {
		syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(parent)), 1, 0, 0, 0, 0)
		for fd := 2; fd >= 0; fd-- { // or a pipe's reader would wait for the mount too
			syscall.RawSyscall6(unix.SYS_CLOSE, uintptr(fd), 0, 0, 0, 0, 0)
		}
		syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
	}
}
