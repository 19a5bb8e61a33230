package manifest

import (
	"slices"
	"strings"
)

// A layout is where a list has its digests.
type layout uint8

const (
	unshown     layout = iota
	digestFirst        // GNU's
	tagFirst           // BSD's
	nameFirst          // SFV's
	grouped            // gpg's
	inCells            // a table's
	ownLayout          // that of a format which judges its own lines
)

// A shape is what the last entry looked like or, before the first, the first.
type shape struct {
	layout layout
	width  int // of a digest as written, or 0
	base64 bool
}

func shapeOf(f *fields) shape {
	written := f.one.digest
	if f.sums != nil {
		written = f.sums[len(f.sums)-1].digest
	}
	if digits, _, etag := cutETag(written); etag {
		written = digits
	}
	// Of the sizes in use, only 48 bytes need no padding.
	return shape{f.layout, len(written), strings.HasSuffix(written, "=") || len(written) == 64 && countHex(written[:16]) < 16}
}

// longRun is how many hexadecimal digits in a row are a digest, or half of one, in any list.
const longRun = 16

// hasRemains reports whether text has most of a digest: a long run of digits, or one of the
// list's own width with at most one fault.
func (s shape) hasRemains(text string) bool {
	for start, end := range hexRuns(text, longRun) {
		if end-start >= md5Width || !isDecimal(text[start:end]) {
			return true
		}
	}
	if s.layout == grouped {
		return hasGroups(text)
	}
	width := s.width
	if width == 0 && s.layout == inCells { // before a table's first row
		width = crcWidth
	}
	if width == 0 || width > longRun && !s.base64 {
		return false
	}
	if s.isMostlyDigest(s.columnIn(text), width) { // where even a blank may be the fault
		return true
	}
	for word := range strings.FieldsSeq(text) {
		for at := 0; at+width-1 <= len(word); at++ {
			window := word[at:min(at+width, len(word))]
			if s.isMostlyDigest(window, width) && (s.base64 || countHex(window) > countDigits(window)) { // as a total has no letters
				return true
			}
		}
	}
	return false
}

// columnIn returns the bytes of a line that are an entry's digest.
func (s shape) columnIn(text string) string {
	if text = trimEnd(text); s.layout == digestFirst {
		return text[:min(s.width, len(text))]
	}
	return text[max(len(text)-s.width, 0):]
}

// isPiece reports whether a word, however short, is written as the list's digests are. In
// a column of its own, even a number may be.
func (s shape) isPiece(word string, inColumn bool) bool {
	if s.base64 && strings.HasSuffix(word, "=") && !isRule(word) {
		return true
	}
	return isHex(word) && countDigits(word) > 0 && (inColumn || !isDecimal(word) && len(word) > 2)
}

func (s shape) hasNamesFirst() bool { return s.layout == nameFirst || s.layout == grouped }

// isMostlyDigest allows for one fault. It takes neither a number nor a word.
func (s shape) isMostlyDigest(window string, width int) bool {
	if !s.base64 {
		return countHex(window) >= width-1 && countDigits(window) > 0 && !isDecimal(strings.ReplaceAll(window, " ", ""))
	}
	valid := countBase64(window) + strings.Count(window, "-") + strings.Count(window, "_")
	isPadded := strings.Contains(window, "=") && !isRule(window)
	return valid >= width-1 && (isPadded || width > longRun && !strings.ContainsAny(window, "/- "))
}

// isSentence reports whether a line only talks about a digest. It is then in an address, or
// among several words with single blanks, which name no file, and not where entries have it.
func (s shape) isSentence(text string) bool {
	words := strings.Fields(text)
	at := slices.IndexFunc(words, s.hasRemains)
	if at < 0 {
		return false
	}
	if strings.Contains(words[at], "://") {
		return true
	}
	hasWidth := len(words[at]) >= s.width-1 && len(words[at]) <= 2*s.width
	inPlace := at == 0 || at == len(words)-1 && hasWidth && (s.layout == nameFirst || s.layout == tagFirst)
	hasColumns := strings.Contains(trimEnd(text), "  ") || strings.ContainsAny(text, "\t|") || strings.ContainsAny(strings.Trim(words[at], `,;"`), `,;"`)
	namesFile := slices.ContainsFunc(words, func(word string) bool { return isFileName(strings.Trim(word, ",;:\"'<>()`")) })
	plainWords := slices.DeleteFunc(words, func(word string) bool { return isHex(word) || isRule(word) })
	return len(plainWords) >= 3 && !inPlace && !hasColumns && !namesFile
}
