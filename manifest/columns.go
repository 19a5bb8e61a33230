package manifest

import (
	"slices"
	"strings"
	"unicode"

	"github.com/kdigest/kdigest/internal/format/listname"
)

// A role is what a table's column holds.
type role uint8

const (
	otherColumn role = iota
	digestColumn
	sizeColumn
	algorithmColumn
	nameColumn
	folderColumn
	etagColumn // a digestColumn where there is no other, as an ETag need not be an MD5
)

// A column is what its title says.
type column struct {
	role role
	tag  string // of a digestColumn, if the title names an algorithm
	rank int    // of a nameColumn: the highest is the best
	// subject is the rest of the title, which ties "fastq_md5" to "fastq_ftp".
	subject string
	words   string // all but those that say nothing
}

// The ranks of name columns.
const (
	rankData = iota + 1
	rankMirror
	rankURL
	rankName
	rankFile
	rankPath
)

func nameRank(word string) int {
	switch word {
	case "path", "fullpath", "fullname", "relativepath", "relpath", "pathname":
		return rankPath
	case "name", "key", "object", "artifact", "asset":
		return rankName
	case "url", "uri", "ftp", "link", "href", "download", "location":
		return rankURL
	case "aspera", "galaxy":
		return rankMirror
	case "fastq":
		return rankData
	}
	return 0
}

func isDigestWord(word string) bool {
	return slices.Contains([]string{"hash", "checksum", "digest", "sum", "cksum", "fixity", "sha", "sha2", "sha3", "crc"}, word)
}

func isFiller(word string) bool {
	return isDigestWord(word) || slices.Contains([]string{"value", "hex", "base64", "in", "of", "content", "full", "relative", "size", "bytes", "download", "object", "computed"}, word)
}

// titleWords splits a title into lower-case words, and takes "file" out of them.
func (p *parser) titleWords(title string) (words []string, ofFile bool) {
	for word := range strings.FieldsFuncSeq(strings.ToLower(title), func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }) {
		word, had := strings.CutPrefix(word, "file")
		if ofFile = ofFile || had; word != "" && word != "s" {
			words = append(words, p.withoutNumber(word)...)
		}
	}
	return words, ofFile
}

// withoutNumber splits "name2", "md5sum2" and "md52", and leaves "sha256" and "r2".
func (p *parser) withoutNumber(word string) []string {
	last := len(word) - 1
	stem := listname.WithoutSums(word[:last])
	hasMeaning := p.algorithms.isKnown(stem) || stem == "" && last > 0 || nameRank(stem) > 0 || isDigestWord(stem) || stem == "size" || stem == "bytes"
	if !isDigit(word[last]) || !hasMeaning || p.algorithms.isKnown(word) || isDigestWord(word) {
		return []string{word}
	}
	return []string{word[:last], word[last:]}
}

// maxTitle is the length past which a title says nothing.
const maxTitle = 64

func (p *parser) columnFor(title string) column {
	if len(title) > maxTitle {
		return column{subject: title, words: title}
	}
	// "xxHash64" is one word, and "mateMD5" two.
	c := p.columnForWords(title)
	if spaced := splitHumps(title); spaced != title && c.role == otherColumn {
		return p.columnForWords(spaced)
	}
	return c
}

// splitHumps puts a space before each capital that follows a small letter.
func splitHumps(title string) string {
	var spaced strings.Builder
	last := ' '
	for _, c := range title {
		if unicode.IsLower(last) && unicode.IsUpper(c) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(c)
		last = c
	}
	return spaced.String()
}

func (p *parser) columnForWords(title string) column {
	words, ofFile := p.titleWords(title)
	// without returns the column, with all but some of the words as its subject.
	without := func(c column, from, to int) column {
		c.subject = strings.Join(slices.DeleteFunc(slices.Concat(words[:from], words[to:]), isFiller), " ")
		c.words = strings.Join(slices.DeleteFunc(slices.Clone(words), isFiller), " ")
		return c
	}
	generic := slices.IndexFunc(words, isDigestWord)
	for i, word := range words {
		if strings.HasSuffix(word, "algorithm") || word == "algo" || word == "alg" || word == "checksumtype" || word == "hashtype" ||
			generic >= 0 && (word == "type" || word == "method") {
			return without(column{role: algorithmColumn}, i, i+1)
		}
	}
	for i, word := range words {
		if i+1 < len(words) && p.algorithms.isKnown(word+"-"+listname.WithoutSums(words[i+1])) && isDigit(words[i+1][0]) {
			return without(column{role: digestColumn, tag: word + "-" + listname.WithoutSums(words[i+1])}, i, i+2)
		}
		tag := strings.TrimPrefix(strings.TrimSuffix(strings.TrimSuffix(listname.WithoutSums(word), "hash"), "digest"), "checksum")
		if p.algorithms.isKnown(tag) {
			return without(column{role: digestColumn, tag: tag}, i, i+1)
		}
	}
	if slices.Contains(words, "etag") || slices.Equal(words, []string{"e", "tag"}) {
		return column{role: etagColumn, tag: "md5"}
	}
	if generic >= 0 {
		return without(column{role: digestColumn}, generic, generic+1)
	}
	if i := slices.IndexFunc(words, func(w string) bool {
		return w == "size" || w == "bytes" || w == "length" || w == "sizebytes" || w == "sizeinbytes"
	}); i >= 0 {
		return without(column{role: sizeColumn}, i, i+1)
	}
	last := len(words) - 1
	if last >= 0 && isDecimal(words[last]) { // "fastq_2"
		last--
	}
	switch {
	case last < 0 && ofFile:
		return without(column{role: nameColumn, rank: rankFile}, 0, 0)
	case last < 0:
	case ofFile && words[last] == "name":
		return without(column{role: nameColumn, rank: rankFile}, last, last+1)
	case nameRank(words[last]) > 0:
		return without(column{role: nameColumn, rank: nameRank(words[last])}, last, last+1)
	case slices.Contains([]string{"folder", "directory", "dir", "directoryname"}, words[last]):
		return without(column{role: folderColumn}, last, last+1)
	case strings.HasSuffix(strings.TrimSuffix(strings.ToLower(title), "name"), "file"): // "bam_file"
		return without(column{role: nameColumn, rank: rankFile}, 0, 0)
	}
	return without(column{}, 0, 0)
}

// fileColumns are the places in a row of what it says of one file, or of several in
// the same cells. An absent one is -1.
type fileColumns struct {
	name, folder, size, algorithm int
	base                          int // the name, or its last part if that has a column too
	digests                       []int
	url                           bool // even without a scheme
}

// titled is the columns of a header.
type titled []column

// all returns the places of those of a role that fit, the best first.
func (columns titled) all(r role, fits func(column) bool) (found []int) {
	for i, c := range columns {
		if c.role == r && fits(c) {
			found = append(found, i)
		}
	}
	slices.SortStableFunc(found, func(a, b int) int { return columns[b].rank - columns[a].rank })
	return found
}

func about(subject string) func(column) bool {
	return func(c column) bool { return c.subject == subject }
}

// nth returns the column of a role and a subject for a row's nth file, where titles repeat, or -1.
func (columns titled) nth(r role, subject string, n int) int {
	found := columns.all(r, about(subject))
	if n >= len(found) || columns[found[n]].rank != columns[found[0]].rank {
		return -1
	}
	return found[n]
}

// nameFor returns the column of names that a digest's title points to, or -1.
func (columns titled) nameFor(digest int) (name, repeat int) {
	c := columns[digest]
	for _, earlier := range columns[:digest] {
		if earlier == c {
			repeat++
		}
	}
	if name := columns.nth(nameColumn, c.subject, repeat); name >= 0 || c.subject == "" || repeat > 0 {
		return name, repeat
	}
	isCalled := func(other column) bool { return other.words == c.subject } // "R1" and "R1_md5"
	mentions := func(other column) bool {                                   // "forward_read_file" and "forward_md5"
		return !slices.ContainsFunc(strings.Fields(c.subject), func(word string) bool { return !slices.Contains(strings.Fields(other.words), word) })
	}
	if found := slices.Concat(columns.all(nameColumn, isCalled), columns.all(otherColumn, isCalled)); len(found) > 0 {
		return found[0], 0
	}
	if found := columns.all(nameColumn, mentions); len(found) == 1 {
		return found[0], 0
	}
	return -1, 0
}

// arrange returns the sets of columns that are about files, or nil if columns are no header
// of a checksum table. A digest goes with the name that its title points to. The others go
// with the other names in their order, if they are as many.
func arrange(columns titled) (sets []fileColumns) {
	add := func(name, digest, repeat int) {
		i := slices.IndexFunc(sets, func(s fileColumns) bool { return s.name == name })
		if i < 0 {
			i, sets = len(sets), append(sets, columns.setFor(name, columns[digest].subject, repeat))
		}
		sets[i].digests = append(sets[i].digests, digest)
	}
	every := func(column) bool { return true }
	digests := columns.all(digestColumn, every)
	if digests == nil {
		digests = columns.all(etagColumn, every)
	}
	var loose []int
	for _, i := range digests {
		if name, repeat := columns.nameFor(i); name >= 0 {
			add(name, i, repeat)
		} else {
			loose = append(loose, i)
		}
	}
	free := columns.all(nameColumn, func(c column) bool { // a "sample name" is no file's
		return (c.rank != rankName || c.subject == "") && !slices.ContainsFunc(sets, func(s fileColumns) bool { return columns[s.name].subject == c.subject })
	})
	if len(loose) == 0 || len(free) == 0 {
		return sets
	}
	best := slices.DeleteFunc(slices.Clone(free), func(i int) bool { return columns[i].rank != columns[free[0]].rank })
	tags := map[string]bool{}
	for n, i := range loose {
		switch c := columns[i]; {
		case len(best) == len(loose) && (len(best) > 1 || sets == nil):
			add(best[n], i, 0)
		case len(loose) == 1 && len(best) == 1 && columns[best[0]].subject != "":
			add(best[0], i, 0)
		case len(loose) == len(digests) && !tags[c.tag] && c.subject == columns[loose[0]].subject:
			add(free[0], i, 0)
			tags[c.tag] = true
		}
	}
	return sets
}

// setFor returns the columns that go with one of names.
func (columns titled) setFor(name int, subject string, repeat int) fileColumns {
	of := func(r role) int { return columns.nth(r, subject, repeat) }
	set := fileColumns{name: name, base: name, folder: of(folderColumn), size: of(sizeColumn), algorithm: of(algorithmColumn)}
	set.url = columns[name].rank == rankURL || columns[name].rank == rankMirror
	// Beside a column of names, a path may be only the folder.
	files := columns.all(nameColumn, func(c column) bool { return c.subject == columns[name].subject && c.rank == rankFile })
	if len(files) > 0 && columns[name].rank == rankPath {
		set.folder, set.base = name, files[0]
	}
	return set
}
