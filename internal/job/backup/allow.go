package backup

import (
	"slices"

	"github.com/kdigest/kdigest/internal/compare"
)

// An allowance lets some of an audit's differences pass, as for a restore of a tree that has
// been in use since. None passes that an update would hold back.
type allowance struct {
	statuses []compare.Status
	// guarded is the audit's knowledge with an update's guards. Its doubts do not go into the history.
	guarded             *knowledge
	files, gone, losses int // losses count towards the limit
}

func (a *auditor) newAllowance(request Audit) *allowance {
	if len(request.Allow) == 0 {
		return nil
	}
	k := a.newKnowledge(a.known.history, a.known.recorded, a.known.by, a.known.tree)
	k.guards, k.copy = &request.Guards, a.known.copy
	return &allowance{statuses: request.Allow, guarded: k}
}

// allow marks a finding that passes, or gives it the doubt for which it does not.
func (a *auditor) allow(v *verdict) {
	w := a.allowance
	if v.Old.IsFile() {
		w.files++
	}
	if !slices.Contains(w.statuses, v.Status) || v.Fields != 0 && !slices.Contains(w.statuses, compare.Metadata) {
		return
	}
	if v.Old.IsFile() && (v.Status == compare.Modified || v.Status == compare.Missing) {
		v.Doubt = w.guarded.judge(v.Pair).Doubt
		if w.guarded.counts(v.Old) {
			w.losses++
		}
		if v.Status == compare.Missing {
			w.gone++
		}
	}
	isUndated := v.Status == compare.Modified && v.Old.IsFile() && v.New.IsFile() && (v.Old.ModTime.IsZero() || v.New.ModTime.IsZero())
	a.totals.Undated = a.totals.Undated || isUndated
	v.Allowed = v.Doubt == "" && !isUndated
}

// tooMany returns how many files have changed or gone, if an update would not take so many.
func (w *allowance) tooMany() int {
	switch {
	case w == nil:
	case w.guarded.tooMany(w.losses):
		return w.losses
	case isMost(w.gone, w.files):
		return w.gone
	}
	return 0
}
