package compare

import "github.com/kdigest/kdigest/manifest"

// The exit statuses.
const (
	Passed  = 0
	Differs = 1 // a file differed or could not be read
	Trouble = 2 // the job could not be done as asked
)

// A Tally is what a run has found so far, and so its exit status.
type Tally struct {
	// Verifying is set for a run that passes only if it has compared a file.
	Verifying bool
	// Editable is set for a run over a tree that may have been edited since it was recorded.
	Editable bool

	ok       int // the usual status, kept out of the map
	counts   map[Status]int
	verified bool
	status   int
}

// Add counts a finding.
func (t *Tally) Add(f Finding) {
	if t.Fails(f.Status) && !f.Allowed {
		t.Fail(Differs)
	}
	if f.Status == OK {
		t.ok++
		t.verified = t.verified || f.Kind == manifest.File
		return
	}
	t.verified = t.verified || f.Allowed && f.Status == Moved
	t.count(f.Status, max(f.Files, 1))
}

// Tolerate counts a finding that does not keep this run from passing.
func (t *Tally) Tolerate(s Status) { t.count(s, 1) }

func (t *Tally) count(s Status, n int) {
	if t.counts == nil {
		t.counts = map[Status]int{}
	}
	t.counts[s] += n
}

// Fails reports whether a status keeps the run from passing.
func (t *Tally) Fails(s Status) bool {
	switch s {
	case OK, Added, Changed, Dropped, Mended, Ignored, Copied:
		return false
	case Moved, Metadata:
		return t.Verifying
	case Modified:
		return !t.Editable
	}
	return true
}

// Fail raises the exit status, for a cause that is no finding.
func (t *Tally) Fail(status int) { t.status = max(t.status, status) }

// Count returns how many findings have had one of the statuses.
func (t *Tally) Count(statuses ...Status) (n int) {
	for _, s := range statuses {
		if n += t.counts[s]; s == OK {
			n += t.ok
		}
	}
	return n
}

// Vacuous reports whether a verifying run has compared no file, and found nothing wrong.
func (t *Tally) Vacuous() bool { return t.Verifying && !t.verified && t.status == Passed }

// Exit returns the exit status.
func (t *Tally) Exit() int {
	if t.Vacuous() {
		return Trouble
	}
	return t.status
}
