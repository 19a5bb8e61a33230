package queue

import (
	"sync/atomic"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/queue/internal/sysio"
	"golang.org/x/sys/unix"
)

// A fakeKernel is the real one, but for what a test says of the storage, and for the
// calls that it makes fail.
type fakeKernel struct {
	sysio.Linux
	judge       func(*disk.Policy)
	refuse      func(call string) bool
	allCached   bool
	afterMap    func(offset int64)
	beforeUnmap func()

	mapped  atomic.Int64 // bytes
	windows atomic.Int64 // how many there have been
}

// unmappable has every byte of a file go through a read.
func unmappable() *fakeKernel { return &fakeKernel{judge: func(p *disk.Policy) { p.Mappable = false }} }

func (k *fakeKernel) IsCached(fd int, offset int64) bool {
	return k.allCached || k.Linux.IsCached(fd, offset)
}

func (k *fakeKernel) refuses(call string) bool { return k.refuse != nil && k.refuse(call) }

func (k *fakeKernel) Policy(fd int) disk.Policy {
	p := k.Linux.Policy(fd)
	if k.judge != nil {
		k.judge(&p)
	}
	return p
}

func (k *fakeKernel) Dup(fd int) (int, error) {
	if k.refuses("dup") {
		return -1, unix.EMFILE
	}
	return k.Linux.Dup(fd)
}

func (k *fakeKernel) SetFlag(fd, flag int, on bool) error {
	if k.refuses("setFlag") {
		return unix.EIO
	}
	return k.Linux.SetFlag(fd, flag, on)
}

func (k *fakeKernel) Accept(l *digest.Listener) (int, error) {
	if k.refuses("accept") {
		return -1, unix.EIO
	}
	return k.Linux.Accept(l)
}

func (k *fakeKernel) MapMemory(size int, touched bool) ([]byte, error) {
	if k.refuses("mapMemory") {
		return nil, unix.ENOMEM
	}
	k.mapped.Add(int64(size))
	return k.Linux.MapMemory(size, touched)
}

func (k *fakeKernel) MapFile(fd int, offset int64, size int) ([]byte, error) {
	if k.refuses("mapFile") {
		return nil, unix.ENOMEM
	}
	k.mapped.Add(int64(size))
	k.windows.Add(1)
	if k.afterMap != nil {
		defer k.afterMap(offset)
	}
	return k.Linux.MapFile(fd, offset, size)
}

func (k *fakeKernel) Unmap(mapping []byte) {
	if k.beforeUnmap != nil {
		k.beforeUnmap()
	}
	k.mapped.Add(-int64(len(mapping)))
	k.Linux.Unmap(mapping)
}
