package backup

import (
	"iter"
	"sync"
	"time"

	"github.com/kdigest/kdigest/internal/audit"
	"github.com/kdigest/kdigest/internal/history"
)

// knowledge is all that bears on a verdict besides the two files: the snapshot's history,
// the rest of the snapshot, the state of the tree's mtimes, and what the user allows. It is
// the [audit.Known] and the [audit.Evidence] of every command. Nothing is worked out until
// some file calls for it.
type knowledge struct {
	job      *job
	history  *history.History // empty if the old side has none
	recorded iter.Seq[*audit.Item]
	by       audit.Algorithms // the snapshot's, or nil if the old side is none
	tree     *tree            // the new side, if it is one

	guards   *audit.Guards // nil if nothing is to be held back on their account
	accepted audit.Places
	forced   bool

	times      func() *audit.Times
	contents   func() []content // of the recorded files, sorted
	settled    func() int
	retiming   func() retiming
	since      func() map[string]int       // see [history.History.Since]
	formerTags func() map[history.Tag]bool // of the files that the snapshot had once, as a backup still may
	zeros      sync.Map                    // the digests of so many, by size

	mu    sync.Mutex    // for the copy's findings, and the notes
	copy  *history.Copy // the tree's, or nil
	notes history.Notes
}

func (j *job) newKnowledge(h *history.History, recorded iter.Seq[*audit.Item], by audit.Algorithms, t *tree) *knowledge {
	k := &knowledge{job: j, history: h, recorded: recorded, by: by, tree: t}
	k.times = sync.OnceValue(func() *audit.Times {
		times := new(audit.Times)
		for i := range recorded {
			times.Add(i)
		}
		return times
	})
	k.contents = sync.OnceValue(k.listContents)
	k.settled = sync.OnceValue(func() (n int) {
		for i := range recorded {
			if k.guards.Settled(i, j.started) {
				n++
			}
		}
		return n
	})
	k.formerTags = sync.OnceValue(func() map[history.Tag]bool {
		tags := map[history.Tag]bool{}
		j.must(k.history.Former(k.by, func(time.Time) bool { return true }, func(i *audit.Item) { tags[history.TagOf(i)] = true }))
		return tags
	})
	k.retiming, k.since = sync.OnceValue(k.findRetiming), sync.OnceValue(k.dateDamage)
	return k
}

// A verdict is a finding with the pair that it is about.
type verdict struct {
	audit.Finding
	audit.Pair
}

// judge is the one way to a verdict.
func (k *knowledge) judge(p audit.Pair) verdict {
	finding, err := audit.Judge(p, k)
	if k.job.must(err); finding.Status == audit.Corrupt && k.accepted.Cover(finding.Name) {
		finding.Status = audit.Modified
	}
	return verdict{finding, p}
}

// statusAlone is that of a pair about which nothing else is known.
func statusAlone(p audit.Pair) audit.Status {
	finding, _ := audit.Judge(p, nil)
	return finding.Status
}

func (k *knowledge) Times() *audit.Times  { return k.times() }
func (k *knowledge) Shift() time.Duration { return k.retiming().shift }

func (k *knowledge) Retimed(p audit.Pair) bool {
	return !k.isVolatile(p.Old) && k.retiming().explains(p) && !k.formerTags()[history.TagOf(p.New)]
}

func (k *knowledge) Doubted(p audit.Pair) bool {
	if statusAlone(p) == audit.Corrupt { // by an mtime that has not been taken for evidence
		return k.Earlier(p.Old) != ""
	}
	finding, _ := audit.Judge(p, k)
	return finding.Status == audit.Corrupt || finding.Doubt != ""
}

func (k *knowledge) isVolatile(old *audit.Item) bool {
	return k.guards != nil && !k.guards.Watches(old)
}

// guarded reports whether the guards apply to a recorded file.
func (k *knowledge) guarded(old *audit.Item) bool {
	return k.guards != nil && !k.forced && !k.accepted.Cover(old.Name)
}

func (k *knowledge) Settled(old *audit.Item) bool {
	return k.guarded(old) && k.guards.Settled(old, k.job.started)
}

func (k *knowledge) Frozen(old *audit.Item) bool { return k.guarded(old) && k.guards.Frozen(old) }

func (k *knowledge) Earlier(old *audit.Item) audit.Doubt {
	f, _ := k.finding(old)
	switch doubt := f.Doubt; {
	case doubt == "" || k.accepted.Cover(old.Name):
		return ""
	case doubt == audit.Corrupted || doubt == audit.Rewritten:
		return doubt
	case k.forced || k.isVolatile(old):
		return ""
	case doubt == audit.TooMany && k.guards != nil && k.guards.Limit != nil && !k.tooMany(int(f.Among)):
		// That takes a limit which the user has set: accepting 8 of 12 files must not let 4 through.
		return ""
	}
	return f.Doubt
}

// counts reports whether the loss of a recorded file's content counts towards the limit. One
// that is already held back for a cause of its own is no news.
func (k *knowledge) counts(old *audit.Item) bool {
	earlier := k.Earlier(old)
	return k.Settled(old) && (earlier == "" || earlier == audit.TooMany)
}

// tooMany reports whether so many settled files may not change at once.
func (k *knowledge) tooMany(changed int) bool {
	return k.guards.Exceeded(changed, 0) && k.guards.Exceeded(changed, k.settled())
}
