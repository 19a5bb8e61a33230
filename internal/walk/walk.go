// Package walk lists a tree in the order of `find DIR | LC_ALL=C sort`. It opens
// nothing but directories, and holds no descriptor while it waits for its caller.
package walk

import (
	"errors"
	"iter"
	"strings"
	"time"

	"github.com/kdigest/kdigest/internal/linux/disk"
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

	Own     bool      // it is marked in [Options.Own]
	Mount   bool      // with [Options.Mounts], another file system begins at this Dir
	Size    int64     // with [Options.Stat], of a File that answered; otherwise -1
	ModTime time.Time // known if Size is
}

// Options choose what is walked, and what is learnt of it.
type Options struct {
	Follow        bool // symbolic links
	OneFileSystem bool
	Exclude       *Filter
	Own           Own
	Stat, Mounts  bool
	Disk          disk.Kind
}

// ErrLoop is the error of a directory that is also one of its own parents.
var ErrLoop = errors.New("file system loop: this directory contains itself")

type walker struct {
	Options
	yield   func(Entry) bool
	rootLen int
	buf     []byte // for getdents
	ahead   lookahead
}

// Walk yields everything below a directory.
func Walk(root string, options Options) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		top := &listing{path: root, prefix: root}
		if !strings.HasSuffix(root, "/") {
			top.prefix += "/"
		}
		if options.Exclude != nil {
			top.filter = options.Exclude.start
		}
		w := &walker{Options: options, yield: yield, rootLen: len(top.prefix), buf: make([]byte, getdentsSize)}
		w.ahead.init(w)
		defer w.ahead.stop()
		w.directory(top)
	}
}

// directory yields a directory and its contents. It returns false if the consumer stops.
func (w *walker) directory(l *listing) bool {
	if !l.done {
		w.list(l, w.buf)
		w.ahead.offer(l)
	}
	dir := Entry{Path: l.path, Rel: l.path[min(w.rootLen, len(l.path)):], Kind: Dir, Err: l.err, Mount: l.mount, Size: -1}
	if (l.parent != nil || l.err != nil) && !w.yield(dir) {
		return false
	}
	for l.err == nil {
		if !w.contents(l) {
			return false
		}
		if l.upTo == "" {
			break
		}
		l = l.rest()
		w.list(l, w.buf)
		if dir.Err = l.err; l.err != nil {
			return w.yield(dir)
		}
		w.ahead.offer(l)
	}
	return true
}

func (w *walker) contents(l *listing) bool {
	for _, record := range l.records {
		if l.kind(record) == Dir {
			if !w.directory(w.ahead.nextChild(l)) {
				return false
			}
			continue
		}
		key := l.key(record)
		e := Entry{Path: l.prefix + string(key), Kind: l.kind(record), Own: l.own(record), Size: -1}
		e.Rel = e.Path[w.rootLen:]
		if len(l.errs) > 0 {
			e.Err = l.errs[string(key)]
		}
		if w.Stat {
			e.Size, e.ModTime = l.stat(record)
		}
		if !w.yield(e) {
			return false
		}
	}
	return true
}
