package mend

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/job/proved"
	"github.com/kdigest/kdigest/internal/linux/longpath"
	"github.com/kdigest/kdigest/internal/walk"
	"golang.org/x/sys/unix"
)

// A Tree is the directory that is mended. Its names are reached one folder at a time, and
// through no link, so that none leads out of it. Close it.
type Tree struct {
	root  *proved.Dir
	began time.Time
	runs  map[string]string // this run's folder of replaced files, by the top of its file system
	swept map[string]bool
}

// OpenTree takes the time that names the folder of what is replaced.
func OpenTree(dir string, options proved.Options, now time.Time) (*Tree, error) {
	root, err := proved.OpenDir(dir, options)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: dir, Err: err}
	}
	return &Tree{root: root, began: now, runs: map[string]string{}, swept: map[string]bool{}}, nil
}

// Close frees its descriptor.
func (t *Tree) Close() { t.root.Close() }

func (t *Tree) path(name string) string { return t.root.Path(name) }

// A State is what has a name. The zero State is that of nothing.
type State struct {
	Exists  bool
	Kind    walk.Kind
	File    FileID
	Owner   uint32
	Size    int64
	ModTime time.Time
}

// isStill reports whether a name in a directory has what it had. FAT numbers a file anew
// whenever the kernel has dropped it from its cache.
func (now State) isStill(seen State, in *proved.Dir) bool {
	if in.Policy().ForgetsInodes {
		now.File = seen.File
	}
	return now == seen
}

// A FileID is the same for hard links.
type FileID struct{ device, inode uint64 }

var errNotInTree = errors.New("its name is none that a tree has")

// Look fails for a name at which nothing can be put.
func (t *Tree) Look(name string) (State, error) {
	if name == "." || !filepath.IsLocal(name) || path.Clean(name) != name || walk.IsReplaced(name, true) {
		return State{}, errNotInTree
	}
	return t.look(name)
}

func (t *Tree) look(name string) (State, error) {
	dir, err := t.open(compare.Parent(name), nil)
	if err == unix.ENOENT {
		return State{}, nil
	} else if err != nil {
		return State{}, err
	}
	defer dir.Close()
	return stateIn(dir, path.Base(name))
}

func stateIn(dir *proved.Dir, name string) (State, error) {
	var st unix.Statx_t
	if err := longpath.Statx(dir.Fd(), name, false, &st); err == unix.ENOENT {
		return State{}, nil
	} else if err != nil {
		return State{}, err
	}
	return State{
		Exists: true, Kind: walk.KindOf(uint32(st.Mode)), File: FileID{unix.Mkdev(st.Dev_major, st.Dev_minor), st.Ino},
		Owner: st.Uid, Size: int64(st.Size), ModTime: time.Unix(st.Mtime.Sec, int64(st.Mtime.Nsec)),
	}, nil
}

// open opens a folder, which is "" for the root. For each that is missing on the way it calls
// create, if that is set.
func (t *Tree) open(folder string, create func(parent *proved.Dir, folder string) error) (*proved.Dir, error) {
	dir, reached := t.root.Hold(), ""
	for name := range strings.FieldsFuncSeq(folder, func(c rune) bool { return c == '/' }) {
		reached = path.Join(reached, name)
		next, err := dir.Open(name)
		if err == unix.ENOENT && create != nil {
			if err = create(dir, reached); err == nil {
				next, err = dir.Open(name)
			}
		}
		if dir.Close(); err == unix.ENOTDIR || err == unix.ELOOP {
			return nil, fmt.Errorf("%s is a link or a file, where a folder is needed", show.Name(reached))
		} else if err != nil {
			return nil, err
		}
		dir = next
	}
	return dir, nil
}

// mkdir makes a folder that lasts.
func mkdir(parent *proved.Dir, name string, mode uint32) error {
	if err := parent.Mkdir(name, mode); err != nil {
		return err
	}
	return parent.Sync()
}

// A mount is what a file can be renamed within.
type mount struct{ device, id uint64 }

func (t *Tree) mountOf(folder string) (m mount) {
	var st unix.Statx_t
	if dir, err := t.open(folder, nil); err == nil {
		defer dir.Close()
		if unix.Statx(dir.Fd(), "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &st) == nil || longpath.Statx(dir.Fd(), ".", false, &st) == nil {
			m = mount{unix.Mkdev(st.Dev_major, st.Dev_minor), st.Mnt_id}
		}
	}
	return m
}

// IsMountPoint reports whether a file system begins at a folder.
func (t *Tree) IsMountPoint(folder string) bool {
	own := t.mountOf(folder)
	return own != mount{} && own != t.mountOf(compare.Parent(folder))
}

// topOf returns the highest folder of the tree that is on the same mount as one.
func (t *Tree) topOf(folder string) string {
	if t.mountOf(folder) == t.mountOf("") {
		return ""
	}
	for folder != "" && !t.IsMountPoint(folder) {
		folder = compare.Parent(folder)
	}
	return folder
}

// openKeep opens the folder that takes what is replaced in another. A replaced file is renamed,
// as it may not be readable, and so each file system in the tree has its own.
func (t *Tree) openKeep(folder string) (*proved.Dir, error) {
	top := t.topOf(folder)
	if t.runs[top] == "" {
		if err := t.beginRun(top); err != nil {
			return nil, err
		}
	}
	return t.open(path.Join(t.runs[top], strings.TrimPrefix(folder, top)), makePlainFolder)
}

func makePlainFolder(parent *proved.Dir, folder string) error {
	return mkdir(parent, path.Base(folder), 0o777)
}

// beginRun makes a folder that no other run has used. It is private, as the files in it no
// longer have their own folders' protection.
func (t *Tree) beginRun(top string) error {
	all := path.Join(top, walk.Replaced)
	dir, err := t.open(all, makePlainFolder)
	if err != nil {
		return err
	}
	defer dir.Close()
	stamp := t.began.Format("2006-01-02T150405") // FAT has no colon
	for name, n := stamp, 2; ; name, n = fmt.Sprint(stamp, "-", n), n+1 {
		if err := mkdir(dir, name, 0o700); err == nil {
			t.runs[top] = all + "/" + name
			return nil
		} else if err != unix.EEXIST {
			return err
		}
	}
}

// Replaced returns what earlier runs have kept of a name.
func (t *Tree) Replaced(name string) (kept []State) {
	top := t.topOf(compare.Parent(name))
	all := path.Join(top, walk.Replaced)
	runs, _ := walk.Mounted{}.Names(t.path(all))
	for _, run := range runs {
		state, _ := t.look(path.Join(all, run, strings.TrimPrefix(name, top)))
		kept = append(kept, state)
	}
	return slices.DeleteFunc(kept, func(s State) bool { return !s.Exists })
}
