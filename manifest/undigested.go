package manifest

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// Words can stand where a digest should, as in "not available  a.iso". By its shape such a
// row is prose, so it is known by what the words say, or by the file that it names.

const (
	maxExcuse      = 4 // words
	undigestedFile = "this line names a file, and has no digest for it"
)

// doubtProse makes a line damaged if it is such a row, and its file has no other.
func (p *parser) doubtProse(raw string) {
	if len(raw) > 4096 {
		return
	}
	raw = trimEnd(raw)
	switch p.shape.layout {
	case nameFirst, grouped:
		// Each of several columns may have the same words.
		name, words, _ := strings.Cut(unindent(raw), "  ")
		if words != "" {
			p.doubtRow(name, words, -1)
		}
		rest := raw
		for range maxExcuse {
			if rest, _ = cutLastWord(rest); strings.TrimSpace(rest) == "" {
				break
			}
			p.doubtRow(strings.TrimSuffix(strings.TrimSpace(rest), ":"), raw[len(rest):], -1)
		}
	case digestFirst, ownLayout:
		rest := raw
		for range maxExcuse + 2 {
			words := raw[:len(raw)-len(rest)]
			if isMarked(rest) || strings.HasPrefix(rest, "\t") {
				p.doubtRow(strings.TrimPrefix(unindent(rest), "*"), words, -1)
			}
			word, after := cutWord(unindent(rest))
			if size, err := strconv.ParseInt(word, 10, 64); err == nil && size >= 0 && after != "" {
				p.doubtRow(unindent(after), "", size)
			}
			rest = after
		}
	}
}

// doubtRow is for one way to read a line as a name and words, or as a name and a size.
func (p *parser) doubtRow(name, words string, size int64) {
	if name == "" || path.Base(name) == path.Base(p.algorithms.Name) {
		return
	}
	actual, found := p.sizeOf(name)
	if found && (size < 0 || size == actual) || isExcuse(words) && isFileName(name) && !strings.ContainsAny(name, blanks) {
		p.require(name, undigestedFile)
	}
}

func isExcuse(text string) bool {
	words := strings.Fields(strings.ToLower(text))
	return len(words) <= maxExcuse && slices.ContainsFunc(words, func(word string) bool {
		return isPlaceholder(word) || slices.Contains([]string{"not", "no", "cannot", "denied", "pending", "todo", "tbd", "skipped", "unavailable", "unreadable"}, word)
	})
}
