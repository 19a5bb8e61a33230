package queue

import (
	"runtime"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/limits"
)

const (
	defaultDepth = 64 // files in flight on each worker
	maxDepth     = 1024
	// defaultStreaming is how many large files a worker reads at a time: enough
	// for the lanes, and few enough for their buffers to stay in its L2 cache.
	defaultStreaming = 16
	// spareDescriptors are left to the caller, who may be walking and writing.
	spareDescriptors = 8
)

// A budget is how a run shares out cores and descriptors.
type budget struct {
	cores, workers   int
	depth, streaming int // for each worker
	io               IO
	oneRing          bool // the kernel does all the hashing
}

// newBudget sizes a run by its first job.
func newBudget(o Options, first Job) budget {
	b := budget{cores: o.Jobs, depth: defaultDepth, streaming: defaultStreaming, io: o.IO}
	if b.cores <= 0 {
		b.cores = runtime.GOMAXPROCS(0)
	}
	if limits.FewThreads() {
		b.cores = 1
		if b.io == AutoIO {
			b.io = Sync
		}
	}
	sockets := 0 // for each file, and a listener for each of those
	for _, a := range first.Algorithms {
		if a.Backend() == digest.Kernel {
			sockets++
		}
	}
	b.oneRing = sockets == len(first.Algorithms)
	free := max(limits.Descriptors()-spareDescriptors, 1)
	b.workers = max(min(b.cores, free/(6*(1+sockets))), 1)
	if o.Depth > 0 {
		b.workers = min(b.workers, o.Depth)
		b.depth = min(o.Depth/b.workers, maxDepth)
		b.streaming = b.depth
	}
	b.depth = max(min(b.depth, (free/b.workers-1-sockets)/(1+sockets)), 1)
	return b
}
