package manifest

import (
	"path"
	"slices"
	"strings"
)

// debian is a control file with fields of "DIGEST SIZE NAME" rows: Release, InRelease,
// .dsc, .changes and .buildinfo.
type debian struct {
	*parser
	start int    // the line that showed the format
	field string // the last one's name
	tag   string // its algorithm, if it is a field of digests
}

func openDebian(p *parser, l line) format {
	key, value, ok := cutField(l.text)
	if !ok {
		return nil
	}
	d := &debian{parser: p, start: l.number}
	// A changelog's lines can look like entries, so a .changes must be known before them.
	base := p.algorithms.hints.Base
	if key == "Format" && value != "" && isDigit(value[0]) {
		next, _ := p.in.peek(0)
		if strings.HasPrefix(next, "Source: ") || strings.HasPrefix(next, "Date: ") && p.peekField(1) == "Source" || slices.Contains([]string{".dsc", ".changes", ".buildinfo"}, path.Ext(base)) {
			return d
		}
	}
	if d.field, d.tag = key, d.algorithmOf(key); d.tag == "" || value != "" {
		return nil
	}
	next, _ := p.in.peek(0)
	f, ok := d.row(next)
	if hasHexRun(next, 16) && (!ok || !isBlank(next[0])) { // a damaged row, unless it is GNU's line
		if _, taken := p.takes(next); !taken {
			next, _ = p.in.peek(1)
			f, ok = d.row(next)
		}
	}
	// Under a heading, GNU's two blanks may come before a name that begins with a number.
	_, rest := cutWord(unindent(next))
	hasField := func(l line) bool { _, value, isField := cutField(l.text); return isField && value != "" }
	likeGNU := len(rest)-len(unindent(rest)) == 2 && !strings.HasSuffix(base, "release") && (len(p.head) < 2 || !hasField(p.head[len(p.head)-1]))
	if !ok || !isBlank(next[0]) || len(f.one.digest) < 32 || likeGNU {
		return nil
	}
	d.field, d.tag = "", ""
	return d
}

func (p *parser) peekField(skip int) string {
	text, _ := p.in.peek(skip)
	key, _, _ := cutField(text)
	return key
}

func cutField(text string) (key, value string, ok bool) {
	key, value, ok = strings.Cut(text, ":")
	return key, strings.TrimSpace(value), ok && key != "" && !strings.ContainsAny(key, blanks) && !isCommentMark(key[0])
}

func (d *debian) algorithmOf(field string) string {
	lower := strings.ToLower(field)
	if tag, ok := strings.CutPrefix(lower, "checksums-"); ok {
		return tag
	}
	switch lower {
	case "files", "md5sum":
		return "md5"
	case "sha1", "sha256", "sha512":
		return lower
	}
	return ""
}

func (d *debian) read(l line) bool {
	key, value, isField := cutField(l.text)
	f, isRow := d.row(l.text)
	switch {
	case isField:
		d.field, d.tag = key, d.algorithmOf(key)
		if d.tag != "" && value != "" || endsInRow(value) {
			d.damaged("a row is joined to this field")
		}
	case strings.HasPrefix(l.text, "# "):
		return false
	case !isBlank(l.text[0]):
		if l.number < d.start && !isRow {
			return false
		}
		d.damaged("this is neither a field of a Debian control file nor a row in one")
	case d.tag != "" && isRow:
		d.gather(&f)
	case d.tag != "":
		d.damaged("this row is not a digest, a size and a name")
	case isRow && len(f.one.digest) >= 32:
		d.damaged("this row is in a field that names no algorithm")
	}
	return true
}

func (d *debian) row(text string) (f fields, ok bool) {
	words := strings.Fields(text)
	// A .changes has the section and the priority too.
	if len(words) != 3 && (len(words) != 5 || !strings.EqualFold(d.field, "Files")) {
		return f, false
	}
	size, ok := parseLength(words[1])
	return fields{name: words[len(words)-1], one: d.column(d.tag, words[0]), size: size, layout: ownLayout}, ok && isHex(words[0])
}

func endsInRow(text string) bool {
	words := strings.Fields(text)
	n := len(words)
	return n >= 3 && isDecimal(words[n-2]) && hasHexRun(words[n-3], 32)
}
