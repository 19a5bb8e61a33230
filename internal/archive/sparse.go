package archive

import (
	"bufio"
	"cmp"
	"errors"
	"io"
)

const (
	// maxSparse is ext4's largest file. Holes cost nothing to claim, and hours to hash.
	maxSparse = 16 << 40
	// maxExtents keeps a map within 64 MiB.
	maxExtents = 4 << 20
)

var errSparseMap = errors.New("it is a sparse file whose map is damaged")

// A sparseMap has the offset and the length of each extent in turn. The archive has only
// those bytes: with the map 2,3,9,0 and the bytes "abc", the file is "\0\0abc\0\0\0\0".
type sparseMap struct {
	numbers []int64
	err     error
}

func (m *sparseMap) add(n int64, ok bool) {
	switch {
	case !ok || n < 0:
		m.err = cmp.Or(m.err, errSparseMap)
	case len(m.numbers) < 2*maxExtents:
		m.numbers = append(m.numbers, n)
	case m.err == nil:
		m.err = errors.New("it is a sparse file with more than the limit of 4,194,304 extents")
	}
}

// readValue takes the numbers of a pax record, as in GNU's formats 0.0 and 0.1, and its end.
func (m *sparseMap) readValue(r *bufio.Reader, size int64) bool {
	for {
		n, used, end := decimal(r)
		m.add(n, true)
		if size -= used; end != ',' || size < 0 {
			return end == '\n' && size == -1
		}
	}
}

// readLines takes the count and the numbers that begin a body in GNU's format 1.0.
func (m *sparseMap) readLines(b *body) {
	count, _, end := decimal(b)
	for n := int64(0); end == '\n' && m.err == nil && n/2 < count; n++ {
		var value int64
		value, _, end = decimal(b)
		m.add(value, true)
	}
	var padding [blockSize]byte
	if _, err := io.ReadFull(b, padding[:b.in.padding()]); err != nil || end != '\n' {
		m.add(0, false)
	}
}

// readBlocks takes the extents in a header of GNU's own format, and in the blocks that
// continue it. Each run of them is followed by a byte that says whether another comes.
func (m *sparseMap) readBlocks(first *header, in *tarInput) {
	const fieldSize = 12
	var block header
	for extents, more := first[386:482], first[482]; ; extents, more = block[:504], block[504] {
		for ; len(extents) > 0; extents = extents[2*fieldSize:] {
			if extents[fieldSize] == 0 {
				return
			}
			m.add(number(extents[:fieldSize]))
			m.add(number(extents[fieldSize : 2*fieldSize]))
		}
		if more == 0 {
			return
		}
		if _, err := io.ReadFull(in, block[:]); err != nil {
			m.err = errCut
			return
		}
	}
}

// fits reports whether the extents are in order, and account for the bytes that are stored.
// GNU tar and bsdtar restore different files unless the bytes of each begin a block, and
// the last ends where the file does.
func (m *sparseMap) fits(size, stored int64) bool {
	var end, total int64
	rest := m.numbers
	for ; len(rest) >= 2; rest = rest[2:] {
		offset, length := rest[0], rest[1]
		beginsBlock := length == 0 || total%blockSize == 0
		if offset < end || length > size-offset || !beginsBlock {
			return false
		}
		end, total = offset+length, total+length
	}
	return len(rest) == 0 && end == size && total == stored
}

// A sparseFile reads a member with zeros in its holes.
type sparseFile struct {
	size    int64
	extents []int64 // those that have not been passed
	offset  int64
	stored  *body
}

// openSparse reads the map. Even if it fails, the body can be finished.
func openSparse(h *header, pax *paxHeader, stored *body) (*sparseFile, error) {
	f, m := &sparseFile{size: -1, stored: stored}, pax.extents
	size := pax.count(prefixSparse+"realsize", pax.count(prefixSparse+"size", -1))
	switch major, minor := pax.count(prefixSparse+"major", 0), pax.count(prefixSparse+"minor", 0); {
	case h.kind() == typeSparse && h.isGNU():
		m.readBlocks(h, stored.in)
		var ok bool
		if size, ok = number(h[483:495]); !ok {
			return f, errSparseMap
		}
	case major == 1 && minor == 0:
		m.readLines(stored)
	case major == 0 && minor <= 1 && len(m.numbers) > 0:
		if count := int64(len(m.numbers) / 2); pax.count(prefixSparse+"numblocks", 0) < count {
			m.add(0, false)
		}
	default:
		return f, errors.New("it is a sparse file in an unknown layout")
	}
	switch {
	case m.err != nil:
		return f, m.err
	case size > maxSparse:
		return f, errors.New("it is a sparse file over the limit of 16 TiB")
	case size < 0 || !m.fits(size, stored.left):
		return f, errSparseMap
	}
	f.size, f.extents = size, m.numbers
	return f, nil
}

func (f *sparseFile) Read(p []byte) (n int, err error) {
	for len(f.extents) > 0 && f.offset == f.extents[0]+f.extents[1] {
		f.extents = f.extents[2:]
	}
	if len(f.extents) == 0 {
		return 0, io.EOF
	}
	if hole := f.extents[0] - f.offset; hole > 0 {
		n = int(min(int64(len(p)), hole))
		clear(p[:n])
	} else if n, err = f.stored.Read(p[:min(int64(len(p)), hole+f.extents[1])]); err == io.EOF {
		err = nil // a hole may follow
	}
	f.offset += int64(n)
	return n, err
}
