package copying

import (
	"errors"
	"io/fs"
	"iter"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/linux/attrs"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/internal/linux/longpath"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/meta"
	"golang.org/x/sys/unix"
)

// A source is a tree, or one file.
type source struct {
	prefix string // what its names lead from, with a final slash
	only   string // the one file's name
	root   *entry // of a tree
	device uint64
	disk   string // the hard disk that it is on, if any
	attrs  *attrs.Reader
}

func openSource(name string, storage disk.Kind) (source, error) {
	s := source{prefix: strings.TrimSuffix(name, "/") + "/", attrs: &attrs.Reader{AsShown: true}}
	var st unix.Stat_t
	err := longpath.Stat(name, true, &st)
	switch kind := walk.KindOf(st.Mode); {
	case err != nil:
	case kind == walk.File:
		s.prefix, s.only = splitOperand(name)
	case kind == walk.Dir:
		s.root = &entry{}
		s.root.Kind = manifest.Dir
		s.root.takeStatus(&st)
		s.attrs.ReadPath(&s.root.meta, name, true)
	default:
		err = errors.New("it is neither a directory nor a regular file")
	}
	fd := -1
	if err == nil {
		fd, err = longpath.Open(name, unix.O_RDONLY|unix.O_NONBLOCK)
	}
	if err != nil {
		return s, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	defer unix.Close(fd)
	s.device = uint64(st.Dev)
	s.disk = storage.HardDisk(fd, s.device)
	return s, nil
}

func (s *source) path(name string) string { return s.prefix + name }

// entries yields what is to be copied, and tells leftOut of what the patterns exclude, and of each
// folder of replaced files, which may have a user's work.
func (j *Job) entries(withSizes bool, leftOut func()) iter.Seq[walk.Entry] {
	return func(yield func(walk.Entry) bool) {
		if s := &j.source; s.only != "" {
			e := walk.Entry{Path: s.path(s.only), Rel: s.only}
			if info := statOrNil(e.Path); info != nil {
				e.Size = info.Size()
			}
			yield(e)
			return
		}
		exclude := j.Exclude.Below(j.Source).Matcher()
		countReplaced := func(dir string) {
			if walk.Is(walk.Mounted{}, dir+"/"+walk.Replaced, walk.Dir) {
				leftOut()
			}
		}
		countReplaced(j.Source)
		for e := range walk.Walk(j.Source, walk.Options{Stat: withSizes, Disk: disk.Kind(j.Queue.Disk)}) {
			switch {
			case e.Rel != "" && exclude.Excludes(e.Rel, e.Kind == walk.Dir):
				leftOut()
			case !yield(e):
				return
			case e.Kind == walk.Dir && e.Rel != "":
				countReplaced(e.Path)
			}
		}
	}
}

// Total returns a way to learn how many bytes there are to read. The first call starts a walk.
func (j *Job) Total() func() (bytes int64, known bool) {
	var total atomic.Pointer[int64]
	start := sync.OnceFunc(func() {
		go func() {
			var sum int64
			for e := range j.entries(true, func() {}) {
				sum += max(e.Size, 0)
			}
			total.Store(&sum)
		}()
	})
	return func() (int64, bool) {
		if start(); total.Load() == nil {
			return 0, false
		}
		return *total.Load(), true
	}
}

// An entry is something in the source. Its status is known when it is handed to the
// destinations; its reading, once read is done.
type entry struct {
	compare.Item // without Meta, and for a file without Err or digests
	meta         meta.Data
	accessed     time.Time
	id           fileID
	sparse       bool
	listed       []listed

	read    sync.WaitGroup
	reading compare.Item // with the size that was read, the digests or Err
	corrupt bool         // it is not what a list says
}

type fileID struct{ device, inode uint64 }

func idOf(st *unix.Stat_t) fileID { return fileID{uint64(st.Dev), st.Ino} }

// A linkID is the same for the hard links of a file. Behind NFS and FUSE, inode numbers repeat.
type linkID struct {
	fileID
	version compare.Version
	size    int64
}

func (e *entry) linkID() (id linkID, isLinked bool) {
	return linkID{e.id, e.Version, e.Size}, e.meta.Names > 1
}

func (e *entry) takeStatus(st *unix.Stat_t) {
	e.Size, e.ModTime, e.accessed = st.Size, time.Unix(st.Mtim.Unix()), time.Unix(st.Atim.Unix())
	e.id, e.Version, e.sparse = idOf(st), versionOf(st), st.Blocks*512 < st.Size
}

func versionOf(st *unix.Stat_t) compare.Version {
	return compare.VersionOf(time.Unix(st.Mtim.Unix()), time.Unix(st.Ctim.Unix()), st.Ino)
}

func (e *entry) setKind(kind walk.Kind) {
	e.Kind, e.Special = [...]manifest.Kind{walk.File: manifest.File, walk.Dir: manifest.Dir, walk.Link: manifest.Link, walk.Other: manifest.File}[kind], kind == walk.Other
}

// found begins a finding about the entry.
func (e *entry) found(status compare.Status, path string, err error) compare.Finding {
	f := compare.Finding{Status: status, Name: path, Kind: e.Kind, Node: e.meta.Node, Err: err}
	if e.meta.Node != meta.NoNode {
		f.Kind = manifest.Special
	}
	return f
}

// describe learns all that there is to know of what is no regular file.
func (s *source) describe(e *entry) error {
	var st unix.Stat_t
	name := s.path(e.Name)
	if err := longpath.Stat(name, false, &st); err != nil {
		return err
	}
	kind := walk.KindOf(st.Mode)
	if kind == walk.File || (kind == walk.Dir) != (e.Kind == manifest.Dir) {
		return errChanged
	}
	e.setKind(kind)
	e.takeStatus(&st)
	if s.attrs.ReadPath(&e.meta, name, false); e.meta.Known == 0 {
		return e.meta.Err
	}
	var err error
	if kind == walk.Link {
		e.Target, err = longpath.Readlink(name)
	}
	return err
}
