package disk

import (
	"slices"
	"sync"
)

// A Gate keeps a hard disk's head from jumping between files. It admits one large
// file or a few small ones at a time, the earliest first.
type Gate struct {
	mu      sync.Mutex
	inside  int      // the sum of the weights
	waiting []uint64 // sorted
}

const (
	capacity = 4
	// oneRequest is the size up to which read-ahead fetches a file in one run.
	oneRequest = 128 << 10
)

func weight(size int64) int {
	if size > oneRequest {
		return capacity
	}
	return 1
}

// Enter reports whether the file with that place in the job may be read now. If
// not, it holds a place in the line, and must ask again until it may.
func (g *Gate) Enter(place uint64, size int64) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	i, queued := slices.BinarySearch(g.waiting, place)
	if !queued {
		g.waiting = slices.Insert(g.waiting, i, place)
	}
	if i > 0 || g.inside+weight(size) > capacity {
		return false
	}
	g.waiting = slices.Delete(g.waiting, 0, 1)
	g.inside += weight(size)
	return true
}

// Leave is called once for each Enter that returned true, with the same size.
func (g *Gate) Leave(size int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inside -= weight(size)
}

// Withdraw gives up the place in the line of a file that will not ask again.
func (g *Gate) Withdraw(place uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if i, queued := slices.BinarySearch(g.waiting, place); queued {
		g.waiting = slices.Delete(g.waiting, i, i+1)
	}
}
