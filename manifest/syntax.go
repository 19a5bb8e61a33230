package manifest

import (
	"strings"

	"github.com/kdigest/kdigest/internal/format/listname"
	"github.com/kdigest/kdigest/internal/format/listtext"
)

// A syntax takes apart the lines that stand alone, such as GNU's and BSD's. It reads no other
// line and reports nothing, so any format may ask it whether a line is one of them.
type syntax struct {
	algorithms *resolver
	shape      shape
	begun      bool // an entry has been given
	// announced is the algorithm of a comment such as Gentoo's "# BLAKE2B HASH".
	announced string
}

// takes reports whether a line that does not fit another format is an entry here, and
// returns its name.
func (s *syntax) takes(text string) (name string, ok bool) {
	var f fields
	text = unindent(text)
	ok = !isCommentMark(text[0]) && (s.plain(text, &f) || s.digestLast(text, &f))
	return f.name, ok
}

// plain reads GNU's and BSD's lines, which come before all others.
func (s *syntax) plain(text string, f *fields) bool {
	if s.endsAsNameFirst(text) {
		return false
	}
	return s.digestFirst(text, f) || s.tagged(text, f)
}

// endsAsNameFirst reports whether, in a list that has its names first, a line is one
// more of those. Its name may then look like anything, even a digest.
func (s *syntax) endsAsNameFirst(text string) bool {
	width := s.shape.width
	if s.shape.layout != nameFirst {
		if !s.algorithms.hints.SFV || s.shape.layout != unshown {
			return false
		}
		width = crcWidth
	}
	rest, last := cutLastWord(text)
	return len(last) == width && isHex(last) && rest != "" && !strings.HasSuffix(rest, "= ")
}

// digestFirst reads GNU's "DIGEST  name", its one-blank variants, and a bare digest.
func (s *syntax) digestFirst(text string, f *fields) bool {
	text, escaped := strings.CutPrefix(text, `\`)
	word, rest := cutWord(text)
	sum, name := field{digest: word}, ""
	if digits, ok := strings.CutPrefix(word, "XXH3_"); ok {
		sum = field{tag: "XXH3", digest: digits}
	} else if tag, digits, ok := strings.Cut(word, ":"); ok && digits != "" && s.algorithms.isKnown(tag) {
		sum = field{tag: tag, digest: digits}
	} else if !s.algorithms.isDigest(word) && !(s.announced != "" && isHex(word) && len(word) == 2*listname.ForeignSize(s.announced)) {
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
		if tag, after, ok := strings.Cut(rest[2:], "*"); ok && s.algorithms.isKnown(tag) {
			sum.tag, name, marked = tag, after, true
		}
	case strings.TrimSpace(rest) != "":
		name = rest[1:]
	}
	// Eight digits may as well be a date, a word or an SFV entry's name.
	if len(word) <= 16 && sum.tag == "" && (!marked || s.algorithms.hints.SFV) && !strings.HasSuffix(word, "=") {
		if _, last := cutLastWord(rest); s.algorithms.isDigest(last) || !s.algorithms.expects(len(word)/2) {
			return false
		}
	}
	if s.algorithms.hints.Bag && !escaped && !s.algorithms.LiteralPercent {
		name = listtext.UnescapePercent(unindent(name))
	}
	*f = fields{name: name, one: sum, escaped: escaped, layout: digestFirst}
	return true
}

// tagged reads BSD's "TAG (name) = DIGEST" and OpenSSL's "TAG(name)= DIGEST".
func (s *syntax) tagged(text string, f *fields) bool {
	text, escaped := strings.CutPrefix(text, `\`)
	open, end := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	if open < 0 || end < open {
		return false
	}
	digits, ok := strings.CutPrefix(unindent(text[end+1:]), "=")
	// The kernel's names, such as CMAC(AES), have brackets of their own.
	if word, rest := cutWord(text); strings.HasSuffix(word, ")") && strings.HasPrefix(rest, " (") && !s.algorithms.isTag(text[:open]) {
		open = len(word) + 1
	}
	sum := field{tag: trimEnd(text[:open]), digest: trimEnd(unindent(digits))}
	if _, more := cutWord(sum.tag); !ok || end < open || more != "" || sum.digest == "" {
		return false
	}
	sum.unknown = isSizeTag(sum.tag) // of a distinfo that did not show in time
	*f = fields{name: text[open+1 : end], one: sum, escaped: escaped, layout: tagFirst}
	if f.name == "stdin" && s.algorithms.hints.Sidecar != "" {
		f.name = "-"
	}
	return true
}

// isPlainEntry reports whether text is GNU's or BSD's line beyond doubt.
func (s *syntax) isPlainEntry(text string) bool {
	var f fields
	_, rest := cutWord(text)
	return s.digestFirst(text, &f) && isMarked(rest) || s.tagged(text, &f) && s.algorithms.isKnown(strings.TrimPrefix(f.one.tag, TreeTag))
}

// isBeheaded reports whether text is an entry without the first byte of its digest or
// its tag, or without the backslash that says that its name is escaped.
func (s *syntax) isBeheaded(text string) bool {
	word, rest := cutWord(text)
	if rest != "" && isBeheadedETag(word) {
		return true
	}
	if rest != "" && (len(word)%2 == 1 && isHex(word) && s.algorithms.isDigest("0"+word) && (len(word) > 16 || isMarked(rest) || len(word)+1 == s.shape.width) ||
		s.shape.base64 && len(word)+1 == s.shape.width && isBase64(fromURLAlphabet(word)) && (len(word) > 16 || strings.HasSuffix(word, "="))) {
		return true
	}
	if !s.shape.hasRemains(text) {
		return false
	}
	var f fields
	if s.plain(text, &f) && !f.escaped && strings.Contains(f.name, `\`) && !strings.HasPrefix(rest, " *") {
		if _, valid := Unescape(f.name); valid {
			return true
		}
	}
	// What is left of a tag is no algorithm's.
	end := strings.IndexAny(word+" ", "(:_\" ")
	tag, after := word[:end], unindent(text[end:])
	isTagged := tag != "" && after != "" && (after[0] == '(' && strings.Contains(after, "=") || s.shape.hasRemains(word[end:]) || s.shape.layout == ownLayout || s.shape.layout == unshown)
	return isTagged && !s.algorithms.isKnown(strings.TrimPrefix(tag, TreeTag)) && tag == strings.ToUpper(tag) || isTagged && s.shape.layout == digestFirst && !s.algorithms.isKnown(tag)
}
