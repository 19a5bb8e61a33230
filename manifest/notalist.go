package manifest

import (
	"bytes"
	"strings"

	"github.com/kdigest/kdigest/internal/format/filetype"
)

const webPage = "this looks like a web page, not a checksum list; did the download fail?"

// otherThanList says what a file is if its head shows it to be no list, or returns "".
// What has an entry where a list would have one is left to be read, damaged or not.
func otherThanList(head []byte) string {
	const notAList = ", not a checksum list"
	if bytes.HasPrefix(head, []byte(snapshotMagic)) || beginsAsEntry(head) {
		return ""
	}
	if what := markup(head); what != "" {
		return what
	}
	sample, controls := head[:min(len(head), 4096)], 0
	for _, c := range sample {
		if isControl(rune(c)) && c != '\n' && c != '\r' {
			controls++
		}
	}
	if controls == 0 {
		return ""
	}
	switch kind := filetype.Of(head); {
	case kind.Format != filetype.Other:
		return "this is " + kind.What + notAList + "; for the files in an archive, use 'kdigest audit LIST ARCHIVE' or 'kdigest sha256 --members'"
	case kind.What != "":
		return "this is " + kind.What + notAList
	}
	if len(head) >= 4 && (head[0] == 0) != (head[1] == 0) && (head[0] == 0) == (head[2] == 0) && (head[1] == 0) == (head[3] == 0) && controls*3 > len(sample) {
		return "this has NUL bytes between its characters; if it is UTF-16 without a byte order mark, give --encoding utf-16le or utf-16be"
	}
	if controls*16 < len(sample) {
		return ""
	}
	for record := range bytes.FieldsFuncSeq(head, func(c rune) bool { return c == '\n' || c == 0 }) {
		if beginsAsEntry(record) {
			return ""
		}
	}
	return "this is binary data, such as a disk image" + notAList
}

func beginsAsEntry(record []byte) bool {
	word, rest := cutWord(strings.TrimPrefix(string(record[:min(len(record), 256)]), `\`))
	isTag := len(word) > 2 && len(word) < 32 && !strings.ContainsFunc(word, func(c rune) bool { return c <= ' ' || c > 'z' })
	return len(word) >= 4 && isHex(word) && rest != "" || isTag && strings.HasPrefix(rest, " (") && bytes.Contains(record, []byte(") = "))
}

// markup names the kinds of text that other programs would have to read.
func markup(head []byte) string {
	text := strings.ToLower(strings.TrimSpace(string(head[:min(len(head), 2048)])))
	isXML := strings.HasPrefix(text, "<?xml")
	switch {
	case isXML && strings.Contains(text, "<html"):
		return webPage
	case isXML && strings.Contains(text, "<error"):
		return "this is a server's error message in XML, not a checksum list; did the download fail?"
	case isXML:
		return "this is an XML document, which kdigest does not read as a checksum list"
	case strings.HasPrefix(text, strings.ToLower(beginSignature)) && strings.HasSuffix(text, strings.ToLower(endSignature)):
		return "this is a detached signature, not a checksum list; gpg --verify checks it"
	}
	return ""
}

// beginsWebPage reports whether a line that is no entry is HTML.
func beginsWebPage(text string) bool {
	lower := strings.ToLower(text[:min(len(text), 16)])
	for _, start := range []string{"<!doctype", "<html", "<?xml", "<head", "<body", "<title"} {
		if strings.HasPrefix(lower, start) {
			return true
		}
	}
	return false
}
