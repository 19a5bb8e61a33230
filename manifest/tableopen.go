package manifest

import (
	"slices"
	"strings"
)

// A line past these limits is not tried as a table's first.
const (
	maxHeader = 16 << 10
	maxTitles = 256
)

func openHeadedTable(p *parser, l line) format {
	if len(l.text) > maxHeader || !strings.ContainsAny(l.text, separators) || hasHexRun(l.text, crcWidth) {
		return nil
	}
	for _, separator := range []byte(separators) {
		titles, _ := splitCells(l.text, separator)
		if len(titles) < 2 || len(titles) > maxTitles {
			continue
		}
		t := &table{parser: p, separator: separator, header: l.number, titles: titles, untied: map[int]bool{}}
		for _, title := range titles {
			t.columns = append(t.columns, p.columnFor(title))
		}
		if t.files = arrange(t.columns); t.files != nil {
			return t
		}
	}
	return nil
}

// openBareTable tells the columns from what the first row has in them.
func openBareTable(p *parser, l line) format {
	text := unindent(l.text)
	var f fields
	// Where lines end in NUL, what looks like a row may be all the rows of a damaged table.
	if len(text) > maxHeader || strings.Contains(text, "\n") || !strings.ContainsAny(text, separators) || isCommentMark(text[0]) || p.tagged(text, &f) {
		return nil
	}
	if text[0] != '"' && p.digestFirst(text, &f) && !strings.HasPrefix(text, f.one.digest+"\t") && !strings.HasPrefix(text, f.one.digest+" ,") {
		return nil
	}
	for _, separator := range []byte(separators) {
		cells, _ := splitCells(l.text, separator)
		if countFilled(cells) < 2 || len(cells) > maxTitles {
			continue
		}
		// A name and a digest between tabs are a line of the mixture, unless the next row
		// shows that a cell between them is empty.
		if separator == '\t' && countFilled(cells) == 2 && text[0] != '"' {
			if !strings.Contains(text, "\t\t") || !slices.ContainsFunc(cells, p.algorithms.isDigest) || p.plain(text, &f) {
				continue
			}
			next, _ := p.in.peek(0)
			cells, _ = splitCells(next, separator)
			if countFilled(cells) < 3 || len(cells) > maxTitles {
				continue
			}
		}
		if t := p.tableLike(cells, separator); t != nil {
			t.noteETags(cells, text)
			return t
		}
	}
	return nil
}

// noteETags marks the columns in which a row has one. Between tabs, quotes around one
// cell alone are the ETag's own.
func (t *table) noteETags(cells []string, text string) {
	for _, i := range t.files[0].digests {
		quoted := `"` + cells[i] + `"`
		if isETag(cells[i]) || t.separator == '\t' && isETag(quoted) && strings.Contains(text, quoted) && strings.Count(text, `"`) == 2 {
			t.columns[i] = column{role: etagColumn, tag: "md5"}
		}
	}
}

func countFilled(cells []string) (n int) {
	for _, cell := range cells {
		if cell != "" {
			n++
		}
	}
	return n
}

func (p *parser) tableLike(cells []string, separator byte) *table {
	t := &table{parser: p, separator: separator, columns: make([]column, len(cells)), untied: map[int]bool{}}
	set := fileColumns{name: -1, folder: -1, size: -1, algorithm: -1}
	var numbers, others []int
	for i, cell := range cells {
		first, _, _ := strings.Cut(cell, ";")
		switch _, digits, _ := strings.Cut(first, ":"); {
		case cell == "":
		case isDecimal(cell) && len(cell) < 32:
			numbers = append(numbers, i)
		case p.algorithms.isDigest(first) || len(digits) >= 32 && isHex(digits) && p.algorithms.isTag(first[:len(first)-len(digits)-1]):
			set.digests = append(set.digests, i)
			p.shape = shape{layout: inCells, width: shapeOf(&fields{one: field{digest: first}}).width}
		case p.algorithms.isKnown(cell):
			set.algorithm = i
		default:
			others = append(others, i)
		}
	}
	if set.digests == nil || others == nil {
		p.shape = shape{}
		return nil
	}
	names := slices.DeleteFunc(slices.Clone(others), func(i int) bool { return isTimestamp(cells[i]) })
	if len(names) == 0 {
		names = others
	}
	// A file's own name is better than an address that ends in it, and that than any other.
	files := slices.DeleteFunc(slices.Clone(names), func(i int) bool { return !hasExtension(cells[i]) })
	if local := slices.DeleteFunc(slices.Clone(files), func(i int) bool { return strings.Contains(cells[i], "://") }); len(local) > 0 {
		files = local
	}
	set.name = slices.Concat(files, names)[0]
	set.base = set.name
	if t.files = pairUp(cells, files, set); t.files != nil {
		return t
	}
	widths := map[int]bool{}
	set.digests = slices.DeleteFunc(set.digests, func(i int) (again bool) {
		if again, widths[len(cells[i])] = widths[len(cells[i])], true; again {
			t.columns[i].role = digestColumn
		}
		return again
	})
	// A number may be anything among other columns, and rows are counted in the first.
	if len(numbers) == 1 && len(others) == 1 && (numbers[0] > 0 || len(cells[0]) > 1 || cells[0] > "1") {
		set.size = numbers[0]
	}
	t.files = []fileColumns{set}
	return t
}

// pairUp is for a row with several digests of one length, which cannot all be of one file. It
// gives them to as many files in their order, or returns nil.
func pairUp(cells []string, files []int, set fileColumns) (sets []fileColumns) {
	first := cells[set.digests[0]]
	if !slices.ContainsFunc(set.digests, func(i int) bool { return len(cells[i]) == len(first) && cells[i] != first }) {
		return nil
	}
	if len(files) < 2 || len(set.digests)%len(files) != 0 {
		return nil
	}
	for digests := range slices.Chunk(set.digests, len(set.digests)/len(files)) {
		name := files[len(sets)]
		sets = append(sets, fileColumns{name: name, base: name, folder: -1, size: -1, algorithm: set.algorithm, digests: digests})
	}
	return sets
}
