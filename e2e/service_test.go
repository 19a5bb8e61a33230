package e2e

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// systemServiceFilter kills at any call outside systemd's own @system-service set.
func systemServiceFilter(p place) []unix.SockFilter {
	sets := map[string][]string{}
	for block := range strings.SplitSeq(p.expect(0, "systemd-analyze", "--no-pager", "syscall-filter").stdout, "\n\n") {
		if words := strings.Fields(regexp.MustCompile(`#.*`).ReplaceAllString(block, "")); len(words) > 0 {
			sets[words[0]] = words[1:]
		}
	}
	allowed := []string{"@system-service"}
	for i := 0; i < len(allowed); i++ {
		allowed = append(allowed, sets[allowed[i]]...)
	}
	header, err := os.ReadFile("/usr/include/x86_64-linux-gnu/asm/unistd_64.h")
	check(p, err)
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // the call's number
	for _, call := range regexp.MustCompile(`__NR_(\w+) (\d+)`).FindAllStringSubmatch(string(header), -1) {
		if number, _ := strconv.Atoi(call[2]); slices.Contains(allowed, call[1]) {
			filter = append(filter,
				unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: uint32(number), Jf: 1},
				unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
		}
	}
	return append(filter, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_KILL_PROCESS})
}

// startConfined starts a command from a thread that has the filter, and no
// capability to pass on but that of reading any file. The thread then ends.
func startConfined(c *process, filter []unix.SockFilter) error {
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		var err error
		for capability := range uintptr(unix.CAP_LAST_CAP + 1) {
			if capability != unix.CAP_DAC_READ_SEARCH {
				err = errors.Join(err, unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0))
			}
		}
		program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
		if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
			err = errno
		}
		started <- errors.Join(err, c.Start())
	}()
	return <-started
}

// hardenedService has what a unit gets from SystemCallFilter=@system-service,
// CapabilityBoundingSet=CAP_DAC_READ_SEARCH and TasksMax=20.
func hardenedService(t *testing.T) {
	p := newPlace(t)
	p.expect(0, "sh", "-ec", `mount -t cgroup2 none /sys/fs/cgroup; cd /sys/fs/cgroup; echo +pids >cgroup.subtree_control
		mkdir -p system.slice/backup.service; echo +pids >system.slice/cgroup.subtree_control; echo 20 >system.slice/backup.service/pids.max`)
	group, err := os.Open("/sys/fs/cgroup/system.slice/backup.service")
	check(t, err)
	defer group.Close()
	for i := range 64 {
		p.write(fmt.Sprint("tree/", i), noise()[i:][:400_000])
	}
	p.plantArchives("packed")
	p.expect(0, "sh", "-ec", "chown -R nobody tree; chmod -R go= tree")
	want, filter := p.expect(0, "sh", "-c", "md5sum tree/*").stdout, systemServiceFilter(p)
	run := func(command string) outcome {
		c := p.command(strings.Fields(command)...)
		c.SysProcAttr = &unix.SysProcAttr{UseCgroupFD: true, CgroupFD: int(group.Fd())}
		check(t, startConfined(c, filter))
		return c.wait()
	}

	if o := run("swapoff /dev/null"); o.status != -int(unix.SIGSYS) {
		t.Fatal("the filter lets a forbidden call through:", o)
	}
	for _, command := range []string{
		"md5 -r tree -o list", "md5 -j32 -r tree -o list", "md5 -j32 --io sync -r tree -o list", "check --cache drop list",
		"snapshot -a md5 --cache drop tree -o snapshot", "snapshot tree -o snapshot", "snapshot --metadata tree -o snapshot", "audit snapshot tree",
		"scrub snapshot tree", "status snapshot", "log snapshot",
		"md5 -j32 --members --cache drop a.tar a.tar.gz a.zip", "tree -j32 tree", "s3-etag -j32 --part-size 64K --limit 50M -r tree", "blake3,md5 -j32 tree/0",
	} {
		if o := run("kdigest " + command); o.status != 0 || p.read("list") != want {
			t.Errorf("%s: %v", command, o)
		}
	}
}
