package manifest

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// A table is a list with separators between its cells, as spreadsheets export them.
type table struct {
	*parser
	separator byte
	columns   []column
	files     []fileColumns
	titles    []string     // if it has a header
	untied    map[int]bool // the columns that have been named for a digest without a file
	header    int          // its line, or 0
	oddSize   bool         // the last record has a size that is no count of bytes
}

func (t *table) read(l line) bool {
	text := unindent(l.text)
	if l.number == t.header {
		t.shape = shape{layout: inCells}
		return true
	}
	if t.separator == '|' && isRule(text) {
		return true
	}
	if strings.IndexByte(l.text, t.separator) < 0 {
		return t.unseparated(text)
	}
	marked := isCommentMark(text[0]) && text[0] != t.separator
	if marked && (len(text) == 1 || isBlank(text[1]) && text[1] != t.separator) {
		return t.commentedOut(text)
	}
	cells, err := t.record(l.text, t.separator)
	if err == nil && len(withoutEmptyEnd(cells)) == 0 {
		return true
	}
	if t.entries == 0 {
		t.splitAtOtherFiles(cells)
	}
	rows, fault := t.rows(cells)
	if err != nil {
		fault = "the quotes in this row do not pair up"
	}
	if fault == "" {
		if t.oddSize {
			t.warn("sizes that are not whole numbers of bytes are passed over")
		}
		for i := range rows {
			t.emit(&rows[i])
		}
		t.findUntied(cells, rows)
		return true
	}
	if t.isOtherEntry(text) {
		return false
	}
	switch {
	case marked && t.commentedOut(text):
	case marked && !t.shape.hasRemains(text), openHeadedTable(t.parser, l) != nil, strings.HasPrefix(text, hashdeepMark):
		return false
	case err == nil && t.isProse(cells) && !t.shape.hasRemains(text) && !isToolError(text):
		t.report(prose("not a checksum line"))
	default:
		t.damaged(fault)
	}
	return true
}

// splitAtOtherFiles goes by a row where the titles do not tell. In "a.bam,MD5,a.bai,SHA256", the
// second digest is not the first file's, as another comes between.
func (t *table) splitAtOtherFiles(cells []string) {
	for n := 0; n < len(t.files); n++ {
		set := t.files[n]
		for at := set.digests[0] + 1; set.name < set.digests[0] && at < min(len(cells), slices.Max(set.digests)); at++ {
			isTaken := slices.ContainsFunc(t.files, func(s fileColumns) bool { return s.name == at || s.base == at })
			if isTaken || path.Base(cells[at]) == path.Base(cells[set.name]) || !t.exists(cells[at]) {
				continue
			}
			later := fileColumns{name: at, base: at, folder: set.folder, size: -1, algorithm: set.algorithm}
			later.digests = slices.DeleteFunc(slices.Clone(set.digests), func(i int) bool { return i < at })
			t.files[n].digests = slices.DeleteFunc(set.digests, func(i int) bool { return i > at })
			t.files = append(t.files, later)
			break
		}
	}
}

// findUntied names a column with a digest that no file of the row is verified by. One without a
// digest's title counts if the row has another file that is there, or if it has another file's
// name and the digest is as long as the row's.
func (t *table) findUntied(cells []string, rows []fields) {
	isUsed, widths := map[string]bool{}, map[int]bool{}
	for _, f := range rows {
		isUsed[path.Base(f.name)] = true
		for _, sum := range f.sums {
			isUsed[strings.ToLower(sum.digest)], widths[len(sum.digest)] = true, true
		}
	}
	hasOtherFile := slices.ContainsFunc(cells, func(cell string) bool { return isFileName(path.Base(cell)) && !isUsed[path.Base(cell)] })
	isOtherFile := func(cell string) bool { return cell != "" && !isUsed[path.Base(cell)] && t.exists(cell) }
	for i, cell := range cells[:min(len(cells), len(t.columns))] {
		first, _, _ := strings.Cut(cell[strings.IndexByte(cell, ':')+1:], ";")
		isTied := slices.ContainsFunc(t.files, func(set fileColumns) bool { return slices.Contains(set.digests, i) || set.name == i })
		if isTied || t.untied[i] || len(rows) == 0 || isUsed[strings.ToLower(first)] || !t.algorithms.isDigest(first) {
			continue
		}
		mayBeDigest := t.columns[i].role == otherColumn && len(first) >= md5Width
		if t.columns[i].role != digestColumn && !(mayBeDigest && (hasOtherFile && widths[len(first)] || slices.ContainsFunc(cells, isOtherFile))) {
			continue
		}
		title := strconv.Itoa(i + 1)
		if t.titles != nil {
			title = strconv.Quote(t.titles[i])
		}
		t.untied[i] = true
		t.damaged("column " + title + " has digests, and it cannot be told which file they are of; give it and the file's column titles such as mate_md5 and mate_file")
	}
}

// isOtherEntry reports whether a line that is no row is an entry of the mixture.
func (t *table) isOtherEntry(text string) bool {
	name, ok := t.takes(text)
	_, rest := cutWord(text)
	return ok && (strings.IndexByte(name, t.separator) < 0 || isMarked(rest) && rest[2:] == name || strings.Contains(text, "("+name+")"))
}

// unseparated judges a line of one cell.
func (t *table) unseparated(text string) bool {
	if _, ok := t.takes(text); ok || text[0] == ';' || strings.HasPrefix(text, "# ") || text[0] == '#' && t.isPlainEntry(text[1:]) {
		return false
	}
	text = strings.Trim(text, `" `)
	for start, end := range hexRuns(text, max(min(t.shape.width, 16), crcWidth)) {
		if (start == 0 || end == len(text) || isETag(text[start:])) && !isDate(text[start:end]) {
			t.damaged("this row has no separator")
			return true
		}
	}
	return false
}

// commentedOut reports whether a comment is a whole row and nothing else.
func (t *table) commentedOut(text string) bool {
	cells, _ := splitCells(text[1:], t.separator)
	rows, fault := t.rows(cells)
	if fault != "" || len(rows) == 0 || strings.ContainsFunc(text, isControl) {
		return false
	}
	if strings.HasSuffix(text, "|") && !strings.HasPrefix(unindent(text[1:]), "|") {
		t.damaged(hiddenEntry)
	} else if t.files[0].name == 0 {
		name, _, _ := strings.Cut(text[1:], string(t.separator))
		t.doubtName(name)
	}
	return true
}

// isProse reports whether a record that is no row is a title, a total or the like.
func (t *table) isProse(cells []string) bool {
	if len(cells) > len(t.columns) && slices.ContainsFunc(cells, isFileName) {
		return false
	}
	for _, set := range t.files {
		name := ""
		if set.name < len(cells) {
			name = cells[set.name]
		}
		isTitle := t.columnFor(name).role == nameColumn || t.entries == 0 && t.header == 0 && len(withoutEmptyEnd(cells)) == 1
		lower := strings.ToLower(strings.TrimSuffix(name, ":"))
		isTotal := lower == "sum" || lower == "total" || lower == "totals" || lower == "grand total"
		sentence := strings.Count(name, " ") >= 2 || len(cells) != len(t.columns) || t.entries == 0 && t.header == 0 && !slices.ContainsFunc(cells, isPlaceholder)
		if name != "" && !isTitle && !isTotal && !sentence || isFileName(name) || strings.Contains(name, "://") {
			return false
		}
		if slices.ContainsFunc(set.digests, func(i int) bool { return i < len(cells) && hasHexRun(cells[i], crcWidth-1) }) {
			return false
		}
	}
	return true
}
