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
		cell = strings.ReplaceAll(strings.TrimSpace(cell), "\x00", "|")
		for _, marks := range [...][2]string{{"**", "**"}, {"[", ")"}, {"**", "**"}, {"<code>", "</code>"}, {"`", "`"}} {
			inner, opens := strings.CutPrefix(cell, marks[0])
			inner, closes := strings.CutSuffix(inner, marks[1])
			if marks[0] == "[" {
				inner, _, closes = strings.Cut(inner, "](")
			}
			if opens && closes {
				cell = strings.TrimSpace(inner)
			}
		}
		cells[n] = strings.ReplaceAll(cell, `\_`, "_")
	}
	return cells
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
