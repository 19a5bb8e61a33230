package manifest

import (
	"slices"
	"strings"
)

const crcWidth = 8

// digestLast reads a name and then digests: SFV, rhash's columns, "name: DIGEST".
func (s *syntax) digestLast(text string, f *fields) bool {
	rest, word := cutLastWord(text)
	if i := strings.LastIndexByte(word, ':'); i >= 0 {
		rest, word = rest+word[:i+1], word[i+1:]
	}
	if rest == "" || !s.algorithms.isDigest(word) && !isForeignColumn(word) || s.endsTitle(rest, word) {
		return false
	}
	sums := []field{{digest: word}}
	for len(sums) < maxColumns && !(s.algorithms.hints.SFV && len(sums[0].digest) == crcWidth) {
		before, word := cutLastWord(rest)
		isColumn := isHex(word) && s.algorithms.isDigest(word) || isForeignColumn(word) && strings.HasSuffix(before, "  ")
		if before == "" || !isColumn || len(word) < 32 && len(sums[0].digest) < 32 {
			break
		}
		sums, rest = slices.Insert(sums, 0, field{digest: word}), before
	}
	if len(sums) == 1 && !s.algorithms.isDigest(word) {
		return false
	}
	if len(sums) > 1 {
		s.markUnknown(sums)
	}
	name := trimEnd(rest)
	for _, separator := range [...]string{" =", " -", " –", " —", ":"} {
		if before, ok := strings.CutSuffix(name, separator); ok {
			name = trimEnd(before)
			break
		}
	}
	if len(sums) == 1 && s.algorithms.hints.Sidecar != "" && s.algorithms.isTag(name) { // "SHA256: DIGEST"
		sums[0].tag, name = name, ""
	}
	*f = fields{name: name, sums: sums, layout: nameFirst}
	return true
}

// endsTitle reports whether a short number is a date or the like. A CRC has a letter,
// or a file's name, or company.
func (s *syntax) endsTitle(rest, word string) bool {
	rest = strings.TrimSpace(rest)
	company := s.shape.layout == nameFirst && (s.begun || len(word) == s.shape.width && !isDate(word))
	return len(word) <= 16 && isDecimal(word) && !company && !s.algorithms.expects(len(word)/2) && !s.algorithms.hints.SFV &&
		strings.Contains(rest, " ") && !hasExtension(rest)
}

// maxColumns is more digests than rhash has.
const maxColumns = 64

// isForeignColumn reports whether a word is rhash's Tiger, or its TTH or AICH in base32.
func isForeignColumn(word string) bool {
	if isHex(word) {
		return len(word) == 48
	}
	return (len(word) == 32 || len(word) == 39) && countHex(word)*5 <= len(word)*4 &&
		(strings.Trim(word, "abcdefghijklmnopqrstuvwxyz234567") == "" || strings.Trim(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == "")
}

// markUnknown marks the columns whose length does not tell their algorithm. Of two
// with one length, rhash puts CRC32, MD5 and SHA-1 first, but for MD4 just before MD5.
func (s *syntax) markUnknown(sums []field) {
	usable := false
	for i := range sums {
		sum := &sums[i]
		alike := func(t field) bool {
			return len(t.digest) == len(sum.digest) && isHex(t.digest) && t.digest != sum.digest
		}
		doubtful := slices.ContainsFunc(sums[:i], alike) || i+1 < len(sums) && alike(sums[i+1]) ||
			len(sum.digest) > 40 && slices.ContainsFunc(sums, alike)
		if sum.unknown = doubtful || !s.algorithms.isDigest(sum.digest); sum.unknown {
			sum.tag = "an unnamed column"
		}
		usable = usable || !sum.unknown
	}
	if !usable && s.algorithms.isDigest(sums[0].digest) {
		sums[0].tag, sums[0].unknown = "", false
	}
}
