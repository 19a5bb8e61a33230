package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kdigest/kdigest/internal/format/listtext"
)

// This file reads listings in JSON by what their members are called, as a table is read by its
// titles. Any object, at any depth, that has a name and a digest is about a file.

// maxMembers is how many names, sizes and digests one object may have.
const maxMembers = 64

var errLargeObject = errors.New("an object in it has more names and digests than the limit of 64, or of 1 MiB")

// A jsonListing is the reading of one.
type jsonListing struct {
	*parser
	in      *listtext.Document
	decoder *json.Decoder
	titles  map[string]column

	hasFiles, hasFolders, hasFilesInFolders bool
}

// A jsonPlace is where a value lies.
type jsonPlace struct {
	outer   *jsonObject
	key     string // of the value, or of the array that it is in
	inArray bool
	among   *siblings
	depth   int
}

// siblings are the objects of one array. If some are files, so are those that have only a name.
type siblings struct {
	hasFiles bool
	bare     []int // their lines, until then
}

// A jsonObject is what the members of one say.
type jsonObject struct {
	line int
	// Those members that a table would have columns for.
	titles       titled
	keys, values []string
	bytes        int

	lent    []field  // the digests that objects inside it have for it
	unnamed []*keyed // those objects that may instead be files, named by their keys
	upload

	modTime    time.Time
	blob       string // Git's ID
	gitType    string // blob, tree or commit
	isFolder   bool
	isVoid     bool // it is neither a folder nor a current file
	failed     bool // it tells of an error
	fromRclone bool
	partNumber string

	hasBlankDigest bool

	hasFiles, hasKeyedFiles bool // objects inside it are about files
}

// A keyed is an object with digests and no name, under a key.
type keyed struct {
	fields
	key  string
	line int
}

// An upload is how an object came to S3.
type upload struct {
	checksumType string
	parts        string
	partSize     int64
	encrypted    bool // so that its ETag is no MD5
}

func beginsJSON(text string) bool {
	if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		return false
	}
	rest := strings.TrimLeft(text[1:], " \t\r\n")
	switch {
	case rest == "":
		return true
	case text[0] == '{':
		return rest[0] == '"' || rest[0] == '}'
	}
	inner := strings.TrimLeft(rest, "[ \t\r\n")
	isOfArrays := rest[0] == '[' && (inner == "" || inner[0] == '"' || inner[0] == '{')
	return rest[0] == '{' || isOfArrays || strings.TrimSpace(rest) == "]"
}

func (p *parser) readJSON() {
	j := &jsonListing{parser: p, in: &listtext.Document{Reader: p.lines.in}, titles: map[string]column{}}
	j.decoder = json.NewDecoder(j.in)
	j.decoder.UseNumber()
	top := new(siblings) // several values may follow each other
	for p.going() {
		token, err := j.decoder.Token()
		if err == io.EOF {
			j.end()
			return
		}
		if j.reached(err) {
			j.value(token, jsonPlace{outer: new(jsonObject), among: top})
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

// value reads one that begins with a token.
func (j *jsonListing) value(token json.Token, at jsonPlace) {
	if _, nests := token.(json.Delim); !nests {
		return
	}
	if at.depth++; at.depth > listtext.MaxDepth {
		j.err = listtext.ErrDeep
		return
	}
	if token == json.Delim('[') {
		at.inArray, at.among = true, new(siblings)
		for token, ok := j.next(); ok && token != json.Delim(']'); token, ok = j.next() {
			j.value(token, at)
		}
		return
	}
	o := &jsonObject{line: j.at}
	j.members(o, at)
	if j.at = o.line; j.going() {
		j.object(o, at)
	}
}

func (j *jsonListing) members(o *jsonObject, at jsonPlace) {
	for token, ok := j.next(); ok && token != json.Delim('}'); token, ok = j.next() {
		key, _ := token.(string)
		if token, ok = j.next(); !ok {
			return
		}
		switch value := token.(type) {
		case json.Delim:
			j.value(token, jsonPlace{outer: o, key: key, among: new(siblings), depth: at.depth})
		case string:
			j.member(o, at.key, key, value)
		case json.Number:
			j.member(o, at.key, key, string(value))
		case bool:
			j.member(o, at.key, key, strconv.FormatBool(value))
		case nil:
			j.member(o, at.key, key, "")
		}
	}
}

// member takes one whose value is no object or array. Its object lies within a key.
func (j *jsonListing) member(o *jsonObject, within, key, value string) {
	c := j.titleOf(key)
	switch {
	case value == "":
		o.hasBlankDigest = o.hasBlankDigest || c.role == digestColumn && c.subject == ""
		return
	case j.takeFact(o, within, key, value):
		return
	case key == "oid" && within == "lfs":
		c = column{role: digestColumn, tag: "sha256"}
	case c.role != otherColumn:
	case !j.holdsDigests(within):
		if !isFileName(value) || len(o.titles) >= maxMembers/2 || o.bytes+len(value) > maxHeader {
			return
		}
	case j.algorithms.isKnown(value):
		c = column{role: algorithmColumn}
	case c.words == "": // "value"
		c = column{role: digestColumn}
	case len(value) >= crcWidth && isHex(value): // by an algorithm that kdigest has never heard of
		j.lend(o, field{tag: key, digest: value, unknown: true})
		return
	default:
		return
	}
	o.titles, o.keys, o.values = append(o.titles, c), append(o.keys, key), append(o.values, value)
	j.weigh(o, len(key)+len(value))
}

// takeFact reports whether a member is one that no table has a column for.
func (j *jsonListing) takeFact(o *jsonObject, within, key, value string) bool {
	switch word := strings.ToLower(strings.ReplaceAll(key, "_", "")); word {
	case "isdir", "isbucket":
		o.isFolder, o.fromRclone = o.isFolder || value == "true", key == "IsDir" || key == "IsBucket"
	case "isdeletemarker":
		o.isVoid = o.isVoid || value == "true"
	case "islatest":
		o.isVoid = o.isVoid || value == "false"
	case "type":
		kind := strings.ToLower(value)
		o.isFolder = o.isFolder || slices.Contains([]string{"dir", "directory", "folder"}, kind)
		if o.isVoid = o.isVoid || kind == "submodule"; kind == "blob" || kind == "tree" || kind == "commit" {
			o.gitType = kind
		}
		return !j.holdsDigests(within)
	case "giturl":
		o.gitType = cmp.Or(o.gitType, "blob")
	case "oid", "blobid":
		if within == "lfs" {
			return false
		}
		o.blob = value
	case "istruncated", "truncated", "nexttoken", "nextcontinuationtoken", "nextpagetoken":
		if value != "false" && within == "" {
			j.warn("the listing is only one page of a longer one, so other files are not checked")
		}
	case "prefix":
		if within == "CommonPrefixes" {
			j.warn(notRecursive)
		}
	case "modtime", "mtime":
		o.modTime, _ = time.Parse(time.RFC3339Nano, value)
	case "checksumtype":
		if value != "COMPOSITE" && value != "FULL_OBJECT" {
			return false
		}
		o.checksumType = value
	case "totalpartscount", "partscount":
		o.parts = value
	case "partnumber":
		o.partNumber = value
	case "serversideencryption", "ssecustomeralgorithm", "ssecustomerkeymd5":
		o.encrypted = o.encrypted || word != "serversideencryption" || strings.HasPrefix(value, "aws:kms")
	case "error":
		o.failed = value != "false"
	default:
		return false
	}
	return true
}

// holdsDigests reports whether what lies under a key is the digests of the object that has the key.
func (j *jsonListing) holdsDigests(key string) bool {
	if c := j.titleOf(key); c.role == digestColumn && c.subject == "" {
		return !isFileName(key)
	}
	return slices.Contains([]string{"hashes", "digests", "checksums", "lfs"}, strings.ToLower(key))
}

func (j *jsonListing) lend(o *jsonObject, sums ...field) {
	for _, f := range sums {
		o.lent = append(o.lent, f)
		j.weigh(o, len(f.tag)+len(f.digest))
	}
}

// weigh is called when an object has more to remember.
func (j *jsonListing) weigh(o *jsonObject, bytes int) {
	if o.bytes += bytes; j.going() && (o.bytes > MaxLine || len(o.titles)+len(o.lent) > maxMembers) {
		j.err = errLargeObject
	}
}

func (j *jsonListing) titleOf(key string) column {
	c, known := j.titles[key]
	if !known {
		if c = j.columnFor(key); len(j.titles) < maxCached && len(key) <= maxTitle {
			j.titles[key] = c
		}
	}
	return c
}
