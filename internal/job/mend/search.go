package mend

import (
	"context"
	"io"
	"iter"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/archive"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/internal/linux/longpath"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/meta"
	"github.com/kdigest/kdigest/queue"
	"golang.org/x/sys/unix"
)

// This file looks for donors. It reads only files of a size that is still wanted.

// A candidate is such a file.
type candidate struct {
	Donor
	content // without a digest, if it could not be read
	modTime time.Time

	// These are of an archive's member.
	archive *archive.Archive
	number  int
	meta    *meta.Data
}

// search tries the cheap places first: each file's own name in the directories, then all of
// each source, then the tree, and last what has been replaced in it.
func (m *mender) search() error {
	var stages []func() error
	for _, s := range m.From {
		if s.archive == nil {
			stages = append(stages, func() error { return m.searchFiles(m.sameNames(s)) })
		}
	}
	for _, s := range m.From {
		stages = append(stages, func() error {
			if s.archive != nil {
				return m.searchArchive(s)
			}
			return m.searchFiles(m.filesIn(s.name))
		})
	}
	stages = append(stages, func() error { return m.searchFiles(m.filesIn(m.Tree.path(""))) }, m.searchReplaced)
	for _, stage := range stages {
		if len(m.open()) == 0 {
			break
		}
		if err := stage(); err != nil {
			return err
		}
	}
	return nil
}

func (m *mender) searchReplaced() error {
	for _, top := range slices.Compact(append([]string{""}, slices.Sorted(maps.Keys(m.Tree.runs))...)) {
		if folder := m.Tree.path(path.Join(top, walk.Replaced)); walk.IsDir(folder) {
			if err := m.searchFiles(m.filesIn(folder)); err != nil {
				return err
			}
		}
	}
	return nil
}

// sameNames yields the paths that the wanted files would have in a directory, with the sizes there.
func (m *mender) sameNames(s *Source) iter.Seq2[string, int64] {
	var paths []string
	for _, w := range m.open() {
		for _, names := range w.files {
			paths = append(paths, s.path(names[0].Entry.Name))
		}
	}
	return func(yield func(string, int64) bool) {
		for _, path := range paths {
			var st unix.Stat_t
			if longpath.Stat(path, true, &st) == nil && walk.KindOf(st.Mode) == walk.File && !yield(path, st.Size) {
				return
			}
		}
	}
}

func (m *mender) filesIn(dir string) iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		for e := range walk.Walk(dir, walk.Options{Stat: true, Disk: disk.Kind(m.Queue.Disk)}) {
			if e.Err != nil {
				m.Warn(e.Path, "warning: no donor could be looked for there: "+show.Reason(e.Err))
			} else if e.Kind == walk.File && !yield(e.Path, e.Size) {
				return
			}
		}
	}
}

func (m *mender) searchFiles(files iter.Seq2[string, int64]) error {
	ctx, stop := context.WithCancel(m.ctx)
	defer stop()
	var mismatched []string
	var spares []candidate // for files in the batch, whose own donors may yet fail
	supply := func(c candidate) {
		m.supplyFrom(m.wants[c.content], c.Path, Outcome{From: []Donor{c.Donor}}, readMeta(c.Path))
	}
	conclude := func() {
		m.batch.finish()
		for _, c := range spares {
			if m.wants[c.content] != nil {
				supply(c)
				m.batch.finish()
			}
		}
		spares = nil
	}
	jobs := func(yield func(queue.Job, int64) bool) {
		for path, size := range files {
			job := queue.Job{Path: path, Algorithms: []*digest.Algorithm{m.Algorithm}, Accept: queue.RegularFile}
			if ctx.Err() != nil || m.wantsSize(size) && !m.hashed[path] && !yield(job, size) {
				return
			}
		}
	}
	for r, err := range queue.RunTagged(ctx, jobs, m.Queue) {
		if err != nil {
			return err
		}
		c := candidate{Donor: Donor{Path: r.Path}, content: content{size: r.Tag}, modTime: r.ModTime}
		if r.Err == nil {
			c.content = content{r.Size, string(r.Digests[0])}
		}
		switch w := m.wants[c.content]; {
		case w == nil:
			m.damaged.offer(c)
			mismatched = append(mismatched, r.Path)
		case len(w.files) == 0:
			spares = append(spares, c)
		default:
			supply(c)
		}
		if m.unsupplied == 0 || len(spares) >= batchPuts {
			conclude()
		}
		if len(m.wants) == 0 {
			stop()
			break
		}
	}
	conclude()
	for _, path := range mismatched { // only now, as the feeder reads the map
		m.hashed[path] = true
	}
	return nil
}

func (m *mender) archiveOptions() archive.Options {
	return archive.Options{Queue: m.Queue, Algorithms: compare.Algorithms{m.Algorithm}, Metadata: true}
}

func (m *mender) searchArchive(s *Source) error {
	found := map[*want][]candidate{}
	err := s.archive.HashSizes(m.ctx, m.archiveOptions(), m.wantsSize, func(i compare.Item) {
		c := candidate{Donor{s.name, i.Name}, content{size: i.Size}, i.ModTime, s.archive, i.Line, i.Meta}
		if i.Err == nil && i.Digests != nil {
			c.digest = string(i.Digests[0])
		}
		if w := m.wants[c.content]; w != nil {
			found[w] = append(found[w], c)
		} else {
			m.damaged.offer(c)
		}
	})
	if err != nil && m.ctx.Err() == nil {
		m.Warn(s.name, "warning: not all of it could be searched: "+show.Reason(err))
	}
	for len(found) > 0 && m.ctx.Err() == nil {
		m.extract(s, found)
	}
	return context.Cause(m.ctx)
}

// extract goes through an archive once, with the first donor of each want. It leaves those
// that are worth another pass.
func (m *mender) extract(s *Source, found map[*want][]candidate) {
	takers, waiting := map[int]func(io.Reader){}, map[*want]int{}
	var further []func() // files, which take the first one's bytes, as a member cannot be read twice
	for w, donors := range found {
		c := donors[0]
		waiting[w] = len(w.files)
		takers[c.number] = func(from io.Reader) {
			o, first := Outcome{From: []Donor{c.Donor}}, w.files[0][0].Entry.Name
			m.supply(w, o, c.meta, m.copying(from, w.size), func() {
				further = append(further, func() { m.supplyFrom(w, m.Tree.path(first), o, c.meta) })
			})
		}
	}
	s.archive.Extract(m.ctx, m.archiveOptions(), takers)
	m.batch.finish()
	for _, supply := range further {
		supply()
	}
	m.batch.finish()
	for w, before := range waiting {
		if len(w.files) == before {
			found[w] = found[w][1:]
		}
		if len(w.files) == 0 || len(found[w]) == 0 {
			delete(found, w)
		}
	}
}
