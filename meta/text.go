package meta

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// This file words metadata as snapshots and histories store it: a summary, such as
// "0644 1000 100 nodump", and details, such as "xattr 0x61 user.a". They do the escaping.

// listedFields are those that are known unless the summary says otherwise.
const listedFields = Flags | HardLink | ACL | Xattrs | Trusted

// flagNames are in the order of their bits, from Immutable up.
var flagNames = [...]string{"immutable", "append-only", "nodump"}

// AppendSummary appends the fields that every entry has.
func (d *Data) AppendSummary(b []byte) []byte {
	if d.Known&Mode == 0 {
		b = append(b, '-')
	} else {
		b = append(b, '0'+byte(d.Mode>>9&7), '0'+byte(d.Mode>>6&7), '0'+byte(d.Mode>>3&7), '0'+byte(d.Mode&7))
	}
	b = appendID(appendID(b, d.Owner, d.Known&Owner != 0), d.Group, d.Known&Group != 0)
	if d.Known&Device != 0 {
		b = fmt.Appendf(b, " device=%d,%d", d.Major, d.Minor)
	}
	for n, name := range flagNames {
		if d.Flags&(Immutable<<n) != 0 {
			b = append(append(b, ' '), name...)
		}
	}
	for rest := listedFields &^ d.Known; rest != 0; rest &= rest - 1 {
		b = append(append(b, " ?"...), (rest & -rest).Name()...)
	}
	return b
}

func appendID(b []byte, id uint32, known bool) []byte {
	if !known {
		return append(b, " -"...)
	}
	return strconv.AppendUint(append(b, ' '), uint64(id), 10)
}

// Details returns the rest, which most entries lack.
func (d *Data) Details() (details []string) {
	add := func(word, text string) {
		if text != "" {
			details = append(details, word+" "+text)
		}
	}
	add("hardlink", d.HardLink)
	add("acl", d.Access)
	add("default-acl", d.Default)
	for _, x := range d.Xattrs {
		add("xattr", "0x"+hex.EncodeToString([]byte(x.Value))+" "+x.Name)
	}
	return details
}

// ParseSummary is the reverse of [Data.AppendSummary].
func ParseSummary(text string) (*Data, bool) {
	d, ok := &Data{Known: listedFields}, true
	number := func(word string, base, bits int, field Fields) uint32 {
		if word == "-" && field != Device {
			return 0
		}
		n, err := strconv.ParseUint(word, base, bits)
		d.Known, ok = d.Known|field, ok && err == nil
		return uint32(n)
	}
	next := func() (word string) {
		word, text, _ = strings.Cut(text, " ")
		return word
	}
	d.Mode, d.Owner, d.Group = number(next(), 8, 12, Mode), number(next(), 10, 32, Owner), number(next(), 10, 32, Group)
	for text != "" {
		word := next()
		if name, unknown := strings.CutPrefix(word, "?"); unknown {
			field := FieldNamed(name) & listedFields
			d.Known, ok = d.Known&^field, ok && field != 0
		} else if numbers, isDevice := strings.CutPrefix(word, "device="); isDevice {
			major, minor, _ := strings.Cut(numbers, ",")
			d.Major, d.Minor = number(major, 10, 32, Device), number(minor, 10, 32, Device)
		} else if n := slices.Index(flagNames[:], word); n >= 0 {
			d.Flags |= Immutable << n
		} else {
			ok = false
		}
	}
	return d, ok
}

// AddDetail takes one of those that [Data.Details] returns, and reports whether it is one.
func (d *Data) AddDetail(detail string) bool {
	word, text, spaced := strings.Cut(detail, " ")
	switch word {
	case "hardlink":
		d.HardLink = text
		return spaced
	case "acl":
		d.Access = text
		return spaced && isACL(text)
	case "default-acl":
		d.Default = text
		return spaced && isACL(text)
	case "xattr":
		digits, name, _ := strings.Cut(text, " ")
		digits, prefixed := strings.CutPrefix(digits, "0x")
		value, err := hex.DecodeString(digits)
		inOrder := len(d.Xattrs) == 0 || d.Xattrs[len(d.Xattrs)-1].Name < name
		return prefixed && err == nil && name != "" && inOrder && d.SetXattr(name, string(value)) == nil
	}
	return false
}

func isACL(text string) bool {
	canonical, err := ParseACL(text, true)
	return err == nil && canonical == text
}
