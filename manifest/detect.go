package manifest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/internal/format/mhl"
)

// An opener returns its format if a line shows it, and otherwise nil. It may look
// ahead, but takes no line and reports nothing.
type opener func(p *parser, l line) format

// listOpeners know the formats of whole lists. Only a list's head is shown to them.
var listOpeners = [...]opener{
	openMtree, openDebian, openDistinfo, openGentoo, openWheel, openBucket,
	openSevenZipRows, openSized, openLabelled, openBareTable,
}

// Formats returns the values of [Options.Format], which settle a list that has two readings.
func Formats() []string {
	return slices.Concat([]string{"gnu", "sfv", "table", "json", "mhl"}, sizedNames[:])
}

// openersFor returns those that may claim the list.
func (p *parser) openersFor(format string) []opener {
	switch format {
	case "":
		return listOpeners[:]
	case "table":
		return []opener{openBareTable}
	case "sfv":
		p.algorithms.hints.SFV = true
	case "gnu":
		p.algorithms.hints.SFV = false
	default:
		return []opener{openSized}
	}
	return nil
}

// documentReader returns what reads a list that is not made of lines, or nil.
func (r *Reader) documentReader(head []byte) func(*parser) {
	text, format := strings.TrimSpace(string(head[:min(len(head), 4096)])), r.resolver.Format
	if strings.HasPrefix(text, "<?xml") && !strings.Contains(text[1:], "<") { // the rest has yet to come down a pipe
		text = string(r.lines.peek(512))
	}
	switch {
	case format != "" && !slices.Contains(Formats(), format):
		return func(p *parser) { p.err = fmt.Errorf("unknown format %q", format) }
	case format == "json", format == "" && beginsJSON(text):
		return (*parser).readJSON
	case format == "mhl", format == "" && mhl.Begins(text):
		return (*parser).readMHL
	}
	return nil
}

// sectionOpeners know the formats that begin with a heading, anywhere in a mixture.
var sectionOpeners = [...]opener{openHashdeep, openPowerShellTable, openSevenZip, openHeadedTable}

func (p *parser) open(openers []opener, l line) format {
	for _, open := range openers {
		if f := open(p, l); f != nil {
			return f
		}
	}
	return nil
}

// Past these limits, the oldest lines of a head are judged without knowing the format.
const (
	maxHeadLines = 200
	maxHeadBytes = MaxLine
)

// detect reads up to the first line that shows the format, and then puts all back. So
// a damaged first entry is judged by the shape of the second, and yet no entry waits
// for the line after it.
func (p *parser) detect() {
	size := 0
	for p.going() {
		l, ok := p.in.next()
		if !ok {
			break
		}
		shown := l.problem == nil && !isEmpty(l.text) && p.shows(l)
		p.head, size = append(p.head, l), size+len(l.text)
		if shown {
			break
		}
		if len(p.head) > maxHeadLines || size > maxHeadBytes {
			p.in.unread(p.head)
			p.head, size = nil, 0
			for p.going() && len(p.in.ahead) > 0 && p.in.ahead[0].number <= l.number {
				old, _ := p.in.next()
				p.read(old)
			}
		}
	}
	p.in.unread(p.head)
	p.head = nil
}

func (p *parser) shows(l line) bool {
	if p.current = p.open(p.openersFor(p.algorithms.Format), l); p.current != nil {
		return true
	}
	return mixture{p}.shows(l)
}
