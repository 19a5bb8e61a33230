package speed

import (
	"crypto/aes"
	"encoding/binary"
	"io"
	"os"
	"unsafe"

	"github.com/kdigest/kdigest/internal/linux/afalg"
	"golang.org/x/sys/unix"
)

// A Driver is one of the kernel's implementations of a cipher.
type Driver struct {
	Name    string // empty if the kernel does not say
	boundAs string
}

// Drivers returns those that a socket can reach, or why there are none.
func (c *Cipher) Drivers() (drivers []Driver, err error) {
	fd, err := afalg.Bind(afalg.Cipher, c.Name) // which may load one
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	names := afalg.Drivers(c.Name)
	for _, name := range names {
		if fd, err := afalg.Bind(afalg.Cipher, name); err == nil {
			unix.Close(fd)
			drivers = append(drivers, Driver{name, name})
		}
	}
	if len(drivers) == 0 { // a kernel may refuse drivers' names, and choose for itself
		drivers = []Driver{{boundAs: c.Name}}
	}
	return drivers, nil
}

// A socket is an AF_ALG socket that encrypts.
type socket struct {
	fd      int
	control []byte
	iv      []byte // its place in control
}

func openSocket(name string, key []byte) (*socket, error) {
	parent, err := afalg.Bind(afalg.Cipher, name)
	if err != nil {
		return nil, err
	}
	defer unix.Close(parent)
	if err := afalg.SetKey(parent, name, key); err != nil {
		return nil, err
	}
	fd, err := afalg.Accept(parent)
	if err != nil {
		return nil, err
	}
	// Each message begins with a 32-bit number: the operation, or the IV's length.
	operation, iv := controlMessage(unix.ALG_SET_OP, unix.ALG_OP_ENCRYPT, 0), controlMessage(unix.ALG_SET_IV, aes.BlockSize, aes.BlockSize)
	control := append(operation, iv...)
	return &socket{fd, control, control[len(operation)+unix.CmsgLen(4):][:aes.BlockSize]}, nil
}

func controlMessage(kind int32, number uint32, more int) []byte {
	message := make([]byte, unix.CmsgSpace(4+more))
	header := (*unix.Cmsghdr)(unsafe.Pointer(&message[0]))
	header.Level, header.Type = unix.SOL_ALG, kind
	header.SetLen(unix.CmsgLen(4 + more))
	binary.NativeEndian.PutUint32(message[unix.CmsgLen(0):], number)
	return message
}

func (s *socket) encrypt(dst, src []byte, iv *[aes.BlockSize]byte) error {
	copy(s.iv, iv[:])
	// With too small a buffer, a send that waited would wait for ever.
	n, err := unix.SendmsgN(s.fd, src, s.control, nil, unix.MSG_DONTWAIT)
	if err == nil && n != len(src) {
		err = io.ErrShortWrite
	}
	if err != nil {
		return os.NewSyscallError("AF_ALG send", err)
	}
	n, err = unix.Read(s.fd, dst)
	if err == nil && n != len(dst) {
		err = io.ErrUnexpectedEOF
	}
	return os.NewSyscallError("AF_ALG recv", err)
}

func (s *socket) close() { unix.Close(s.fd) }
