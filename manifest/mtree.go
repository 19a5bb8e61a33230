package manifest

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// mtree is a specification of mtree(8) or bsdtar. Only regular files give entries.
type mtree struct {
	*parser
	kind   string // the type that /set gave
	size   string // likewise
	folder []byte // of the names without a slash: empty, or with a slash at its end
}

// maxMtreeFolder bounds the name that each short line can make.
const maxMtreeFolder = 16 << 10

func openMtree(p *parser, l line) format {
	first, rest := cutWord(unindent(l.text))
	isPath := first == "." || first == "/set" || strings.HasPrefix(first, "./")
	hasType := strings.Contains(rest, " type=") || strings.Contains(rest, "\ttype=") || strings.Contains(rest, "digest=")
	if first == "#mtree" || isPath && hasType || first == "type=dir" && strings.HasSuffix(rest, " .") {
		return &mtree{parser: p}
	}
	return nil
}

func (m *mtree) read(l line) bool {
	text := unindent(l.text)
	if text[0] == '#' {
		m.comment(l.text)
		return true
	}
	words := strings.FieldsFunc(m.continued(text), func(c rune) bool { return c == ' ' || c == '\t' })
	if len(words) == 0 {
		return true
	}
	if last := len(words) - 1; strings.HasPrefix(words[0], "type=") && strings.HasPrefix(words[last], ".") { // mtree -D
		words[0], words[last] = words[last], words[0]
	}
	if err := m.record(words[0], words[1:]); err != nil {
		m.damaged(err.Error())
	}
	return true
}

// comment lets only an entry that is whole, with its usual indentation, be commented out.
func (m *mtree) comment(raw string) {
	if !hasHexRun(raw, 32) && !strings.Contains(raw, "cksum=") || !strings.Contains(raw, "=") {
		return
	}
	body := strings.TrimPrefix(raw, "#")
	first, rest := cutWord(unindent(body))
	second, _ := cutWord(unindent(rest))
	isWhole := strings.HasPrefix(first, "./") && strings.Count(first, "./") == 1 || strings.HasPrefix(body, "    ")
	if raw[0] != '#' || !isWhole || !strings.Contains(first+second, "=") || strings.ContainsFunc(raw, isControl) {
		m.damaged(hiddenEntry)
	}
}

// continued joins the lines that end in a backslash.
func (m *mtree) continued(text string) string {
	var whole []byte
	for strings.HasSuffix(text, `\`) && (len(text) == 1 || isBlank(text[len(text)-2])) {
		whole = append(whole, text[:len(text)-1]...)
		next, ok := m.in.peek(0)
		if !ok || len(whole) > MaxLine {
			return string(whole) + `\`
		}
		m.in.next()
		text = next
	}
	return string(whole) + text
}

// keywords are what one line says.
type keywords struct {
	kind, size string
	sums       []field
	optional   bool // the file may be absent
	unchecked  bool // it needs no digest
}

func (m *mtree) keywords(words []string) (k keywords, err error) {
	k.kind, k.size = m.kind, m.size
	var seen []string
	for _, word := range words {
		key, value, hasValue := strings.Cut(word, "=")
		if slices.Contains(seen, key) || len(seen) > maxColumns {
			return k, errors.New("this line has a keyword twice, as if two lines were joined")
		}
		seen = append(seen, key)
		switch tag := strings.TrimSuffix(key, "digest"); {
		case !hasValue && key != "optional" && key != "nochange" && key != "ignore":
			return k, errors.New("this line has a word that is no keyword of mtree")
		case !hasValue:
			k.optional, k.unchecked = k.optional || key == "optional", true
		case key == "type":
			k.kind = value
		case key == "size":
			k.size = value
		case key == "cksum":
			sum, ok := decimalSum("cksum", value, 4)
			if !ok {
				return k, errors.New("the cksum is not a number")
			}
			k.sums = append(k.sums, sum)
		case m.algorithms.isKnown(tag) || tag != key:
			k.sums = append(k.sums, m.column(tag, value))
		}
	}
	if !slices.Contains([]string{"", "file", "dir", "link", "block", "char", "fifo", "socket"}, k.kind) {
		return k, errors.New("the type is none of mtree's")
	}
	return k, nil
}

func (m *mtree) record(name string, words []string) error {
	switch {
	case name == "/unset":
		if slices.Contains(words, "all") || slices.Contains(words, "type") {
			m.kind = ""
		}
		if slices.Contains(words, "all") || slices.Contains(words, "size") {
			m.size = ""
		}
		if slices.ContainsFunc(words, func(w string) bool { return strings.Contains(w, "=") }) {
			return errors.New("/unset takes no values")
		}
		return nil
	case name == ".." && len(words) == 0:
		parent := m.folder[:max(len(m.folder)-1, 0)]
		m.folder = parent[:bytes.LastIndexByte(parent, '/')+1]
		return nil
	}
	k, err := m.keywords(words)
	isFile := name != "/set" && (k.kind == "file" || k.kind == "")
	switch {
	case err != nil:
		return err
	case !isFile && k.sums != nil:
		return errors.New("this line has a digest, and is not about a file")
	case name == "/set":
		m.kind, m.size = k.kind, k.size
		return nil
	}
	name, ok := unvis(name)
	if !ok {
		return errors.New("invalid escape in the file name")
	}
	if k.kind == "dir" {
		return m.enter(name)
	}
	size, sized := parseLength(k.size)
	switch {
	case !isFile, k.sums == nil && k.unchecked:
		return nil
	case k.sums == nil:
		return errors.New("this file has no digest; mtree writes them with -K sha256, and bsdtar with --options sha256")
	case !sized && k.size != "":
		return errors.New("the size is not a number")
	}
	if !strings.Contains(name, "/") {
		name = string(m.folder) + name
	}
	m.emit(&fields{name: strings.TrimPrefix(name, "./"), sums: k.sums, size: size, layout: ownLayout, optional: k.optional})
	return nil
}

func (m *mtree) enter(name string) error {
	if name == "." || strings.Contains(name, "/") {
		m.folder = m.folder[:0]
	}
	if len(m.folder)+len(name) > maxMtreeFolder {
		m.err = errors.New("the folders in this mtree specification nest deeper than the limit of 16 KiB")
		return m.err
	}
	m.folder = append(append(m.folder, name...), '/')
	return nil
}

// decimalSum returns a checksum of so many bytes that is written as a number.
func decimalSum(tag, number string, size int) (field, bool) {
	value, err := strconv.ParseUint(number, 10, 8*size)
	sum := binary.BigEndian.AppendUint64(nil, value)
	return field{tag: tag, digest: hex.EncodeToString(sum[len(sum)-size:])}, err == nil
}

// unvis undoes vis(3): octal as bsdtar writes it, and NetBSD's \s, \^A, \M-a and \M^A.
func unvis(name string) (string, bool) {
	var plain []byte
	for {
		before, rest, found := strings.Cut(name, `\`)
		plain = append(plain, before...)
		if !found {
			return string(plain), bytes.IndexByte(plain, 0) < 0
		}
		octal, err := strconv.ParseUint(rest[:min(len(rest), 3)], 8, 8)
		c, used := byte(0), 0
		switch {
		case rest == "":
			return "", false
		case err == nil && len(rest) >= 3:
			c, used = byte(octal), 3
		case strings.HasPrefix(rest, "M-") && len(rest) >= 3:
			c, used = rest[2]|0x80, 3
		case strings.HasPrefix(rest, "M^") && len(rest) >= 3:
			c, used = rest[2]^0x40|0x80, 3
		case rest[0] == '^' && len(rest) >= 2:
			c, used = rest[1]^0x40, 2
		default:
			c, used = rest[0], 1
			if code := strings.IndexByte("stnrbavfE", c); code >= 0 {
				c = " \t\n\r\b\a\v\f\x1b"[code]
			}
		}
		plain, name = append(plain, c), rest[used:]
	}
}
