package archive

import (
	"errors"
	"io"
	"math/bits"
)

// Deflate64 is RFC 1951's deflate with three changes: the window is 64 KiB, the distance
// codes 30 and 31 reach into its older half, and the length code 285 has 16 extra bits.
const (
	deflateWindow = 64 << 10
	longestMatch  = 3 + 1<<16 - 1
	endOfBlock    = 256
	lengthCodes   = 286
	distanceCodes = 32
	longestCode   = 15
	quickBits     = 10
)

var errDeflate64 = errors.New("invalid Deflate64 code")

// A deflate64 decodes one stream after each reset.
type deflate64 struct {
	in   bitReader
	out  []byte // the window, and from next on what has not been read
	next int

	inBlock, last      bool
	stored             int // how much of a block without codes is left
	lengths, distances prefixCode
}

func (d *deflate64) reset(in io.ByteReader) {
	if d.out == nil {
		d.out = make([]byte, 0, 4*deflateWindow+longestMatch)
	}
	*d = deflate64{in: bitReader{from: in}, out: d.out[:0]}
}

func (d *deflate64) Read(p []byte) (int, error) {
	for d.next == len(d.out) {
		if d.in.err != nil {
			return 0, d.in.err
		}
		if !d.hasRoom() {
			d.out = d.out[:copy(d.out, d.out[len(d.out)-deflateWindow:])]
			d.next = len(d.out)
		}
		switch {
		case d.stored > 0:
			for ; d.stored > 0 && d.hasRoom(); d.stored-- {
				d.out = append(d.out, byte(d.in.take(8)))
			}
		case d.inBlock:
			d.decodeBlock()
		case d.last:
			return 0, io.EOF
		default:
			d.beginBlock()
		}
	}
	n := copy(p, d.out[d.next:])
	d.next += n
	return n, nil
}

func (d *deflate64) hasRoom() bool { return d.in.err == nil && cap(d.out)-len(d.out) >= longestMatch }

func (d *deflate64) beginBlock() {
	const stored, fixed, dynamic = 0, 1, 2
	d.last = d.in.take(1) == 1
	switch d.in.take(2) {
	case stored:
		d.in.take(d.in.count % 8)
		d.stored = d.in.take(16)
		d.in.require(d.stored^d.in.take(16) == 0xffff)
	case fixed:
		d.useFixedCodes()
		d.inBlock = true
	case dynamic:
		d.in.require(d.readCodes())
		d.inBlock = true
	default:
		d.in.require(false)
	}
}

func (d *deflate64) useFixedCodes() {
	var sizes [288 + distanceCodes]uint8
	from := 0
	for _, run := range [...]struct{ to, size int }{{144, 8}, {256, 9}, {280, 7}, {288, 8}, {len(sizes), 5}} {
		for ; from < run.to; from++ {
			sizes[from] = uint8(run.size)
		}
	}
	d.lengths.build(sizes[:288])
	d.distances.build(sizes[288:])
}

// readCodes reads the sizes of a block's codes, which come in a code of their own.
func (d *deflate64) readCodes() bool {
	lengths, distances, given := 257+d.in.take(5), 1+d.in.take(5), 4+d.in.take(4)
	order := [...]uint8{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}
	var own [len(order)]uint8
	for _, symbol := range order[:given] {
		own[symbol] = uint8(d.in.take(3))
	}
	if lengths > lengthCodes || !d.lengths.build(own[:]) {
		return false
	}
	sizes := make([]uint8, 0, lengthCodes+distanceCodes)
	for len(sizes) < lengths+distances && d.in.err == nil {
		size, times := uint8(0), 1
		switch symbol := d.lengths.decode(&d.in); {
		case symbol < 16:
			size = uint8(symbol)
		case symbol == 17:
			times = 3 + d.in.take(3)
		case symbol == 18:
			times = 11 + d.in.take(7)
		case len(sizes) == 0:
			return false
		default:
			size, times = sizes[len(sizes)-1], 3+d.in.take(2)
		}
		for range times {
			sizes = append(sizes, size)
		}
	}
	return len(sizes) == lengths+distances && d.lengths.build(sizes[:lengths]) && d.distances.build(sizes[lengths:])
}

// decodeBlock goes on until the block ends or out is full.
func (d *deflate64) decodeBlock() {
	for d.hasRoom() {
		symbol := d.lengths.decode(&d.in)
		var length int
		switch {
		case symbol < endOfBlock:
			d.out = append(d.out, byte(symbol))
			continue
		case symbol == endOfBlock:
			d.inBlock = false
			return
		case symbol == lengthCodes-1:
			length = 3 + d.in.take(16)
		default:
			length = 3 + d.in.ranged(symbol-endOfBlock-1, 2)
		}
		from := len(d.out) - 1 - d.in.ranged(d.distances.decode(&d.in), 1)
		if d.in.require(symbol < lengthCodes && from >= 0); d.in.err != nil {
			return
		}
		// A match may run into its own output, which then doubles each time round.
		for end := len(d.out) + length; len(d.out) < end; {
			d.out = append(d.out, d.out[from:min(len(d.out), from+end-len(d.out))]...)
		}
	}
}

// A bitReader gives each byte's lowest bit first. After an error it gives zeros.
type bitReader struct {
	from  io.ByteReader
	bits  uint64
	count int
	ended error // why from gives no more
	err   error
}

func (r *bitReader) require(ok bool) {
	if !ok && r.err == nil {
		r.err = errDeflate64
	}
}

// peek returns the next 16 bits or more, with zeros past the end.
func (r *bitReader) peek() uint64 {
	for r.count < 16 && r.ended == nil {
		var c byte
		if c, r.ended = r.from.ReadByte(); r.ended == nil {
			r.bits, r.count = r.bits|uint64(c)<<r.count, r.count+8
		}
	}
	return r.bits
}

func (r *bitReader) take(n int) int {
	value := r.peek() & (1<<n - 1)
	if n > r.count && r.err == nil {
		if r.err = r.ended; r.err == io.EOF {
			r.err = io.ErrUnexpectedEOF
		}
	}
	if r.err != nil {
		return 0
	}
	r.bits, r.count = r.bits>>n, r.count-n
	return int(value)
}

// ranged reads the rest of a length or a distance. The first codes stand for themselves,
// and then each group of 1<<groupBits has one more extra bit than the last.
func (r *bitReader) ranged(code, groupBits int) int {
	group := 1 << groupBits
	if code < 2*group {
		return code
	}
	extra := code>>groupBits - 1
	return (group+code%group)<<extra + r.take(extra)
}

// A prefixCode is a canonical Huffman code.
type prefixCode struct {
	quick   [1 << quickBits]uint16 // by the next bits: a symbol above four bits of size, or 0
	counts  [longestCode + 1]int   // of the codes of each size
	symbols [288]uint16            // in the order of their codes
}

// build takes the size of each symbol's code. It reports false if they are too many, or
// leave codes unused, as only a code of one bit or none may.
func (c *prefixCode) build(sizes []uint8) bool {
	*c = prefixCode{}
	for _, size := range sizes {
		c.counts[size]++
	}
	var nextCode, nextPlace [longestCode + 1]int
	code, place := 0, 0
	for size := 1; size <= longestCode; size++ {
		nextCode[size], nextPlace[size] = 2*code, place
		code, place = 2*code+c.counts[size], place+c.counts[size]
	}
	if complete := code == 1<<longestCode; !complete && (place > 1 || place != c.counts[1]) {
		return false
	}
	for symbol, size := range sizes {
		if size == 0 {
			continue
		}
		if size <= quickBits {
			for at := bits.Reverse16(uint16(nextCode[size])) >> (16 - size); at < 1<<quickBits; at += 1 << size {
				c.quick[at] = uint16(symbol)<<4 | uint16(size)
			}
		}
		c.symbols[nextPlace[size]] = uint16(symbol)
		nextCode[size]++
		nextPlace[size]++
	}
	return true
}

func (c *prefixCode) decode(r *bitReader) int {
	ahead := r.peek()
	if found := c.quick[ahead%(1<<quickBits)]; found != 0 {
		r.take(int(found & 15))
		return int(found >> 4)
	}
	// rank is the place of the bits so far among the codes of their size and longer.
	for size, rank, shorter := 1, 0, 0; size <= longestCode; size++ {
		if rank = 2*rank + int(ahead>>(size-1)&1); rank < c.counts[size] {
			r.take(size)
			return int(c.symbols[shorter+rank])
		}
		rank, shorter = rank-c.counts[size], shorter+c.counts[size]
	}
	r.require(false)
	return 0
}
