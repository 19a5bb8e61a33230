package archive

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"
	"time"
)

// These bound extended attributes and ACLs. A global header's are kept once for each member.
const (
	maxAttributes       = 8 << 20
	maxGlobalAttributes = 4 << 10
)

const (
	keyContinued       = "GNU.volume.filename"
	keySELinux         = "RHT.security.selinux"
	prefixSparse       = "GNU.sparse."
	prefixACL          = "SCHILY.acl."
	prefixXattr        = "SCHILY.xattr."
	prefixEncodedXattr = "LIBARCHIVE.xattr."
)

var errPax = errors.New("its pax header is damaged")

// A paxHeader has the values that bear on what is extracted. Each comes from a record
// such as "13 path=a/b\n", which begins with its own length. Other records may be of any
// size, as is the list of a directory's names in an incremental dump.
type paxHeader struct {
	values     map[string]string
	attributes int64 // their size so far
	overfull   bool  // some are left out
	sparse     bool
	extents    sparseMap
}

func (p *paxHeader) reset() {
	if len(p.values) > 16 { // a large map would make each clearing slow
		p.values = nil
	}
	clear(p.values)
	*p = paxHeader{values: p.values}
}

// read adds the records of a header, with attributes up to some size in all. Those before
// a damaged one stand.
func (p *paxHeader) read(r *bufio.Reader, room int64) error {
	for {
		switch first, err := r.Peek(1); {
		case err != nil: // any but the end will come again
			return nil
		case first[0] == 0: // padding
			if onlyZeros(r) != nil {
				return errPax
			}
		case !p.readRecord(r, room):
			return errPax
		}
	}
}

func (p *paxHeader) readRecord(r *bufio.Reader, room int64) bool {
	length, used, end := decimal(r)
	name, err := r.ReadSlice('=')
	size := length - used - int64(len(name)) - 1
	if end != ' ' || err != nil || len(name) < 2 || size < 0 {
		return false
	}
	key, keep := string(name[:len(name)-1]), int64(0)
	p.sparse = p.sparse || strings.HasPrefix(key, prefixSparse) || key == "SUN.holesdata" || key == "SCHILY.realsize"
	switch {
	case key == prefixSparse+"map", key == prefixSparse+"offset", key == prefixSparse+"numbytes":
		return p.extents.readValue(r, size)
	case isField(key):
		keep = min(size, maxName+1)
	case !isAttribute(key):
		key = ""
	case length > room-p.attributes:
		key, p.overfull = "", true
	default:
		keep, p.attributes = size, p.attributes+length
	}
	value := make([]byte, keep)
	if _, err := io.ReadFull(r, value); err != nil {
		return false
	}
	if size > keep {
		io.CopyN(io.Discard, r, size-keep) // an error will come again
	}
	if end, _ := r.ReadByte(); end != '\n' {
		return false
	}
	return key == "" || p.set(key, string(value))
}

// isField reports whether a key is one of the few that stand in for a header's field.
func isField(key string) bool {
	switch key {
	case "path", "linkpath", "mtime", keyContinued, prefixSparse + "name":
		return true
	}
	return isCount(key)
}

func isCount(key string) bool {
	switch key {
	case "size", "uid", "gid", "SCHILY.devmajor", "SCHILY.devminor",
		prefixSparse + "major", prefixSparse + "minor", prefixSparse + "size", prefixSparse + "realsize", prefixSparse + "numblocks":
		return true
	}
	return false
}

func isAttribute(key string) bool {
	return key == keySELinux || strings.HasPrefix(key, prefixACL) || strings.HasPrefix(key, prefixXattr) || strings.HasPrefix(key, prefixEncodedXattr)
}

// set reports false for a value that its key cannot have. An empty one undoes a global.
func (p *paxHeader) set(key, value string) bool {
	ok := true
	switch {
	case value == "":
	case key == "mtime":
		_, ok = paxTime(value)
	case isCount(key):
		_, err := strconv.ParseUint(value, 10, 63)
		ok = err == nil
	case isField(key):
		ok = !strings.Contains(value, "\x00")
	}
	if p.values == nil {
		p.values = map[string]string{}
	}
	if ok {
		p.values[key] = value
	}
	return ok
}

// take removes a value, and returns it.
func (p *paxHeader) take(key string) string {
	defer delete(p.values, key)
	return p.values[key]
}

// inherit adds the global values for which the header has none of its own.
func (p *paxHeader) inherit(global *paxHeader) {
	p.overfull = p.overfull || global.overfull
	for key, value := range global.values {
		if _, has := p.values[key]; !has {
			p.set(key, value)
		}
	}
}

// count returns a key's number, or another if it has none.
func (p *paxHeader) count(key string, otherwise int64) int64 {
	if p.values[key] == "" {
		return otherwise
	}
	n, _ := strconv.ParseInt(p.values[key], 10, 64)
	return n
}

// apply puts the values in place of the fields that they stand in for.
func (p *paxHeader) apply(e *tarEntry) {
	if len(p.values) == 0 {
		return
	}
	e.name, e.target = cmp.Or(p.values[prefixSparse+"name"], p.values["path"], e.name), cmp.Or(p.values["linkpath"], e.target)
	e.size, e.owner, e.group = p.count("size", e.size), p.count("uid", e.owner), p.count("gid", e.group)
	e.major, e.minor = p.count("SCHILY.devmajor", e.major), p.count("SCHILY.devminor", e.minor)
	if stamp, has := paxTime(p.values["mtime"]); has {
		e.modified = stamp
	}
}

// paxTime reads seconds, which may have a sign and a fraction.
func paxTime(value string) (time.Time, bool) {
	whole, fraction, _ := strings.Cut(value, ".")
	seconds, err := strconv.ParseInt(whole, 10, 64)
	if err != nil || strings.Trim(fraction, "0123456789") != "" {
		return time.Time{}, false
	}
	nanoseconds, _ := strconv.ParseInt((fraction + "000000000")[:9], 10, 64)
	if whole[0] == '-' {
		nanoseconds = -nanoseconds
	}
	return time.Unix(seconds, nanoseconds), true
}

// decimal reads digits and the byte that ends them, which is 0 if they are no number.
func decimal(r io.ByteReader) (n, used int64, end byte) {
	for {
		c, err := r.ReadByte()
		used++
		switch isDigit := c-'0' < 10; {
		case err != nil, !isDigit && used == 1, isDigit && n >= math.MaxInt64/10:
			return 0, used, 0
		case !isDigit:
			return n, used, c
		}
		n = n*10 + int64(c-'0')
	}
}
