package meta

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// The attributes that hold POSIX ACLs.
const (
	AccessXattr  = "system.posix_acl_access"
	DefaultXattr = "system.posix_acl_default"
)

// The tags of linux/posix_acl.h, which are in the order of an ACL's entries.
const (
	aclOwner = 1 << iota
	aclUser
	aclOwningGroup
	aclGroup
	aclMask
	aclOther
)

type aclEntry struct {
	tag, permissions uint16
	id               uint32 // of an aclUser or aclGroup
}

var errACL = errors.New("its ACL is malformed")

// decodeACL reads the value of an ACL's attribute: a version, and eight bytes an entry.
func decodeACL(value string, isDefault bool) (string, error) {
	if value == "" {
		return "", nil
	}
	if len(value)%8 != 4 || value[:4] != "\x02\x00\x00\x00" {
		return "", errACL
	}
	var entries []aclEntry
	for b := range slices.Chunk([]byte(value[4:]), 8) {
		entries = append(entries, aclEntry{binary.LittleEndian.Uint16(b), binary.LittleEndian.Uint16(b[2:]), binary.LittleEndian.Uint32(b[4:])})
	}
	return formatACL(entries, isDefault)
}

// ParseACL reads an ACL as getfacl and archivers write it, and returns it in the one form
// that is compared: "user::rw-,user:1000:r--,group::r--,mask::r--,other::---". An access
// ACL that says no more than a mode does is "". A name without its number is an error.
func ParseACL(text string, isDefault bool) (string, error) {
	var entries []aclEntry
	for line := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ',' || c == '\n' }) {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		e, err := parseACLEntry(strings.Split(line, ":"))
		if err != nil {
			return "", err
		}
		entries = append(entries, e)
	}
	return formatACL(entries, isDefault)
}

// parseACLEntry takes a tag, a qualifier, permissions, and perhaps the qualifier's number.
func parseACLEntry(parts []string) (e aclEntry, err error) {
	if len(parts) != 3 && len(parts) != 4 || len(parts[2]) != 3 {
		return e, errACL
	}
	for tag := uint16(aclOwner); tag <= aclOther; tag <<= 1 {
		if word, named := aclWord(tag); word == parts[0] && named == (parts[1] != "") {
			e.tag = tag
		}
	}
	for n, c := range []byte(parts[2]) {
		if c == "rwx"[n] {
			e.permissions |= 4 >> n
		} else if c != '-' {
			return e, errACL
		}
	}
	if number := parts[1]; number != "" {
		if len(parts) == 4 {
			number = parts[3]
		}
		id, err := strconv.ParseUint(number, 10, 32)
		if err != nil {
			return e, errors.New("its ACL has a name without a number")
		}
		e.id = uint32(id)
	}
	return e, nil
}

func aclWord(tag uint16) (word string, named bool) {
	switch tag {
	case aclOwner, aclUser:
		word = "user"
	case aclOwningGroup, aclGroup:
		word = "group"
	case aclMask:
		word = "mask"
	case aclOther:
		word = "other"
	}
	return word, tag == aclUser || tag == aclGroup
}

func formatACL(entries []aclEntry, isDefault bool) (string, error) {
	slices.SortFunc(entries, func(a, b aclEntry) int { return cmp.Or(cmp.Compare(a.tag, b.tag), cmp.Compare(a.id, b.id)) })
	var b []byte
	extended := isDefault
	for _, e := range entries {
		word, named := aclWord(e.tag)
		if word == "" || e.permissions > 7 {
			return "", errACL
		}
		extended = extended || named || e.tag == aclMask
		if b = append(append(b, word...), ':'); named {
			b = strconv.AppendUint(b, uint64(e.id), 10)
		}
		b = append(b, ':', "-r"[e.permissions>>2], "-w"[e.permissions>>1&1], "-x"[e.permissions&1], ',')
	}
	if !extended {
		return "", nil
	}
	return strings.TrimSuffix(string(b), ","), nil
}

// EncodeACL returns the value of the attribute that holds an ACL, which is in the form that
// [ParseACL] returns.
func EncodeACL(acl string) string {
	const undefinedID = 1<<32 - 1
	value := []byte{2, 0, 0, 0}
	for text := range strings.SplitSeq(acl, ",") {
		e, _ := parseACLEntry(strings.Split(text, ":")) // the kernel refuses what that does
		if _, named := aclWord(e.tag); !named {
			e.id = undefinedID
		}
		value = binary.LittleEndian.AppendUint16(value, e.tag)
		value = binary.LittleEndian.AppendUint16(value, e.permissions)
		value = binary.LittleEndian.AppendUint32(value, e.id)
	}
	return string(value)
}
