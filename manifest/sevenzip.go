package manifest

import (
	"slices"
	"strings"
)

// sevenZip is the output of `7z h`: a banner, a table of digests, sizes and names
// between two rules, and totals. With -ba there are only the rows.
type sevenZip struct {
	*parser
	tags []string // of the columns; one that is empty for -ba
	part sevenZipPart
}

type sevenZipPart uint8

const (
	inBanner sevenZipPart = iota
	beforeRows
	inRows
	inTotals
)

// sevenZipSize is the width of the size column, with the blank before it.
const sevenZipSize = 14

func openSevenZip(p *parser, l line) format {
	if strings.HasPrefix(l.text, "7-Zip ") && strings.Contains(l.text, "Igor Pavlov") || p.sevenZipHeading(l.text) != nil {
		return &sevenZip{parser: p}
	}
	return nil
}

func openSevenZipRows(p *parser, l line) format {
	digits, rest := cutWord(l.text)
	z := &sevenZip{parser: p, tags: []string{""}, part: inRows}
	f, ok := z.row(l.text)
	if !ok || !p.algorithms.isDigest(digits) || len(rest)-len(f.name) != sevenZipSize+2 || !strings.HasPrefix(rest, "   ") {
		return nil
	}
	p.shape = shapeOf(&f)
	return z
}

func (p *parser) sevenZipHeading(text string) (tags []string) {
	text, ok := strings.CutSuffix(trimEnd(text), " Size  Name")
	if tags = strings.Fields(text); !ok || len(tags) > maxColumns || !slices.ContainsFunc(tags, p.algorithms.isKnown) {
		return nil
	}
	return tags
}

func (z *sevenZip) read(l line) bool {
	if tags := z.sevenZipHeading(l.text); tags != nil {
		z.tags, z.part = tags, beforeRows
		return true
	}
	switch {
	case z.part == inBanner || z.part == inTotals:
		return isSevenZipRemark(l.text)
	case isRule(l.text):
		if z.part == inRows {
			z.part = inTotals
		}
		return true
	}
	z.part = inRows
	if f, ok := z.row(l.text); ok {
		z.emit(&f)
		return true
	}
	indent := len(l.text) - len(unindent(l.text))
	_, commentedOut := z.row(strings.TrimLeft(l.text, "#; "))
	switch {
	case commentedOut && isCommentMark(l.text[0]) && !z.isBeheaded(l.text[1:]):
	case indent >= crcWidth+sevenZipSize+2 && !hasSizeColumn(l.text[indent:]): // a folder
	case z.tags[0] == "" && !hasSizeColumn(l.text) && !hasHexRun(l.text, crcWidth):
		return false
	default:
		z.damaged("this row of 7-Zip's table is not digests, a size and a name")
	}
	return true
}

// hasSizeColumn reports whether text has a number, or begins with one, before two blanks.
func hasSizeColumn(text string) bool {
	for part := range strings.SplitSeq(text, "  ") {
		if isDecimal(strings.TrimSpace(part)) && len(part) < len(text) {
			return true
		}
	}
	return false
}

func (z *sevenZip) row(text string) (f fields, ok bool) {
	f.layout = ownLayout
	for _, tag := range z.tags {
		digits, rest := cutWord(text)
		if !isHex(digits) {
			return f, false
		}
		f.sums, text = append(f.sums, field{tag: tag, digest: digits, unknown: tag != "" && !z.algorithms.isKnown(tag)}), unindent(rest)
	}
	size, rest := cutWord(text)
	f.size, ok = parseLength(size)
	name, separated := strings.CutPrefix(rest, "  ")
	f.name = name
	return f, ok && separated && name != ""
}

// isSevenZipRemark knows the lines around the table that say nothing of one file.
func isSevenZipRemark(text string) bool {
	text = strings.TrimSpace(text)
	words := strings.Fields(text)
	switch last := words[len(words)-1]; {
	case strings.Contains(text, " for data"), text == "Scanning", text == "Everything is Ok", strings.Contains(text, " bytes") && isDecimal(words[0]):
		return true
	case slices.Contains([]string{"7-Zip", "p7zip", "64-bit", "32-bit", "Folders:", "Files:", "Size:"}, words[0]):
		return true
	default: // the sums of the columns
		return isDecimal(last) && len(words) > 1 && !slices.ContainsFunc(words, func(w string) bool { return !isHex(strings.ReplaceAll(w, "-", "")) })
	}
}
