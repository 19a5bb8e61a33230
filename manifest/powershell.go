package manifest

import (
	"fmt"
	"slices"
	"strings"
)

// A powerShellTable is Get-FileHash's usual output, whose rows are padded. Its CSV is
// a table like any other.
type powerShellTable struct {
	*parser
	heading int
}

func openPowerShellTable(p *parser, l line) format {
	if !strings.Contains(l.text, "Hash") {
		return nil
	}
	words := strings.Fields(l.text)
	if !slices.Contains(words, "Hash") || slices.ContainsFunc(words, func(w string) bool { return !isProperty(w) }) {
		return nil
	}
	if len(words) == 1 {
		if next, _ := p.in.peek(0); !strings.HasPrefix(unindent(next), "----") {
			return nil
		}
	}
	return &powerShellTable{p, l.number}
}

func isProperty(word string) bool { return word == "Algorithm" || word == "Hash" || word == "Path" }

func (t *powerShellTable) read(l line) bool {
	text := unindent(l.text)
	var f fields
	switch tag, _ := cutWord(text); {
	case l.number == t.heading || isRule(text):
	case t.digestFirst(text, &f):
		f.name = strings.Trim(f.name, blanks)
		t.emit(&f)
	case t.algorithms.isTag(tag) && tag != text && !t.tagged(text, &f) && !beginsCertutil(text):
		f = cutFileHashRow(text)
		t.emitFileHashRow(&f)
	case isCommentMark(text[0]) || beginsProperties(text) || !hasHexRun(text, 24):
		return false
	default:
		if _, ok := t.takes(text); ok || text[0] == '"' {
			return false
		}
		t.damaged("this row does not fit the table's heading")
	}
	return true
}

func cutFileHashRow(text string) fields {
	tag, rest := cutWord(text)
	sum, name := cutWord(unindent(rest))
	return fields{name: strings.Trim(name, blanks), one: field{tag: tag, digest: sum}, layout: ownLayout}
}

func (p *parser) emitFileHashRow(f *fields) {
	if isElided(f.one.digest) || isElided(f.name) {
		p.damaged("PowerShell cut this row short; write the list with `Get-FileHash | Format-List`")
		return
	}
	p.emit(f)
}

func isElided(text string) bool {
	return strings.HasSuffix(text, "...") || strings.HasSuffix(text, "…")
}

// fileHash reads what Get-FileHash writes without a heading: a record, or a row.
func (m mixture) fileHash(text string) bool {
	var f fields
	switch {
	case beginsProperties(text):
		m.properties(cutProperty(text))
	case m.fileHashRow(text, &f):
		m.emitFileHashRow(&f)
	default:
		return false
	}
	return true
}

func (m mixture) fileHashRow(text string, f *fields) bool {
	if text[0] == '"' {
		cells, err := splitCells(text, ',')
		if err != nil || len(cells) != 3 || !m.algorithms.isTag(cells[0]) || !hasHexRun(cells[1], crcWidth) {
			return false
		}
		*f = fields{name: cells[2], one: field{tag: cells[0], digest: cells[1]}, layout: inCells}
		return true
	}
	*f = cutFileHashRow(text)
	return len(f.one.digest) >= 32 && f.name != "" && isHex(f.one.digest) && m.algorithms.isTag(f.one.tag)
}

func cutProperty(text string) (key, value string) {
	if key, value, ok := strings.Cut(text, " : "); ok {
		return trimEnd(key), value
	}
	return "", ""
}

func beginsProperties(text string) bool {
	key, _ := cutProperty(text)
	return key == "Algorithm" || key == "Hash"
}

// properties reads the rest of a Format-List record, whose long values wrap onto
// indented lines.
func (m mixture) properties(key, value string) {
	record := map[string][]byte{key: []byte(value)}
	for ; len(record[key]) <= MaxLine; m.in.next() {
		next, _ := m.in.peek(0)
		if isEmpty(next) {
			break
		}
		if next[0] == ' ' {
			record[key] = append(record[key], strings.TrimLeft(next, " ")...)
			continue
		}
		nextKey, value := cutProperty(next)
		if nextKey != "Hash" && nextKey != "Path" || len(record[nextKey]) > 0 {
			break
		}
		key, record[nextKey] = nextKey, []byte(value)
	}
	sum := field{tag: strings.TrimSpace(string(record["Algorithm"])), digest: strings.TrimSpace(string(record["Hash"]))}
	switch {
	case len(record[key]) > MaxLine:
		m.err = fmt.Errorf("the record at line %d is longer than the limit of 1 MiB", m.at)
	case sum.digest == "":
		m.damaged("this Get-FileHash record has no Hash")
	default:
		m.emit(&fields{name: strings.TrimRight(string(record["Path"]), blanks), one: sum, layout: ownLayout})
	}
}
