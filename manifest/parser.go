package manifest

import (
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/kdigest/kdigest/internal/format/listname"
)

// A format reads the lines of one family of lists, and reports entries and problems
// to the parser. It knows its own shape, so it can tell damage from prose.
type format interface {
	// read takes a line that is not blank, and any that continue it. It returns false
	// to leave the line to the mixture.
	read(l line) bool
}

// A parser is the reading of a list that is no snapshot.
type parser struct {
	*Reader
	syntax
	in      content
	yield   func(Entry, *Problem) bool
	stopped bool

	head     []line // during detection, the lines before this one
	current  format // nil if the list is only a mixture of single lines
	at       int    // the number of the line being read
	gathered gathering
	pieces   piecework
	covered  coverage
	doubts   int
	hasSizes bool // the head has a line of a distinfo's sizes
}

func newParser(r *Reader, head []byte, yield func(Entry, *Problem) bool) *parser {
	p := &parser{Reader: r, in: newContent(r, head), yield: yield, hasSizes: hasSizeLine(head)}
	p.algorithms = &r.resolver
	return p
}

func (p *parser) going() bool { return !p.stopped && p.err == nil }

func (p *parser) run(read func(*parser)) {
	read(p)
	p.flush()
	p.flushPieces()
	p.reportUncovered()
}

func (p *parser) readLines() {
	p.detect()
	for p.going() {
		l, ok := p.in.next()
		if !ok {
			break
		}
		p.read(l)
	}
	p.flush()
	if p.going() && p.lines.err == io.EOF && p.in.truncated() {
		p.err = errors.New("the signed list ends before its signature does: it is truncated")
	}
}

func (p *parser) read(l line) {
	p.at = l.number
	switch {
	case l.problem != nil:
		p.report(l.problem)
	case isEmpty(l.text):
	case strings.HasPrefix(unindent(l.text), snapshotEnd):
		p.damaged("a snapshot ends here, but its first line is missing or damaged")
	case p.current == nil || !p.current.read(l):
		mixture{p}.read(l)
	}
}

// isEmpty allows for the byte with which DOS ended a text.
func isEmpty(text string) bool { return strings.TrimSpace(text) == "" || unindent(text) == "\x1a" }

func damage(reason string) *Problem { return &Problem{Damaged: true, Reason: reason} }

func prose(reason string) *Problem { return &Problem{Reason: reason} }

func (p *parser) damaged(reason string) { p.report(damage(reason)) }

// report yields a problem, by default with the line being read.
func (p *parser) report(problem *Problem) {
	if !p.going() {
		return
	}
	if problem.Line == 0 {
		problem.Line = p.at
	}
	if problem.Damaged && p.damage == nil {
		p.damage = problem
	}
	p.stopped = !p.yield(Entry{}, problem)
}

func (p *parser) warn(warning string) {
	if !slices.Contains(p.warnings, warning) {
		p.warnings = append(p.warnings, warning)
	}
}

// fields are an entry taken apart, before its algorithms and digests are checked.
type fields struct {
	name     string // empty for a bare digest
	one      field
	sums     []field // instead of one
	size     length
	blocks   uint32
	modTime  time.Time
	layout   layout
	isURL    bool // even without a scheme
	optional bool
	escaped  bool
	beside   bool
}

// A field is a digest as written, and its algorithm if the list says.
type field struct {
	tag, digest string
	unknown     bool // the format allows any algorithm, and this is none that is built in
	etag        bool // its column is of ETags
}

// column returns a field of a format that may name any algorithm.
func (p *parser) column(tag, digest string) field {
	return field{tag: tag, digest: digest, unknown: !p.algorithms.isKnown(tag)}
}

// emit yields the entry, or the problem, that fields make.
func (p *parser) emit(f *fields) {
	isURL := false
	if f.layout >= inCells {
		f.name, isURL = pathOfURL(f.name, f.isURL)
	}
	switch e, ok := p.entry(f); {
	case ok && isURL && strings.HasSuffix(e.Name, "/"):
		p.damaged("this address ends in no file name")
	case ok && isURL:
		p.gatherDownload(e)
	case ok:
		p.deliver(e)
	}
}

// emitSize yields an entry that has no digest, and so can be checked only by its size.
func (p *parser) emitSize(f *fields) {
	if !p.algorithms.Composites || p.algorithms.Key != nil {
		p.damaged("this file has a size and no digest, which only 'kdigest check' compares")
		return
	}
	p.warn("some files have no digest, so only their sizes are checked")
	f.one = field{tag: "md5", digest: emptyMD5}
	if e, ok := p.entry(f); ok {
		e.Claim = &Claim{SizeOnly: true}
		p.deliver(e)
	}
}

func (p *parser) deliver(e Entry) {
	if p.going() && !p.takePiece(&e) {
		p.entries, p.begun = p.entries+1, true
		p.covered.add(e.Name)
		p.stopped = !p.yield(e, nil)
	}
}

// entry reports any problem itself if it returns false.
func (p *parser) entry(f *fields) (e Entry, ok bool) {
	e = Entry{Name: f.name, Size: f.size.bytes(), ModTime: f.modTime, Line: p.at, Beside: f.beside, blocks: f.blocks}
	if f.escaped {
		if e.Name, ok = Unescape(f.name); !ok {
			p.damaged("invalid escape in the file name")
			return e, false
		}
	}
	if e.Name == "-" && f.layout >= inCells { // only the tools that read standard input call it so
		e.Name = "./-"
	}
	if sidecar := p.algorithms.hints.Sidecar; (e.Name == "" || e.Name == "-") && sidecar != "" {
		e.Name, e.Beside = sidecar, true
	}
	if e.Name == "" || strings.IndexByte(e.Name, 0) >= 0 {
		p.damaged("a digest without a file name")
		return e, false
	}
	sums := f.sums
	if sums == nil {
		sums = []field{f.one}
	}
	passedOver := -1
	for i, s := range sums {
		if foreign := p.algorithms.hints.Foreign; foreign != "" && s.tag == "" && p.algorithms.Algorithm == nil && len(s.digest) == 2*listname.ForeignSize(foreign) {
			s.tag = foreign
		}
		if s.unknown || p.algorithms.lacks(s.tag) {
			passedOver, sums[i] = i, s
			continue
		}
		s, claim := p.algorithms.unwrap(s)
		switch {
		case isFolderObject(&e, s, claim):
			return e, false
		case claim.Composite() && len(sums) > 1: // the others are of the file's bytes
			passedOver, sums[i].tag = i, "a digest of parts"
			continue
		case claim.Composite() && !p.algorithms.Composites:
			p.damaged(onlyForCheck(claim))
			return e, false
		case len(sums) == 1:
			e.Claim = claim
		}
		algorithm, sum, guessed, err := p.algorithms.resolve(s)
		if p.algorithms.err != nil {
			p.err = p.algorithms.err
		}
		if err != nil {
			p.report(&Problem{Damaged: true, Reason: err.Error(), Name: e.Name})
			return e, false
		}
		if e.Algorithms == nil {
			e.Algorithms = algorithm
		} else {
			e.Algorithms = append(e.Algorithms, algorithm...) // copies: the first has no room
		}
		e.Digests, e.Guessed = append(e.Digests, sum), e.Guessed || guessed
	}
	if f.optional {
		e.Claim = &Claim{Optional: true}
	}
	p.shape = shapeOf(f)
	if passedOver >= 0 {
		p.passOver(sums[passedOver].tag, &e)
	}
	return e, e.Digests != nil
}
