package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/kdigest/kdigest/internal/format/filetype"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/queue"
)

var spareMembers = sync.Pool{New: func() any { return new(member) }}

// pass goes through the archive once. It hashes the files that choose wants, and gives
// take every member with its number, in order. The archive's own faults are damage, and
// what came before them stands; after an error, nothing does.
func (c *Contents) pass(ctx context.Context, choose func(int, *member) bool, take func(int, *member) error) (damage, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := c.archive.newSource(ctx, c.Queue)
	defer s.close()
	w, err := c.newWalker(s)
	if err != nil {
		return cmp.Or(s.err, err), nil
	}
	closed := false
	defer func() {
		if cancel(); !closed {
			w.Close()
		}
	}()

	var end, misnamed error // the feeder's, until the run is over
	jobs := func(yield func(queue.Job, *member) bool) {
		for n := 0; ; n++ {
			m := spareMembers.Get().(*member)
			*m = member{}
			if end = w.next(m); end != nil {
				return
			}
			if m.limitNames(); m.misnamed && misnamed == nil {
				misnamed = fmt.Errorf("%s cannot be read: %w", show.Name(m.Name), m.Err)
			}
			c.place(m)
			if !yield(c.jobFor(w, n, m, choose), m) {
				return
			}
		}
	}
	n := 0
	options := c.Queue
	options.Finished, options.Idle, options.ShareLinks = nil, nil, false
	cached := false
	for r, err := range queue.RunTagged(ctx, jobs, options) {
		if err == nil && (r.Reader != nil || r.Range != nil) {
			cached = cached || r.Cached && r.Range != nil
			err = c.receive(r.Tag, &r.Result)
		}
		if err == nil {
			err = take(n, r.Tag)
		}
		if r.Tag != nil {
			spareMembers.Put(r.Tag)
		}
		if n++; err != nil {
			cancel()
			return nil, err
		}
	}
	closed = true
	w.Close() // a decoder may be reading ahead
	if c.Queue.Cache == queue.BypassCache && c.Queue.Finished != nil && (cached || s.cache.Doubtful) {
		c.Queue.Finished(queue.Result{Job: queue.Job{Path: c.archive.Name}, Cached: true})
	}
	if end == io.EOF {
		end = nil
	}
	return cmp.Or(s.err, end, misnamed), c.archive.unchanged()
}

// jobFor moves the walker past a member, or else returns the job that will.
func (c *Contents) jobFor(w walker, n int, m *member, choose func(int, *member) bool) queue.Job {
	job := queue.Job{Path: c.archive.Name, Accept: queue.RegularFile}
	hasContent := m.IsFile() && !m.hardLink && m.Err == nil
	chosen := hasContent && choose(n, m)
	var content queue.Job
	if chosen || hasContent && c.Keep != nil {
		content, m.Err = w.content()
	}
	if hasContent && c.Keep != nil && m.Err == nil {
		content, m.Err = c.keep(n, m, content)
	}
	switch {
	case m.Err != nil:
	case chosen:
		job.Algorithms, job.Reader, job.Range = c.Algorithms, content.Reader, content.Range
	default:
		m.Err = w.skip()
	}
	return job
}

func (c *Contents) newWalker(s *source) (walker, error) {
	if s.format == filetype.Zip {
		return newZipWalker(s, c.Metadata, c.Encoding)
	}
	return newTarWalker(s, c.Metadata)
}

// receive gives a member its digests, or the reason why it has none.
func (c *Contents) receive(m *member, r *queue.Result) error {
	inPlace := r.Range != nil
	switch failed, _ := errors.AsType[*fs.PathError](r.Err); {
	case inPlace && (errors.Is(r.Err, fs.ErrNotExist) || errors.Is(r.Err, queue.ErrShort)),
		inPlace && r.Err == nil && queue.VersionOf(c.archive.info) != r.Version():
		return errChanged
	case errors.Is(r.Err, io.ErrUnexpectedEOF), r.Err == nil && r.Size != m.Size:
		m.Err = errCut
	case failed != nil:
		m.Err = failed.Err
	default:
		m.Algorithms, m.Digests, m.Err = r.Algorithms, r.Digests, r.Err
	}
	return nil
}
