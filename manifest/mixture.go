package manifest

import (
	"github.com/kdigest/kdigest/internal/format/listname"
)

// A mixture is the format of lists whose lines each stand alone: GNU's, BSD's, SFV
// and their like, in any combination. It is also where other formats leave the lines
// that are not theirs.
type mixture struct{ *parser }

func (m mixture) read(l line) {
	text := unindent(l.text)
	var f fields
	switch {
	case m.isComment(text):
		if text[0] != '#' || m.entries > 0 || !m.openSection(l) {
			m.comment(text)
		}
	case m.plain(text, &f):
		m.announce(&f)
		m.emit(&f)
	case m.openSection(l), m.certutil(text), m.fileHash(text), m.gpg(text):
	case m.digestLast(text, &f):
		f.name = m.withoutMarkup(f.name)
		m.emit(&f)
	default:
		m.stray(l)
	}
}

// shows reports whether a line is one that read would take, and notes its shape.
func (m mixture) shows(l line) bool {
	text := unindent(l.text)
	var f fields
	switch {
	case m.isComment(text):
		return text[0] == '#' && m.open(sectionOpeners[:], l) != nil
	case m.plain(text, &f):
	case m.open(sectionOpeners[:], l) != nil, beginsCertutil(text), beginsProperties(text):
		return true
	case m.fileHashRow(text, &f):
	case m.beginsGPG(text):
		f = fields{layout: grouped}
	case !m.digestLast(text, &f):
		return false
	}
	if f.layout != grouped && (f.name == "" && m.algorithms.hints.Sidecar == "" || shapeOf(&f).width < 4) {
		return false // itself damaged
	}
	m.shape = shapeOf(&f)
	return true
}

func (m mixture) openSection(l line) bool {
	section := m.open(sectionOpeners[:], l)
	if section == nil {
		return false
	}
	m.flush()
	m.current = section
	return section.read(l)
}

// announce gives a digest the algorithm of the comment above it, if it has that length.
func (m mixture) announce(f *fields) {
	if m.announced == "" || f.one.tag != "" {
		return
	}
	size := listname.ForeignSize(m.announced)
	if size == 0 {
		a, _ := m.algorithms.lookup(m.announced)
		size = a.Size()
	}
	if len(f.one.digest) == 2*size {
		f.one.tag = m.announced
	}
}
