package manifest

import (
	"strings"
)

func isCommentMark(c byte) bool { return c == '#' || c == ';' }

// isComment reports whether a line is one. Where names come first, one may begin
// with '#', so an entry is commented out with ';' or with "# ".
func (m *mixture) isComment(text string) bool {
	if text[0] != '#' {
		return text[0] == ';'
	}
	rest, last := cutLastWord(text)
	if m.algorithms.hints.SFV && len(last) == crcWidth && isHex(last) && hasExtension(strings.TrimSpace(rest)) {
		return false
	}
	if len(text) == 1 || isBlank(text[1]) || strings.HasPrefix(text, "## ") || m.isPlainEntry(text[1:]) {
		return true
	}
	_, isEntry := m.nameBeforeDigest(text)
	return !isEntry
}

// isPlainEntry reports whether text is GNU's or BSD's line beyond doubt.
func (m *mixture) isPlainEntry(text string) bool {
	var f fields
	_, rest := cutWord(text)
	return m.digestFirst(text, &f) && isMarked(rest) || m.tagged(text, &f) && m.algorithms.isKnown(strings.TrimPrefix(f.one.tag, TreeTag))
}

// nameBeforeDigest returns the name of a line in the shape of a list that has names first.
func (m *mixture) nameBeforeDigest(text string) (string, bool) {
	switch m.shape.layout {
	case grouped:
		name, groups := cutGPGName(text)
		_, groups = cutGroupsTag(groups)
		return name, name != "" && isGrouped(groups)
	case nameFirst:
		var f fields
		if m.digestLast(text, &f) {
			last := f.sums[len(f.sums)-1].digest
			return f.name, f.name != "" && shapeOf(&f).width == m.shape.width && !isDate(last)
		}
	}
	return "", false
}

// comment passes over a comment, unless damage has made it of an entry.
func (m *mixture) comment(text string) {
	body := text[1:]
	m.algorithms.notePartSize(body)
	if tag, ok := strings.CutSuffix(unindent(body), " HASH"); ok && m.algorithms.Key == nil && m.algorithms.isKnown(tag) {
		m.announced = tag
		return
	}
	switch {
	case m.swallowsEntry(body):
		m.damaged("an entry is joined to this comment, as if the line end between them were damaged")
	case m.isBeheaded(body), m.isNamedWithHash(text):
		m.damaged(hiddenEntry)
	default:
		if name, ok := m.nameBeforeDigest(text); ok {
			m.doubtName(name[1:])
		}
	}
}

// isNamedWithHash reports whether text is the damaged entry of a name that begins with '#'.
func (m *mixture) isNamedWithHash(text string) bool {
	if len(text) < 2 || text[0] != '#' || isBlank(text[1]) || m.isPlainEntry(text[1:]) {
		return false
	}
	first, _, _ := strings.Cut(text, "\r")
	_, last := cutLastWord(first)
	return m.shape.layout == nameFirst && (m.shape.nearlyEnds(trimEnd(text)) || m.shape.nearlyEnds(first) || len(last) >= 16 && isHex(last) || m.shape.etag && hasHexRun(text, md5Width/2-1)) ||
		m.shape.layout == grouped && hasGroups(text)
}

// swallowsEntry reports whether a comment runs into what was the next line. After a
// printable byte that is often beyond telling: people comment entries out.
func (m *mixture) swallowsEntry(body string) bool {
	if i := strings.IndexFunc(body, isControl); i >= 0 && m.shape.occursIn(body[i:]) {
		return true
	}
	if m.shape.layout != digestFirst {
		return false
	}
	body = strings.TrimLeft(body, "#; \t")
	for _, end := range hexRuns(body, m.shape.width) {
		before := body[:end-m.shape.width]
		if isMarked(body[end:]) && strings.ContainsAny(before, blanks) && !strings.ContainsAny(before[len(before)-1:], " \t:=\\") {
			return true
		}
	}
	return false
}

// isBeheaded reports whether text is an entry without the first byte of its digest or
// its tag, or without the backslash that says that its name is escaped.
func (m *mixture) isBeheaded(text string) bool {
	word, rest := cutWord(text)
	if rest != "" && isBeheadedETag(word) {
		return true
	}
	if rest != "" && (len(word)%2 == 1 && isHex(word) && m.algorithms.isDigest("0"+word) && (len(word) > 16 || isMarked(rest) || len(word)+1 == m.shape.width) ||
		m.shape.base64 && len(word)+1 == m.shape.width && isBase64(fromURLAlphabet(word)) && (len(word) > 16 || strings.HasSuffix(word, "="))) {
		return true
	}
	if !m.shape.occursIn(text) {
		return false
	}
	var f fields
	if m.plain(text, &f) && !f.escaped && strings.Contains(f.name, `\`) && !strings.HasPrefix(rest, " *") {
		if _, valid := Unescape(f.name); valid {
			return true
		}
	}
	tag := word
	if i := strings.IndexAny(word, "(:_\""); i >= 0 {
		tag = word[:i]
	}
	if tag == "" || m.algorithms.isKnown(tag) {
		return false
	}
	if _, isTree := cutTreeTag("T" + tag); isTree {
		return true
	}
	for _, first := range "BCHMRSX" { // the initials of the built-in algorithms
		if m.algorithms.isTag(string(first) + tag) {
			return true
		}
	}
	return false
}
