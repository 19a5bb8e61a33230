package backup

import (
	"iter"

	"github.com/kdigest/kdigest/internal/compare"
)

// A comparison takes the pairs of an audit or an update. A name that only one side has may be
// a move, and an edit may be another file, damaged and moved onto its name, as when folders
// rotate. So those wait until all names have been seen.
type comparison struct {
	known  *knowledge
	strays compare.Strays
}

// waits keeps a pair for later if its verdict may depend on the others. All edits do unless
// mayWait rules some out.
func (c *comparison) waits(p compare.Pair, mayWait func(edit compare.Pair) bool) bool {
	must := c.known.job.must
	switch {
	case p.Old == nil || p.New == nil:
		must(c.strays.Add(p))
	case statusAlone(p) != compare.Modified:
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
				same, _ := compare.SameContent(origin, p.Old)
				if moved := c.known.judge(compare.Pair{Old: origin, New: p.New}); moved.Status == compare.Corrupt && !same {
					v = moved
				}
			}
			if !yield(n, v) {
				return
			}
		}
	}
}
