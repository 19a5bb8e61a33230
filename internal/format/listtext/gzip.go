package listtext

import (
	"compress/gzip"
	"errors"
	"io"
)

// Digests do not compress, so a list that swells far beyond its first megabytes is none.
const (
	maxSwelling = 200
	freeBytes   = 8 << 20
)

var errSwells = errors.New("it unpacks to more than the limit of 200 times its size")

// Gunzip returns the text of a gzipped list.
func Gunzip(packed io.Reader) (io.Reader, error) {
	in := &counted{Reader: packed}
	text, err := gzip.NewReader(in)
	return &unpacking{in: in, out: counted{Reader: text}}, err
}

type counted struct {
	io.Reader
	bytes int64
}

func (c *counted) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.bytes += int64(n)
	return n, err
}

type unpacking struct {
	in  *counted
	out counted
}

func (u *unpacking) Read(p []byte) (int, error) {
	if u.out.bytes > freeBytes+maxSwelling*u.in.bytes {
		return 0, errSwells
	}
	n, err := u.out.Read(p)
	if err == io.ErrUnexpectedEOF {
		err = errors.New("the gzip stream is cut short")
	}
	return n, err
}
