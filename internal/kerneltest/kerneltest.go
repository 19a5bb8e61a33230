// Package kerneltest lets tests ask for kernel features that a machine may lack.
package kerneltest

import (
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// InGuest reports whether the test runs in the emulated guest, where hashing is
// a hundred times slower and nothing may be skipped.
func InGuest() bool { return os.Getenv("KDIGEST_TEST_GUEST") != "" }

// HasAFALG reports whether this kernel lets the user hash with any algorithm.
func HasAFALG() bool {
	fd, err := unix.Socket(unix.AF_ALG, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return unix.Bind(fd, &unix.SockaddrALG{Type: "hash", Name: "sha3-256"}) == nil
}

// NeedAFALG skips a test that the guest will run instead.
func NeedAFALG(t testing.TB) {
	t.Helper()
	switch {
	case HasAFALG():
	case InGuest():
		t.Fatal("the guest has no AF_ALG")
	default:
		t.Skip("no AF_ALG here: scripts/test-kernel runs this in a guest")
	}
}

// Need skips the test if err says that something is missing. In CI it fails it.
func Need(t testing.TB, what string, err error) {
	t.Helper()
	switch {
	case err == nil:
	case os.Getenv("CI") != "" || InGuest():
		t.Fatalf("needs %s: %v", what, err)
	default:
		t.Skipf("SKIPPED, needs %s: %v", what, err)
	}
}

// NeedRoot is [Need] for the right to mount file systems and set up devices.
func NeedRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Need(t, "root", os.ErrPermission)
	}
}

// LoopDevice returns a read-only block device with a file's content, which lasts
// until the test's end.
func LoopDevice(t testing.TB, path string) string {
	t.Helper()
	NeedRoot(t)
	open := func(path string) int {
		f, err := os.Open(path)
		Need(t, "a loop device", err)
		t.Cleanup(func() { f.Close() })
		return int(f.Fd())
	}
	control, config := open("/dev/loop-control"), unix.LoopConfig{Fd: uint32(open(path))}
	config.Info.Flags = unix.LO_FLAGS_AUTOCLEAR | unix.LO_FLAGS_READ_ONLY
	for {
		n, err := unix.IoctlRetInt(control, unix.LOOP_CTL_GET_FREE)
		Need(t, "a loop device", err)
		device := fmt.Sprint("/dev/loop", n)
		if err := unix.IoctlLoopConfigure(open(device), &config); err != unix.EBUSY {
			Need(t, "a loop device", err)
			return device
		}
	}
}
