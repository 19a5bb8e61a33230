// Package mhl is the text of Media Hash Lists: those of version 1, and the manifests and chains
// of an ASC MHL history. Start at [Read]. Package ascmhl puts a history's files together.
package mhl

import (
	"encoding/hex"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kdigest/kdigest/internal/format/listtext"
)

// A Record is what a list says of one path.
type Record struct {
	Kind       Kind
	Path, From string // the latter if it has been renamed
	Size       int64  // or -1
	ModTime    time.Time
	Sums       []Sum
	SizeOnly   bool // it has version 1's null in place of a digest
	Number     int  // of a manifest in a chain
	Line       int
	Fault      string // what is wrong with it, if anything
}

// A Kind is what a record is about.
type Kind uint8

const (
	File     Kind = iota
	Folder        // which matters only when it is renamed
	Manifest      // one of a chain, or of a nested history
	Pattern       // of the files to ignore
)

// A Sum is a digest in hexadecimal, with kdigest's name for its algorithm.
type Sum struct {
	Algorithm, Digits string
	Failed            bool // it is what a file had when it did not verify
	Verified          bool // for writing: an earlier generation vouches for the content
}

// An element is one that is open, with its text so far.
type element struct {
	xml.StartElement
	text []byte
}

func (e element) attribute(name string) string {
	if at := slices.IndexFunc(e.Attr, func(a xml.Attr) bool { return a.Name.Local == name }); at >= 0 {
		return strings.TrimSpace(e.Attr[at].Value)
	}
	return ""
}

// Begins reports whether text is the start of a list.
func Begins(text string) bool {
	return strings.HasPrefix(text, "<") && strings.Contains(text, "<hashlist")
}

// Read gives take each record of a list or a chain, until that returns false. If the text has
// been decoded already, the encoding that it declares is passed over.
func Read(text io.Reader, decoded bool, take func(Record) bool) error {
	in := &listtext.Document{Reader: text}
	d := xml.NewDecoder(in)
	d.CharsetReader = func(name string, r io.Reader) (io.Reader, error) {
		if decoded || strings.HasPrefix(strings.ToLower(name), "utf-16") { // which has a byte order mark
			return r, nil
		}
		return listtext.Decode(r, name)
	}
	var open []element
	var record *Record
	recordAt, ended := 0, false
	for {
		token, err := d.Token()
		in.Reach(d.InputOffset())
		line, _ := d.InputPos()
		if err == io.EOF && ended {
			return nil
		} else if err != nil {
			return unreadable(err)
		}
		switch t := token.(type) {
		case xml.StartElement:
			if open = append(open, element{StartElement: t}); len(open) > listtext.MaxDepth {
				return listtext.ErrDeep
			}
			isName := t.Name.Local == "file" || t.Name.Local == "path"
			switch inRecord := record != nil; {
			case isRemark(open):
			case isName && (!inRecord || len(open) > recordAt+1):
				return fmt.Errorf("line %d has a file's name that belongs to no hash", line)
			case !inRecord:
				if record, recordAt = begin(open), len(open); record != nil {
					record.Line = line
				}
			}
		case xml.CharData:
			if last := len(open) - 1; record != nil {
				if open[last].text = append(open[last].text, t...); len(open[last].text) > maxText {
					return errors.New("a value in it is longer than the limit of 1 MiB")
				}
			} else if last < 0 || open[last].Name.Local == "hashes" || open[last].Name.Local == "hashlist" {
				if strings.Trim(string(t), " \t\r\n\ufeff") != "" {
					return fmt.Errorf("line %d has text between its elements", line)
				}
			}
		case xml.EndElement:
			switch last := open[len(open)-1]; {
			case record != nil && len(open) == recordAt:
				if record.end(last); !take(*record) {
					return nil
				}
				record = nil
			case record != nil && len(open) == recordAt+1:
				record.take(last)
			}
			open = open[:len(open)-1]
			ended = len(open) == 0
		}
	}
}

const maxText = 1 << 20

func unreadable(err error) error {
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
		return fmt.Errorf("the XML is damaged or cut short at line %d: %s", syntax.Line, syntax.Msg)
	} else if err == io.EOF {
		return errors.New("the XML has no element")
	}
	return err
}

// isRemark reports whether the last element lies where a tool may say what it likes.
func isRemark(open []element) bool {
	return slices.ContainsFunc(open, func(e element) bool {
		return e.Name.Local == "metadata" || e.Name.Local == "creatorinfo" || e.Name.Local == "roothash"
	})
}

// begin returns the record that the last element opens, or nil.
func begin(open []element) *Record {
	r, last := &Record{Size: -1}, open[len(open)-1]
	switch name := last.Name.Local; {
	case name == "hash":
	case name == "directoryhash":
		r.Kind = Folder
	case name == "hashlistreference", name == "hashlist" && open[0].Name.Local == "ascmhldirectory":
		r.Kind = Manifest
		r.Number, _ = strconv.Atoi(last.attribute("sequencenr"))
	case name == "pattern":
		r.Kind = Pattern
	default:
		return nil
	}
	return r
}

// take is for an element of the record.
func (r *Record) take(e element) {
	text := strings.TrimSpace(string(e.text))
	switch name := e.Name.Local; name {
	case "file", "path":
		if r.Path != "" {
			r.Fault = "this hash has two names"
		}
		r.Path = strings.Trim(string(e.text), "\t\r\n")
		r.takeSize(e.attribute("size"))
		r.takeTime(e.attribute("lastmodificationdate"))
	case "previousPath":
		r.From = strings.Trim(string(e.text), "\t\r\n")
	case "size":
		r.takeSize(text)
	case "lastmodificationdate":
		r.takeTime(text)
	case "null":
		r.SizeOnly = true
	case "md5", "sha1", "xxh64", "xxh3", "xxh128", "xxhash", "xxhash64", "xxhash64be", "c4":
		sum, ok := sumOf(name, text)
		if sum.Failed = e.attribute("action") == "failed"; !ok {
			r.Fault = "its " + name + " is no digest"
		}
		if r.Sums = append(r.Sums, sum); len(r.Sums) > listtext.MaxDepth {
			r.Sums, r.Fault = nil, "this hash has too many digests"
		}
	}
}

func (r *Record) takeSize(text string) {
	if size, err := strconv.ParseUint(text, 10, 62); err == nil {
		r.Size = int64(size)
	} else if text != "" {
		r.Fault = "the size is not a number"
	}
}

// takeTime passes over one without a zone, which could be anywhere's.
func (r *Record) takeTime(text string) {
	if stamp, err := time.Parse(time.RFC3339, text); err == nil {
		r.ModTime = stamp
	}
}

func (r *Record) end(e element) {
	if r.Kind == Pattern {
		r.Path = strings.TrimSpace(string(e.text))
	} else if r.Path == "" {
		r.Fault = "this hash has no file name"
	}
}

// sumOf reads the text of an element that is named after an algorithm.
func sumOf(name, text string) (_ Sum, ok bool) {
	bytes, err := hex.DecodeString(text)
	switch name {
	case "c4":
		bytes, ok = parseC4(text)
		return Sum{Algorithm: "sha512", Digits: hex.EncodeToString(bytes)}, ok
	case "xxhash":
		number, err := strconv.ParseUint(text, 10, 32)
		return Sum{Algorithm: "xxh32", Digits: fmt.Sprintf("%08x", number)}, err == nil
	case "xxhash64":
		slices.Reverse(bytes)
		name = "xxh64"
	case "xxhash64be":
		name = "xxh64"
	}
	return Sum{Algorithm: name, Digits: hex.EncodeToString(bytes)}, err == nil && len(bytes) > 0
}

const c4Alphabet, c4Digits = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz", 88

// parseC4 returns the SHA-512 that a C4 ID is: "c4", and then that as a number in base 58.
func parseC4(id string) (sum []byte, ok bool) {
	digits, ok := strings.CutPrefix(id, "c4")
	if sum = make([]byte, 64); !ok || len(digits) != c4Digits {
		return nil, false
	}
	for _, c := range []byte(digits) {
		carry := strings.IndexByte(c4Alphabet, c)
		if carry < 0 {
			return nil, false
		}
		for at := len(sum) - 1; at >= 0; at-- {
			carry += len(c4Alphabet) * int(sum[at])
			sum[at], carry = byte(carry), carry>>8
		}
		if carry > 0 {
			return nil, false
		}
	}
	return sum, true
}
