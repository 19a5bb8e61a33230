package walk

import (
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kdigest/kdigest/internal/linux/disk"
)

const (
	// slowReaders is how many directories are read at once from cold or distant storage.
	slowReaders = 32
	// aheadBudget bounds the bytes in listings that the walk has yet to reach, each
	// counted as at least leastListing.
	aheadBudget  = 4 << 20
	leastListing = 4 << 10
)

// A lookahead reads the directories that the walk will come to next, on other
// goroutines: Linux has no asynchronous getdents.
type lookahead struct {
	walker  *walker
	running sync.WaitGroup

	mu            sync.Mutex
	finished      sync.Cond
	readers, most int
	held          int        // bytes
	open          []*listing // those with children that nobody has begun, the last in the walk first
	pace          disk.Pace
}

// children is the state of a listing's subdirectories. The lookahead's lock guards it.
type children struct {
	next  int     // the record of the first that nobody has begun
	begun []*task // ahead of the walk, in order
}

type task struct {
	*listing
	finished bool
}

func (a *lookahead) init(w *walker) { a.walker, a.finished.L = w, &a.mu }

// adapt chooses the number of readers, by how long directories are taking to read.
func (a *lookahead) adapt(l *listing, fd int, took time.Duration) {
	const perByte = 100 * time.Nanosecond // of a listing, when nothing is waited for
	// A small tree of one directory should not pay for a look at the hardware.
	worthALook := l.parent != nil || l.total > leastListing || took > time.Millisecond
	allowed := worthALook && severalHelp(a.walker.hardDisk(fd, l.id.dev))
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pace.Observe(took - time.Duration(l.total)*perByte)
	switch {
	case a.most < 0:
	case !allowed:
		a.most = 0
	case a.pace.Slow():
		a.most = slowReaders
	case a.walker.Stat:
		a.most = min(runtime.NumCPU(), slowReaders)
	default: // one reader keeps several cores hashing
		a.most = 1 + runtime.GOMAXPROCS(0)/8
	}
}

// offer makes a listing's subdirectories known.
func (a *lookahead) offer(l *listing) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.add(l)
	a.startReader()
}

func (a *lookahead) add(l *listing) {
	if l.err == nil && l.seekChild() {
		// All that lies below a directory comes before its parent's next child.
		at, _ := slices.BinarySearchFunc(a.open, l, func(other, l *listing) int { return -walkOrder(other, l) })
		a.open = slices.Insert(a.open, at, l)
	}
}

// walkOrder orders listings by their next children.
func walkOrder(a, b *listing) int {
	if strings.HasPrefix(a.prefix, b.prefix) || strings.HasPrefix(b.prefix, a.prefix) {
		return len(b.prefix) - len(a.prefix)
	}
	return strings.Compare(a.prefix, b.prefix)
}

// seekChild moves on to the next subdirectory, and reports whether there is one.
func (l *listing) seekChild() bool {
	for c := &l.children; c.next < len(l.records); c.next++ {
		if l.kind(l.records[c.next]) == Dir {
			return true
		}
	}
	return false
}

// begin takes the next subdirectory of an open listing.
func (a *lookahead) begin(l *listing) *listing {
	child := l.child(l.records[l.children.next])
	l.children.next++
	if !l.seekChild() {
		at := len(a.open) - 1
		for a.open[at] != l {
			at--
		}
		a.open = slices.Delete(a.open, at, at+1)
	}
	return child
}

// nextChild returns the listing of a directory's next subdirectory, which may have
// been read.
func (a *lookahead) nextChild(l *listing) *listing {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(l.children.begun) == 0 {
		return a.begin(l)
	}
	t := l.children.begun[0]
	l.children.begun[0], l.children.begun = nil, l.children.begun[1:]
	for !t.finished {
		a.finished.Wait()
	}
	// Waking a reader for each directory would cost as much as reading it.
	if a.held -= max(t.size(), leastListing); a.held <= aheadBudget/2 {
		a.startReader()
	}
	return t.listing
}

func (a *lookahead) hasWork() bool { return len(a.open) > 0 && a.held < aheadBudget }

func (a *lookahead) startReader() {
	if a.readers < a.most && a.hasWork() {
		a.readers++
		a.running.Go(a.read)
	}
}

func (a *lookahead) read() {
	buf := make([]byte, getdentsSize)
	a.mu.Lock()
	defer a.mu.Unlock()
	for a.readers <= a.most && a.hasWork() {
		parent := a.open[len(a.open)-1]
		t := &task{listing: a.begin(parent)}
		parent.children.begun = append(parent.children.begun, t)
		a.held += leastListing
		a.startReader()
		a.mu.Unlock()

		t.speculative = true
		if a.walker.list(t.listing, buf); t.err != nil { // the walk tries again, and believes only that
			t.listing = t.rest()
		}

		a.mu.Lock()
		a.held += max(t.size(), leastListing) - leastListing
		a.add(t.listing)
		t.finished = true
		a.finished.Signal()
	}
	a.readers--
}

// inParts calls do for each part of the records, on as many goroutines as can be spared.
func (a *lookahead) inParts(records []uint32, do func([]uint32)) {
	a.mu.Lock()
	least := 512
	if a.pace.Slow() {
		least = 8
	}
	helpers := max(min(a.most-a.readers, len(records)/least)-1, 0)
	a.readers += helpers
	a.mu.Unlock()
	if helpers == 0 {
		do(records)
		return
	}
	var parts sync.WaitGroup
	for part := range slices.Chunk(records, len(records)/(helpers+1)+1) {
		parts.Go(func() { do(part) })
	}
	parts.Wait()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.readers -= helpers
}

func (a *lookahead) stop() {
	a.mu.Lock()
	a.most = -1
	a.mu.Unlock()
	a.running.Wait()
}
