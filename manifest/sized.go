package manifest

import (
	"math"
	"strings"
)

// sized is a list with a size and a digest on each line, between blanks.
type sized struct {
	*parser
	order sizedOrder
}

type sizedOrder uint8

const (
	sizeDigestName sizedOrder = iota // md5deep -z
	nameDigestSize
	// These two are also lines of the mixture, with a number in the name.
	digestSizeName
	nameSizeDigest
	// These two have decimal checksums.
	bsdSum
	posixCksum
)

// sizedNames are those of [Options.Format].
var sizedNames = [...]string{
	sizeDigestName: "size-digest-name", nameDigestSize: "name-digest-size", digestSizeName: "digest-size-name", nameSizeDigest: "name-size-digest",
	bsdSum: "sum", posixCksum: "cksum",
}

func openSized(p *parser, l line) format {
	text := unindent(l.text)
	if isCommentMark(text[0]) {
		return nil
	}
	for order := sizeDigestName; order <= posixCksum; order++ {
		s := sized{p, order}
		if f, ok := s.row(l.text); ok && s.isShownBy(l, &f) {
			p.shape = shapeOf(&f)
			return s
		}
	}
	return nil
}

// isShownBy reports whether a line that fits is better not read in any other way.
func (s sized) isShownBy(l line, f *fields) bool {
	if s.algorithms.Format != "" {
		return s.algorithms.Format == sizedNames[s.order]
	}
	var plain fields
	text := l.text
	isPlain := s.plain(unindent(text), &plain)
	switch s.order {
	case sizeDigestName:
		return !isPlain || isBlank(text[0])
	case nameDigestSize:
		_, taken := s.takes(text)
		return !taken && !strings.Contains(text, "\t") && isFileName(f.name)
	case digestSizeName, nameSizeDigest:
		literal := func(text string) string {
			name, _ := s.takes(text)
			return name
		}
		withSize := func(text string) string {
			if f, ok := s.row(text); ok {
				return f.name
			}
			return ""
		}
		return !strings.Contains(text, "\t") && s.findsMore(l, literal, withSize)
	}
	if word, _ := cutWord(text); s.order == bsdSum && len(word) != 5 || s.order == posixCksum && len(word) <= 5 {
		return false
	}
	if a := s.algorithms.Algorithm; a != nil {
		return a.Name() == f.one.tag
	}
	// A title can begin with two numbers, but the next line then does not.
	next, more := s.in.peek(0)
	for skip := 1; more && isEmpty(next) && skip < maxRecordLines; skip++ {
		next, more = s.in.peek(skip)
	}
	_, again := s.row(next)
	return again || !more && !isPlain || s.algorithms.hints.OfSize(4) == "cksum"
}

func (s sized) row(text string) (f fields, ok bool) {
	first, rest := cutWord(unindent(text))
	second, name := cutWord(unindent(rest))
	size, digits := second, first
	switch s.order {
	case sizeDigestName:
		size, digits = first, second
	case nameDigestSize:
		rest, size = cutLastWord(text)
		name, digits = cutLastWord(rest)
	case nameSizeDigest:
		rest, digits = cutLastWord(text)
		name, size = cutLastWord(rest)
	}
	f = fields{one: field{digest: digits}, layout: ownLayout}
	switch {
	case s.order == nameDigestSize || s.order == nameSizeDigest:
		f.name = strings.Trim(name, blanks)
	case isMarked(name) && s.order < bsdSum:
		f.name = name[2:]
	case name != "":
		f.name = name[1:]
	}
	if f.size, ok = parseLength(size); !ok || f.name == "" {
		return f, false
	}
	switch s.order {
	case posixCksum:
		f.one, ok = decimalSum("cksum", digits, 4)
		return f, ok && rest == " "+second+name
	case bsdSum:
		f.one, ok = decimalSum("bsd-sum", digits, 2)
		if f.size <= math.MaxUint32 {
			f.blocks = uint32(f.size)
		}
		f.size = 0
		return f, ok && !strings.HasPrefix(rest, "\t")
	}
	return f, len(digits) >= 32 && isHex(digits) && s.algorithms.isDigest(digits)
}

func (s sized) read(l line) bool {
	text := unindent(l.text)
	f, ok := s.row(text)
	if ok && text[0] != ';' && !strings.HasPrefix(text, "# ") {
		s.emit(&f)
		return true
	}
	if isCommentMark(text[0]) {
		return s.comment(l.text)
	}
	if _, taken := s.takes(text); taken || !s.resembles(text) {
		return false
	}
	s.damaged("this line is not a checksum, a size and a name, as the others are")
	return true
}

// resembles reports whether text has the remains of a row.
func (s sized) resembles(text string) bool {
	first, rest := cutWord(text)
	if s.order < bsdSum {
		_, isSize := parseLength(first)
		return hasHexRun(text, 16) && (s.order == sizeDigestName || len(strings.Fields(text)) <= 4) || isSize && isFileName(rest)
	}
	second, name := cutWord(unindent(rest))
	if len(first)-countDigits(first) <= 1 && countDigits(first) >= 4 && (len(first) > 4 || isDecimal(second)) || isPlaceholder(first) || isDecimal(second) && isFileName(name) {
		return true
	}
	words := strings.Fields(text)
	if len(words) > 3 && countDigits(text[:5]) == 4 && isDecimal(words[0]+words[1]+words[2]) {
		return true
	}
	for i := 0; i+2 < len(words); i++ {
		if len(words[i])-len(strings.TrimRight(words[i], decimalDigits)) >= 5 && isDecimal(words[i+1]) {
			return true
		}
	}
	return false
}

func countDigits(word string) (n int) {
	for i := range len(word) {
		if isDigit(word[i]) {
			n++
		}
	}
	return n
}

// comment tells a row that is commented out from one whose first byte is damaged.
func (s sized) comment(raw string) bool {
	body := unindent(raw)[1:]
	f, whole := s.row(body)
	first, rest := cutWord(unindent(body))
	glued := body != "" && !isBlank(body[0])
	switch s.order {
	case sizeDigestName:
		// md5deep's sizes end in the tenth column, and a mark before one moves it.
		if whole && len(raw)-len(rest) == 10 {
			s.damaged(hiddenEntry)
			return true
		}
		if whole {
			s.doubtSize(first, f.name)
		} else if f, ok := s.row("0" + body); ok {
			s.doubtSize("", f.name)
		}
	case nameDigestSize, nameSizeDigest:
		if f, ok := s.row(raw); ok {
			s.doubtName(f.name[1:])
		}
	case bsdSum, posixCksum:
		// Most of cksum's have ten digits. A shorter one needs a blank after the mark.
		full := len("65535")
		if s.order == posixCksum {
			full = len("4294967295")
		}
		if whole && glued && len(first) < full || !whole && strings.ContainsFunc(body, isControl) && s.resembles(body) {
			s.damaged(hiddenEntry)
			return true
		}
	}
	return false
}
