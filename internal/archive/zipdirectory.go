package archive

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

// The records of a zip, by their first bytes and their sizes without names and comments.
const (
	localMagic      = "PK\x03\x04"
	entryMagic      = "PK\x01\x02"
	endMagic        = "PK\x05\x06"
	end64Magic      = "PK\x06\x06"
	locatorMagic    = "PK\x06\x07"
	descriptorMagic = "PK\x07\x08" // which also begins a split archive
	magicSize       = 4

	localHeaderSize = 30
	entrySize       = 46
	endRecordSize   = 22
	end64Size       = 56
	locatorSize     = 20
)

var (
	errNoDirectory = errors.New("the zip archive is cut short, or the directory at its end is damaged")
	errDirectory   = errors.New("the directory at the zip archive's end is damaged")
	errOtherZip    = errors.New("the directory at the zip archive's end lacks its first member: it is cut short, damaged, or two archives joined")
	errLastPart    = errors.New("this is the last part of a split zip archive, which kdigest reads only once it is joined")
)

// A zipDirectory is the list of members at a zip's end.
type zipDirectory struct {
	entries     []zipEntry // in the order of their data
	first, last uint64     // the offsets between which that lies
	damage      error      // which leaves the entries usable
}

// A zipEnd is what the records after the directory say.
type zipEnd struct {
	disk, directoryDisk uint64
	count, size, offset uint64 // of the directory
	start               int64  // of these records
	damage              error
}

func readZipDirectory(s *source) (*zipDirectory, error) {
	d := new(zipDirectory)
	if !hasMagic(s.head, localMagic) && !hasMagic(s.head, endMagic) {
		d.first = magicSize // a split archive's mark
	}
	end, err := readZipEnd(s)
	switch {
	case err == errNoDirectory && d.first > 0:
		return nil, errors.New("this is the first part of a split zip archive, which kdigest reads only once it is joined, or it is cut short")
	case err != nil:
		return nil, err
	case end.disk != 0 || end.directoryDisk != 0:
		return nil, fmt.Errorf("%w, or its end is damaged", errLastPart)
	case end.size > uint64(end.start) || end.offset != uint64(end.start)-end.size:
		// The last directory in a file may be that of a second archive, or of a member before a cut.
		return nil, errOtherZip
	}
	d.last, d.damage = end.offset, end.damage
	if err := d.readEntries(s, int64(end.offset), end.start); err != nil {
		return nil, err
	}
	// Some writers let the count wrap around rather than use Zip64.
	if count := uint64(len(d.entries)); count != end.count && count&math.MaxUint16 != end.count {
		d.damage = cmp.Or(d.damage, errDirectory)
	}
	d.sort()
	return d, nil
}

func hasMagic(b []byte, magic string) bool { return bytes.HasPrefix(b, []byte(magic)) }

// zipEndOf returns the last record of a zip that has no comment, or nil.
func zipEndOf(file io.ReaderAt, size int64) []byte {
	end := make([]byte, endRecordSize)
	if _, err := file.ReadAt(end, size-endRecordSize); err != nil || !hasMagic(end, endMagic) {
		return nil
	}
	return end
}

// readZipEnd takes the last end record, as the extractors do. Only its comment may follow
// it, and zeros, as a tape's last record is filled up.
func readZipEnd(s *source) (end zipEnd, err error) {
	var tail []byte
	at := -1
	for _, size := range [...]int64{1 << 10, endRecordSize + math.MaxUint16} {
		tail = make([]byte, min(size, s.info.Size()))
		if _, err := s.ReadAt(tail, s.info.Size()-int64(len(tail))); err != nil {
			return end, err
		}
		if at = bytes.LastIndex(tail[:max(len(tail)-endRecordSize+magicSize, 0)], []byte(endMagic)); at >= 0 {
			break
		}
	}
	if at < 0 {
		return end, errNoDirectory
	}
	b, after := tail[at:], tail[at+endRecordSize:]
	end = zipEnd{
		disk: uint64(little.Uint16(b[4:])), directoryDisk: uint64(little.Uint16(b[6:])), count: uint64(little.Uint16(b[10:])),
		size: uint64(little.Uint32(b[12:])), offset: uint64(little.Uint32(b[16:])), start: s.info.Size() - int64(len(b)),
	}
	if onThisDisk := uint64(little.Uint16(b[8:])); onThisDisk != end.count {
		end.damage = errDirectory
	} else if comment := int(little.Uint16(b[20:])); comment > len(after) {
		end.damage = errCut
	} else if !allZero(after[comment:]) {
		end.damage = errTrailing
	}
	return end, end.widen(s)
}

// widen goes by the Zip64 record, if there is one.
func (end *zipEnd) widen(s *source) error {
	var locator [locatorSize]byte
	if _, err := s.ReadAt(locator[:], end.start-locatorSize); err != nil || !hasMagic(locator[:], locatorMagic) {
		return s.err
	}
	var b [end64Size]byte
	start := int64(little.Uint64(locator[8:]))
	if _, err := s.ReadAt(b[:], start); err != nil || !hasMagic(b[:], end64Magic) {
		return errOtherZip
	}
	disks := little.Uint32(locator[16:]) // Windows and OneDrive count none
	sound := disks <= 1 && little.Uint32(locator[4:]) == 0 && little.Uint64(b[4:]) == uint64(end.start-locatorSize-start-12)
	replace := func(short *uint64, long, full uint64) {
		sound = sound && (*short == full || *short == long&full)
		*short = long
	}
	replace(&end.disk, uint64(little.Uint32(b[16:])), math.MaxUint16)
	replace(&end.directoryDisk, uint64(little.Uint32(b[20:])), math.MaxUint16)
	replace(&end.count, little.Uint64(b[32:]), math.MaxUint16)
	replace(&end.size, little.Uint64(b[40:]), math.MaxUint32)
	replace(&end.offset, little.Uint64(b[48:]), math.MaxUint32)
	if end.start = start; !sound || little.Uint64(b[24:]) != end.count {
		end.damage = cmp.Or(end.damage, errDirectory)
	}
	return nil
}

// readEntries searches for the next entry after one that is damaged.
func (d *zipDirectory) readEntries(s *source, at, end int64) error {
	var b [entrySize]byte
	for at < end {
		if end-at < entrySize {
			d.damage = cmp.Or(d.damage, errDirectory)
			break
		}
		if _, err := s.ReadAt(b[:], at); err != nil {
			return err
		}
		nameSize, extraSize := zipLengths(b[6:])
		next := at + int64(entrySize+nameSize+extraSize+int(little.Uint16(b[32:])))
		if !hasMagic(b[:], entryMagic) || next > end {
			at, d.damage = at+1, cmp.Or(d.damage, errDirectory)
			continue
		}
		rest := make([]byte, nameSize+extraSize)
		if _, err := s.ReadAt(rest, at+entrySize); err != nil {
			return err
		}
		e := zipEntry{
			zipHeader: zipHeaderOf(b[6:], rest), system: b[5], needs: b[7],
			attributes: little.Uint32(b[38:]), offset: uint64(little.Uint32(b[42:])),
		}
		if b[36]&onlyDOSAttributes != 0 {
			e.attributes &= 0xff
		}
		e.extra.widen(&e.size, &e.packed, &e.offset)
		d.entries, at = append(d.entries, e), next
	}
	return nil
}

// sort also finds the names that come twice, and in another order in the directory than in
// the data. unzip would leave one of them, and bsdtar the other.
func (d *zipDirectory) sort() {
	byOffset := func(a, b zipEntry) int { return cmp.Compare(a.offset, b.offset) }
	if slices.IsSortedFunc(d.entries, byOffset) {
		return
	}
	furthest := map[string]*zipEntry{}
	for n := range d.entries {
		e := &d.entries[n]
		name := clean(string(e.name))
		if earlier := furthest[name]; earlier != nil && earlier.offset > e.offset {
			earlier.ambiguous = true
		} else {
			furthest[name] = e
		}
	}
	slices.SortStableFunc(d.entries, byOffset)
}
