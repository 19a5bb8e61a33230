package manifest

import (
	"path"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/internal/format/listname"
)

// labelled is a note about a file, in lines such as "MD5: DIGEST" and "Size: 3". The
// file is that of a heading above them, or else the one beside the list.
type labelled struct {
	*parser
	name string
	size length
	last fields // the latest entry for name, if any
}

func openLabelled(p *parser, l line) format {
	n := &labelled{parser: p}
	if _, isHeading := n.heading(l.text); isHeading && !isFileLabel(labelOf(l.text)) {
		return n
	}
	label, value := cutLabel(l.text)
	if tag := tagOfLabel(label); !p.algorithms.isKnown(tag) || !p.algorithms.isDigest(value) && listname.ForeignSize(tag) == 0 {
		if !isSizeLabel(label) || len(value) != crcWidth { // which the mixture would take for a CRC
			return nil
		}
		if next, _ := p.in.peek(0); !p.algorithms.isKnown(tagOfLabel(labelOf(next))) {
			return nil
		}
	}
	hints := &p.algorithms.hints
	namesFile := func(l line) bool { return isFileLabel(labelOf(l.text)) }
	if hints.Sidecar == "" && hints.NoteOn == "" && !slices.ContainsFunc(p.head, namesFile) {
		return nil
	}
	return n
}

// heading returns the name of the file that the lines below one are about. It is labelled, or as
// gsutil writes it, or stands alone just above a digest.
func (n *labelled) heading(text string) (name string, is bool) {
	text = strings.TrimSpace(text)
	label, value := cutLabel(text)
	name, colon := strings.CutSuffix(text, ":")
	_, hashed, isHashed := strings.Cut(name, "] for ")
	switch {
	case isFileLabel(label):
		return value, !n.algorithms.isDigest(value)
	case colon && isHashed && strings.HasPrefix(text, "Hashes ["):
		return strings.TrimPrefix(hashed, "file://"), true
	case colon && strings.HasPrefix(text, "gs://"):
		_, key, _ := strings.Cut(name[len("gs://"):], "/")
		return key, key != "" && !strings.HasSuffix(key, "/")
	case isCommentMark(text[0]) && !strings.HasPrefix(text, "##"), hasHexRun(text, md5Width), strings.Contains(name, ": "), beginsCertutil(text), isRule(text):
		return "", false
	}
	name = strings.Trim(strings.TrimLeft(name, "#"), " `*")
	hints := &n.algorithms.hints
	if _, isEntry := n.takes(text); isEntry || !isFileName(name) && (hints.Sidecar+hints.NoteOn != "" || strings.ContainsAny(name, blanks) || colon) {
		return "", false
	}
	isPlainName := isFileName(name) && !strings.ContainsAny(name, blanks)
	for skip := range 6 {
		next, more := n.in.peek(skip)
		label, value := cutLabel(next)
		isRemark := isPlainName && label != "" && !isFileLabel(label) && !n.algorithms.isKnown(tagOfLabel(label)) && !hasHexRun(next, md5Width)
		if !more || !isEmpty(next) && !isRule(next) && !isSizeLabel(label) && !isRemark {
			bare := strings.TrimSpace(next)
			return name, n.algorithms.isKnown(tagOfLabel(label)) && value != "" || isFileName(name) && len(bare) >= md5Width && n.algorithms.isDigest(bare)
		}
	}
	return "", false
}

func labelOf(text string) string {
	label, _ := cutLabel(text)
	return label
}

// cutLabel returns the label in lower case, or "".
func cutLabel(text string) (label, value string) {
	i := strings.IndexAny(text, ":=")
	if i < 0 || i > 32 {
		return "", ""
	}
	return strings.ToLower(strings.Trim(text[:i], " \t-*")), strings.Trim(text[i+1:], " \t`*")
}

func tagOfLabel(label string) string {
	if tag, ok := strings.CutPrefix(label, "hash ("); ok {
		return strings.TrimSuffix(tag, ")")
	}
	return strings.TrimSpace(strings.TrimSuffix(strings.TrimSuffix(listname.WithoutSums(label), "hash"), "digest"))
}

func isFileLabel(label string) bool {
	return label == "file" || label == "filename" || label == "file name"
}

func isSizeLabel(label string) bool {
	return label == "size" || label == "file size" || label == "bytes" || label == "content-length"
}

func (n *labelled) read(l line) bool {
	label, value := cutLabel(l.text)
	name, isHeading := n.heading(l.text)
	bare := strings.TrimSpace(l.text)
	switch tag := tagOfLabel(label); {
	case isHeading:
		if hasHexRun(name, 32) && strings.Contains(name, ": ") {
			n.damaged("a digest is joined to this name")
		}
		n.name, n.size, n.last = name, 0, fields{}
		n.require(n.subject().name, "this file has no digest")
	case n.name != "" && len(bare) >= md5Width && n.algorithms.isDigest(bare):
		n.last = n.subject()
		n.last.one = field{digest: bare}
		n.emit(&n.last)
	case isSizeLabel(label):
		size, ok := parseLength(strings.TrimSuffix(value, " bytes"))
		if !ok {
			return false
		}
		if n.size = size; n.last.name != "" {
			n.last.size = size
			n.emit(&n.last)
		}
	case n.algorithms.isKnown(tag) && value != "" && !strings.ContainsAny(value, blanks):
		n.last = n.subject()
		n.last.one = field{tag: tag, digest: value}
		n.emit(&n.last)
	case n.name != "" && isBlank(l.text[0]) && !hasHexRun(l.text, md5Width): // more of what is said of the file
	default:
		// The digests below another file's name are not this one's.
		isOther := func(word string) bool { return isFileName(word) && word != n.name }
		if n.last.name != "" && label == "" && slices.ContainsFunc(strings.Fields(l.text), isOther) {
			n.name, n.size, n.last = "", 0, fields{}
		}
		return false
	}
	return true
}

func (n *labelled) subject() fields {
	f := fields{name: n.name, size: n.size, layout: ownLayout}
	beside := n.algorithms.hints.Sidecar + n.algorithms.hints.NoteOn // at most one is set
	if beside != "" && (n.name == "" || n.name == path.Base(beside)) {
		f.name, f.beside = beside, true
	}
	return f
}
