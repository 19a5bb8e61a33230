package manifest

import (
	"strings"
)

func isCommentMark(c byte) bool { return c == '#' || c == ';' }

// isComment reports whether a line is one. Where names come first, one may begin
// with '#', so an entry is commented out with ';' or with "# ".
func (m mixture) isComment(text string) bool {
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

// nameBeforeDigest returns the name of a line in the shape of a list that has names first.
func (m mixture) nameBeforeDigest(text string) (string, bool) {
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
func (m mixture) comment(text string) {
	body := text[1:]
	m.algorithms.notePartSize(body)
	if tag, ok := strings.CutSuffix(unindent(body), " HASH"); ok && m.algorithms.Key == nil && m.algorithms.isKnown(tag) {
		m.announced = tag
		return
	}
	switch {
	case m.swallowsEntry(body):
		m.damaged("an entry is joined to this comment, as if the line end between them were damaged")
	case m.isBeheaded(body), m.mayBeginName(text) && m.shape.hasRemains(text):
		m.damaged(hiddenEntry)
	default:
		if name, ok := m.nameBeforeDigest(text); ok {
			m.doubtName(name[1:])
		} else if m.mayBeginName(text) {
			m.requireFiles(m.shape.rowsIn(text))
		}
	}
}

// mayBeginName reports whether a comment may be the damaged entry of a name that begins with '#'.
func (m mixture) mayBeginName(text string) bool {
	isGlued := len(text) > 1 && text[0] == '#' && !isBlank(text[1]) && text[1] != '#'
	return m.shape.hasNamesFirst() && isGlued && !m.isPlainEntry(text[1:])
}

// swallowsEntry reports whether a comment runs into what was the next line. After a
// printable byte that is often beyond telling: people comment entries out.
func (m mixture) swallowsEntry(body string) bool {
	if i := strings.IndexFunc(body, isControl); i >= 0 && m.shape.hasRemains(body[i:]) {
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
