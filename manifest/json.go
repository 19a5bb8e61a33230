package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/kdigest/kdigest/internal/listtext"
)

// This file reads listings in JSON by what their members are called, as a table is read by its
// titles. Any object, at any depth, that has a name and a digest is about a file.

// A jsonListing is the reading of one.
type jsonListing struct {
	*parser
	in      *listtext.Document
	decoder *json.Decoder
	titles  map[string]column
}

// A jsonObject is what the members of one say.
type jsonObject struct {
	fields
	rank      int // of the member that gave the name
	line      int
	algorithm string
	blob      string // Git's ID
	parts     string // how many an S3 object has
	isFolder  bool   // or anything else that is no current file
	failed    bool   // it tells of an error
	composite bool
	hasFiles  bool // other objects inside it are about files
}

// siblings are the objects of one array. If some are files, so are those that have only a name.
type siblings struct {
	hasFiles bool
	bare     []int // their lines, until then
}

func beginsJSON(text string) bool {
	if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		return false
	}
	rest := strings.TrimLeft(text[1:], " \t\r\n")
	return rest == "" || text[0] == '{' && strings.ContainsAny(rest[:1], `"}`) || text[0] == '[' && (rest[0] == '{' || strings.TrimSpace(rest) == "]")
}

func (p *parser) readJSON() {
	j := &jsonListing{parser: p, in: &listtext.Document{Reader: p.lines.in}, titles: map[string]column{}}
	j.decoder = json.NewDecoder(j.in)
	j.decoder.UseNumber()
	top := new(siblings) // several values may follow each other
	for p.going() {
		token, err := j.decoder.Token()
		if err == io.EOF {
			return
		}
		if j.reached(err) {
			j.value(token, "", new(jsonObject), top, 0)
		}
	}
}

// reached is called after each token, and reports whether the reading goes on.
func (j *jsonListing) reached(err error) bool {
	line := j.in.Reach(j.decoder.InputOffset())
	syntax, isSyntax := errors.AsType[*json.SyntaxError](err)
	switch j.at = line; {
	case !j.going():
	case err == io.EOF, err == io.ErrUnexpectedEOF:
		j.err = errors.New("the JSON is cut short")
	case isSyntax:
		j.err = fmt.Errorf("the JSON is damaged after line %d: %w", line, syntax)
	default:
		j.err = err
	}
	return j.going()
}

func (j *jsonListing) next() (json.Token, bool) {
	token, err := j.decoder.Token()
	return token, j.reached(err)
}

// value reads one that begins with a token, and lies under a key of an object.
func (j *jsonListing) value(token json.Token, key string, outer *jsonObject, among *siblings, depth int) {
	if depth > listtext.MaxDepth {
		j.err = listtext.ErrDeep
		return
	}
	switch token {
	case json.Delim('['):
		elements := new(siblings)
		for token, ok := j.next(); ok && token != json.Delim(']'); token, ok = j.next() {
			if _, nests := token.(json.Delim); nests {
				j.value(token, "", outer, elements, depth+1)
			}
		}
	case json.Delim('{'):
		o := &jsonObject{line: j.at}
		j.members(o, key, depth)
		j.object(o, key, outer, among)
	}
}

func (j *jsonListing) members(o *jsonObject, ownKey string, depth int) {
	for token, ok := j.next(); ok && token != json.Delim('}'); token, ok = j.next() {
		key, _ := token.(string)
		if token, ok = j.next(); !ok {
			return
		}
		switch value := token.(type) {
		case json.Delim:
			if key == "CommonPrefixes" {
				j.warn(notRecursive)
			}
			j.value(token, key, o, new(siblings), depth+1)
		case nil:
		default:
			j.member(o, strings.ToLower(ownKey), key, fmt.Sprint(value))
		}
	}
}

// member takes one whose value is no object or array.
func (j *jsonListing) member(o *jsonObject, within, key, value string) {
	switch word := strings.ToLower(strings.ReplaceAll(key, "_", "")); {
	case value == "":
	case len(o.sums) > maxColumns:
		j.err = errors.New("an object in it has more digests than the limit of 64")
	case within == "hashes" || within == "digests" || within == "checksums":
		if c := j.titleOf(key); c.role == digestColumn || c.role == etagColumn || j.isDigestOf(key, value) {
			o.sums = append(o.sums, j.sumIn(c, key, value))
			return
		}
		fallthrough
	default:
		j.titledMember(o, key, value)
	case word == "isdir" || word == "isbucket" || word == "isdeletemarker":
		o.isFolder = o.isFolder || value == "true"
	case word == "islatest":
		o.isFolder = o.isFolder || value == "false"
	case word == "type":
		o.isFolder = o.isFolder || slices.Contains([]string{"dir", "directory", "folder", "tree"}, strings.ToLower(value))
	case word == "istruncated" && value == "true", word == "nexttoken", word == "nextcontinuationtoken":
		j.warn("the listing is only one page of a longer one, so other files are not checked")
	case word == "modtime" || word == "mtime":
		o.modTime, _ = time.Parse(time.RFC3339Nano, value)
	case word == "oid" && within == "lfs":
		o.sums = append(o.sums, field{tag: "sha256", digest: value})
	case word == "oid" || word == "blobid":
		o.blob = value
	case word == "checksumtype":
		o.composite = value == "COMPOSITE"
	case word == "totalpartscount" || word == "partscount":
		o.parts = value
	case word == "error":
		o.failed = true
	}
}

// isDigestOf knows a digest by an algorithm that kdigest has never heard of.
func (j *jsonListing) isDigestOf(key, value string) bool {
	return j.titleOf(key).role == otherColumn && len(value) >= crcWidth && isHex(value)
}

func (j *jsonListing) titledMember(o *jsonObject, key, value string) {
	switch c := j.titleOf(key); {
	case c.role == nameColumn && c.subject == "" && c.rank > o.rank:
		o.name, o.rank, o.isURL = value, c.rank, c.rank <= rankURL
	case c.role == sizeColumn && c.subject == "":
		o.size, _ = parseLength(value)
	case c.role == algorithmColumn:
		o.algorithm = value
	case c.role == etagColumn, c.role == digestColumn && (c.tag != "" || c.subject == ""):
		o.sums = append(o.sums, j.sumIn(c, "", value))
	}
}

func (j *jsonListing) sumIn(c column, key, value string) field {
	f := field{tag: c.tag, digest: value, etag: c.role == etagColumn}
	if tag, digits, ok := strings.Cut(value, ":"); ok && j.algorithms.isKnown(tag) {
		f.tag, f.digest = tag, digits
	}
	if f.tag == "" && key != "" {
		f.tag, f.unknown = key, true
	}
	return f
}

func (j *jsonListing) titleOf(key string) column {
	c, known := j.titles[key]
	if !known {
		if c = j.columnFor(key); len(j.titles) < maxCached {
			j.titles[key] = c
		}
	}
	return c
}

// object deals with one that has ended. One without a name lends its digests to that around it.
func (j *jsonListing) object(o *jsonObject, key string, outer *jsonObject, among *siblings) {
	if o.name == "" && isFileName(key) {
		o.name = key
	}
	outer.hasFiles = outer.hasFiles || o.hasFiles
	hasDigest := o.sums != nil || o.blob != ""
	switch j.at = o.line; {
	case !j.going(), o.isFolder:
	case o.name == "" && key != "":
		outer.sums, outer.composite = append(outer.sums, o.sums...), outer.composite || o.composite
		if o.parts != "" {
			outer.parts = o.parts
		}
	case hasDigest && !(o.hasFiles && o.size == 0):
		outer.hasFiles, among.hasFiles = true, true
		j.emitObject(o)
	case o.name == "" || o.hasFiles:
	case o.size > 0 && o.rank > rankURL, o.failed:
		j.damaged("this file has no digest; rclone lists them with --hash, where the remote has any")
	case len(among.bare) < reach:
		among.bare = append(among.bare, o.line)
	}
	if among.hasFiles {
		for _, line := range among.bare {
			j.report(&Problem{Line: line, Damaged: true, Reason: "this file has no digest"})
		}
		among.bare = nil
	}
}

func (j *jsonListing) emitObject(o *jsonObject) {
	if slices.ContainsFunc(o.sums, func(f field) bool { return !f.etag }) { // as an ETag need not be an MD5
		o.sums = slices.DeleteFunc(o.sums, func(f field) bool { return f.etag })
	}
	for n := range o.sums {
		f := &o.sums[n]
		if f.tag == "" {
			f.tag = o.algorithm
		}
		if o.composite && !f.etag && !strings.Contains(f.digest, "-") {
			f.digest += "-" + o.parts
		}
	}
	if o.layout = ownLayout; o.sums == nil {
		o.sums = []field{{tag: blobTag, digest: o.blob}}
	}
	o.sums = slices.CompactFunc(o.sums, func(a, b field) bool { return a == b })
	j.emit(&o.fields)
}
