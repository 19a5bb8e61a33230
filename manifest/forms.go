package manifest

import (
	"slices"
	"strconv"
	"strings"
)

// forms take a line apart, or report that it is not theirs. The first to accept
// it wins. The line has no leading blanks, and is not empty.
var forms = []func(*Reader, string) (fields, bool){
	(*Reader).hashdeepRow,
	(*Reader).digestFirst,
	(*Reader).tagged,
	(*Reader).certutil,
	(*Reader).powerShell,
	(*Reader).gpg,
	(*Reader).digestLast,
}

const blanks = " \t"

// cutWord splits at the first blank, which stays with the rest.
func cutWord(text string) (word, rest string) {
	for i := range len(text) {
		if text[i] == ' ' || text[i] == '\t' {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

// cutLastWord splits after the last blank, ignoring any at the end.
func cutLastWord(text string) (rest, word string) {
	text = strings.TrimRight(text, blanks)
	i := strings.LastIndexAny(text, blanks) + 1
	return text[:i], text[i:]
}

// digestFirst reads GNU's "DIGEST  name", its one-blank variants, and a bare digest.
func (r *Reader) digestFirst(text string) (fields, bool) {
	var f fields
	text, f.escaped = strings.CutPrefix(text, `\`)
	word, rest := cutWord(text)
	f.one.digest = word
	if digits, ok := strings.CutPrefix(word, "XXH3_"); ok {
		f.one = field{"XXH3", digits}
	} else if tag, digits, ok := strings.Cut(word, ":"); ok && digits != "" && r.algorithms.isTag(tag) {
		f.one = field{tag, digits}
	} else if !r.algorithms.isDigest(word) {
		return f, false
	}
	marked := len(rest) > 2 && (rest[1] == ' ' || rest[1] == '*')
	switch {
	case marked:
		f.name = rest[2:]
	case strings.TrimSpace(rest) != "":
		f.name = rest[1:]
	}
	// Eight digits may as well be a date, a word or an SFV entry's name.
	if len(word) <= 16 && (!marked || r.sfv) {
		if _, last := cutLastWord(rest); r.algorithms.isDigest(last) || !r.algorithms.expects(len(word)/2) {
			return f, false
		}
	}
	if r.table {
		f.name = strings.Trim(f.name, blanks)
	}
	return f, true
}

// tagged reads BSD's "TAG (name) = DIGEST" and OpenSSL's "TAG(name)= DIGEST".
func (r *Reader) tagged(text string) (fields, bool) {
	var f fields
	text, f.escaped = strings.CutPrefix(text, `\`)
	open, end := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	if open < 0 || end < open {
		return f, false
	}
	sum, ok := strings.CutPrefix(strings.TrimLeft(text[end+1:], blanks), "=")
	// The kernel's names, such as CMAC(AES), have brackets of their own.
	if word, rest := cutWord(text); strings.HasSuffix(word, ")") && strings.HasPrefix(rest, " (") && !r.algorithms.isTag(text[:open]) {
		open = len(word) + 1
	}
	f.one = field{strings.TrimRight(text[:open], blanks), strings.Trim(sum, blanks)}
	if !ok || end < open || strings.ContainsAny(f.one.tag, blanks) || f.one.digest == "" {
		return f, false
	}
	if f.name = text[open+1 : end]; f.name == "stdin" && r.sidecar != "" {
		f.name = "-"
	}
	return f, true
}

// digestLast reads a name and then digests: SFV, rhash's columns, "name: DIGEST".
func (r *Reader) digestLast(text string) (fields, bool) {
	f := fields{nameFirst: true}
	rest, word := cutLastWord(text)
	if i := strings.LastIndexByte(word, ':'); i >= 0 {
		rest, word = rest+word[:i+1], word[i+1:]
	}
	if rest == "" || !r.algorithms.isDigest(word) {
		return f, false
	}
	// A title may end in a date. A CRC has a letter, or a file's name, or company.
	if len(word) <= 16 && !r.sfv && !r.nameFirst && !r.algorithms.expects(len(word)/2) &&
		strings.Trim(word, "0123456789") == "" && strings.Contains(strings.TrimSpace(rest), " ") && !hasExtension(strings.TrimSpace(rest)) {
		return f, false
	}
	for f.sums = []field{{digest: word}}; ; {
		before, word := cutLastWord(rest)
		if before == "" || !isHex(word) || !r.algorithms.isDigest(word) || len(word) < 32 && len(f.sums[0].digest) < 32 {
			break
		}
		f.sums, rest = slices.Insert(f.sums, 0, field{digest: word}), before
	}
	f.name = strings.TrimRight(rest, blanks)
	if name, ok := strings.CutSuffix(f.name, " ="); ok {
		f.name = name
	} else {
		f.name = strings.TrimSuffix(f.name, ":")
	}
	if len(f.sums) == 1 && r.algorithms.isTag(f.name) && r.sidecar != "" { // "SHA256: DIGEST"
		f.sums[0].tag, f.name = f.name, ""
	}
	return f, true
}

func hasExtension(name string) bool {
	dot := strings.LastIndexByte(name, '.')
	return dot >= 0 && !strings.Contains(name[dot:], " ") && strings.Trim(name[dot:], ".0123456789") != ""
}

func endsInCRC(text string) bool {
	rest, word := cutLastWord(text)
	return len(word) == 8 && isHex(word) && hasExtension(strings.TrimSpace(rest))
}

// gpg reads `gpg --print-md`: "name: 1234 ABCD ...", continued on further lines,
// and `gpg --print-mds`, which puts "TAG =" before the groups.
func (r *Reader) gpg(text string) (fields, bool) {
	var f fields
	groups := strings.TrimRight(text, blanks)
	if i := strings.LastIndexByte(groups, ':'); i >= 0 {
		f.name, groups = groups[:i], groups[i+1:]
	}
	if groups == "" { // a long name has a line of its own
		next, ok := r.next()
		if !ok {
			return f, false
		}
		if _, groups = cutGroupsTag(next); groupWidth(groups) == 0 || len(strings.Fields(groups)) < 4 {
			r.lines.unread(next)
			return f, false
		}
		groups = next
	}
	f.one.tag, groups = cutGroupsTag(groups)
	width := groupWidth(groups)
	if width == 0 || len(strings.Fields(groups))*width < 16 || len(strings.Fields(groups)) < 3 {
		return f, false
	}
	// A digest without a name has no indentation to tell its lines from the next's.
	for len(groups) < 1024 {
		next, ok := r.next()
		if !ok {
			break
		}
		if groupWidth(next) != width {
			r.lines.unread(next)
			break
		}
		groups += " " + next
	}
	f.one.digest = strings.Join(strings.Fields(groups), "")
	if f.one.tag == "RMD160" { // always next to the file's other digests
		f.problem = &Problem{Reason: "RMD160 is not built in"}
	}
	return f, true
}

func cutGroupsTag(text string) (tag, groups string) {
	if tag, groups, ok := strings.Cut(text, " = "); ok && !strings.ContainsAny(strings.TrimSpace(tag), blanks) {
		return strings.TrimSpace(tag), groups
	}
	return "", text
}

// groupWidth returns how many digits each word has, or 0 if they are not equal
// groups of hexadecimal digits.
func groupWidth(text string) (width int) {
	for group := range strings.FieldsSeq(text) {
		if n := len(group); !isHex(group) || n != 2 && n != 4 && n != 8 || width != 0 && n != width {
			return 0
		}
		width = len(group)
	}
	return width
}

// A hashdeepHeader names the columns before the file name: "size", or an algorithm.
type hashdeepHeader struct{ columns []string }

func (r *Reader) hashdeepHeading(text string) *Problem {
	text = strings.TrimSpace(text[len("%%%% "):])
	if strings.HasPrefix(text, "HASHDEEP-") {
		return nil
	}
	columns, ok := strings.CutSuffix(text, ",filename")
	r.hashdeep = &hashdeepHeader{strings.Split(columns, ",")}
	if !ok || !slices.ContainsFunc(r.hashdeep.columns, r.algorithms.isTag) {
		return damage("this hashdeep header has no algorithm that is built in")
	}
	return nil
}

// hashdeepRow passes over columns such as tiger: the others cover the same file.
func (r *Reader) hashdeepRow(text string) (fields, bool) {
	if r.hashdeep == nil {
		return fields{}, false
	}
	bad := fields{problem: damage("this row does not fit the hashdeep header")}
	values := strings.SplitN(text, ",", len(r.hashdeep.columns)+1)
	f := fields{name: values[len(values)-1]}
	if len(values) <= len(r.hashdeep.columns) || f.name == "" {
		return bad, true
	}
	for i, column := range r.hashdeep.columns {
		if column == "size" {
			size, err := strconv.ParseUint(values[i], 10, 62)
			if f.size = int64(size) + 1; err != nil {
				return bad, true
			}
		} else if r.algorithms.isTag(column) {
			f.sums = append(f.sums, field{column, values[i]})
		}
	}
	if f.sums == nil {
		return bad, true
	}
	return f, true
}
