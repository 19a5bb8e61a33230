package manifest

import (
	"slices"
	"strings"

	"github.com/kdigest/kdigest/digest"
)

// maxGathered is how many bytes of names may wait for further lines.
const maxGathered = 4 << 20

// A gathering joins what lines far apart say of each file, so that it is read once.
// Past a limit it starts afresh, and a file then has several entries.
type gathering struct {
	entries   []Entry
	byName    map[string]int
	downloads []int // the places of those that are named by URLs
	bytes     int
}

// gather is emit for a format that spreads a file over several lines.
func (p *parser) gather(f *fields) {
	e, ok := p.entry(f)
	if !ok {
		return
	}
	g := &p.gathered
	if earlier := g.find(e.Name); earlier != nil && earlier.Size == e.Size &&
		!slices.ContainsFunc(earlier.Algorithms, func(a *digest.Algorithm) bool { return slices.Contains(e.Algorithms, a) }) {
		earlier.Algorithms = slices.Concat(earlier.Algorithms, e.Algorithms)
		earlier.Digests = append(earlier.Digests, e.Digests...)
		return
	}
	p.hold(e)
}

// gatherDownload holds back an entry whose name depends on the others'.
func (p *parser) gatherDownload(e Entry) {
	p.hold(e)
	p.gathered.downloads = append(p.gathered.downloads, len(p.gathered.entries)-1)
}

func (p *parser) hold(e Entry) {
	g := &p.gathered
	if len(g.entries) == reach || g.bytes > maxGathered {
		p.flush()
	}
	p.holding = true
	if g.byName == nil {
		g.byName = map[string]int{}
	}
	e.Name = strings.Clone(e.Name) // and let go of its line
	g.byName[e.Name] = len(g.entries)
	g.entries, g.bytes = append(g.entries, e), g.bytes+len(e.Name)
}

func (g *gathering) find(name string) *Entry {
	if i, ok := g.byName[name]; ok {
		return &g.entries[i]
	}
	return nil
}

func (p *parser) flush() {
	var downloads []*Entry
	for _, at := range p.gathered.downloads {
		downloads = append(downloads, &p.gathered.entries[at])
	}
	p.placeDownloads(downloads)
	for _, e := range p.gathered.entries {
		p.deliver(e)
	}
	p.gathered = gathering{}
}
