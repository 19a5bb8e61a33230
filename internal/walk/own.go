package walk

import (
	"path"
	"slices"
	"strconv"

	"github.com/kdigest/kdigest/internal/linux/longpath"
	"golang.org/x/sys/unix"
)

// Own is the regular files and folders that the process itself works with, which a walk may meet.
type Own []ownFile

type ownFile struct {
	path    string // canonical
	id      fileID
	working bool
}

// Hide leaves the file or folder at a path, if there is one, out of walks.
func (o *Own) Hide(path string) { o.add(path, true) }

// Mark has walks set [Entry.Own] for the file at a path, if there is one.
func (o *Own) Mark(path string) { o.add(path, false) }

// MarkOpen is Mark for a descriptor.
func (o *Own) MarkOpen(fd int) { o.Mark("/proc/self/fd/" + strconv.Itoa(fd)) }

func (o *Own) add(path string, working bool) {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil {
		return
	}
	if kind := KindOf(st.Mode); kind == File || kind == Dir && working {
		*o = append(*o, ownFile{Canonical(path), idOf(&st), working})
	}
}

// Hides reports whether a name is that of a hidden file. It costs nothing for others.
func (o Own) Hides(name string) bool { return o.suspects(path.Base(name), 0) && o.HidesTarget(name) }

// HidesTarget reports whether a name leads to a hidden file, perhaps through a link.
func (o Own) HidesTarget(name string) bool {
	var st unix.Stat_t
	if len(o) == 0 || longpath.Stat(name, true, &st) != nil {
		return false
	}
	f := o.find(name, &st)
	return f != nil && f.working
}

// suspects reports whether a directory's entry is worth a stat. The inode number
// there is not always the file's, hence the name as well.
func (o Own) suspects(name string, ino uint64) bool {
	for i := range o {
		if p := o[i].path; o[i].id.ino == ino || len(p) > len(name) && p[len(p)-len(name)-1] == '/' && p[len(p)-len(name):] == name {
			return true
		}
	}
	return false
}

// find takes device and inode as a hint only: behind NFS or FUSE, each subvolume
// repeats the same numbers.
func (o Own) find(name string, st *unix.Stat_t) *ownFile {
	at := slices.IndexFunc(o, func(f ownFile) bool {
		return f.id == idOf(st) && (f.path == Canonical(name) || path.Base(f.path) == path.Base(name) && SameFile(path.Dir(f.path), path.Dir(name)))
	})
	if at < 0 {
		return nil
	}
	return &o[at]
}

// SameFile reports whether two paths lead to one file or directory.
func SameFile(a, b string) bool {
	var x, y unix.Stat_t
	return longpath.Stat(a, true, &x) == nil && longpath.Stat(b, true, &y) == nil && idOf(&x) == idOf(&y) && x.Ctim == y.Ctim && x.Size == y.Size
}
