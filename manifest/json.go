package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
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

// object deals with one that has ended.
func (j *jsonListing) object(o *jsonObject, at jsonPlace) {
	j.settleUnnamed(o)
	at.outer.hasFiles = at.outer.hasFiles || o.hasFiles
	// Git's IDs name no algorithm, and elsewhere a tree may be what a file has in it.
	if !slices.ContainsFunc(o.titles, func(c column) bool { return c.tag != "" }) && o.lent == nil {
		o.isFolder, o.isVoid = o.isFolder || o.gitType == "tree", o.isVoid || o.gitType == "commit"
	}
	j.hasFolders = j.hasFolders || o.isFolder && !o.hasFiles
	if o.isFolder || o.isVoid {
		return
	}
	j.at = o.line
	f, others := j.filesOf(o, at.inArray)
	for i := range others {
		j.emitFile(&others[i], at)
	}
	isKeyed := at.key != "" && !at.inArray
	if isKeyed && f.name == "" && (isFileName(at.key) || at.outer.hasKeyedFiles) && !j.holdsDigests(at.key) {
		f.name, at.outer.hasKeyedFiles = at.key, at.outer.hasKeyedFiles || f.sums != nil
	}
	isPackage := o.hasFiles && (f.name == "" || f.size == 0 && !isFileName(f.name) && !j.exists(f.name))
	switch {
	case o.partNumber != "" && f.name == "":
		if o.partNumber == "1" {
			at.outer.partSize = f.size.bytes()
		}
	case f.name == "" && j.holdsDigests(at.key):
		j.lend(at.outer, f.sums...)
		at.outer.learn(o.upload)
	case isPackage:
		if slices.ContainsFunc(f.sums, func(sum field) bool { return sum.tag != "" && !sum.etag }) {
			j.warn("a digest that belongs to no one file is passed over")
		}
	case f.name == "" && isKeyed:
		if at.outer.learn(o.upload); f.sums != nil {
			j.keepUnnamed(at.outer, &keyed{f, at.key, o.line})
		}
	case f.sums != nil:
		j.emitUpload(&f, o.upload, at)
	case f.name == "" || o.hasFiles:
	case f.size > 0 && !f.isURL, o.failed, o.hasBlankDigest && isFileName(f.name):
		j.noDigest(o)
	case len(at.among.bare) < reach:
		at.among.bare = append(at.among.bare, o.line)
	}
	if at.among.hasFiles {
		for _, line := range at.among.bare {
			j.report(&Problem{Line: line, Damaged: true, Reason: "this file has no digest"})
		}
		at.among.bare = nil
	}
}

func (j *jsonListing) noDigest(o *jsonObject) {
	if o.fromRclone {
		j.damaged("this file has no digest; rclone lists them with --hash, where the remote has any")
	} else {
		j.damaged("this file has no digest")
	}
}

func (u *upload) learn(inner upload) {
	u.checksumType, u.parts, u.partSize = cmp.Or(u.checksumType, inner.checksumType), cmp.Or(u.parts, inner.parts), cmp.Or(u.partSize, inner.partSize)
}

func (j *jsonListing) keepUnnamed(o *jsonObject, k *keyed) {
	for _, f := range k.sums {
		j.weigh(o, len(k.key)+len(f.tag)+len(f.digest))
	}
	if o.unnamed = append(o.unnamed, k); len(o.unnamed) == maxMembers {
		o.hasKeyedFiles = true
		j.settleUnnamed(o)
	}
}

// settleUnnamed decides whether an object is about one file, which those inside it say more of,
// or has files by their names.
func (j *jsonListing) settleUnnamed(o *jsonObject) {
	isMap := o.hasKeyedFiles || len(o.unnamed) > 1 && o.best(nameColumn, "") < 0
	for _, k := range o.unnamed {
		if !isMap {
			j.lend(o, k.sums...)
			continue
		}
		j.at, k.name = k.line, k.key
		j.emitFile(&k.fields, jsonPlace{outer: o, among: new(siblings)})
	}
	o.unnamed = nil
}

// best returns the place of the member with a role and a subject, or -1.
func (o *jsonObject) best(r role, subject string) int { return o.titles.nth(r, subject, 0) }

func (o *jsonObject) valueOf(r role, subject string) string {
	if at := o.best(r, subject); at >= 0 {
		return o.values[at]
	}
	return ""
}

// fileAt returns what an object says of the file that a member names, or of its own at -1.
func (o *jsonObject) fileAt(name int, subject string) fields {
	f := fields{layout: ownLayout}
	f.size, _ = parseLength(o.valueOf(sizeColumn, subject))
	if name >= 0 {
		rank := o.titles[name].rank
		f.name, f.isURL = o.values[name], rank == rankURL || rank == rankMirror
	}
	return f
}

// filesOf gives each digest to the file that its key points to: the object's own, or another
// that it names, as index_file does for index_md5.
func (j *jsonListing) filesOf(o *jsonObject, isRow bool) (own fields, others []fields) {
	ownName := o.best(nameColumn, "")
	if files := o.titles.all(nameColumn, func(c column) bool { return c.rank >= rankFile }); ownName < 0 && isRow && len(files) == 1 {
		ownName = files[0] // "output_file"
	}
	own = o.fileAt(ownName, "")
	own.modTime, own.sums = o.modTime, o.lent
	if o.fromRclone {
		own.name = fromRclone(own.name)
	}
	var loose []int
	for i, c := range o.titles {
		if c.role != digestColumn && c.role != etagColumn {
			continue
		}
		switch name, repeat := o.titles.nameFor(i); {
		case c.subject == "" && (repeat == 0 || name < 0):
			own.sums = append(own.sums, j.sumAt(o, i))
		case name >= 0:
			other := o.fileAt(name, c.subject)
			other.sums = []field{j.sumAt(o, i)}
			others = append(others, splitJoined(other)...)
		case c.tag != "":
			loose = append(loose, i)
		}
	}
	if own.sums == nil && o.blob != "" {
		own.sums = []field{{tag: blobTag, digest: o.blob}}
	}
	if others != nil && own.sums == nil && loose == nil { // its name is then a sample's or the like
		return fields{}, others
	}
	j.takeLoose(o, &own, loose)
	return own, others
}

// splitJoined is for several files whose names and digests have semicolons between them.
func splitJoined(f fields) (files []fields) {
	names, digests := strings.Split(f.name, ";"), strings.Split(f.sums[0].digest, ";")
	if len(digests) == 1 || len(names) != len(digests) {
		return []fields{f}
	}
	for n, name := range names {
		files = append(files, fields{name: name, isURL: f.isURL, layout: f.layout, sums: []field{{tag: f.sums[0].tag, digest: digests[n]}}})
	}
	return files
}

// takeLoose is for digests such as uploaded_md5, whose keys point to no name. The first are the
// file's own if it has no others.
func (j *jsonListing) takeLoose(o *jsonObject, own *fields, loose []int) {
	adopts := own.sums == nil
	for _, i := range loose {
		sum := j.sumAt(o, i)
		namesOther := func(value string) bool { return isFileName(value) && path.Base(value) != path.Base(own.name) }
		switch {
		case adopts && o.titles[i].subject == o.titles[loose[0]].subject:
			own.sums = append(own.sums, sum)
		case slices.ContainsFunc(own.sums, func(f field) bool { return strings.EqualFold(f.digest, sum.digest) }):
		case slices.ContainsFunc(o.values, namesOther):
			j.damaged(fmt.Sprintf("it cannot be told which file %q is a digest of", o.keys[i]))
		case len(j.warnings) < maxMembers:
			j.warn(fmt.Sprintf("%q is passed over, as each file has a digest of its own", o.keys[i]))
		}
	}
}

func (j *jsonListing) sumAt(o *jsonObject, i int) field {
	c := o.titles[i]
	f := field{tag: cmp.Or(c.tag, o.valueOf(algorithmColumn, c.subject)), digest: o.values[i], etag: c.role == etagColumn}
	if tag, digits, ok := strings.Cut(f.digest, ":"); ok && j.algorithms.isKnown(tag) {
		f.tag, f.digest = tag, digits
	}
	if f.tag == "" && o.gitType == "blob" {
		f.tag = blobTag
	}
	return f
}

// emitUpload is emitFile for what may be an object in S3.
func (j *jsonListing) emitUpload(f *fields, u upload, at jsonPlace) {
	isETag := func(sum field) bool { return sum.etag }
	if others := slices.DeleteFunc(slices.Clone(f.sums), isETag); len(others) > 0 { // as an ETag need not be an MD5
		f.sums = others
	} else if u.encrypted {
		j.damaged("this object is encrypted, so its ETag is no digest of its content; ask for its checksum with --checksum-mode ENABLED")
		return
	}
	for n, sum := range f.sums {
		lacksCount := hasComposites(sum.tag) && strings.HasSuffix(sum.digest, "=")
		if lacksCount && u.checksumType == "COMPOSITE" {
			f.sums[n].digest += "-" + u.parts
		} else if lacksCount && u.checksumType == "" && u.parts != "" {
			f.sums[n].digest += "-"
		}
	}
	if f.name == "" && !j.nameAfterListing(f, at) {
		j.damaged("this object has a digest and no file name; one about a single file is read as FILE.json, beside it")
		return
	}
	j.algorithms.partSize = max(u.partSize, 0)
	j.emitFile(f, at)
	j.algorithms.partSize = 0
}

// nameAfterListing is for a document about one file, as from head-object.
func (j *jsonListing) nameAfterListing(f *fields, at jsonPlace) bool {
	if at.depth > 1 {
		return false
	}
	if file, ok := strings.CutSuffix(j.algorithms.Name, ".json"); ok && f.size > 0 {
		f.name, f.beside = file, true
	}
	return f.name != "" || j.algorithms.hints.Sidecar != ""
}

func (j *jsonListing) emitFile(f *fields, at jsonPlace) {
	j.hasFiles, at.outer.hasFiles, at.among.hasFiles = true, true, true
	j.hasFilesInFolders = j.hasFilesInFolders || strings.Contains(f.name, "/")
	if strings.Contains(f.name, "\ufffd") && !j.exists(f.name) { // which the decoder puts for bytes that are not UTF-8
		j.damaged("this name is not in UTF-8; if the listing is in another encoding, give that as --encoding")
		return
	}
	f.sums = slices.Compact(f.sums)
	j.emit(f)
}

func (j *jsonListing) end() {
	if !j.hasFiles && j.damage == nil {
		j.err = fmt.Errorf("%w: no object in this JSON has a file's name and a digest", ErrEmpty)
	} else if j.hasFolders && !j.hasFilesInFolders {
		j.warn("the listing has folders and no file in any; if it is not recursive, their files are not checked")
	}
}

// fromRclone undoes rclone's spelling of a name: it has the pictures of control characters for
// them, and a quotation mark before a picture or a mark that stands for itself.
func fromRclone(name string) string {
	const mark, firstPicture, lastPicture, deletePicture = '‛', '␁', '␟', '␡'
	isSpecial := func(c rune) bool { return c == mark || c >= firstPicture && c <= lastPicture || c == deletePicture }
	if !strings.ContainsFunc(name, isSpecial) {
		return name
	}
	var plain []rune
	quoted := false
	for _, c := range name {
		switch {
		case quoted && isSpecial(c):
			plain[len(plain)-1], quoted = c, false
			continue
		case c == deletePicture:
			c = 0x7f
		case isSpecial(c) && c != mark:
			c += 1 - firstPicture
		}
		plain, quoted = append(plain, c), c == mark
	}
	return string(plain)
}
