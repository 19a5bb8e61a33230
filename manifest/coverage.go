package manifest

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
)

// reach is how many entries apart two lines about one file may be, which keeps
// memory flat.
const reach = 1 << 14

// A coverage knows which files have an entry, for the lines that may go unchecked
// only if another line covers their file. It keeps hashes of the names.
type coverage struct {
	seed    maphash.Seed
	recent  []uint64 // a ring
	added   int
	awaited map[uint64]*Problem
}

func (c *coverage) hash(name string) uint64 {
	if c.seed == (maphash.Seed{}) {
		c.seed = maphash.MakeSeed()
	}
	return maphash.String(c.seed, strings.TrimPrefix(name, "./"))
}

func (c *coverage) add(name string) {
	key := c.hash(name)
	if len(c.recent) < reach {
		c.recent = append(c.recent, key)
	}
	c.recent[c.added%reach] = key
	c.added++
	if len(c.awaited) > 0 {
		delete(c.awaited, key)
	}
}

// require makes the current line damaged unless the file has an entry, before or after.
func (p *parser) require(name, otherwise string) { p.requireAs(name, Problem{Reason: otherwise}) }

func (p *parser) requireAs(name string, otherwise Problem) {
	c := &p.covered
	key := c.hash(name)
	if c.added > 0 && c.recent[(c.added-1)%reach] == key || c.awaited[key] != nil || slices.Contains(c.recent, key) {
		return
	}
	if len(c.awaited) == reach {
		p.flush()
		p.reportUncovered()
	}
	if c.awaited == nil {
		c.awaited = map[uint64]*Problem{}
	}
	otherwise.Line, otherwise.Damaged = p.at, true
	c.awaited[key] = &otherwise
}

func (p *parser) reportUncovered() {
	for _, problem := range slices.SortedFunc(maps.Values(p.covered.awaited), func(a, b *Problem) int { return cmp.Compare(a.Line, b.Line) }) {
		p.report(problem)
	}
	clear(p.covered.awaited)
}

// passOver deals with a digest that cannot be computed, in an entry that may have others.
func (p *parser) passOver(tag string, e *Entry) {
	const lead = "digests that kdigest cannot compute are passed over where the file has another: "
	if !slices.ContainsFunc(p.warnings, func(w string) bool { return strings.HasPrefix(w, lead) }) {
		p.warn(fmt.Sprintf("%s%.24q, for one", lead, tag))
	}
	if e.Digests == nil {
		p.requireAs(e.Name, Problem{Name: e.Name, Reason: fmt.Sprintf("kdigest cannot compute %.24q, and the file has no other digest", tag)})
	}
}
