package queue

import (
	"os"
	"runtime/debug"
	"sync"

	"github.com/kdigest/kdigest/queue/internal/sysio"
	"golang.org/x/sys/unix"
)

// qemu-user 7 raises SIGBUS without its address, so Go reports a nil pointer. It does give
// the address of a SIGSEGV, which takes the same way through the runtime.

var busErrorsHaveAddresses = sync.OnceValue(func() (have bool) {
	fd, err := unix.MemfdCreate("empty", unix.MFD_CLOEXEC)
	if err != nil {
		return true
	}
	defer unix.Close(fd)
	page, err := sysio.Linux{}.MapFile(fd, 0, 1)
	if err != nil {
		return true
	}
	defer unix.Munmap(page)
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _, have = recover().(interface{ Addr() uintptr }) }()
	return page[0] == 0
})

func withFaultAddresses(k *fakeKernel) sysio.Kernel {
	if busErrorsHaveAddresses() {
		return k
	}
	return &fencingKernel{fakeKernel: k, live: map[*byte]liveWindow{}}
}

// A fencingKernel forbids the pages that would raise SIGBUS, after each mapping.
type fencingKernel struct {
	*fakeKernel
	mu   sync.Mutex
	live map[*byte]liveWindow
}

type liveWindow struct {
	fd     int
	offset int64
	bytes  []byte
}

func (k *fencingKernel) MapFile(fd int, offset int64, size int) ([]byte, error) {
	mapping, err := k.fakeKernel.MapFile(fd, offset, size)
	if err != nil {
		return nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.live[&mapping[0]] = liveWindow{fd, offset, mapping}
	page := int64(os.Getpagesize())
	for _, w := range k.live {
		var stat unix.Stat_t
		if unix.Fstat(w.fd, &stat) != nil {
			continue
		}
		if backed := max((stat.Size+page-1)/page*page-w.offset, 0); backed < int64(len(w.bytes)) {
			unix.Mprotect(w.bytes[backed:], unix.PROT_NONE)
		}
	}
	return mapping, nil
}

func (k *fencingKernel) Unmap(mapping []byte) {
	k.mu.Lock()
	delete(k.live, &mapping[0])
	k.mu.Unlock()
	k.fakeKernel.Unmap(mapping)
}
