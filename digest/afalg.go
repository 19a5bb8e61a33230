package digest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kdigest/kdigest/internal/linux/afalg"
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
		if err := afalg.SetKey(l.fd, a.name, key); err != nil {
			l.Close()
			return nil, err
		}
	}
	return l, nil
}

// Accept returns the descriptor of a new socket, which the caller closes.
func (l *Listener) Accept() (int, error) { return afalg.Accept(l.fd) }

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

func bind(name string) (*Listener, error) {
	if name == "" {
		return nil, errors.New("only the cpu back end has this algorithm")
	}
	fd, err := afalg.Bind(afalg.Hash, name)
	if err != nil {
		return nil, err
	}
	return &Listener{fd: fd}, nil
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
	if drivers := afalg.Drivers(a.kernel.name); len(drivers) > 0 {
		return drivers[0]
	}
	return ""
}
