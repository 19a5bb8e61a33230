package archive

import (
	"bufio"
	"compress/bzip2"
	"compress/gzip"
	"io"
	"math"

	"github.com/klauspost/compress/zstd"
)

// This file finds where the last compressed stream ends. Left to itself, each decoder
// takes a few of the bytes after that for the start of another, and so loses them.

// gzipStreams looks before it takes what follows a stream for another.
type gzipStreams struct {
	in     *bufio.Reader
	stream gzip.Reader
}

func (g *gzipStreams) next() error {
	if first, err := g.in.Peek(1); err != nil {
		return err
	} else if first[0] != 0x1f {
		return io.EOF
	}
	err := g.stream.Reset(g.in)
	g.stream.Multistream(false)
	return err
}

func (g *gzipStreams) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if n, err = g.stream.Read(p); err == io.EOF {
			err = g.next()
		}
	}
	return n, err
}

// zstdFrames passes on compressed bytes for as long as they are frames, by RFC 8878.
type zstdFrames struct {
	in      *bufio.Reader
	left    int64 // before the next header
	inFrame bool  // that is a block's
	frame   zstd.Header
}

func (z *zstdFrames) Read(p []byte) (n int, err error) {
	if z.left == 0 {
		if z.inFrame {
			z.measureBlock()
		} else if err := z.measureFrame(); err != nil {
			return 0, err
		}
	}
	n, err = z.in.Read(p[:min(int64(len(p)), z.left)])
	if z.left -= int64(n); err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (z *zstdFrames) measureFrame() error {
	const magic, skippable = 0xfd2fb528, 0x184d2a50
	head, err := z.in.Peek(zstd.HeaderMaxSize + magicSize)
	switch {
	case len(head) < magicSize:
		return err
	case little.Uint32(head) != magic && little.Uint32(head)&^0xf != skippable:
		return io.EOF
	case z.frame.Decode(head) != nil:
		z.left = math.MaxInt64 // the decoder will say what is wrong
	default:
		z.left, z.inFrame = int64(z.frame.HeaderSize)+int64(z.frame.SkippableSize), !z.frame.Skippable
	}
	return nil
}

func (z *zstdFrames) measureBlock() {
	const headerSize, checksumSize, repeatedByte = 3, 4, 1
	z.left = headerSize
	head, err := z.in.Peek(headerSize)
	if err != nil { // which the next read meets again
		return
	}
	last, kind, size := head[0]&1 != 0, head[0]>>1&3, int64(head[0]>>3)|int64(little.Uint16(head[1:]))<<5
	if kind == repeatedByte {
		size = 1
	}
	if last && z.frame.HasCheckSum {
		size += checksumSize
	}
	z.left, z.inFrame = headerSize+size, !last
}

// bzip2Streams looks back after an error, as only decoding shows where a stream ends.
type bzip2Streams struct {
	in  recentBytes
	out io.Reader
}

func newBzip2Streams(in *bufio.Reader) *bzip2Streams {
	b := &bzip2Streams{in: recentBytes{Reader: in}}
	b.out = bzip2.NewReader(&b.in)
	return b
}

func (b *bzip2Streams) Read(p []byte) (int, error) {
	n, err := b.out.Read(p)
	if err == nil || err == io.EOF || ofTheFile(err) {
		return n, err
	}
	// A stream ends with a mark of 48 bits, a CRC of 32, and up to 7 to fill the byte. The
	// decoder goes on to read one byte or two only if the CRC is right.
	const mark = 0x177245385090
	for _, after := range [...]int{8, 16} {
		for filler := range 8 {
			if shift := after + filler + 32; (b.in.older<<(64-shift)|b.in.newer>>shift)&(1<<48-1) != mark {
				continue
			}
			if b.in.newer&(1<<after-1) != 0 {
				return n, errTrailing
			}
			return n, io.EOF
		}
	}
	return n, err
}

// recentBytes remembers the last sixteen that were read one by one.
type recentBytes struct {
	*bufio.Reader
	older, newer uint64
}

func (r *recentBytes) ReadByte() (byte, error) {
	c, err := r.Reader.ReadByte()
	if err == nil {
		r.older, r.newer = r.older<<8|r.newer>>56, r.newer<<8|uint64(c)
	}
	return c, err
}
