package archive

import (
	"bytes"
	"math"
	"time"
)

const blockSize = 512

// The types of header, from POSIX and then from GNU tar and Solaris.
const (
	typeOldFile    = 0
	typeFile       = '0'
	typeHardLink   = '1'
	typeSymlink    = '2'
	typeChar       = '3'
	typeBlock      = '4'
	typeDir        = '5'
	typeFIFO       = '6'
	typeContiguous = '7'
	typeGlobal     = 'g'
	typePax        = 'x'

	typeDumpDir    = 'D'
	typeLongTarget = 'K'
	typeLongName   = 'L'
	typeContinued  = 'M'
	typeSparse     = 'S'
	typeLabel      = 'V'
	typeSolarisPax = 'X'
)

const nameSize = 100

// A tarEntry is what the headers of one member say together.
type tarEntry struct {
	kind               byte
	name, target       string
	size               int64 // of the bytes that follow
	mode, owner, group int64
	major, minor       int64
	modified           time.Time
}

// A header is a tar's block of that name, by POSIX's offsets.
type header [blockSize]byte

// valid goes by the checksum alone, as old archives and volume labels have no magic number.
func (b *header) valid() bool {
	const evenBytes = 0x00ff00ff00ff00ff
	var lanes uint64 // four sums of 16 bits, which 128 bytes cannot overflow
	for i := 0; i < blockSize; i += 8 {
		word := little.Uint64(b[i:])
		lanes += word&evenBytes + word>>8&evenBytes
	}
	sum := int64(lanes&0xffff + lanes>>16&0xffff + lanes>>32&0xffff + lanes>>48)
	field := b[148:156]
	for _, c := range field { // which counts as spaces
		sum += ' ' - int64(c)
	}
	want, ok := octal(field)
	ok = ok && want > 0
	if ok && sum != want { // some old writers took bytes to be signed
		for _, c := range b {
			sum -= int64(c>>7) << 8
		}
	}
	return ok && sum == want
}

func (b *header) kind() byte    { return b[156] }
func (b *header) isPOSIX() bool { return string(b[257:263]) == "ustar\x00" }
func (b *header) isGNU() bool   { return string(b[257:265]) == "ustar  \x00" }

// recognisable reports whether a block that is not valid was a header all the same. No
// list has such a run of NULs.
func (b *header) recognisable() bool { return (b.isPOSIX() || b.isGNU()) && allZero(b[500:508]) }

// describesNext reports whether the header's data is about the member that follows.
func (b *header) describesNext() bool {
	kind := b.kind()
	return kind == typePax || kind == typeSolarisPax || kind == typeLongName || kind == typeLongTarget
}

func (b *header) size() (int64, bool) {
	size, ok := number(b[124:136])
	return size, ok && size >= 0
}

// entry reports false if a field is no number.
func (b *header) entry() (e tarEntry, ok bool) {
	ok = true
	field := func(from, to int) int64 {
		n, isNumber := number(b[from:to])
		ok = ok && isNumber
		return n
	}
	e = tarEntry{
		kind: b.kind(), name: text(b[:nameSize]), target: text(b[157:257]),
		mode: field(100, 108), owner: field(108, 116), group: field(116, 124),
		size: field(124, 136), modified: time.Unix(field(136, 148), 0),
	}
	if e.kind == typeChar || e.kind == typeBlock {
		e.major, e.minor = field(329, 337), field(337, 345)
	}
	if b[345] != 0 && b.isPOSIX() {
		prefix := b[345:500]
		if string(b[508:]) == "tar\x00" { // star keeps two times at its end
			prefix = prefix[:131]
		}
		e.name = text(prefix) + "/" + e.name
	}
	return e, ok
}

func text(field []byte) string {
	before, _, _ := bytes.Cut(field, []byte{0})
	return string(before)
}

// number reads octal digits or, after a first bit that is set, GNU's two's complement.
func number(field []byte) (n int64, ok bool) {
	if field[0] < 0x80 {
		return octal(field)
	}
	n = int64(int8(field[0]<<1) >> 1)
	for _, c := range field[1:] {
		if n > math.MaxInt64>>8 || n < math.MinInt64>>8 {
			return 0, false
		}
		n = n<<8 | int64(c)
	}
	return n, true
}

// octal reads any digits, with spaces and NULs around them.
func octal(field []byte) (n int64, ok bool) {
	i := 0
	for i < len(field) && (field[i] == ' ' || field[i] == 0) {
		i++
	}
	for ; i < len(field) && field[i]-'0' < 8; i++ {
		n = n<<3 | int64(field[i]-'0')
	}
	for i < len(field) && field[i] == ' ' {
		i++
	}
	return n, i == len(field) || field[i] == 0
}
