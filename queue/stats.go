package queue

import (
	"slices"
	"sync"

	"github.com/kdigest/kdigest/queue/internal/sysio"
	"golang.org/x/sys/unix"
)

// Stats follows runs. Its methods may be called from any goroutine.
type Stats struct {
	mu      sync.Mutex
	counts  Counts
	current *overlap // or nil
}

// An overlap is the runs that are under way, and the bytes of those that have ended beside them.
type overlap struct {
	runs  []*run
	ended int64
}

// follow has TotalBytes count a run, and returns what to call at its end.
func (s *Stats) follow(r *run) (end func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		s.current = new(overlap)
	}
	o := s.current
	o.runs = append(o.runs, r)
	return func() {
		r.mu.Lock()
		bytes := r.doneBytes
		r.mu.Unlock()
		s.mu.Lock()
		defer s.mu.Unlock()
		o.runs, o.ended = slices.DeleteFunc(o.runs, func(other *run) bool { return other == r }), o.ended+bytes
		if len(o.runs) == 0 {
			s.current = nil
		}
	}
}

// Counts is what has been done so far.
type Counts struct {
	Files, Bytes int64
	// Operations counts opens, reads, sends and the like; Calls, the system calls
	// that carried them.
	Operations, Calls int64
	CPU, Kernel       bool // the back ends used
	Uring, Sync       bool // the I/O paths used
}

// Counts returns the totals so far.
func (s *Stats) Counts() Counts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts
}

// Add adds to the totals: a worker's numbers, or those of reading that is done outside a run.
func (s *Stats) Add(c Counts) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := &s.counts
	t.Files, t.Bytes, t.Operations, t.Calls = t.Files+c.Files, t.Bytes+c.Bytes, t.Operations+c.Operations, t.Calls+c.Calls
	t.CPU, t.Kernel, t.Uring, t.Sync = t.CPU || c.CPU, t.Kernel || c.Kernel, t.Uring || c.Uring, t.Sync || c.Sync
}

// TotalBytes estimates how much the current run will have read at its end. That
// is known once the last job has been taken from the iterator, unless one is a
// stream. It looks at each unfinished file, so keep the answer. Runs that overlap
// count as one.
func (s *Stats) TotalBytes() (total int64, known bool) {
	s.mu.Lock()
	var runs []*run
	if o := s.current; o != nil {
		runs, total, known = slices.Clone(o.runs), o.ended, true
	}
	s.mu.Unlock()
	for _, r := range runs {
		bytes, ok := r.totalBytes()
		total, known = total+bytes, known && ok
	}
	return total, known
}

func (r *run) totalBytes() (total int64, known bool) {
	var jobs []Job
	r.mu.Lock()
	r.eager = true
	r.makeRoom()
	for seq := r.ready; r.fed && seq < r.tail; seq++ {
		if t := r.tasks.at(seq); !t.done {
			jobs = append(jobs, t.Job)
		}
	}
	total, known = r.doneBytes, r.fed
	r.mu.Unlock()
	for _, job := range jobs {
		size, ok := sizeOf(r.kernel, job)
		if !ok {
			return 0, false
		}
		total += spanOf(&job).in(size)
	}
	return total, known
}

// sizeOf estimates how many bytes a job will read.
func sizeOf(k sysio.Kernel, job Job) (size int64, known bool) {
	if job.Reader != nil {
		return 0, false
	}
	if job.File != nil {
		info, err := job.File.Stat()
		if err != nil {
			return 0, false
		}
		return info.Size(), info.Mode().IsRegular()
	}
	st, err := k.StatPath(job.Path)
	if err != nil || st.Kind == unix.S_IFDIR {
		return 0, true // it will fail
	}
	return st.Size, st.Kind == unix.S_IFREG || st.Kind == unix.S_IFBLK
}
