package archive

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"time"

	"golang.org/x/sys/unix"
)

// From PKWARE's APPNOTE.
const (
	flagEncrypted  = 1<<0 | 1<<6
	flagDescriptor = 1 << 3 // the CRC and the sizes follow the data
	flagUTF8       = 1 << 11

	madeOnDOS  = 0
	madeOnVMS  = 2
	madeOnUnix = 3
	madeOnOS2  = 6
	madeOnNTFS = 11 // as Info-ZIP counts
	madeOnVFAT = 14

	onlyDOSAttributes = 1 << 2 // among the internal ones

	dosLabel     = 0x08
	dosDirectory = 0x10

	zip64Field       = 0x0001
	ntfsField        = 0x000a
	unixField        = 0x000d
	timeField        = 0x5455
	oldUnixField     = 0x5855
	unicodeNameField = 0x7075
	ownerField       = 0x7875

	inZip64 = math.MaxUint32 // in place of a number that the Zip64 field has
)

var little = binary.LittleEndian

// A zipHeader is what a zip says twice of each member: before its data, and in the directory.
type zipHeader struct {
	name          []byte
	extra         extraFields
	packed, size  uint64
	crc           uint32
	flags, method uint16
	clock, date   uint16
	version       uint8 // that an extractor needs, times ten
}

// zipHeaderOf reads the 26 bytes that both have, and the name and fields that those measure.
func zipHeaderOf(b, rest []byte) zipHeader {
	nameSize, extraSize := zipLengths(b)
	return zipHeader{
		version: b[0], flags: little.Uint16(b[2:]), method: little.Uint16(b[4:]),
		clock: little.Uint16(b[6:]), date: little.Uint16(b[8:]), crc: little.Uint32(b[10:]),
		packed: uint64(little.Uint32(b[14:])), size: uint64(little.Uint32(b[18:])),
		name: rest[:nameSize], extra: rest[nameSize:][:extraSize],
	}
}

func zipLengths(b []byte) (name, extra int) {
	return int(little.Uint16(b[22:])), int(little.Uint16(b[24:]))
}

// unicodeName returns the name in the field for that, unless the member has since been renamed.
func (h *zipHeader) unicodeName() []byte {
	field := h.extra.find(unicodeNameField)
	if h.flags&flagUTF8 != 0 || len(field) <= 5 || field[0] != 1 || little.Uint32(field[1:]) != crc32.ChecksumIEEE(h.name) {
		return nil
	}
	return field[5:]
}

// modified takes the finest time that there is, and one without a zone as a local one.
func (h *zipHeader) modified() time.Time {
	// Four spare bytes, and then fields of its own.
	if ntfs := h.extra.find(ntfsField); len(ntfs) > 4 {
		if times := extraFields(ntfs[4:]).find(1); len(times) == 24 && little.Uint64(times) != 0 {
			const perSecond, from1601 = 10_000_000, 11_644_473_600
			ticks := little.Uint64(times)
			return time.Unix(int64(ticks/perSecond)-from1601, int64(ticks%perSecond)*100)
		}
	}
	if field := h.extra.find(timeField); len(field) >= 5 && field[0]&1 != 0 {
		return time.Unix(int64(little.Uint32(field[1:])), 0)
	}
	for _, id := range [...]uint16{unixField, oldUnixField} {
		if field := h.extra.find(id); len(field) >= 8 {
			return time.Unix(int64(little.Uint32(field[4:])), 0)
		}
	}
	date, clock := int(h.date), int(h.clock)
	return time.Date(1980+date>>9, time.Month(date>>5&15), date&31, clock>>11, clock>>5&63, clock&31*2, 0, time.Local)
}

// A zipEntry is a member as the directory has it.
type zipEntry struct {
	zipHeader
	offset     uint64 // of its local header
	attributes uint32
	system     uint8 // that it was made on
	needs      uint8 // the system that it is for
	ambiguous  bool  // extractors differ on whether it replaces another of its name
}

// unixMode is 0 if the entry has none.
func (e *zipEntry) unixMode() uint32 {
	if e.system != madeOnUnix {
		return 0
	}
	return e.attributes >> 16
}

func (e *zipEntry) dosAttributes() uint32 {
	switch e.system {
	case madeOnDOS, madeOnOS2, madeOnNTFS, madeOnVFAT:
		return e.attributes & 0xff
	}
	return 0
}

func (e *zipEntry) isSymlink() bool { return e.unixMode()&unix.S_IFMT == unix.S_IFLNK }

func (e *zipEntry) isDir() bool {
	return e.unixMode()&unix.S_IFMT == unix.S_IFDIR || e.dosAttributes()&dosDirectory != 0
}

// mayHaveContent allows for zip, which gives what it has read from a pipe or a device the
// mode of that.
func (e *zipEntry) mayHaveContent() bool {
	switch e.unixMode() & unix.S_IFMT {
	case 0, unix.S_IFREG, unix.S_IFLNK, unix.S_IFIFO, unix.S_IFCHR, unix.S_IFBLK:
		return !e.isDir()
	}
	return false
}

// extraFields each have two bytes that say what they are, and two of length.
type extraFields []byte

// cut takes the first field off, or reports false if there is no whole one.
func (f extraFields) cut() (id uint16, data []byte, rest extraFields, ok bool) {
	if len(f) < 4 || int(little.Uint16(f[2:])) > len(f)-4 {
		return 0, nil, f, false
	}
	end := 4 + int(little.Uint16(f[2:]))
	return little.Uint16(f), f[4:end], f[end:], true
}

func (f extraFields) find(wanted uint16) []byte {
	for id, data, rest, ok := f.cut(); ok; id, data, rest, ok = rest.cut() {
		if id == wanted {
			return data
		}
	}
	return nil
}

// whole allows a few bytes after the last field, with which some writers align the data.
func (f extraFields) whole() bool {
	for ok := true; ok; {
		_, _, f, ok = f.cut()
	}
	return len(f) < 4
}

// widen replaces the numbers that did not fit by those of the Zip64 field, in order.
func (f extraFields) widen(numbers ...*uint64) {
	field := f.find(zip64Field)
	for _, n := range numbers {
		if *n == inZip64 && len(field) >= 8 {
			*n, field = little.Uint64(field), field[8:]
		}
	}
}
