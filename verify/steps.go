package verify

import (
	"context"
	"fmt"
	"io/fs"
	"iter"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/compare/requeue"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// A check is a stream of steps. The feeder makes them from lists, the queue reads their files,
// and the few that fail go through further queues before they are reported.

// A claim is what one list says of a file.
type claim struct {
	list   *List
	listed compare.Item
}

var errNotFetched = fmt.Errorf("it is only in fetch.txt: %w", fs.ErrNotExist)

// A stepKind is what a step has to report.
type stepKind uint8

const (
	listedFile    stepKind = iota
	unlistedFile           // in a delivery
	toleratedFile          // likewise, where that is no failure
	outsideName            // an entry whose name leaves the directory
	badLine
	bagFlaw
	onlyNotes
	endOfPayload // all of payloadOf has gone by
	endOfList
)

// A step is one thing to report.
type step struct {
	kind    stepKind
	list    *List
	notes   []listing.Note
	problem *manifest.Problem // of a badLine
	flaw    string            // of a bagFlaw

	listed, file    compare.Item
	others          []claim   // on the same file
	job             queue.Job // without its algorithms, unless it has yet to run
	payloadOf       *bag
	reading, partOf reading // a composite entry has the first, and each of its jobs the second

	stream     bool // the file can be read only once
	hashed     bool // it is an archive's, and no job can read it
	literal    bool // its name can mean no other file
	doubt      bool // it was not found, yet may be there
	unopenable bool

	doubtfulModes bool // of a tree
}

// A ticket is a step on its way through the queue. The usual one needs few of a
// step's fields, and whatever crosses between cores is dear.
type ticket struct {
	step *step // if it is any other

	list    *List
	entry   manifest.Entry
	literal bool
}

// claims yields each list that names the step's file, with its entry.
func (s *step) claims(yield func(*List, *compare.Item) bool) {
	for n, going := 0, yield(s.list, &s.listed); going && n < len(s.others); n++ {
		going = yield(s.others[n].list, &s.others[n].listed)
	}
}

// A checker is a check under way.
type checker struct {
	Options
	listOptions listing.Options
	exclude     *walk.Filter
	disk        listing.Disk

	ctx     context.Context
	fail    context.CancelCauseFunc
	yield   func(Finding, error) bool
	stopped bool // by yield
	tally   compare.Tally
}

func newChecker(options Options) (k *checker, err error) {
	k = &checker{Options: options, tally: compare.Tally{Verifying: true}}
	k.listOptions = listing.Options{Options: options.List, Prefix: listing.NewPrefix(options.StripPrefix), Instead: options.ReadList}
	k.listOptions.Composites, k.listOptions.SizeOf = true, nil
	if options.Shards > 0 && (options.Shard < 1 || options.Shard > options.Shards) {
		return k, fmt.Errorf("there is no shard %d of %d", options.Shard, options.Shards)
	}
	k.exclude, err = walk.NewFilter(options.Exclude)
	return k, err
}

func (k *checker) walkOptions(root string) walk.Options {
	return walk.Options{Exclude: k.exclude.Below(root), Disk: disk.Kind(k.Queue.Disk)}
}

// check yields what a job finds, and then its error.
func check(ctx context.Context, options Options, job func(*checker) error) iter.Seq2[Finding, error] {
	return func(yield func(Finding, error) bool) {
		k, err := newChecker(options)
		k.yield = yield
		k.ctx, k.fail = context.WithCancelCause(ctx)
		defer k.fail(nil)
		if err == nil {
			err = job(k)
		}
		if err == nil && k.tally.Vacuous() {
			err = ErrNothing
		}
		if err != nil {
			k.trouble(nil, err)
		}
	}
}

// run reads the steps' files and reports on them. Most are found and match at the
// first try, so a name is resolved, and another algorithm tried, only after a failure.
func (k *checker) run(jobs iter.Seq2[queue.Job, ticket]) error {
	steps := func(yield func(*step) bool) {
		var usual step
		for r, err := range queue.RunTagged(k.ctx, jobs, k.Queue) {
			if err != nil {
				k.fail(err)
				return
			}
			s := r.Tag.step
			if s == nil {
				s, usual = &usual, step{list: r.Tag.list, literal: r.Tag.literal}
				s.listed.Entry = r.Tag.entry
			}
			if r.Algorithms != nil {
				s.take(&r.Result)
			}
			if !yield(s) {
				return
			}
		}
	}
	again := func(job func(*step) queue.Job) requeue.Pass[step] {
		return requeue.Pass[step]{Job: job, Done: (*step).take, Fail: k.fail, Options: k.Queue}
	}
	for s := range k.readComposites(again(k.settleAlgorithm).Over(k.ctx, again(k.resolver()).Over(k.ctx, steps))) {
		if err := k.report(s); err != nil {
			k.fail(err)
		}
		if k.ctx.Err() != nil {
			break
		}
	}
	return context.Cause(k.ctx)
}

func (s *step) take(r *queue.Result) {
	s.job = queue.Job{Path: r.Path, File: r.File, Accept: r.Accept, Range: r.Range}
	s.file.Name, s.file.Algorithms, s.file.Digests, s.file.Err = s.listed.Name, r.Algorithms, r.Digests, r.Err
	s.file.Size, s.file.ModTime = r.Size, r.ModTime
}

// settleAlgorithm returns a job if the file was read by a guess that has been ruled out.
func (k *checker) settleAlgorithm(s *step) queue.Job {
	if s.stream || s.hashed || s.file.Digests == nil || !s.listed.Guessed && s.others == nil {
		return queue.Job{}
	}
	var by compare.Algorithms
	var job queue.Job
	for l, listed := range s.claims {
		again, notes := l.guess.Review(k.ctx, listed, &s.file, s.job, k.Queue)
		s.notes = append(s.notes, notes...)
		if by = by.With(listed.Algorithms...); again.Algorithms != nil {
			job = again
		}
	}
	if job.Algorithms != nil {
		job.Algorithms = by
	}
	return job
}
