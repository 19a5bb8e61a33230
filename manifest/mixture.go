package manifest

import (
	"strings"

	"github.com/kdigest/kdigest/internal/listname"
	"github.com/kdigest/kdigest/internal/listtext"
)

// A mixture is the format of lists whose lines each stand alone: GNU's, BSD's, SFV
// and their like, in any combination. It is also where other formats leave the lines
// that are not theirs.
type mixture struct {
	*parser
	// announced is the algorithm of a comment such as Gentoo's "# BLAKE2B HASH".
	announced string
}

func (m *mixture) read(l line) {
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
		m.emit(&f)
	default:
		m.stray(l)
	}
}

// shows reports whether a line is one that read would take, and notes its shape.
func (m *mixture) shows(l line) bool {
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

// takes reports whether a line that does not fit another format is an entry here, and
// returns its name.
func (m *mixture) takes(text string) (name string, ok bool) {
	var f fields
	text = unindent(text)
	ok = !isCommentMark(text[0]) && (m.plain(text, &f) || m.digestLast(text, &f))
	return f.name, ok
}

func (m *mixture) openSection(l line) bool {
	section := m.open(sectionOpeners[:], l)
	if section == nil {
		return false
	}
	m.flush()
	m.current = section
	return section.read(l)
}

// plain reads GNU's and BSD's lines, which come before all others.
func (m *mixture) plain(text string, f *fields) bool {
	if m.endsAsNameFirst(text) {
		return false
	}
	return m.digestFirst(text, f) || m.tagged(text, f)
}

// endsAsNameFirst reports whether, in a list that has its names first, a line is one
// more of those. Its name may then look like anything, even a digest.
func (m *mixture) endsAsNameFirst(text string) bool {
	width := m.shape.width
	if m.shape.layout != nameFirst {
		if !m.algorithms.hints.SFV || m.shape.layout != unshown {
			return false
		}
		width = crcWidth
	}
	rest, last := cutLastWord(text)
	return len(last) == width && isHex(last) && rest != "" && !strings.HasSuffix(rest, "= ")
}

// digestFirst reads GNU's "DIGEST  name", its one-blank variants, and a bare digest.
func (m *mixture) digestFirst(text string, f *fields) bool {
	text, escaped := strings.CutPrefix(text, `\`)
	word, rest := cutWord(text)
	sum, name := field{digest: word}, ""
	if digits, ok := strings.CutPrefix(word, "XXH3_"); ok {
		sum = field{tag: "XXH3", digest: digits}
	} else if tag, digits, ok := strings.Cut(word, ":"); ok && digits != "" && m.algorithms.isKnown(tag) {
		sum = field{tag: tag, digest: digits}
	} else if !m.algorithms.isDigest(word) && !(m.announced != "" && isHex(word) && len(word) == 2*listname.ForeignSize(m.announced)) {
		return false
	}
	marked := isMarked(rest)
	switch {
	case marked:
		name = rest[2:]
	case strings.HasPrefix(rest, " - ") && strings.TrimSpace(rest) != "-":
		name = rest[3:]
	case strings.HasPrefix(rest, " ?"): // TeraCopy's "?SHA256*name"
		name = rest[1:]
		if tag, after, ok := strings.Cut(rest[2:], "*"); ok && m.algorithms.isKnown(tag) {
			sum.tag, name, marked = tag, after, true
		}
	case strings.TrimSpace(rest) != "":
		name = rest[1:]
	}
	// Eight digits may as well be a date, a word or an SFV entry's name.
	if len(word) <= 16 && sum.tag == "" && (!marked || m.algorithms.hints.SFV) && !strings.HasSuffix(word, "=") {
		if _, last := cutLastWord(rest); m.algorithms.isDigest(last) || !m.algorithms.expects(len(word)/2) {
			return false
		}
	}
	if m.algorithms.hints.Bag && !escaped && !m.algorithms.Extra.LiteralPercent {
		name = listtext.UnescapePercent(unindent(name))
	}
	*f = fields{name: name, one: sum, escaped: escaped, layout: digestFirst, tabbed: strings.HasPrefix(rest, "\t")}
	return true
}

// tagged reads BSD's "TAG (name) = DIGEST" and OpenSSL's "TAG(name)= DIGEST".
func (m *mixture) tagged(text string, f *fields) bool {
	text, escaped := strings.CutPrefix(text, `\`)
	open, end := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	if open < 0 || end < open {
		return false
	}
	digits, ok := strings.CutPrefix(unindent(text[end+1:]), "=")
	// The kernel's names, such as CMAC(AES), have brackets of their own.
	if word, rest := cutWord(text); strings.HasSuffix(word, ")") && strings.HasPrefix(rest, " (") && !m.algorithms.isTag(text[:open]) {
		open = len(word) + 1
	}
	sum := field{tag: trimEnd(text[:open]), digest: trimEnd(unindent(digits))}
	if _, more := cutWord(sum.tag); !ok || end < open || more != "" || sum.digest == "" {
		return false
	}
	sum.unknown = isSizeTag(sum.tag) // of a distinfo that did not show in time
	*f = fields{name: text[open+1 : end], one: sum, escaped: escaped, layout: tagFirst}
	if f.name == "stdin" && m.algorithms.hints.Sidecar != "" {
		f.name = "-"
	}
	return true
}

// announce gives a digest the algorithm of the comment above it, if it has that length.
func (m *mixture) announce(f *fields) {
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
