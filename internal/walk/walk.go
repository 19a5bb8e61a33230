// Package walk lists a tree in the order of `find DIR | LC_ALL=C sort`. It holds
// no descriptor between entries, and opens nothing but directories.
package walk

import (
	"errors"
	"iter"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A Kind is a type of directory entry.
type Kind uint8

const (
	File  Kind = iota // a regular file
	Dir               // it comes where its name with a slash would sort: just before its contents
	Link              // a symbolic link that is not followed, or that leads nowhere
	Other             // a FIFO, socket or device
)

// An Entry is something below the root, or the root itself if that is unreadable.
type Entry struct {
	Path string // beginning with the root as it was given
	Rel  string // the part of Path below the root
	Kind Kind
	Err  error // for a Dir, why its contents are left out
}

// Options choose what is walked.
type Options struct {
	Follow        bool // symbolic links
	OneFileSystem bool
	Exclude       *Filter
	Skip          Skipped
}

// ErrLoop is the error of a directory that is also one of its own parents.
var ErrLoop = errors.New("file system loop: this directory contains itself")

type fileID struct{ dev, ino uint64 }

func idOf(st *unix.Stat_t) fileID { return fileID{uint64(st.Dev), st.Ino} }

type walker struct {
	Options
	yield   func(Entry) bool
	rootLen int
	parents []fileID
	buf     []byte // for getdents
	ahead   prefetcher
}

// Walk yields everything below a directory.
func Walk(root string, options Options) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		prefix := root
		if !strings.HasSuffix(prefix, "/") {
			prefix += "/"
		}
		w := &walker{Options: options, yield: yield, rootLen: len(prefix), buf: make([]byte, 32<<10)}
		defer w.ahead.stop()
		w.directory(Entry{Path: root, Kind: Dir}, prefix)
	}
}

// directory yields dir and its contents. It returns false if the consumer stops.
func (w *walker) directory(dir Entry, prefix string) bool {
	var l listing
	dir.Err = w.list(dir, prefix, &l)
	if (dir.Rel != "" || dir.Err != nil) && !w.yield(dir) {
		return false
	}
	if dir.Err != nil {
		return true
	}
	w.parents = append(w.parents, l.id)
	defer func() { w.parents = w.parents[:len(w.parents)-1] }()
	for w.contents(prefix, &l) {
		if l.upTo == "" {
			return true
		}
		l = listing{after: l.upTo, total: l.total, id: l.id}
		if dir.Err = w.list(dir, prefix, &l); dir.Err != nil {
			return w.yield(dir)
		}
	}
	return false
}

func (w *walker) contents(prefix string, l *listing) bool {
	prefetched := 0
	for i, record := range l.records {
		key := l.key(record)
		e := Entry{Path: prefix + string(key), Kind: l.kind(record)}
		e.Rel = e.Path[w.rootLen:]
		if e.Kind != Dir {
			if len(l.errs) > 0 {
				e.Err = l.errs[string(key)]
			}
			if !w.yield(e) {
				return false
			}
			continue
		}
		for prefetched = max(prefetched, i+1); prefetched < len(l.records) && w.ahead.wants(); prefetched++ {
			if next := l.records[prefetched]; l.kind(next) == Dir {
				w.ahead.read(prefix + string(l.key(next)))
			}
		}
		inner := e.Path
		e.Path, e.Rel = e.Path[:len(e.Path)-1], e.Rel[:len(e.Rel)-1]
		if !w.directory(e, inner) {
			return false
		}
	}
	return true
}

// Skipped is files that a walk leaves out wherever it meets them, such as its own
// output.
type Skipped []skipped

type skipped struct {
	name string
	id   fileID
}

// Add leaves out the regular file at path, if there is one.
func (s *Skipped) Add(path string) {
	var st unix.Stat_t
	if unix.Stat(path, &st) == nil {
		s.add(path, &st)
	}
}

// AddOpen leaves out an open file, if it is a regular one.
func (s *Skipped) AddOpen(fd int) {
	var st unix.Stat_t
	if unix.Fstat(fd, &st) == nil {
		s.add("", &st)
	}
}

func (s *Skipped) add(path string, st *unix.Stat_t) {
	if st.Mode&unix.S_IFMT == unix.S_IFREG {
		*s = append(*s, skipped{path[strings.LastIndexByte(path, '/')+1:], idOf(st)})
	}
}

// suspects reports whether an entry is worth a stat. The inode number in a
// directory is not always the file's, hence the name as well.
func (s Skipped) suspects(name []byte, ino uint64) bool {
	return slices.ContainsFunc(s, func(f skipped) bool { return f.id.ino == ino || f.name == string(name) })
}

func (s Skipped) has(id fileID) bool {
	return slices.ContainsFunc(s, func(f skipped) bool { return f.id == id })
}
