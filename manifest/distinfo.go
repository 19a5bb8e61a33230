package manifest

import (
	"bytes"
	"strings"
)

// distinfo is the list of a BSD port: BSD's lines, and "SIZE (name) = N" for each file.
// OpenBSD has all the sizes after all the digests.
type distinfo struct{ *parser }

func isSizeTag(tag string) bool { return tag == "SIZE" || tag == "Size" }

func hasSizeLine(head []byte) bool {
	return bytes.Contains(head, []byte("\nSIZE (")) || bytes.Contains(head, []byte("\nSize ("))
}

func isDistinfoHeading(text string) bool {
	stamp, ok := strings.CutPrefix(text, "TIMESTAMP = ")
	return ok && isDecimal(stamp) || strings.HasPrefix(text, "$NetBSD") && strings.HasSuffix(text, "$")
}

func openDistinfo(p *parser, l line) format {
	var f fields
	if !p.hasSizes && p.algorithms.hints.Base != "distinfo" || !p.tagged(l.text, &f) || isCommentMark(l.text[0]) {
		return nil
	}
	p.shape = shapeOf(&f)
	return distinfo{p}
}

func (d distinfo) read(l line) bool {
	var f fields
	switch text := unindent(l.text); {
	case isDistinfoHeading(text):
	case isCommentMark(text[0]) || !d.tagged(text, &f):
		return false
	case isSizeTag(f.one.tag):
		d.size(f.name, f.one.digest)
	default:
		if earlier := d.gathered.find(f.name); earlier != nil {
			f.size = length(earlier.Size + 1)
		}
		if strings.HasPrefix(f.name, "patch-") && f.one.tag == "SHA1" {
			d.warn("pkgsrc leaves a patch's $NetBSD$ line out of its digest, so a patch that has one will not match")
		}
		d.gather(&f)
	}
	return true
}

func (d distinfo) size(name, value string) {
	size, ok := parseLength(strings.TrimSuffix(value, " bytes"))
	switch e := d.gathered.find(name); {
	case !ok:
		d.damaged("the size is not a number")
	case e == nil:
		d.warn("sizes that are not after their file's digests are passed over")
		d.require(name, "this file has a size, and no digest")
	case e.Size >= 0 && e.Size != size.bytes():
		d.damaged("this file has two sizes")
	default:
		e.Size = size.bytes()
	}
}
