package verify

import (
	"cmp"
	"os"
	"path"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/listing/ascmhl"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// This file turns lists into steps, on the queue's feeder.

// lists verifies what they name. Its error means that the check is not complete,
// for a reason that is no one list's.
func (k *checker) lists(lists []string) error {
	choice := k.choice()
	err := k.run(func(yield func(queue.Job, ticket) bool) {
		for _, name := range lists {
			if root, isHistory := ascmhl.RootOf(walk.Mounted{}, name); isHistory && k.Dir == "" && walk.Exists(name) {
				name = root
			}
			if name != "-" && (k.Recursive && walk.IsDir(name) || listing.IsDelivery(name) && !k.readsHistoryElsewhere(name)) {
				if !k.deliver(name, nil, choice, yield) {
					return
				}
				continue
			}
			if a := k.openArchive(name); a != nil {
				going := k.deliver(name, a, choice, yield)
				if a.Close(); !going {
					return
				}
				continue
			}
			if k.readsHistoryElsewhere(name) {
				name += "/" + ascmhl.FolderName
			}
			l, dir := &List{Name: name}, cmp.Or(k.Dir, listing.Home(name))
			if k.Recursive && name != "-" {
				dir = path.Dir(name)
			}
			if !k.readList(l, dir, choice, yield) || !yield(queue.Job{}, ticket{step: &step{list: l, kind: endOfList}}) {
				return
			}
		}
	})
	if err != nil {
		return err
	}
	return cmp.Or(k.listOptions.Prefix.Err(), choice.err())
}

// readsHistoryElsewhere reports whether an operand is a folder whose history is to be held against another.
func (k *checker) readsHistoryElsewhere(name string) bool {
	return k.Dir != "" && walk.IsDir(name+"/"+ascmhl.FolderName)
}

func (k *checker) file(name string, expected manifest.Entry, part *queue.Range) error {
	l := &List{Name: name, guess: listing.NewGuess(name, k.listOptions), dir: k.disk.Dir(k.Dir)}
	expected.Name = name
	job := queue.Job{Path: l.dir.Path(name), Algorithms: expected.Algorithms, Range: part}
	if name == "-" {
		job.File = os.Stdin
	}
	info, err := os.Stat(job.Path)
	stored := name != "-" && err == nil && (info.Mode().IsRegular() || info.Mode().Type() == os.ModeDevice)
	file := &step{list: l, listed: compare.Item{Entry: expected}, literal: true, stream: !stored}
	if expected.Claim.Composite() {
		job = file.locate(job)
	}
	return k.run(func(yield func(queue.Job, ticket) bool) {
		_ = yield(job, ticket{step: file}) && yield(queue.Job{}, ticket{step: &step{list: l, kind: endOfList}})
	})
}

// open readies a list whose names lead from a directory.
func (k *checker) open(l *List, dir listing.Dir, options listing.Options) (r *listing.Reading, ok bool) {
	l.guess, l.dir = listing.NewGuess(l.Name, options), dir
	if l.source, l.Err = listing.Open(l.Name, options.In(l.dir)); l.Err != nil {
		return nil, false
	}
	l.resolver = l.source.Resolver(l.dir, k.Strict)
	return l.source.Read(), true
}

// readList reports whether the run goes on.
func (k *checker) readList(l *List, dir string, choice *choice, yield func(queue.Job, ticket) bool) bool {
	r, ok := k.open(l, k.disk.Dir(dir), k.listOptions)
	if !ok {
		return true
	}
	for e, problem := range r.All() {
		listed := compare.Item{Entry: e}
		relative, inside := l.dir.Holds(e.Name)
		job, t := queue.Job{Accept: queue.StoredFile}, ticket{list: l, literal: r.IsSnapshot() || e.Beside}
		switch {
		case problem != nil:
			t.step = &step{kind: badLine, list: l, problem: problem}
		case e.Kind != manifest.File || !choice.has(e.Name, relative):
			continue
		case !inside && !e.Beside:
			t.step = &step{list: l, listed: listed, literal: t.literal, kind: outsideName}
		case e.Name == "-" && l.Name != "-" && !t.literal && (e.Claim == nil || e.Claim.ETag):
			job, t.step = queue.Job{Path: e.Name, File: os.Stdin, Algorithms: e.Algorithms}, &step{list: l, listed: listed, stream: true}
		default:
			l.guess.Apply(&listed)
			job.Path, job.Algorithms, t.entry = l.dir.Path(e.Name), listed.Algorithms, listed.Entry
			if e.Beside {
				job.Path = k.besidePath(l, e.Name)
			}
		}
		if job.Algorithms != nil && e.Claim.Composite() {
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
