package backup

import (
	"cmp"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/linux/attrs"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/internal/linux/longpath"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
	"golang.org/x/sys/unix"
)

// errRemoved marks an item that its directory has stopped listing since the walk.
var errRemoved = errors.New("removed meanwhile")

// A tree is a side whose files are on disk.
type tree struct {
	*job
	root, prefix string
	// throughLinks reads what a link leads to, as the tool that wrote a plain list may have.
	throughLinks bool
	follows      bool // symbolic links, whatever the walk's options say
	keepsInodes  func() bool
	tickWaits    int           // see lookAgain
	meta         *attrs.Reader // nil unless metadata is wanted
	metaOnOpen   bool          // see readMetaOnOpen
	recount      walk.Recount
	readings     Readings // or nil

	// The walk finds these.
	ours   sync.Map        // the names of the process's own files
	mounts map[string]bool // for each mount point, whether it has anything in it
}

func (j *job) newTree(root string) *tree {
	t := &tree{job: j, root: root, prefix: root, mounts: map[string]bool{}}
	t.keepsInodes = sync.OnceValue(func() bool { return disk.KeepsInodes(root) })
	if !strings.HasSuffix(root, "/") {
		t.prefix += "/"
	}
	j.trees = append(j.trees, t)
	return t
}

func (t *tree) path(name string) string       { return t.prefix + name }
func (*tree) plain() bool                     { return false }
func (*tree) recorded() compare.Algorithms    { return nil }
func (t *tree) identity() string              { return walk.Canonical(t.root) }
func (t *tree) own(i *compare.Item) (is bool) { _, is = t.ours.Load(i.Name); return is }

func (t *tree) items() iter.Seq[*compare.Item] {
	return func(yield func(*compare.Item) bool) {
		var last compare.Item
		for e, data := range t.entries() {
			i := compare.ItemOf(manifest.Entry{Name: e.Rel, Size: e.Size, ModTime: e.ModTime, Meta: data})
			i.Err = e.Err
			t.setKind(i, e.Kind)
			// The root has failed, or a huge directory part of the way through.
			if e.Err != nil && (e.Rel == "" || compare.Compare(i, &last) <= 0) {
				t.fail(&os.PathError{Op: "read", Path: e.Path, Err: e.Err})
				return
			}
			if len(t.mounts) > 0 && path.Base(i.Name) != "lost+found" { // which a blank disk has
				if _, inMount := t.mounts[compare.Parent(i.Name)]; inMount {
					t.mounts[compare.Parent(i.Name)] = true
				}
			}
			if e.Mount {
				t.mounts[i.Name] = false
			}
			if e.Own {
				t.ours.Store(i.Name, true)
			}
			last.Name, last.Kind = i.Name, i.Kind
			if !t.removed(i.Name, cmp.Or(i.Err, data.Failure())) && !yield(i) {
				return
			}
		}
	}
}

func (t *tree) setKind(i *compare.Item, kind walk.Kind) {
	switch kind {
	case walk.Dir:
		i.Kind = manifest.Dir
	case walk.Link:
		i.Kind = manifest.Link
		i.Target, i.Err = longpath.Readlink(t.path(i.Name))
	case walk.Other:
		i.Special = true
	}
}

// removed reports whether an error means only that a name has just gone. One that is
// still listed, and cannot be opened, is damage.
func (t *tree) removed(name string, err error) bool {
	return err != nil && errors.Is(err, fs.ErrNotExist) && t.recount.Removed(t.path(name))
}

func (t *tree) jobFor(name string, by compare.Algorithms) queue.Job {
	job := queue.Job{Path: t.path(name), Algorithms: by, Accept: queue.RegularOnly}
	if t.Walk.Follow || t.follows || t.throughLinks {
		job.Accept = queue.RegularFile
	}
	return job
}

func (t *tree) request(i *compare.Item, by compare.Algorithms) queue.Job {
	if job := t.jobFor(i.Name, by); !t.takeReading(i, job) && !t.recall(i, job) {
		return t.withMeta(t.withMark(job), i)
	}
	return queue.Job{}
}

func (t *tree) receive(i *compare.Item, r *queue.Result) {
	switch {
	case r.Err == nil:
		i.Entry = manifest.Entry{Name: i.Name, Algorithms: r.Algorithms, Digests: r.Digests, Size: r.Size, ModTime: r.ModTime, Meta: i.Meta}
		i.Version = t.versionOf(r)
	case i.Kind == manifest.Link && (errors.Is(r.Err, fs.ErrNotExist) || errors.Is(r.Err, queue.ErrKind) || errors.Is(r.Err, syscall.EISDIR)):
		// It leads to no file, and so stays a link.
	default:
		i.Kind, i.Target, i.Digests = manifest.File, "", nil
		t.failed(i, r.Err)
	}
}

func (t *tree) measure(i *compare.Item) {
	if !i.IsFile() || i.Err != nil || i.Size >= 0 {
		return
	}
	if now, err := stat(t.jobFor(i.Name, nil)); err != nil {
		t.failed(i, err)
	} else {
		i.Size, i.ModTime = now.Size, now.ModTime
	}
}

// failed deals with what was listed as a regular file, and does not behave as one.
func (t *tree) failed(i *compare.Item, err error) {
	var st unix.Stat_t
	switch i.Err = err; {
	case t.removed(i.Name, err):
		i.Err = errRemoved
	case !errors.Is(err, syscall.ELOOP) && !errors.Is(err, queue.ErrKind), longpath.Stat(t.path(i.Name), t.Walk.Follow, &st) != nil:
	case walk.KindOf(st.Mode) == walk.Link || walk.KindOf(st.Mode) == walk.Other:
		*i = compare.Item{Entry: manifest.Entry{Name: i.Name, Size: -1}}
		t.setKind(i, walk.KindOf(st.Mode))
	}
}

// stat returns what a job would say of its file, but for the digests.
func stat(job queue.Job) (queue.Result, error) {
	var st unix.Stat_t
	err := longpath.Stat(job.Path, job.Accept != queue.RegularOnly, &st)
	if err == nil && st.Mode&unix.S_IFMT != unix.S_IFREG {
		err = queue.ErrKind
	}
	return queue.Result{Job: job, Size: st.Size, ModTime: time.Unix(st.Mtim.Unix()), ChangeTime: time.Unix(st.Ctim.Unix()), Inode: st.Ino}, err
}

// emptyAbove returns the nearest directory that is left of a path, if that is below
// the root and empty, with its ctime.
func (t *tree) emptyAbove(name string) (dir string, changed time.Time) {
	var st unix.Stat_t
	for name != "" && longpath.Stat(t.path(name), true, &st) != nil {
		name = compare.Parent(name)
	}
	if name == "" || walk.KindOf(st.Mode) != walk.Dir || !walk.IsEmpty(t.path(name)) {
		return "", time.Time{}
	}
	return name, time.Unix(st.Ctim.Unix())
}
