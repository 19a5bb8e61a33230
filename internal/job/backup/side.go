package backup

import (
	"fmt"
	"io"
	"iter"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/internal/linux/replace"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// A side is one of the two things that are compared: a tree, a list or an archive.
type side interface {
	// items yields what it has, in order. It fails the job if it cannot finish.
	items() iter.Seq[*compare.Item]
	// plain reports whether it knows nothing of links, directories and times.
	plain() bool
	// recorded returns the algorithms of its digests, or nil if it can compute any.
	recorded() compare.Algorithms
	// measure brings an item up to date, as far as that goes without reading it.
	measure(*compare.Item)
	// request returns a job that reads an item, or an empty one if that is not needed.
	request(*compare.Item, compare.Algorithms) queue.Job
	// receive takes that job's result.
	receive(*compare.Item, *queue.Result)
	// own reports whether an item is the process's own output or input.
	own(*compare.Item) bool
	// identity ties a journal to the side.
	identity() string
}

// A list is a side whose digests are written down.
type list struct {
	*listing.Sorted
	job   *job
	guess *listing.Guess
	below string // the folder that it stands for, with a slash, if not its root
}

func (j *job) openList(name string) (*list, error) { return j.openListOn(name, nil) }

// openListOn takes the list's bytes from a stream, if there is one.
func (j *job) openListOn(name string, stream io.ReadCloser) (_ *list, err error) {
	var sorted *listing.Sorted
	if stream != nil {
		sorted, err = listing.OpenSortedStream(name, stream, j.Lists)
	} else {
		sorted, err = listing.OpenSorted(name, j.Lists)
	}
	if err != nil {
		return nil, err
	}
	return &list{Sorted: sorted, job: j, guess: listing.NewGuess(name, j.Lists)}, nil
}

func (l *list) items() iter.Seq[*compare.Item] {
	return func(yield func(*compare.Item) bool) {
		links := relinker{l.below, l.job.Walk.Exclude.Matcher(), map[string]string{}}
		for i := range l.chosen(l.job.Walk.Exclude, l.job.fail) {
			links.relink(i)
			if l.measure(i); !yield(i) {
				return
			}
		}
	}
}

// chosen yields the entries that are inside its folder and not excluded.
func (l *list) chosen(filter *walk.Filter, fail func(error)) iter.Seq[*compare.Item] {
	return func(yield func(*compare.Item) bool) {
		exclude := filter.Matcher()
		for i := range l.Items(fail) {
			var inside bool
			if i.Name, inside = strings.CutPrefix(i.Name, l.below); inside && !exclude.Excludes(i.Name, i.Kind == manifest.Dir) && !yield(i) {
				return
			}
		}
	}
}

// narrow makes the list stand for one of its folders, and reports whether that has anything.
func (l *list) narrow(folder string) bool {
	l.below = folder + "/"
	for range l.items() {
		return true
	}
	return false
}

// misguessed reports whether some entries were stored under an algorithm that has since been ruled out.
func (l *list) misguessed(stored *compare.Store) bool {
	if len(l.guess.Settled()) == 0 {
		return false
	}
	for i := range stored.Items() {
		if first := i.Algorithms; l.guess.Apply(i) && i.Algorithms[0].Name() != first[0].Name() {
			return true
		}
	}
	return false
}

func (l *list) plain() bool                                       { return !l.Snapshot }
func (l *list) recorded() compare.Algorithms                      { return l.Algorithms }
func (l *list) measure(i *compare.Item)                           { l.guess.Apply(i) }
func (*list) request(*compare.Item, compare.Algorithms) queue.Job { return queue.Job{} }
func (*list) receive(*compare.Item, *queue.Result)                {}
func (*list) own(*compare.Item) bool                              { return false }

func (l *list) identity() string {
	if l.Info() == nil && l.History() == nil {
		return "a stream"
	}
	return walk.Canonical(l.Name)
}

// warn tells of what does not keep the list from being used.
func (l *list) warn() {
	if l.Skipped > 0 {
		l.job.Warn(l.Name, fmt.Sprintf("lines skipped, as they are not checksums: %d", l.Skipped))
	}
	if l.Signed {
		l.job.Warn(l.Name, "the signature was not checked")
	}
	for _, warning := range l.Warnings {
		l.job.Warn(l.Name, warning)
	}
}

// copies returns a test of whether a file that the list lacks is the list itself,
// copied along with the tree, or its history, or one of its working files.
func (l *list) copies(t *tree) func(*compare.Item) bool {
	own := path.Base(replace.Resolve(l.Name))
	return func(i *compare.Item) bool {
		name := path.Base(i.Name)
		switch {
		case l.History() != nil:
			return l.History().Ignores(i.Name)
		case l.Info() == nil:
			return false
		case l.Snapshot && strings.Contains("/"+i.Name+"/", "/"+own+history.Suffix+"/"):
			return true
		case !i.IsFile() || i.Err != nil:
			return false
		case l.Snapshot && strings.HasPrefix(name, own+workingInfix):
			return true
		}
		now := *i
		if t.measure(&now); now.Err != nil || now.Size != l.Info().Size() && name != own {
			return false
		}
		file, err := os.OpenFile(t.path(i.Name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return false
		}
		defer file.Close()
		if l.Snapshot && name == own { // perhaps from before the last update
			return manifest.BeginsSnapshot(file)
		}
		return l.HasContent(file)
	}
}
