package manifest

import (
	"encoding/csv"
	"slices"
	"strings"
)

// certutil reads "SHA256 hash of NAME:", and the digest on the next line.
func (r *Reader) certutil(text string) (fields, bool) {
	if status, ok := strings.CutPrefix(text, "CertUtil: "); ok {
		if strings.Contains(status, "FAILED") {
			return fields{problem: damage("certutil failed to hash a file here")}, true
		}
		return fields{}, true
	}
	tag, name, ok := strings.Cut(strings.TrimRight(text, blanks), " hash of ")
	if !ok || strings.Contains(tag, " ") || !strings.HasSuffix(name, ":") {
		return fields{}, false
	}
	next, ok := r.next()
	f := fields{name: name[:len(name)-1], one: field{tag, strings.Join(strings.Fields(next), "")}}
	if !isHex(f.one.digest) {
		if ok {
			r.lines.unread(next)
		}
		return fields{problem: damage("no digest follows this certutil heading")}, r.algorithms.isTag(tag)
	}
	if groupWidth(next) == 2 { // older versions space the bytes, and say "hash of file NAME"
		f.name = strings.TrimPrefix(f.name, "file ")
	}
	return f, true
}

// powerShell reads the output of Get-FileHash: a table, a list or CSV.
func (r *Reader) powerShell(text string) (fields, bool) {
	words := strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(" \t,\"", c) })
	isColumn := func(word string) bool { return word == "Algorithm" || word == "Hash" || word == "Path" }
	switch key, value := cutProperty(text); {
	case slices.Contains(words, "Hash") && !slices.ContainsFunc(words, func(w string) bool { return !isColumn(w) }):
		r.table = true
		return fields{}, true
	case r.table && strings.Trim(text, "- ") == "":
		return fields{}, true
	case key == "Algorithm" || key == "Hash":
		return r.properties(key, value), true
	case len(words) < 2 || !r.algorithms.isTag(words[0]):
		return fields{}, false
	case text[0] == '"':
		row, err := csv.NewReader(strings.NewReader(text)).Read()
		if err != nil || len(row) != 3 {
			return fields{}, false
		}
		return fields{name: row[2], one: field{row[0], row[1]}}, true
	}
	tag, rest := cutWord(text)
	sum, name := cutWord(strings.TrimLeft(rest, blanks))
	f := fields{name: strings.Trim(name, blanks), one: field{tag, sum}}
	if isElided(sum) || isElided(f.name) {
		f.problem = damage("PowerShell cut this row short; write the list with `Get-FileHash | Format-List`")
	}
	return f, r.table || len(sum) >= 32 && isHex(sum) && f.name != ""
}

func isElided(text string) bool {
	return strings.HasSuffix(text, "...") || strings.HasSuffix(text, "…")
}

func cutProperty(text string) (key, value string) {
	if key, value, ok := strings.Cut(text, " : "); ok {
		return strings.TrimRight(key, blanks), value
	}
	return "", ""
}

// properties reads the rest of a Format-List record, whose long values wrap onto
// indented lines.
func (r *Reader) properties(key, value string) fields {
	record := map[string]string{key: value}
	for len(record[key]) <= MaxLine {
		line, ok := r.next()
		if !ok || strings.TrimSpace(line) == "" {
			break
		}
		if line[0] == ' ' {
			record[key] += strings.TrimLeft(line, " ")
			continue
		}
		if key, value = cutProperty(line); key != "Hash" && key != "Path" || record[key] != "" {
			r.lines.unread(line)
			break
		}
		record[key] = value
	}
	f := fields{name: strings.TrimRight(record["Path"], blanks), one: field{strings.TrimSpace(record["Algorithm"]), strings.TrimSpace(record["Hash"])}}
	if f.one.digest == "" {
		f.problem = damage("this Get-FileHash record has no Hash")
	}
	return f
}
