package queue

import (
	"runtime"

	"github.com/kdigest/kdigest/internal/linux/limits"
)

const (
	defaultDepth = 64 // files in flight on each worker
	maxDepth     = 1024
	// defaultStreaming is how many large files a worker reads at a time: enough
	// for the lanes, and few enough for their buffers to stay in its L2 cache.
	defaultStreaming = 16
	// spareDescriptors are left to the caller, who may be walking and writing.
	spareDescriptors = 8
	ownDescriptors   = 2   // a worker's ring and waker
	maxHelpers       = 128 // in a run; each is a thread
)

// A budget is how a run shares out cores, threads and descriptors.
type budget struct {
	cores, workers int
	io             IO
	// For each worker:
	depth, streaming     int
	descriptors          int
	helpers, ringThreads int
}

func newBudget(o Options, first demand) budget {
	b := budget{cores: o.Jobs, depth: defaultDepth, streaming: defaultStreaming, io: o.IO}
	if b.cores <= 0 {
		b.cores = runtime.GOMAXPROCS(0)
	}
	b.cores = limits.Cores(b.cores)
	free := max(limits.Descriptors()-spareDescriptors, 1)
	b.workers = max(min(b.cores, free/(6*(1+first.sockets))), 1)
	if o.Depth > 0 {
		b.workers = min(b.workers, o.Depth)
		b.depth = min(o.Depth/b.workers, maxDepth)
		b.streaming = b.depth
	}
	b.descriptors = free/b.workers - ownDescriptors

	share := limits.Threads() / 4 / b.workers
	b.ringThreads = min(max(share, 1), 16)
	switch {
	case !limits.FewThreads():
		b.helpers = min(share, max(maxHelpers/b.workers, 1))
	case b.io == AutoIO:
		b.io = Sync
	}
	return b
}

// depthFor is how many files a worker may have, if each takes that many sockets, with
// a listener for each of those.
func (b budget) depthFor(sockets int) int {
	return max(min(b.depth, (b.descriptors-sockets)/(1+sockets)), 1)
}
