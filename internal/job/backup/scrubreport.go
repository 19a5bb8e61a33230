package backup

import (
	"iter"
	"slices"
	"sync"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
)

// A backlog has the names whose findings a scrub is yet to report. Files finish in any
// order, and findings are told in the order of their names, once in a run. One goroutine at
// a time may use it, beside those that call untold.
type backlog struct {
	mu    sync.Mutex
	known *knowledge
	names []string
	// changed has those whose files have been touched since, and are not read yet.
	changed map[string]bool
	told    []string // by this segment
	earlier []string // by those before it, sorted
}

// restart takes the problems that stand under a version of the snapshot.
func (b *backlog) restart(known *knowledge, names []string, changed map[string]bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.earlier, b.told = append(b.earlier, b.told...), nil
	slices.Sort(b.earlier)
	b.known, b.names, b.changed = known, names, changed
}

// add takes a name whose finding is up to date.
func (b *backlog) add(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.names = append(b.names, name)
	delete(b.changed, name)
}

// outOfDate is what is left of a verdict whose file has been touched.
func outOfDate(f history.Finding) history.Finding {
	if f.Status == compare.Unreadable {
		f.Detail = ""
	}
	f.Status, f.Version = compare.Suspect, 0
	return f
}

// verdicts yields those on some names, as far as they still have any.
func (b *backlog) verdicts(names []string) iter.Seq[compare.Finding] {
	return func(yield func(compare.Finding) bool) {
		for _, name := range names {
			b.mu.Lock()
			f, has := b.known.findingOn(name)
			if b.changed[name] {
				f = outOfDate(f)
			}
			_, told := slices.BinarySearch(b.earlier, name)
			if b.mu.Unlock(); has && !told && !yield(f.Verdict(name)) {
				return
			}
		}
	}
}

// waiting returns the names in order, until the next change.
func (b *backlog) waiting() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	slices.Sort(b.names)
	b.names = slices.Compact(b.names)
	return b.names
}

// untold is for any goroutine.
func (b *backlog) untold(yield func(compare.Finding) bool) {
	b.mu.Lock()
	names := slices.Clone(b.names)
	b.mu.Unlock()
	slices.Sort(names)
	b.verdicts(slices.Compact(names))(yield)
}

// tellBefore reports the findings before a name, but for changes that may yet turn out to be
// too many, or to fill a folder.
func (b *backlog) tellBefore(limit string, report func(compare.Finding)) {
	names := b.waiting()
	end, _ := slices.BinarySearch(names, limit)
	var left, told []string
	for f := range b.verdicts(names[:end]) {
		if f.Status == compare.Modified || f.Doubt == compare.TooMany {
			left = append(left, f.Name)
		} else {
			told = append(told, f.Name)
			report(f)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.names, b.told = append(left, names[end:]...), append(b.told, told...)
}

// modified returns the names that wait only in case they are too many.
func (b *backlog) modified() (names []string) {
	for f := range b.verdicts(b.waiting()) {
		if f.Status == compare.Modified {
			names = append(names, f.Name)
		}
	}
	return names
}

// tellRest ends a run.
func (b *backlog) tellRest(report func(compare.Finding)) {
	names := b.waiting()
	if len(names) == 0 {
		return
	}
	folders := b.known.findHeldFolders(func(yield func(string) bool) {
		for f := range b.verdicts(names) {
			if f.Doubt == compare.TooMany && !yield(f.Name) {
				return
			}
		}
	})
	for f := range b.verdicts(names) {
		if f, tell := folders.reword(f); tell {
			report(f)
		}
	}
}

// hasProblem reports whether the run has told of one, or will.
func (b *backlog) hasProblem() bool {
	for f := range b.verdicts(b.waiting()) {
		if f.Status != compare.Modified {
			return true
		}
	}
	return len(b.told)+len(b.earlier) > 0
}

// expire rewrites the findings that are still out of date, and returns how many there are.
func (b *backlog) expire() (n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for name := range b.changed {
		if f, has := b.known.findingOn(name); has {
			b.known.set(name, outOfDate(f))
			n++
		}
	}
	return n
}
