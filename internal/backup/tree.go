package backup

import (
	"iter"
	"os"
	"path/filepath"
	"time"

	"github.com/kdigest/kdigest/internal/audit"
	"github.com/kdigest/kdigest/internal/longpath"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
	"golang.org/x/sys/unix"
)

// tree yields what is below a directory, without sizes, times or digests.
func (j *job) tree(root string) iter.Seq[*audit.Item] {
	return func(yield func(*audit.Item) bool) {
		var last audit.Item
		for e := range walk.Walk(root, j.Walk) {
			i := &audit.Item{Entry: manifest.Entry{Name: e.Rel, Size: -1}, Path: e.Path, Err: e.Err, Special: e.Kind == walk.Other}
			switch e.Kind {
			case walk.Dir:
				i.Kind = manifest.Dir
			case walk.Link:
				i.Kind = manifest.Link
				i.Target, i.Err = longpath.Readlink(e.Path)
			}
			// The root has failed, or a huge directory part of the way through.
			if e.Err != nil && (e.Rel == "" || audit.Compare(i, &last) <= 0) {
				j.fail(&os.PathError{Op: "read", Path: e.Path, Err: e.Err})
				return
			}
			last.Name, last.Kind = i.Name, i.Kind
			if !yield(i) {
				return
			}
		}
	}
}

// stat returns what hashing an item would say of it, but for the digests.
func (j *job) stat(i *audit.Item) (queue.Result, error) {
	var st unix.Stat_t
	job := j.jobFor(i)
	err := longpath.Stat(i.Path, job.Accept != queue.RegularOnly, &st)
	if err == nil && st.Mode&unix.S_IFMT != unix.S_IFREG {
		err = queue.ErrKind
	}
	return queue.Result{Job: job, Size: st.Size, ModTime: time.Unix(st.Mtim.Unix()), ChangeTime: time.Unix(st.Ctim.Unix()), Inode: st.Ino}, err
}

// measure fills in the size and time of a file on disk, or its error.
func (j *job) measure(i *audit.Item) {
	if i.Path != "" && i.Err == nil {
		now, err := j.stat(i)
		i.Size, i.ModTime, i.Err = now.Size, now.ModTime, err
	}
}

// canonical returns the name of a path that is the same from any directory.
func canonical(path string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		path = real
	}
	if whole, err := filepath.Abs(path); err == nil {
		path = whole
	}
	return path
}
