package walk

import (
	"sync"
	"sync/atomic"

	"github.com/kdigest/kdigest/internal/disk"
	"github.com/kdigest/kdigest/internal/limits"
	"github.com/kdigest/kdigest/internal/longpath"
	"golang.org/x/sys/unix"
)

const (
	prefetchers = 16
	// prefetchRun is how many directories are read ahead after one was found cold.
	prefetchRun = 64
)

// A prefetcher gives cold solid-state storage a deep queue of directory reads.
// Linux has no asynchronous getdents, so threads read the next directories and
// throw the result away; the walk then finds them in the cache.
type prefetcher struct {
	credit  int
	allowed map[uint64]bool // by device
	active  atomic.Int32
	running sync.WaitGroup
}

// watch returns how much this thread has read from disks.
func (p *prefetcher) watch() int64 {
	var usage unix.Rusage
	unix.Getrusage(unix.RUSAGE_THREAD, &usage)
	return int64(usage.Inblock)
}

// judge notes whether the directory just read came from a disk. If the goroutine
// has changed threads meanwhile it may be wrong, which costs only time.
func (p *prefetcher) judge(before int64, fd int, dev uint64) {
	if p.watch() == before {
		return
	}
	allowed, known := p.allowed[dev]
	if !known {
		if p.allowed == nil {
			p.allowed = map[uint64]bool{}
		}
		allowed = !limits.FewThreads() && limits.Descriptors() > 8*prefetchers && !disk.Seeks(fd, dev)
		p.allowed[dev] = allowed
	}
	if allowed {
		p.credit = prefetchRun
	}
}

func (p *prefetcher) wants() bool { return p.credit > 0 && p.active.Load() < prefetchers }

func (p *prefetcher) read(path string) {
	p.credit--
	p.active.Add(1)
	p.running.Go(func() {
		defer p.active.Add(-1)
		if fd, err := longpath.Open(path, unix.O_RDONLY|unix.O_DIRECTORY); err == nil {
			unix.Getdents(fd, make([]byte, 8<<10))
			unix.Close(fd)
		}
	})
}

func (p *prefetcher) stop() { p.running.Wait() }
