package backup

import (
	"cmp"
	"errors"
	"iter"
	"path"
	"runtime"
	"time"

	"github.com/kdigest/kdigest/internal/linux/attrs"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/internal/linux/longpath"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/meta"
	"golang.org/x/sys/unix"
)

// This file reads a tree's metadata, in batches that run ahead of the walk's consumer.

const (
	batchSize = 64
	// slowBatches is how many are read at once from cold or distant storage.
	slowBatches = 32
	// quickEntry is the most that an entry takes when nothing is waited for.
	quickEntry = 10 * time.Microsecond
)

// A batch is a run of the walk's entries.
type batch struct {
	entries []walk.Entry
	data    []meta.Data
	took    time.Duration
	done    chan struct{}
}

// entries is the tree's walk, with each entry's metadata if that is wanted.
func (t *tree) entries() iter.Seq2[walk.Entry, *meta.Data] {
	return func(yield func(walk.Entry, *meta.Data) bool) {
		if t.meta != nil {
			t.inspect(yield)
			return
		}
		options := t.Walk
		options.Follow = options.Follow || t.follows
		for e := range walk.Walk(t.root, options) {
			if !yield(e, nil) {
				return
			}
		}
	}
}

func (t *tree) inspect(yield func(walk.Entry, *meta.Data) bool) {
	var (
		running []*batch // the oldest first
		pace    disk.Pace
		links   attrs.Links
	)
	defer func() {
		for _, b := range running {
			<-b.done
		}
	}()
	next, several := new(batch), t.Walk.SeveralHelp(t.root)
	start := func() {
		b := next
		b.done, running = make(chan struct{}), append(running, b)
		go t.readBatch(b)
	}
	// finish yields the oldest batch, which can then be filled again.
	finish := func() bool {
		next, running = running[0], running[1:]
		<-next.done
		pace.Observe(next.took - batchSize*quickEntry)
		for n, e := range next.entries {
			d := &next.data[n]
			if e.Kind != walk.File || !t.metaOnOpen {
				t.seeLinks(&links, d, e.Rel)
			}
			if !yield(e, d) {
				return false
			}
		}
		next.entries = next.entries[:0]
		return true
	}
	ahead := func() int {
		switch {
		case !several:
			return 0
		case pace.Slow():
			return slowBatches
		}
		return min(runtime.GOMAXPROCS(0), slowBatches)
	}
	options := t.Walk
	options.Stat = false // one status serves both
	for e := range walk.Walk(t.root, options) {
		if next.entries = append(next.entries, e); len(next.entries) < batchSize {
			continue
		}
		if start(); len(running) <= ahead() {
			next = new(batch)
		}
		for len(running) > ahead() {
			if !finish() {
				return
			}
		}
	}
	for start(); len(running) > 0 && finish(); {
	}
}

func (t *tree) seeLinks(links *attrs.Links, d *meta.Data, name string) {
	if !t.Walk.Follow { // where a symbolic link would pass for a hard one
		links.See(d, name)
	}
}

func (t *tree) readBatch(b *batch) {
	defer close(b.done)
	began := time.Now()
	b.data = make([]meta.Data, len(b.entries))
	var dir openDir
	st := new(unix.Statx_t)
	defer dir.close()
	for n := range b.entries {
		e := &b.entries[n]
		if e.Kind == walk.File && t.metaOnOpen {
			continue
		}
		follow := t.Walk.Follow && e.Kind != walk.Link
		dirfd, name := dir.reach(b.entries[n:])
		err := longpath.Statx(dirfd, name, follow, st)
		if err == nil && (e.Kind == walk.Dir) != (walk.KindOf(uint32(st.Mode)) == walk.Dir) {
			err = errRetyped
		}
		if err != nil {
			if b.data[n].Err = err; e.Kind != walk.Dir { // whose contents may have been listed all the same
				e.Err = cmp.Or(e.Err, err)
			}
			continue
		}
		t.meta.Read(&b.data[n], st, e.Path, follow)
		// A directory's word on an entry's type is only a hint.
		if e.Kind = walk.KindOf(uint32(st.Mode)); e.Kind == walk.File && t.Walk.Stat {
			e.Size, e.ModTime = int64(st.Size), time.Unix(st.Mtime.Sec, int64(st.Mtime.Nsec))
		}
	}
	b.took = time.Since(began)
}

// An openDir saves looking up the whole path of each entry in a run from one directory.
type openDir struct {
	path string // with a slash, or "" if none is open
	fd   int
}

// reach returns the shortest way to the first of some entries.
func (d *openDir) reach(entries []walk.Entry) (dirfd int, name string) {
	const worthOpening = 8
	dir, name := path.Split(entries[0].Path)
	if d.path != "" && dir == d.path {
		return d.fd, name
	}
	if len(entries) > worthOpening {
		if later, _ := path.Split(entries[worthOpening].Path); later == dir {
			d.close()
			if fd, err := longpath.Open(dir, unix.O_PATH|unix.O_DIRECTORY); err == nil {
				d.path, d.fd = dir, fd
				return fd, name
			}
		}
	}
	return unix.AT_FDCWD, entries[0].Path
}

func (d *openDir) close() {
	if d.path != "" {
		unix.Close(d.fd)
		d.path = ""
	}
}

var errRetyped = errors.New("it was replaced while it was being read")

// rootMeta returns the metadata of the tree's own directory, if any is wanted.
func (t *tree) rootMeta() *meta.Data {
	if t.meta == nil {
		return nil
	}
	d := new(meta.Data)
	t.meta.ReadPath(d, t.prefix, true)
	d.Known |= meta.HardLink // of which a directory has none
	return d
}
