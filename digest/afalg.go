package digest

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A kernelForm is an algorithm as the kernel has it.
type kernelForm struct {
	name   string // empty if Linux has none
	output kernelOutput
}

// A kernelOutput is how the kernel's bytes differ from the usual digest.
type kernelOutput int

const (
	usual    kernelOutput = iota
	reversed              // little-endian
	rawCRC                // little-endian, and without CRC-32's first and last inversion
)

var errNoKey = errors.New("needs a key")

// A Listener is an AF_ALG socket bound to one algorithm and key.
//
// Write to an accepted socket with MSG_MORE only, one send at a time. A receive
// then returns the digest and readies the socket for another message. After a
// failed or short send the hash state is lost: close that socket.
type Listener struct{ fd int }

// Listen binds a new Listener. The caller closes it.
func (a *Algorithm) Listen() (*Listener, error) {
	l, err := bind(a.kernel.name)
	if err != nil {
		return nil, err
	}
	key := a.key
	if a.kernel.output == rawCRC {
		key = []byte{0xff, 0xff, 0xff, 0xff}
	}
	if key != nil {
		if err := unix.SetsockoptString(l.fd, unix.SOL_ALG, unix.ALG_SET_KEY, string(key)); err != nil {
			l.Close()
			return nil, fmt.Errorf("the kernel refuses a %d-byte key for %s: %w", len(key), a.name, err)
		}
	}
	return l, nil
}

// Accept returns the descriptor of a new socket, which the caller closes.
func (l *Listener) Accept() (int, error) { return accept(l.fd) }

// Normalize turns the bytes received from a [Listener]'s socket into the usual
// digest: the kernel has its own form for checksums.
func (a *Algorithm) Normalize(sum []byte) {
	if a.kernel.output != usual {
		slices.Reverse(sum)
	}
	if a.kernel.output == rawCRC {
		for i := range sum {
			sum[i] = ^sum[i]
		}
	}
}

// Close closes the Listener. Sockets accepted from it go on working.
func (l *Listener) Close() error { return unix.Close(l.fd) }

func accept(fd int) (int, error) {
	// unix.Accept4 asks for the peer's address, which AF_ALG answers with ECONNABORTED.
	op, _, errno := unix.Syscall6(unix.SYS_ACCEPT4, uintptr(fd), 0, 0, unix.SOCK_CLOEXEC, 0, 0)
	if errno != 0 {
		return -1, os.NewSyscallError("AF_ALG accept", errno)
	}
	return int(op), nil
}

func bind(name string) (*Listener, error) {
	if name == "" {
		return nil, errors.New("only the cpu back end has this algorithm")
	}
	fd, err := unix.Socket(unix.AF_ALG, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, explain(name, err, restriction())
	}
	err = unix.ENOENT
	if len(name) < 64 && !strings.Contains(name, "\x00") {
		err = unix.Bind(fd, &unix.SockaddrALG{Type: "hash", Name: name})
	}
	if err != nil {
		unix.Close(fd)
		return nil, explain(name, err, restriction())
	}
	return &Listener{fd: fd}, nil
}

// restriction returns crypto.af_alg_restrict, which is new in Linux 7.3.
func restriction() string {
	value, _ := os.ReadFile("/proc/sys/crypto/af_alg_restrict")
	return strings.TrimSpace(string(value))
}

// explain gives the cause and the cure of a failed socket or bind call.
func explain(name string, err error, restrict string) error {
	const lift = "`sysctl crypto.af_alg_restrict=0` lifts that"
	switch {
	case err == unix.EAFNOSUPPORT && restrict == "2":
		return errors.New("AF_ALG is turned off by crypto.af_alg_restrict=2; " + lift)
	case err == unix.EAFNOSUPPORT:
		return errors.New("this kernel has no AF_ALG; it needs CONFIG_CRYPTO_USER_API_HASH (`modprobe algif_hash`)")
	case err == unix.EPERM || err == unix.EACCES || err == unix.ENOSYS:
		return fmt.Errorf("AF_ALG is refused by a seccomp filter or security module, as in Docker's default profile (%w); allow socket(AF_ALG) there", err)
	case err == unix.ENOENT && restrict == "1":
		return fmt.Errorf("the kernel refuses %q: crypto.af_alg_restrict=1 allows only sha1, and a few more for root; %s", name, lift)
	case err == unix.ENOENT:
		return fmt.Errorf("the kernel knows no algorithm %q; see /proc/crypto, or load its module", name)
	}
	return fmt.Errorf("AF_ALG: %w", err)
}

// measure learns the digest's size by hashing the empty message.
func (a *Algorithm) measure() error {
	l, err := a.Listen()
	if err != nil {
		return err
	}
	defer l.Close()
	fd, err := l.Accept()
	if err == nil {
		defer unix.Close(fd)
		a.size, err = unix.Read(fd, make([]byte, 512))
	}
	if errors.Is(err, unix.ENOKEY) {
		a.size = 0
		return errNoKey
	}
	if err == nil && a.size == 0 {
		return fmt.Errorf("%s has an empty digest", a.name)
	}
	return err
}

// Driver returns the name of the driver that the kernel prefers for the
// algorithm, or "" if it lists none. A module may load only on first use.
func (a *Algorithm) Driver() string {
	list, _ := os.ReadFile("/proc/crypto")
	return bestDriver(string(list), a.kernel.name)
}

func bestDriver(list, name string) (best string) {
	highest := -1
	for entry := range strings.SplitSeq(list, "\n\n") {
		var algorithm, driver, module string
		var priority int
		fmt.Sscanf(entry, "name : %s\ndriver : %s\nmodule : %s\npriority : %d", &algorithm, &driver, &module, &priority)
		if name != "" && (algorithm == name || driver == name) && priority > highest {
			best, highest = driver, priority
		}
	}
	return best
}
