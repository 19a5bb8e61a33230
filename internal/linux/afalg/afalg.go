// Package afalg opens AF_ALG sockets, says why when it cannot, and lists the kernel's
// drivers.
package afalg

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A Type is a kind of algorithm, by the kernel's name for it.
type Type string

const (
	Hash   Type = "hash"
	Cipher Type = "skcipher"
)

// Bind returns a socket for an algorithm or a driver. The caller closes it.
func Bind(t Type, name string) (fd int, err error) {
	fd, err = unix.Socket(unix.AF_ALG, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, t.explain(name, err, restriction())
	}
	err = unix.ENOENT
	if len(name) < 64 && !strings.Contains(name, "\x00") {
		err = unix.Bind(fd, &unix.SockaddrALG{Type: string(t), Name: name})
	}
	if err != nil {
		unix.Close(fd)
		return -1, t.explain(name, err, restriction())
	}
	return fd, nil
}

// SetKey gives a bound socket its key, before anything is accepted from it.
func SetKey(fd int, name string, key []byte) error {
	if err := unix.SetsockoptString(fd, unix.SOL_ALG, unix.ALG_SET_KEY, string(key)); err != nil {
		return fmt.Errorf("the kernel refuses a %d-byte key for %s: %w", len(key), name, err)
	}
	return nil
}

// Accept returns a socket that takes data. The caller closes it.
func Accept(fd int) (int, error) {
	// unix.Accept4 asks for the peer's address, which AF_ALG answers with ECONNABORTED.
	op, _, errno := unix.Syscall6(unix.SYS_ACCEPT4, uintptr(fd), 0, 0, unix.SOCK_CLOEXEC, 0, 0)
	if errno != 0 {
		return -1, os.NewSyscallError("AF_ALG accept", errno)
	}
	return int(op), nil
}

// restriction returns crypto.af_alg_restrict, which is new in Linux 7.3.
func restriction() string {
	value, _ := os.ReadFile("/proc/sys/crypto/af_alg_restrict")
	return strings.TrimSpace(string(value))
}

// explain gives the cause and the cure of a failed socket or bind call.
func (t Type) explain(name string, err error, restrict string) error {
	const lift = "`sysctl crypto.af_alg_restrict=0` lifts that"
	switch {
	case err == unix.EAFNOSUPPORT && restrict == "2":
		return errors.New("AF_ALG is turned off by crypto.af_alg_restrict=2; " + lift)
	case err == unix.EAFNOSUPPORT:
		return fmt.Errorf("this kernel has no AF_ALG; it needs CONFIG_CRYPTO_USER_API_%s (`modprobe algif_%s`)", strings.ToUpper(string(t)), t)
	case err == unix.EPERM || err == unix.EACCES || err == unix.ENOSYS:
		return fmt.Errorf("AF_ALG is refused by a seccomp filter or security module, as in Docker's default profile (%w); allow socket(AF_ALG) there", err)
	case err == unix.ENOENT && restrict == "1" && t == Hash:
		return fmt.Errorf("the kernel refuses %q: crypto.af_alg_restrict=1 allows only sha1, and a few more for root; %s", name, lift)
	case err == unix.ENOENT && restrict == "1":
		return fmt.Errorf("the kernel refuses %q: crypto.af_alg_restrict=1 allows only a few names; %s", name, lift)
	case err == unix.ENOENT && t == Hash:
		return fmt.Errorf("the kernel knows no algorithm %q; see /proc/crypto, or load its module", name)
	case err == unix.ENOENT:
		return fmt.Errorf("the kernel offers no cipher %q; see /proc/crypto, or load its module and algif_skcipher", name)
	}
	return fmt.Errorf("AF_ALG: %w", err)
}

// Drivers returns those that the kernel has for an algorithm, first the one that it
// prefers. A module may load only when a socket is bound.
func Drivers(name string) []string {
	list, _ := os.ReadFile("/proc/crypto")
	return driversIn(string(list), name)
}

func driversIn(list, name string) (drivers []string) {
	priorities := map[string]int{}
	for entry := range strings.SplitSeq(list, "\n\n") {
		fields := map[string]string{}
		for line := range strings.Lines(entry) {
			key, value, _ := strings.Cut(line, ":")
			fields[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
		driver := fields["driver"]
		if name != "" && (fields["name"] == name || driver == name) && fields["internal"] != "yes" && !slices.Contains(drivers, driver) {
			priorities[driver], _ = strconv.Atoi(fields["priority"])
			drivers = append(drivers, driver)
		}
	}
	slices.SortStableFunc(drivers, func(a, b string) int { return priorities[b] - priorities[a] })
	return drivers
}
