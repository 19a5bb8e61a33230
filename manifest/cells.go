package manifest

import (
	"encoding/csv"
	"errors"
	"slices"
	"strings"
)

const separators = "|\t,;"

// splitCells returns the cells of one record, without their padding.
func splitCells(record string, separator byte) (cells []string, err error) {
	if separator == '|' {
		return splitMarkdown(record), nil
	}
	comma := string(separator)
	cells = strings.Split(record, comma)
	quoted := func(cell string) bool { return strings.HasPrefix(strings.TrimLeft(cell, " "), `"`) }
	if slices.ContainsFunc(cells, quoted) {
		for i, cell := range cells { // package csv takes no padding after a quote
			if trimmed := strings.TrimRight(cell, " "); strings.HasSuffix(trimmed, `"`) {
				cells[i] = trimmed
			}
		}
		record = strings.Join(cells, comma)
		r := csv.NewReader(strings.NewReader(record))
		r.Comma, r.TrimLeadingSpace = rune(separator), separator != '\t'
		if cells, err = r.Read(); err != nil {
			return nil, err
		}
		if r.InputOffset() < int64(len(record)) {
			return nil, csv.ErrFieldCount
		}
	}
	for i, cell := range cells {
		cells[i] = strings.Trim(cell, " \t\u00a0")
	}
	return cells, nil
}

// splitMarkdown returns the cells of a row between bars, without their code marks, emphasis and links.
func splitMarkdown(record string) []string {
	record = strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(record), "|"), "|")
	cells := strings.Split(strings.ReplaceAll(record, `\|`, "\x00"), "|")
	for n, cell := range cells {
		cells[n] = withoutMarkup(strings.ReplaceAll(strings.TrimSpace(cell), "\x00", "|"))
	}
	return cells
}

// cellMarks are what may stand around a cell's text, the outermost first.
var cellMarks = [...][2]string{
	{"<sub>", "</sub>"}, {"<sup>", "</sup>"}, {"<small>", "</small>"}, {"**", "**"}, {"*", "*"}, {"<code>", "</code>"}, {"`", "`"},
}

// withoutMarkup returns a cell's text. Of a link that says only "Download", it returns the address.
func withoutMarkup(cell string) string {
	cell = unwrapped(cell)
	if text, rest, isLink := strings.Cut(cell, "]("); isLink && cell[0] == '[' {
		address, _, _ := strings.Cut(rest, ")")
		cell = unwrapped(text[1:])
		if hasExtension(address) && !hasExtension(cell) && !hasHexRun(cell, crcWidth) {
			return address
		}
	}
	return strings.ReplaceAll(cell, `\_`, "_")
}

func unwrapped(cell string) string {
	for _, marks := range cellMarks {
		inner, opens := strings.CutPrefix(cell, marks[0])
		if inner, closes := strings.CutSuffix(inner, marks[1]); opens && closes {
			cell = strings.TrimSpace(inner)
		}
	}
	return cell
}

// maxRecordLines is how many lines a record with line breaks in its cells may have.
const maxRecordLines = 32

// record is splitCells for a line that may end inside quotes. It takes the lines that
// complete it, if any do.
func (p *parser) record(text string, separator byte) ([]string, error) {
	cells, err := splitCells(text, separator)
	if !errors.Is(err, csv.ErrQuote) || strings.Count(text, `"`)%2 == 0 {
		return cells, err
	}
	lines := []string{text}
	for size := len(text); len(lines) < maxRecordLines && size <= MaxLine; {
		next, ok := p.in.peek(len(lines) - 1)
		if !ok {
			break
		}
		lines, size = append(lines, next), size+len(next)
		if strings.Count(next, `"`)%2 == 0 {
			continue
		}
		if cells, err = splitCells(strings.Join(lines, "\n"), separator); err == nil {
			for range lines[1:] {
				p.in.next()
			}
		}
		break
	}
	return cells, err
}

// withoutEmptyEnd drops the cells that a trailing separator makes.
func withoutEmptyEnd(cells []string) []string {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}
