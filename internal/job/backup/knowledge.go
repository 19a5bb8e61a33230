package backup

import (
	"iter"
	"sync"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
)

// knowledge is all that bears on a verdict besides the two files: the snapshot's history,
// the rest of the snapshot, the state of the tree's mtimes, and what the user allows. It is
// the [compare.Known] and the [compare.Evidence] of every command. Nothing is worked out until
// some file calls for it.
type knowledge struct {
	job      *job
	history  *history.History // empty if the old side has none
	recorded iter.Seq[*compare.Item]
	by       compare.Algorithms // the snapshot's, or nil if the old side is none
	tree     *tree              // the new side, if it is one

	guards   *compare.Guards // nil if nothing is to be held back on their account
	accepted compare.Places
	forced   bool

	times      func() *compare.Times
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

func (j *job) newKnowledge(h *history.History, recorded iter.Seq[*compare.Item], by compare.Algorithms, t *tree) *knowledge {
	k := &knowledge{job: j, history: h, recorded: recorded, by: by, tree: t}
	k.times = sync.OnceValue(func() *compare.Times {
		times := new(compare.Times)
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
		j.must(k.history.Former(k.by, func(time.Time) bool { return true }, func(i *compare.Item) { tags[history.TagOf(i)] = true }))
		return tags
	})
	k.retiming, k.since = sync.OnceValue(k.findRetiming), sync.OnceValue(k.dateDamage)
	return k
}

// A verdict is a finding with the pair that it is about.
type verdict struct {
	compare.Finding
	compare.Pair
}

// judge is the one way to a verdict.
func (k *knowledge) judge(p compare.Pair) verdict {
	finding, err := compare.Judge(p, k)
	if k.job.must(err); finding.Status == compare.Corrupt && k.accepted.Cover(finding.Name) {
		finding.Status = compare.Modified
	}
	return verdict{finding, p}
}

// statusAlone is that of a pair about which nothing else is known.
func statusAlone(p compare.Pair) compare.Status {
	finding, _ := compare.Judge(p, nil)
	return finding.Status
}

func (k *knowledge) Times() *compare.Times { return k.times() }
func (k *knowledge) Shift() time.Duration  { return k.retiming().shift }

func (k *knowledge) Retimed(p compare.Pair) bool {
	return !k.isVolatile(p.Old) && k.retiming().explains(p) && !k.formerTags()[history.TagOf(p.New)]
}

func (k *knowledge) Doubted(p compare.Pair) bool {
	if statusAlone(p) == compare.Corrupt { // by an mtime that has not been taken for evidence
		return k.Earlier(p.Old) != ""
	}
	finding, _ := compare.Judge(p, k)
	return finding.Status == compare.Corrupt || finding.Doubt != ""
}

func (k *knowledge) isVolatile(old *compare.Item) bool {
	return k.guards != nil && !k.guards.Watches(old)
}

// guarded reports whether the guards apply to a recorded file.
func (k *knowledge) guarded(old *compare.Item) bool {
	return k.guards != nil && !k.forced && !k.accepted.Cover(old.Name)
}

func (k *knowledge) Settled(old *compare.Item) bool {
	return k.guarded(old) && k.guards.Settled(old, k.job.started)
}

func (k *knowledge) Frozen(old *compare.Item) bool { return k.guarded(old) && k.guards.Frozen(old) }

func (k *knowledge) Earlier(old *compare.Item) compare.Doubt {
	f, _ := k.finding(old)
	switch doubt := f.Doubt; {
	case doubt == "" || k.accepted.Cover(old.Name):
		return ""
	case doubt == compare.Corrupted || doubt == compare.Rewritten:
		return doubt
	case k.forced || k.isVolatile(old):
		return ""
	case doubt == compare.TooMany && k.guards != nil && k.guards.Limit != nil && !k.tooMany(int(f.Among)):
		// That takes a limit which the user has set: accepting 8 of 12 files must not let 4 through.
		return ""
	}
	return f.Doubt
}

// counts reports whether the loss of a recorded file's content counts towards the limit. One
// that is already held back for a cause of its own is no news.
func (k *knowledge) counts(old *compare.Item) bool {
	earlier := k.Earlier(old)
	return k.Settled(old) && (earlier == "" || earlier == compare.TooMany)
}

// tooMany reports whether so many settled files may not change at once.
func (k *knowledge) tooMany(changed int) bool {
	return k.guards.Exceeded(changed, 0) && k.guards.Exceeded(changed, k.settled())
}
