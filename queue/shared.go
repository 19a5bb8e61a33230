package queue

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/disk"
)

// sharedFiles is what the jobs of a run can have in common: a hard disk, the data
// behind hard links, a FIFO.
type sharedFiles struct {
	streamsRead atomic.Uint64

	mu      sync.Mutex
	gates   map[uint64]*disk.Gate // by device
	links   map[fileID]*link
	streams map[fileID]uint64 // the value of streamsRead after each was last read
}

// A link is the result for data with several names, from the first to be opened.
type link struct {
	stat       fileStat
	algorithms []*digest.Algorithm
	digests    [][]byte // nil while it is being read
	size       int64
	unseen     uint64 // how many names have yet to come
}

// maxSmallLinks bounds the table, as a tree's other names may all lie outside it.
// Past it, only long files are remembered.
const maxSmallLinks = 1 << 15

// shareLink gives a file the digests of another of its names, or has it read.
func (w *worker) shareLink(f *file) {
	f.phase = awaitingRoom
	if !w.ShareLinks || f.stat.links < 2 || !f.positional {
		return
	}
	s := &w.shared
	s.mu.Lock()
	defer s.mu.Unlock()
	switch l := s.links[f.stat.id]; {
	case l == nil:
		if s.links == nil {
			s.links = map[fileID]*link{}
		}
		if len(s.links) < maxSmallLinks || f.size >= longFile {
			f.link = &link{stat: f.stat, algorithms: f.Algorithms, unseen: f.stat.links - 1}
			s.links[f.stat.id] = f.link
		}
	case l.stat != f.stat || !slices.Equal(l.algorithms, f.Algorithms):
	case l.digests == nil:
		f.phase = awaitingLink
	default:
		f.Digests, f.Size, f.phase = cloneSums(l.digests), l.size, ending
		if l.unseen--; l.unseen == 0 {
			delete(s.links, f.stat.id)
		}
	}
}

// publishLink lets the other names of a file go on: with its digests if it has
// any, and otherwise to read for themselves.
func (w *worker) publishLink(f *file) {
	if f.link == nil {
		return
	}
	w.shared.mu.Lock()
	defer w.shared.mu.Unlock()
	if f.Digests == nil {
		delete(w.shared.links, f.stat.id)
	} else {
		f.link.digests, f.link.size = cloneSums(f.Digests), f.Size
	}
	f.link, w.unblocked = nil, true
}

func cloneSums(sums [][]byte) [][]byte {
	clone := make([][]byte, len(sums))
	for i, sum := range sums {
		clone[i] = slices.Clone(sum)
	}
	return clone
}

func (s *sharedFiles) noteRead(id fileID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.streams == nil {
		s.streams = map[fileID]uint64{}
	}
	s.streams[id] = s.streamsRead.Add(1)
}

func (s *sharedFiles) readSince(id fileID, count uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.streams[id] > count
}
