package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/kdigest/kdigest/internal/kerneltest"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"golang.org/x/sys/unix"
)

// confine is the program "confine KEY=NUMBER... COMMAND ARG...". It runs a command
// with resource limits, as another user, without a capability, or with a system call
// that is fatal or refused by an errno.
func confine(args []string) error {
	runtime.LockOSThread() // a filter belongs to the thread
	limits := map[string]int{"nofile": unix.RLIMIT_NOFILE, "memlock": unix.RLIMIT_MEMLOCK, "nproc": unix.RLIMIT_NPROC, "fsize": unix.RLIMIT_FSIZE}
	calls := map[string]uint32{"io_uring_setup": unix.SYS_IO_URING_SETUP, "io_uring_enter": unix.SYS_IO_URING_ENTER, "socket": unix.SYS_SOCKET, "statx": unix.SYS_STATX}
	for ; strings.Contains(args[0], "="); args = args[1:] {
		key, value, _ := strings.Cut(args[0], "=")
		n, err := strconv.Atoi(value)
		if resource, ok := limits[key]; ok && err == nil {
			err = syscall.Setrlimit(resource, &syscall.Rlimit{Cur: uint64(n), Max: uint64(n)})
		} else if call, ok := calls[key]; ok && err == nil {
			err = refuse(call, unix.SECCOMP_RET_ERRNO|uint32(n))
		} else if key == "fatal" && err == nil {
			err = refuse(uint32(n), unix.SECCOMP_RET_KILL_PROCESS)
		} else if key == "nocap" && err == nil {
			err = unix.Prctl(unix.PR_CAPBSET_DROP, uintptr(n), 0, 0, 0)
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

func refuse(call, action uint32) error {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: action},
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

func TestOwnFilesKeepTheirAccessTimesAfterAnothers(t *testing.T) {
	kerneltest.NeedRoot(t)
	const user = 54321
	p, long := newPlace(t), time.Unix(1000, 0)
	args := []string{"confine", fmt.Sprint("uid=", user), "kdigest", "md5", "-j1", "--depth=2"}
	names := []string{"root0", "own0", "own1", "root1", "root2", "own2"}
	for _, name := range names {
		p.write(name, []byte(name))
		check(t, os.Chtimes(p.path(name), long, time.Time{}))
		if strings.HasPrefix(name, "own") {
			check(t, os.Chown(p.path(name), user, -1))
		}
	}
	p.expect(0, append(args, names...)...)
	for _, name := range names {
		var st unix.Stat_t
		check(t, unix.Stat(p.path(name), &st))
		if st.Uid == user && int64(st.Atim.Sec) != long.Unix() {
			t.Errorf("%s has a new access time", name)
		}
	}
}

// systemd's @system-service kills for mincore, and without these capabilities it lies.
func TestDroppingTheCacheInAHardenedService(t *testing.T) {
	kerneltest.NeedRoot(t)
	const size = 2 << 20
	p := newPlace(t)
	p.write("f", noise()[:size])
	check(t, os.Chown(p.path("f"), 54321, -1))
	f, err := os.Open(p.path("f"))
	check(t, err)
	defer f.Close()
	for _, rules := range [][]string{
		{fmt.Sprint("fatal=", unix.SYS_MINCORE)},
		{fmt.Sprint("nocap=", unix.CAP_FOWNER), fmt.Sprint("nocap=", unix.CAP_DAC_OVERRIDE)},
	} {
		if !disk.Purge(int(f.Fd()), disk.Whole(size)) {
			kerneltest.Need(t, "TMPDIR on a disk, and no seccomp filter", os.ErrInvalid)
		}
		p.expect(0, append(append([]string{"confine"}, rules...), "kdigest", "md5", "--cache=drop", "f")...)
		if left := disk.Uncached(int(f.Fd()), disk.Whole(size)); len(left) != 1 || left[0] != (disk.Range{End: size}) {
			t.Errorf("%s: only %v is uncached", rules, left)
		}
	}
}
