package digest

import (
	"fmt"
	"hash"
	"io"
	"os"
	"runtime"

	"github.com/kdigest/kdigest/internal/linux/afalg"
	"golang.org/x/sys/unix"
)

// A kernelHash is a hash.Hash whose state is an AF_ALG socket.
type kernelHash struct {
	alg     *Algorithm
	fd      int
	err     error // sticky until Reset: the state is lost
	cleanup runtime.Cleanup
}

func newKernelHash(a *Algorithm) (hash.Hash, error) {
	l, err := a.Listen()
	if err != nil {
		return nil, err
	}
	defer l.Close()
	fd, err := l.Accept()
	if err != nil {
		return nil, err
	}
	h := &kernelHash{alg: a, fd: fd}
	h.cleanup = runtime.AddCleanup(h, func(fd int) { unix.Close(fd) }, fd)
	return h, nil
}

func (h *kernelHash) Size() int { return h.alg.size }

func (h *kernelHash) BlockSize() int {
	if h.alg.base == nil {
		return 64 // the kernel takes any length
	}
	return h.alg.base.new().BlockSize()
}

func (h *kernelHash) Write(p []byte) (int, error) {
	defer runtime.KeepAlive(h)
	const most = 16 << 20 // a single send stops short of 2 GiB
	written := 0
	for written < len(p) && h.err == nil {
		part := p[written:][:min(most, len(p)-written)]
		n, err := unix.SendmsgN(h.fd, part, nil, nil, unix.MSG_MORE)
		if err == nil && n != len(part) {
			err = io.ErrShortWrite
		}
		if h.err = os.NewSyscallError("AF_ALG send", err); err == nil {
			written += n
		}
	}
	return written, h.err
}

// Sum finishes a clone of the state, so that writing can go on.
func (h *kernelHash) Sum(b []byte) []byte {
	defer runtime.KeepAlive(h)
	sum, err := h.finishClone()
	if err != nil {
		panic(fmt.Errorf("digest: %s in the kernel: %w", h.alg.name, err))
	}
	return append(b, sum...)
}

func (h *kernelHash) finishClone() ([]byte, error) {
	if h.err != nil {
		return nil, h.err
	}
	clone, err := afalg.Accept(h.fd)
	if err != nil {
		return nil, err
	}
	defer unix.Close(clone)
	return h.receive(clone)
}

func (h *kernelHash) receive(fd int) ([]byte, error) {
	sum := make([]byte, h.alg.size)
	n, err := unix.Read(fd, sum)
	if err == nil && n != len(sum) {
		err = io.ErrUnexpectedEOF
	}
	h.alg.Normalize(sum)
	return sum, os.NewSyscallError("AF_ALG recv", err)
}

func (h *kernelHash) Reset() {
	defer runtime.KeepAlive(h)
	_, h.err = h.receive(h.fd)
}

func (h *kernelHash) Close() error {
	h.cleanup.Stop()
	fd := h.fd
	h.fd, h.err = -1, os.ErrClosed
	return unix.Close(fd)
}
