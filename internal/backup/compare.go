package backup

import (
	"iter"

	"github.com/kdigest/kdigest/internal/audit"
)

// A comparison takes the pairs of an audit or an update. A name that only one side has may be
// a move, and an edit may be another file, damaged and moved onto its name, as when folders
// rotate. So those wait until all names have been seen.
type comparison struct {
	known  *knowledge
	strays audit.Strays
}

// waits keeps a pair for later if its verdict may depend on the others. All edits do unless
// mayWait rules some out.
func (c *comparison) waits(p audit.Pair, mayWait func(edit audit.Pair) bool) bool {
	must := c.known.job.must
	switch {
	case p.Old == nil || p.New == nil:
		must(c.strays.Add(p))
	case statusAlone(p) != audit.Modified:
		return false
	case mayWait == nil || mayWait(p):
		must(c.strays.AddEdit(p))
	default:
		must(c.strays.Replaced.Add(p.Old))
		return false
	}
	return true
}

// edits matches what has waited, and yields the verdict on each edit, with its number. The
// other verdicts can be had afterwards.
func (c *comparison) edits() iter.Seq2[int, verdict] {
	return func(yield func(int, verdict) bool) {
		c.strays.Match(c.known)
		for n, origin := range c.strays.Edited() {
			p := c.strays.Edit(n)
			v := c.known.judge(p)
			if origin != nil {
				same, _ := audit.SameContent(origin, p.Old)
				if moved := c.known.judge(audit.Pair{Old: origin, New: p.New}); moved.Status == audit.Corrupt && !same {
					v = moved
				}
			}
			if !yield(n, v) {
				return
			}
		}
	}
}
