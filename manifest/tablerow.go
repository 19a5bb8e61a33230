package manifest

import (
	"slices"
	"strings"

	"github.com/kdigest/kdigest/internal/format/listname"
)

// rows takes a record apart, or says why it cannot.
func (t *table) rows(cells []string) (rows []fields, fault string) {
	last := len(t.columns) - 1
	t.oddSize = false
	if extra := withoutEmptyEnd(cells); len(extra) > last+1 {
		if len(t.files) > 1 || t.files[0].name != last {
			return nil, "this row has more cells than the table has columns"
		}
		// A name at the end needs no quotes: md5deep -c writes none.
		cells = append(cells[:last:last], strings.Join(extra[last:], string(t.separator)))
	}
	cell := func(i int) string {
		if i < 0 || i >= len(cells) {
			return ""
		}
		return cells[i]
	}
	isFolder := false
	for _, set := range t.files {
		filled := slices.DeleteFunc(slices.Clone(set.digests), func(i int) bool { return cell(i) == "" })
		switch {
		case len(filled) == 0 && cell(set.name) == "" && len(t.files) > 1:
			continue
		case len(filled) == 0 && strings.HasSuffix(cell(set.name), "/"):
			isFolder = true
			continue
		case len(filled) == 0:
			return nil, "this row has no digest"
		}
		split := splitterFor(cell(filled[0]))
		names, sizes := split(cell(set.base)), split(cell(set.size))
		if len(names)*len(cell(set.folder)) > MaxLine {
			return nil, "the names in this row are longer than the limit of 1 MiB"
		}
		first := len(rows)
		for i, name := range names {
			f := fields{name: inFolder(cell(set.folder), name), isURL: set.url, layout: inCells}
			if f.name == "" || strings.Contains(name, "://") && strings.HasSuffix(name, "/") {
				return nil, "this row has no file name"
			}
			if len(sizes) == len(names) {
				f.size = t.sizeIn(sizes[i])
			}
			rows = append(rows, f)
		}
		for _, i := range filled {
			digests := split(cell(i))
			if len(digests) != len(names) {
				return nil, "this row has not as many digests as names"
			}
			for n, digits := range digests {
				sum, ok := t.digestIn(digits, t.columns[i].tag, cell(set.algorithm))
				if !ok {
					return nil, "this row has no valid digest"
				}
				sum.etag = t.columns[i].role == etagColumn
				rows[first+n].sums = append(rows[first+n].sums, sum)
			}
		}
	}
	if rows == nil && !isFolder {
		return nil, "this row has no digest"
	}
	return rows, ""
}

// splitterFor returns how to split the cells of a row that may have several files in each.
func splitterFor(digests string) func(string) []string {
	i := strings.IndexAny(digests, ";,|")
	return func(cell string) []string {
		if i < 0 {
			return []string{cell}
		}
		parts := withoutEmptyEnd(strings.Split(cell, digests[i:i+1]))
		for n, part := range parts {
			parts[n] = strings.TrimSpace(part)
		}
		return parts
	}
}

func (t *table) digestIn(cell, tag, algorithm string) (field, bool) {
	if prefix, digits, ok := strings.Cut(cell, ":"); ok && t.algorithms.isKnown(prefix) {
		tag, cell = prefix, digits
	}
	if tag == "" {
		tag = algorithm
	}
	switch {
	case tag == "" || strings.EqualFold(tag, "md5") && isETag(cell):
		return field{tag: tag, digest: cell}, t.algorithms.isDigest(cell)
	case !t.algorithms.isTag(tag):
		return field{tag: tag, digest: cell}, listname.ForeignSize(tag) > 0
	}
	a, _ := t.algorithms.lookup(tag)
	plain, _ := t.algorithms.unwrap(field{tag: tag, digest: cell})
	sum, _ := decode(plain.digest, a)
	return field{tag: tag, digest: cell}, len(sum) == a.Size()
}

// sizeIn reads a count of bytes as a spreadsheet may have left it. The digest covers
// for one that is rounded, or has a unit.
func (t *table) sizeIn(cell string) length {
	digits := strings.TrimSuffix(cell, ".0")
	if groups := strings.Split(digits, ","); !slices.ContainsFunc(groups[1:], func(g string) bool { return len(g) != 3 }) {
		digits = strings.Join(groups, "")
	}
	size, ok := parseLength(digits)
	t.oddSize = t.oddSize || !ok && cell != ""
	return size
}

// inFolder joins a name to what a column of folders or of whole paths has.
func inFolder(folder, name string) string {
	before, whole := strings.CutSuffix(folder, name)
	switch {
	case folder == "" || name == "" || strings.Contains(folder+name, "://"):
		return name
	case whole && (before == "" || strings.ContainsAny(before[len(before)-1:], `/\`)):
		return folder
	case strings.Contains(folder, `\`):
		return strings.TrimSuffix(folder, `\`) + `\` + name
	}
	return strings.TrimSuffix(folder, "/") + "/" + name
}
