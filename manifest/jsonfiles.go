package manifest

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
)

// This file says which files a JSON object is about, once json.go has gathered its members.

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
