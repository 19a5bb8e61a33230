// Package gitid computes the ID that Git gives a directory's tree.
package gitid

import (
	"cmp"
	"context"
	"errors"
	"hash"
	"io/fs"
	"iter"
	"strconv"
	"strings"
	"syscall"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/internal/linux/longpath"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/queue"
)

// Repository is the name that is left out at any depth.
const Repository = ".git"

// A Request is for one tree.
type Request struct {
	Root      string
	Algorithm *digest.Algorithm
	Walk      walk.Options
	Queue     queue.Options
}

// A Tree is the outcome. It has an ID or an Err.
type Tree struct {
	ID  []byte
	Err *fs.PathError // the first thing in it that could not be read
	// Own is a file that was left out for being marked in the walk's options, if any.
	Own string
	// DoubtfulModes is set if every file is executable, where the mount may be the cause.
	DoubtfulModes bool
}

// A leaf is what travels through the queue with a file or a link.
type leaf struct {
	name string // below the root
	link bool
	err  error
}

// Run's error is the queue's.
func (r Request) Run(ctx context.Context) (t Tree, err error) {
	h, err := digest.Builtin(r.Algorithm.Name()).New()
	if err != nil {
		return t, err
	}
	b := builder{hash: h, open: make([]directory, 1)}
	r.Queue.Stable = true
	var own string
	for result, err := range queue.RunTagged(ctx, r.leaves(&own), r.Queue) {
		if err != nil {
			return t, err
		}
		if err := b.take(&result); err != nil {
			if inner, ok := errors.AsType[*fs.PathError](err); ok {
				err = inner.Err
			}
			return Tree{Err: &fs.PathError{Op: "read", Path: result.Path, Err: err}}, nil
		}
	}
	b.moveTo("")
	doubtful := b.hasExecutable && !b.hasPlain && disk.PolicyAt(r.Root).InventsModes
	return Tree{ID: b.object("tree", b.open[0].entries), Own: own, DoubtfulModes: doubtful}, nil
}

// leaves yields them in Git's order, which is the walk's. Git too passes over FIFOs,
// sockets and devices.
func (r Request) leaves(own *string) iter.Seq2[queue.Job, leaf] {
	algorithms := []*digest.Algorithm{r.Algorithm}
	r.Walk.Exclude = r.Walk.Exclude.Below(r.Root).And(Repository)
	return func(yield func(queue.Job, leaf) bool) {
		for e := range walk.Walk(r.Root, r.Walk) {
			job := queue.Job{Path: e.Path}
			switch {
			case e.Err != nil || e.Kind == walk.Link:
			case e.Own:
				*own = e.Path
				continue
			case e.Kind == walk.File:
				job = AsBlob(queue.Job{Path: e.Path, Algorithms: algorithms, Accept: queue.RegularOnly})
			default:
				continue
			}
			if !yield(job, leaf{e.Rel, e.Kind == walk.Link, e.Err}) {
				return
			}
		}
	}
}

func header(kind string, size int64) []byte {
	b := append(append(make([]byte, 0, 16), kind...), ' ')
	return append(strconv.AppendInt(b, size, 10), 0)
}

// A builder holds the directories above the last leaf. One is opened only by a leaf in
// it, which leaves the empty ones out.
type builder struct {
	hash hash.Hash
	open []directory // from the root down

	hasExecutable, hasPlain bool
}

type directory struct {
	prefix  string // "" or ending in a slash
	entries []byte
}

func (b *builder) take(r *queue.Tagged[leaf]) error {
	// SMB may list a link as a regular file.
	if r.Tag.err == nil && (r.Tag.link || errors.Is(r.Err, syscall.ELOOP)) {
		target, err := longpath.Readlink(r.Path)
		b.add("120000", r.Tag.name, b.object("blob", []byte(target)))
		return err
	}
	if err := cmp.Or(r.Tag.err, r.Err); err != nil {
		return err
	}
	mode := "100644"
	if r.Perm&0o100 != 0 {
		mode, b.hasExecutable = "100755", true
	} else {
		b.hasPlain = true
	}
	b.add(mode, r.Tag.name, r.Digests[0])
	return nil
}

func (b *builder) add(mode, name string, id []byte) {
	b.moveTo(name[:strings.LastIndexByte(name, '/')+1])
	b.top().add(mode, name, id)
}

func (b *builder) top() *directory { return &b.open[len(b.open)-1] }

func (d *directory) add(mode, name string, id []byte) {
	d.entries = append(append(append(d.entries, mode...), ' '), name[len(d.prefix):]...)
	d.entries = append(append(d.entries, 0), id...)
}

// moveTo closes and opens directories until the innermost has that prefix.
func (b *builder) moveTo(prefix string) {
	for !strings.HasPrefix(prefix, b.top().prefix) {
		done := *b.top()
		*b.top(), b.open = directory{}, b.open[:len(b.open)-1]
		b.top().add("40000", done.prefix[:len(done.prefix)-1], b.object("tree", done.entries))
	}
	for at := len(b.top().prefix); at < len(prefix); {
		at += strings.IndexByte(prefix[at:], '/') + 1
		b.open = append(b.open, directory{prefix: prefix[:at]})
	}
}

func (b *builder) object(kind string, content []byte) []byte {
	b.hash.Reset()
	b.hash.Write(header(kind, int64(len(content))))
	b.hash.Write(content)
	return b.hash.Sum(nil)
}

// AsBlob returns a job that gives a file's ID.
func AsBlob(job queue.Job) queue.Job {
	job.Prefix, job.OneVersion = func(size int64) []byte { return header("blob", size) }, true
	return job
}
