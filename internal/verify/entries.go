package verify

import (
	"cmp"
	"context"
	"os"
	"path"
	"sync"

	"github.com/kdigest/kdigest/internal/audit"
	"github.com/kdigest/kdigest/internal/extra"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/mhl"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// This file turns lists into steps, on the queue's feeder.

// Run verifies what the lists name. Its error means that the check is not complete,
// for a reason that is no one list's.
func (c Check) Run(ctx context.Context, lists []string) error {
	k, choice := c.start(ctx), c.choice()
	if c.Total != nil {
		c.Total(sync.OnceValues(func() (int64, bool) { return c.listedBytes(lists) }))
	}
	err := k.run(func(yield func(queue.Job, ticket) bool) {
		for _, name := range lists {
			if root, isHistory := mhl.RootOf(name); isHistory && c.Dir == "" && walk.Exists(name) {
				name = root
			}
			if name != "-" && (c.Recursive && walk.IsDir(name) || listing.IsDelivery(name) && !c.readsHistoryElsewhere(name)) {
				if !k.deliver(name, choice, yield) {
					return
				}
				continue
			}
			if c.readsHistoryElsewhere(name) {
				name += "/" + mhl.FolderName
			}
			l, dir := &List{Name: name}, cmp.Or(c.Dir, listing.Home(name))
			if c.Recursive && name != "-" {
				dir = path.Dir(name)
			}
			if !k.readList(l, dir, choice, yield) || !yield(queue.Job{}, ticket{step: &step{list: l, end: true}}) {
				return
			}
		}
	})
	if err != nil {
		return err
	}
	return cmp.Or(c.Lists.Prefix.Err(), choice.err())
}

// readsHistoryElsewhere reports whether an operand is a folder whose history is to be held against another.
func (c Check) readsHistoryElsewhere(name string) bool {
	return c.Dir != "" && walk.IsDir(name+"/"+mhl.FolderName)
}

// Expect verifies one file against a digest, or the part of it that a job is to take.
func (c Check) Expect(ctx context.Context, name string, expected manifest.Entry, part *extra.Job) error {
	k := c.start(ctx)
	l := &List{Name: name, Guess: listing.NewGuess(name, c.Lists), dir: k.disk.Dir(c.Dir)}
	expected.Name = name
	job := queue.Job{Path: l.dir.Path(name), Algorithms: expected.Algorithms, Extra: part}
	if name == "-" {
		job.File = os.Stdin
	}
	info, err := os.Stat(job.Path)
	stored := name != "-" && err == nil && (info.Mode().IsRegular() || info.Mode().Type() == os.ModeDevice)
	file := &step{list: l, listed: audit.Item{Entry: expected}, literal: true, stream: !stored}
	if expected.Extra.Composite() {
		job = file.locate(job)
	}
	return k.run(func(yield func(queue.Job, ticket) bool) {
		_ = yield(job, ticket{step: file}) && yield(queue.Job{}, ticket{step: &step{list: l, end: true}})
	})
}

// open readies a list whose names lead from a directory.
func (k *checker) open(l *List, dir listing.Dir, options listing.Options) (r *listing.Reading, ok bool) {
	l.Guess, l.dir = listing.NewGuess(l.Name, options), dir
	if l.source, l.Err = listing.Open(l.Name, options.In(l.dir)); l.Err != nil {
		return nil, false
	}
	l.resolver = l.source.Resolver(l.dir, k.Strict)
	return l.source.Read(), true
}

func (l *List) finish(r *listing.Reading) {
	l.Err, l.Signed, l.Snapshot, l.Warnings = r.Err(), r.Signed(), r.IsSnapshot(), r.Warnings()
}

// readList reports whether the run goes on.
func (k *checker) readList(l *List, dir string, choice *choice, yield func(queue.Job, ticket) bool) bool {
	r, ok := k.open(l, k.disk.Dir(dir), k.Lists)
	if !ok {
		return true
	}
	for e, problem := range r.All() {
		listed := audit.Item{Entry: e}
		relative, inside := l.dir.Holds(e.Name)
		job, t := queue.Job{Accept: queue.StoredFile}, ticket{list: l, literal: r.IsSnapshot() || e.Beside}
		switch {
		case problem != nil:
			t.step = &step{list: l, problem: problem}
		case e.Kind != manifest.File || !choice.has(e.Name, relative):
			continue
		case !inside && !e.Beside:
			t.step = &step{list: l, listed: listed, literal: t.literal, outside: true}
		case e.Name == "-" && l.Name != "-" && !t.literal && (e.Extra == nil || e.Extra.ETag):
			job, t.step = queue.Job{Path: e.Name, File: os.Stdin, Algorithms: e.Algorithms}, &step{list: l, listed: listed, stream: true}
		default:
			l.Guess.Apply(&listed)
			job.Path, job.Algorithms, t.entry = l.dir.Path(e.Name), listed.Algorithms, listed.Entry
			if e.Beside {
				job.Path = k.besidePath(l, e.Name)
			}
		}
		if job.Algorithms != nil && e.Extra.Composite() {
			t.step = &step{list: l, listed: listed, literal: t.literal, stream: job.File != nil}
			job = t.step.locate(job)
		}
		if !yield(job, t) {
			return false
		}
	}
	l.finish(r)
	return true
}
