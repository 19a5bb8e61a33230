package manifest

import (
	"errors"
	"path"
	"slices"
	"strings"
	"syscall"
)

// A line that gives no entry is prose or damage, by one rule: it is damage if it has half of
// an entry. That is what remains of a digest, or a name without one:
//
//	900150983cd24fb0d6963f7d28e17f7  a.iso    damage: most of a digest
//	ask the lab  a.iso                        damage, if a.iso is there and has no other entry
//	md5sum: a.iso: Permission denied          damage: a file, and why it has no digest
//	Built from a9993e36…d89d on Monday        prose: a sentence, which names no file

// stray judges a line that no format takes.
func (p *parser) stray(l line) {
	text, rows := unindent(l.text), p.shape.rowsIn(l.text)
	switch {
	case beginsWebPage(text):
		p.err = errors.New(webPage)
	case p.shape.hasRemains(text) && !p.shape.isSentence(text):
		p.damaged("it looks like an entry, but has no valid digest in its place")
	case isToolError(text):
		p.damaged("a tool's error message stands in place of a file's entry")
	case p.cannotBeProse(l):
		p.damaged("it looks like an entry, but is damaged")
	case slices.ContainsFunc(rows, p.lacksDigest):
		p.damaged("this entry has no valid digest")
	default:
		p.report(prose("not a checksum line"))
		p.requireFiles(rows)
	}
}

// requireFiles makes the line damage if a row's file is there, and has no other entry.
func (p *parser) requireFiles(rows []row) {
	for _, r := range rows {
		size, found := p.sizeOf(r.name)
		fits := r.size == 0 || r.size.bytes() == size || r.size.bytes() == (size+1023)/1024
		if found && fits && path.Base(r.name) != path.Base(p.algorithms.Name) {
			p.require(r.name, "this line names a file, and has no digest for it")
		}
	}
}

// cannotBeProse is for what nobody writes as a title or a remark.
func (p *parser) cannotBeProse(l line) bool {
	text := strings.TrimSpace(l.text)
	tag, rest, _ := strings.Cut(text, "(")
	isTagged := p.algorithms.isKnown(trimEnd(tag)) && strings.Contains(rest, "=")
	begun := p.entries > 0
	mayBeginEntry := p.shape.layout == nameFirst || p.algorithms.isTag(trimEnd(tag))
	isCutShort := begun && l.unfinished && mayBeginEntry || p.shape.isPiece(text, begun) && !isDate(text)
	isBinary := strings.ContainsFunc(text, func(c rune) bool { return isControl(c) && c != '\f' })
	return p.algorithms.hints.SFV || isTagged || isCutShort || isBinary
}

// A row is one way to read a line as a name, and what stands in place of its digest.
type row struct {
	name, standIn string
	size          length // if the line has one before the name
}

// rowsIn returns those that have the name where the list's entries do, or where GNU's do.
func (s shape) rowsIn(raw string) (rows []row) {
	const mostWords, longest = 4, 4096
	if len(raw) > longest {
		return nil
	}
	if s.hasNamesFirst() || s.layout == inCells {
		name, columns, _ := strings.Cut(unindent(raw), "  ")
		rows = append(rows, row{name: name, standIn: columns})
		for rest, n := raw, 0; n <= mostWords && rest != ""; n++ {
			name := trimEnd(rest)
			rows = append(rows, row{name: strings.TrimSuffix(unindent(name), ":"), standIn: raw[len(name):]})
			rest, _ = cutLastWord(rest)
		}
	}
	raw = trimEnd(raw)
	for rest, n := raw, 0; n <= mostWords+1 && rest != ""; n++ {
		name := unindent(rest)
		standIn := raw[:len(raw)-len(name)]
		isColumn := isMarked(rest) || rest[0] == '\t'
		followsDigits := len(standIn) == s.width+1 && countHex(standIn) >= s.width-1
		if (isColumn || followsDigits) && !s.hasNamesFirst() || n == 1 && s.isPiece(strings.TrimSpace(standIn), isColumn) {
			rows = append(rows, row{name: strings.TrimPrefix(name, "*"), standIn: standIn})
		}
		word, after := cutWord(name)
		if size, isSize := parseLength(word); isSize && !s.hasNamesFirst() {
			rows = append(rows, row{name: unindent(after), standIn: "size", size: size})
		}
		rest = after
	}
	return slices.DeleteFunc(rows, func(r row) bool { return r.name == "" })
}

// lacksDigest reports whether a row is about a file, be that there or not, since what
// stands in for its digest is no part of a title.
func (p *parser) lacksDigest(r row) bool {
	words, s := strings.Fields(strings.ReplaceAll(r.standIn, `""`, "")), p.shape
	isOneWord := !strings.ContainsAny(r.name, blanks) && !isRule(r.name)
	isName := isOneWord && isFileName(r.name)
	switch {
	case len(words) == 0: // an empty column
		isEmptyCell := strings.Contains(r.standIn, "\t") && p.entries > 0 && (s.hasNamesFirst() || isOneWord)
		return isName || isEmptyCell || len(r.standIn) == s.width+2
	case len(words) == 1 && s.isPiece(words[0], false):
		return true
	case len(words) == 1 && (isPlaceholder(words[0]) && len(words[0]) > 1 || len(words[0]) == s.width && s.width > longRun):
		return isOneWord
	}
	return isName && slices.ContainsFunc(words, func(word string) bool {
		return isPlaceholder(word) || strings.EqualFold(word, "not") || len(words) == 1 && isHex(word)
	})
}

// isToolError knows what a tool says of a file that it cannot read, in a list made
// with 2>&1. A directory had no digest to give.
func isToolError(text string) bool {
	parts := strings.Split(strings.ToLower(text), ": ")
	tool, reason := path.Base(trimEnd(parts[0])), strings.TrimSuffix(parts[len(parts)-1], ".")
	if len(parts) < 2 || reason == syscall.EISDIR.Error() {
		return false
	}
	isTool := strings.HasSuffix(tool, "sum") && tool != "checksum" || strings.HasSuffix(tool, "deep") ||
		slices.Contains([]string{"kdigest", "rhash", "cksfv", "gpg", "find"}, tool)
	return isTool && len(parts) > 2 || isSystemError(reason) ||
		tool == "get-filehash" || strings.HasSuffix(tool, " error") && len(parts) > 2 || strings.Contains(text, ": FAILED")
}

func isSystemError(reason string) bool {
	for errno := syscall.EPERM; errno <= syscall.EDQUOT; errno++ {
		if strings.EqualFold(reason, errno.Error()) {
			return true
		}
	}
	return reason == "access is denied" // Windows
}
