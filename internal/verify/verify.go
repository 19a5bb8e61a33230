// Package verify checks files against lists. Package listing says which file and
// which algorithm an entry means, and package audit gives the verdict.
package verify

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"

	"github.com/kdigest/kdigest/internal/audit"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/requeue"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// A Check is a request to verify files.
type Check struct {
	Lists listing.Options
	Queue queue.Options
	Dir   string // where names lead from, if not the current directory

	Recursive             bool // a directory stands for the lists in it
	Strict, IgnoreMissing bool
	Exclude               *walk.Filter
	Shard                 walk.Shard
	Only                  []string // if any, the names to verify
	PartSize              int64    // if not 0, that of every ETag

	Report Reporter
	// Total, if set, is given a way to learn how many bytes the lists name.
	Total func(func() (bytes int64, known bool))
}

// A Reporter is told what a check finds, in the order of the lists.
type Reporter interface {
	File(*Verdict)
	// Problem is for a line that gave no entry, or one that cannot be checked.
	Problem(*List, *manifest.Problem)
	Note(listing.Note)
	// Flaw is for what makes a bag invalid, though its files may match.
	Flaw(string)
	End(*List)
}

// A Verdict is that on one file. It lasts only as long as the call that it is for.
type Verdict struct {
	audit.Finding
	List         *List
	Listed, File *audit.Item // what was expected, and what was read
	Path         string
	// Stream is set if the file could be read only once, and so by one algorithm.
	Stream bool
	// Tolerated is set for a file that no list covers, if that is no failure.
	Tolerated bool
	Composite Composite
}

// A List is one that is being checked. But for its name, its fields are final only
// at its end.
type List struct {
	Name     string // "-" for standard input
	Err      error  // why it cannot be relied on
	Signed   bool
	Snapshot bool
	Warnings []string
	Guess    *listing.Guess

	source   *listing.List
	dir      listing.Dir
	resolver *listing.Resolver
	tally    audit.Tally
	packed   *listing.Note // what to say if its one file does not match, as that is compressed

	// These are for a list in a delivery, whose end comes before its files.
	partial   bool
	firstLine int             // how many lines the lists before it have
	doubts    map[string]bool // names that must not be passed over as absent
	bag       *bag
	payload   bool // it is one of that bag's payload manifests
}

func (l *List) doubt(name string) {
	if l.doubts == nil {
		l.doubts = map[string]bool{}
	}
	l.doubts[name] = true
}

// A claim is what one list says of a file.
type claim struct {
	list   *List
	listed audit.Item
}

// The errors of a list that has entries, of which none was verified.
var (
	errNoneExists = errors.New("no file was verified: none of them exists")
	errNoneChosen = errors.New("no file was verified: --shard or --exclude left none")
)

var errNotFetched = fmt.Errorf("it is only in fetch.txt: %w", fs.ErrNotExist)

// A step is one thing to report. Unless it is one of the first few, it is a file.
type step struct {
	list  *List
	notes []listing.Note

	end     bool
	aside   bool // there are only the notes
	problem *manifest.Problem
	flaw    string
	weigh   *bag // whose payload has all gone by

	listed, file    audit.Item
	others          []claim   // on the same file
	job             queue.Job // without its algorithms, unless it has yet to run
	payloadOf       *bag
	reading, partOf reading // a composite entry has the first, and each of its jobs the second

	stream     bool // the file can be read only once
	literal    bool // its name can mean no other file
	outside    bool // its name leaves the directory
	doubt      bool // it was not found, yet may be there
	unopenable bool
	excluded   bool
	unlisted   bool // no list has it
	tolerated  bool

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
func (s *step) claims(yield func(*List, *audit.Item) bool) {
	for n, going := 0, yield(s.list, &s.listed); going && n < len(s.others); n++ {
		going = yield(s.others[n].list, &s.others[n].listed)
	}
}

// A checker is a Check under way.
type checker struct {
	Check
	ctx  context.Context
	fail context.CancelCauseFunc
	disk listing.Disk
}

func (c Check) start(ctx context.Context) *checker {
	k := &checker{Check: c}
	k.ctx, k.fail = context.WithCancelCause(ctx)
	return k
}

// run reads the steps' files and reports on them. Most are found and match at the
// first try, so a name is resolved, and another algorithm tried, only after a failure.
func (k *checker) run(jobs iter.Seq2[queue.Job, ticket]) error {
	defer k.fail(nil)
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
	var verdict Verdict
	for s := range k.readComposites(again(k.settleAlgorithm).Over(k.ctx, again(k.resolver()).Over(k.ctx, steps))) {
		if err := k.report(s, &verdict); err != nil {
			return err
		}
	}
	return context.Cause(k.ctx)
}

func (s *step) take(r *queue.Result) {
	s.job = queue.Job{Path: r.Path, File: r.File, Accept: r.Accept, Extra: r.Extra}
	s.file.Name, s.file.Algorithms, s.file.Digests, s.file.Err = s.listed.Name, r.Algorithms, r.Digests, r.Err
	s.file.Size, s.file.ModTime = r.Size, r.ModTime
}

// settleAlgorithm returns a job if the file was read by a guess that has been ruled out.
func (k *checker) settleAlgorithm(s *step) queue.Job {
	if s.stream || s.file.Digests == nil || !s.listed.Guessed && s.others == nil {
		return queue.Job{}
	}
	var by audit.Algorithms
	var job queue.Job
	for l, listed := range s.claims {
		again, notes := l.Guess.Review(k.ctx, listed, &s.file, s.job, k.Queue)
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
