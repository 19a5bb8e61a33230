package manifest

import (
	"net/url"
	"slices"
	"strings"
	"time"
)

// A bucket is a listing of S3's objects with their ETags: an inventory, or what the AWS
// command line or s3cmd prints. A file's name is its object's whole key.
type bucket struct {
	*parser
	row    func(text string) (object, bool)
	header int // its line, or 0
}

// An object is a row of a listing. One without an ETag is about no current object.
type object struct {
	key, etag, size string
	unlisted        bool // it is a folder, whose objects the listing leaves out
}

const notRecursive = "the listing is not recursive, so the files in its folders are not checked"

func openBucket(p *parser, l line) format {
	b := bucket{parser: p}
	switch text := unindent(l.text); {
	case strings.HasPrefix(text, "CONTENTS\t"):
		b.row = awsRow
	case isDigit(text[0]) && strings.Contains(text, " s3://"):
		b.row = s3cmdRow
	case text[0] == '"' && len(text) <= maxHeader:
		b.row = inventoryLike(text).row
	case strings.HasPrefix(text, "Bucket, Key, ") && strings.Contains(text+",", ", ETag,"):
		b.row, b.header = inventory{strings.Split(trimEnd(text), ", ")}.row, l.number
		return b
	default:
		return nil
	}
	if _, ok := b.row(unindent(l.text)); !ok {
		return nil
	}
	return b
}

func (b bucket) read(l line) bool {
	text := unindent(l.text)
	o, ok := b.row(text)
	switch {
	case l.number == b.header:
	case o.unlisted:
		b.warn(notRecursive)
	case ok && o.etag != "":
		size, _ := parseLength(o.size) // s3cmd may round it
		b.emit(&fields{name: o.key, one: field{tag: "md5", digest: o.etag, etag: true}, size: size, layout: ownLayout})
	case ok:
	case isCommentMark(text[0]) && b.isRow(unindent(text[1:])):
	case hasHexRun(text, 16) || strings.Contains(text, "s3://") || strings.Contains(text, `","`) || strings.Contains(text, "\t"):
		b.damaged("this row of the listing has no valid key and ETag")
	default:
		return false
	}
	return true
}

func (b bucket) isRow(text string) bool {
	_, ok := b.row(text)
	return ok
}

// isListedETag is isETag where it needs no quotes to be told from an MD5.
func isListedETag(word string) bool { return isETag(word) || len(word) == md5Width && isHex(word) }

func isTimestamp(word string) bool {
	_, err := time.Parse(time.RFC3339, word)
	return err == nil
}

// awsRow reads `aws s3api list-objects-v2 --output text`, whose cells are in the order
// of their fields' names: perhaps ChecksumType, ETag, Key, LastModified, Size, StorageClass.
func awsRow(text string) (o object, ok bool) {
	cells := strings.Split(text, "\t")
	if cells[0] != "CONTENTS" {
		ok = slices.Contains([]string{"None", "COMMONPREFIXES", "CHECKSUMALGORITHM", "OWNER", "RESTORESTATUS"}, cells[0]) &&
			!strings.Contains(text, "CONTENTS\t")
		return object{unlisted: ok && cells[0] == "COMMONPREFIXES"}, ok
	}
	at := slices.IndexFunc(cells, isListedETag)
	if at < 0 || at > 2 || len(cells) != at+4 && len(cells) != at+5 || !isTimestamp(cells[at+2]) || !isDecimal(cells[at+3]) {
		return o, false
	}
	return object{etag: cells[at], key: cells[at+1], size: cells[at+3]}, true
}

// s3cmdRow reads `s3cmd ls --list-md5`, and `ls -l`, which adds the storage class.
func s3cmdRow(text string) (o object, ok bool) {
	before, address, _ := strings.Cut(text, " s3://")
	_, key, _ := strings.Cut(address, "/")
	switch words := strings.Fields(before); {
	case key == "":
	case len(words) == 1 && words[0] == "DIR" && !strings.Contains(key, "s3://"):
		return object{unlisted: true}, true
	case (len(words) == 4 || len(words) == 5) && len(words[0]) == len(time.DateOnly) && isListedETag(words[3]):
		return object{key: key, size: words[2], etag: words[3]}, true
	}
	return o, false
}

// An inventory has the titles of an S3 inventory's columns, as far as they are known.
type inventory struct{ titles []string }

// inventoryLike tells the columns from a row, since S3 writes no header.
func inventoryLike(text string) inventory {
	cells, _ := splitCells(text, ',')
	titles := []string{"Bucket", "Key"}
	if len(cells) > 4 && isTruthValue(cells[3]) && isTruthValue(cells[4]) {
		titles = append(titles, "VersionId", "IsLatest", "IsDeleteMarker")
	}
	if at := len(titles); len(cells) < at+3 || !isTimestamp(cells[at+1]) || strings.Trim(cells[0], "abcdefghijklmnopqrstuvwxyz.-"+decimalDigits) != "" {
		return inventory{}
	}
	return inventory{append(titles, "Size", "LastModifiedDate", "ETag")}
}

func isTruthValue(word string) bool { return word == "true" || word == "false" }

func (v inventory) row(text string) (o object, ok bool) {
	cells, _ := splitCells(text, ',')
	etag := slices.Index(v.titles, "ETag")
	// A second ETag is that of the next row, joined to this one.
	if etag < 0 || len(cells) < len(v.titles) || slices.ContainsFunc(cells[etag+1:], isListedETag) {
		return o, false
	}
	cell := func(title string) string {
		if i := slices.Index(v.titles, title); i >= 0 {
			return cells[i]
		}
		return ""
	}
	if cell("IsLatest") == "false" || cell("IsDeleteMarker") == "true" {
		return o, true
	}
	key, err := url.QueryUnescape(cell("Key"))
	o = object{key: key, etag: cells[etag], size: cell("Size")}
	return o, err == nil && key != "" && !strings.Contains(key, "\x00") && isListedETag(o.etag) && (o.size == "" || isDecimal(o.size))
}
