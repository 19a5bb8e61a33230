package history

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/meta"
)

// left is the status of a name whose file has moved. The line of its new name tells of that.
const left compare.Status = "left"

// A change is a line of a generation: what became of one name.
type change struct {
	status        compare.Status
	name, from    string
	before, after string // entries, as text
}

// statusOf words a change. Either entry may be nil.
func statusOf(before, after *compare.Item, moved bool) compare.Status {
	switch {
	case after == nil && moved:
		return left
	case after == nil:
		return compare.Dropped
	case moved:
		return compare.Moved
	case before == nil:
		return compare.Added
	}
	switch found, _ := compare.Judge(compare.Pair{Old: before, New: after}, nil); {
	case found.Status != compare.OK && found.Status != compare.Metadata:
		return compare.Changed
	case meta.Equal(before.Meta, after.Meta):
		return compare.Touched
	}
	return compare.Metadata
}

func (c change) append(b []byte) []byte {
	b = appendQuoted(append(append(b, c.status...), '\t'), c.name)
	b = append(append(b, '\t'), c.before...)
	b = append(append(b, '\t'), c.after...)
	if c.from != "" {
		b = appendQuoted(append(b, '\t'), c.from)
	}
	return append(b, '\n')
}

// appendQuoted is [strconv.AppendQuote], but quick for the names that need no escapes.
func appendQuoted(b []byte, text string) []byte {
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			return strconv.AppendQuote(b, text)
		}
	}
	return append(append(append(b, '"'), text...), '"')
}

// parseChange reads a line whose file has been checked.
func parseChange(line string) (c change) {
	next := func() (field string) {
		field, line, _ = strings.Cut(line, "\t")
		return field
	}
	c.status = compare.Status(next())
	c.name, _ = strconv.Unquote(next())
	if c.before, c.after = next(), next(); line != "" {
		c.from, _ = strconv.Unquote(line)
	}
	return c
}

// entryText words an entry without its name. It may be nil.
func entryText(i *compare.Item) string {
	b := make([]byte, 0, 128)
	switch {
	case i == nil:
		return none
	case i.Special:
		b = append(b, i.Meta.Special().String()...)
	case i.Kind == manifest.Dir:
		b = append(b, "dir"...)
	case i.Kind == manifest.Link:
		b = appendQuoted(append(b, "link "...), i.Target)
	default:
		b = strconv.AppendInt(append(b, "file "...), i.Size, 10)
		b = appendMtime(append(b, ' '), i.ModTime)
		b = hex.AppendEncode(append(b, ' '), i.Digests[0])
	}
	return string(appendMeta(b, i.Meta))
}

func appendMeta(b []byte, d *meta.Data) []byte {
	if d == nil {
		return b
	}
	b = append(d.AppendSummary(append(b, ` "`...)), '"')
	for _, detail := range d.Details() {
		b = appendQuoted(append(b, ' '), detail)
	}
	return b
}

// meta reads the rest of the line.
func (f *fields) meta() *meta.Data {
	if f.rest == "" {
		return nil
	}
	d, ok := meta.ParseSummary(f.text())
	for f.expect(ok); f.rest != "" && !f.bad; {
		f.expect(d.AddDetail(f.text()))
	}
	return d
}

// entryOf is the reverse of entryText, for a snapshot of some algorithm.
func entryOf(name, text string, by compare.Algorithms) *compare.Item {
	in, i := fields{rest: text}, &compare.Item{Entry: manifest.Entry{Name: name, Size: -1}}
	kind := in.word()
	switch kind {
	case "":
		return nil
	case "dir":
		i.Kind = manifest.Dir
	case "link":
		i.Kind, i.Target = manifest.Link, in.text()
	case "file":
		i.Size, i.ModTime, i.Digests, i.Algorithms = in.number(), in.mtime(), [][]byte{in.digest()}, by
	}
	i.Meta = in.meta()
	for node := meta.FIFO; node <= meta.BlockDevice && i.Meta != nil; node++ {
		if kind == node.String() {
			i.Special, i.Meta.Node = true, node
		}
	}
	return i
}

// fileFields cuts a file's entry up, without the cost of reading it.
func fileFields(text string) (mtime, digest string, isFile bool) {
	text, isFile = strings.CutPrefix(text, "file ")
	_, text, _ = strings.Cut(text, " ")
	mtime, text, _ = strings.Cut(text, " ")
	digest, _, _ = strings.Cut(text, " ")
	return mtime, digest, isFile
}

// count leaves out the directories that come and go, as their files tell of that.
func (c change) count(counts map[compare.Status]int) {
	if !c.isDir() || c.status == compare.Metadata {
		counts[c.status]++
	}
}

func (c change) isDir() bool {
	return strings.HasPrefix(c.before, "dir") || strings.HasPrefix(c.after, "dir")
}
