package queue

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/queue/internal/sysio"
)

// sharedFiles is what the jobs of a run can have in common: a file system, a hard
// disk, the data behind hard links, a FIFO.
type sharedFiles struct {
	streamsRead atomic.Uint64

	mu        sync.Mutex
	volumes   map[volumeID]*volume
	hardDisks map[string]*hardDisk
	links     map[sysio.FileID]*link
	streams   map[sysio.FileID]uint64 // the value of streamsRead after each was last read
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// volume calls judge for a new one, without the lock: a server may be slow to answer.
func (s *sharedFiles) volume(id volumeID, judge func() disk.Policy) *volume {
	s.mu.Lock()
	v := s.volumes[id]
	s.mu.Unlock()
	if v == nil {
		v = &volume{Policy: judge(), dev: id.dev}
		s.mu.Lock()
		defer s.mu.Unlock()
		put(&s.volumes, id, v)
	}
	return v
}

// hardDisk returns the one of that name, or nil for "".
func (s *sharedFiles) hardDisk(name string) *hardDisk {
	s.mu.Lock()
	defer s.mu.Unlock()
	if name != "" && s.hardDisks[name] == nil {
		put(&s.hardDisks, name, new(hardDisk))
	}
	return s.hardDisks[name]
}

// A link is the result for data with several names, from the first to be opened.
type link struct {
	stat       sysio.FileStat
	algorithms []*digest.Algorithm
	digests    [][]byte // nil while it is being read
	size       int64
	cached     bool
	unseen     uint64 // how many names have yet to come
}

// maxSmallLinks bounds the table, as a tree's other names may all lie outside it.
// Past it, only long files are remembered.
const maxSmallLinks = 1 << 15

// consult fills in a result if another name of the file has been read, and says to wait
// if one is being read. For the first name it returns a link, which must be published.
func (s *sharedFiles) consult(stat sysio.FileStat, r *Result) (first *link, wait bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch l := s.links[stat.ID]; {
	case l == nil:
		if len(s.links) < maxSmallLinks || stat.Size >= longFile {
			first = &link{stat: stat, algorithms: r.Algorithms, unseen: stat.Links - 1}
			put(&s.links, stat.ID, first)
		}
	case l.stat != stat || !slices.Equal(l.algorithms, r.Algorithms):
	case l.digests == nil:
		wait = true
	default:
		r.Digests, r.Size, r.Cached = cloneSums(l.digests), l.size, l.cached
		l.unseen--
		if l.unseen == 0 {
			delete(s.links, stat.ID)
		}
	}
	return first, wait
}

// hasLink reports whether another name of a file has been read, or is being.
func (s *sharedFiles) hasLink(id sysio.FileID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.links[id] != nil
}

// publish lets the other names of a file go on: with its digests if it has any, and
// otherwise to read for themselves.
func (s *sharedFiles) publish(l *link, r *Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Digests == nil {
		delete(s.links, l.stat.ID)
	} else {
		l.digests, l.size, l.cached = cloneSums(r.Digests), r.Size, r.Cached
	}
}

func cloneSums(sums [][]byte) [][]byte {
	clone := make([][]byte, len(sums))
	for i, sum := range sums {
		clone[i] = slices.Clone(sum)
	}
	return clone
}

func (s *sharedFiles) noteRead(id sysio.FileID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	put(&s.streams, id, s.streamsRead.Add(1))
}

func (s *sharedFiles) readSince(id sysio.FileID, count uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.streams[id] > count
}
