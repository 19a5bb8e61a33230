package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// confine is the program "confine KEY=NUMBER... COMMAND ARG...". It runs a command
// with resource limits, as another user, or with a system call refused by an errno.
func confine(args []string) error {
	runtime.LockOSThread() // a filter belongs to the thread
	limits := map[string]int{"nofile": unix.RLIMIT_NOFILE, "memlock": unix.RLIMIT_MEMLOCK, "nproc": unix.RLIMIT_NPROC, "fsize": unix.RLIMIT_FSIZE}
	calls := map[string]uint32{"io_uring_setup": unix.SYS_IO_URING_SETUP, "io_uring_enter": unix.SYS_IO_URING_ENTER, "socket": unix.SYS_SOCKET}
	for ; strings.Contains(args[0], "="); args = args[1:] {
		key, value, _ := strings.Cut(args[0], "=")
		n, err := strconv.Atoi(value)
		if resource, ok := limits[key]; ok && err == nil {
			err = syscall.Setrlimit(resource, &syscall.Rlimit{Cur: uint64(n), Max: uint64(n)})
		} else if call, ok := calls[key]; ok && err == nil {
			err = refuse(call, uint32(n))
		} else if key == "uid" && err == nil {
			err = syscall.Setuid(n)
		} else {
			err = unix.EINVAL
		}
		if err != nil {
			return fmt.Errorf("confine %s: %w", args[0], err)
		}
	}
	path, err := exec.LookPath(args[0])
	if err != nil {
		return err
	}
	return syscall.Exec(path, args, os.Environ())
}

func refuse(call, errno uint32) error {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | errno},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}
