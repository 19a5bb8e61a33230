package listtext

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

// The limits on a list in JSON or XML.
const (
	maxToken = 1 << 20
	MaxDepth = 64
)

var (
	errLongToken = errors.New("a value in it is longer than the limit of 1 MiB")
	// ErrDeep is for the caller that counts the nesting.
	ErrDeep = errors.New("it nests deeper than the limit of 64")
)

// A Document is the input of a decoder of JSON or XML. It keeps that from gathering a token
// of any length, and knows the number of each line.
type Document struct {
	io.Reader
	read, taken int64
	ends        []int64 // of the lines after what has been taken
	line        int
}

func (d *Document) Read(p []byte) (int, error) {
	if d.read-d.taken > maxToken {
		return 0, errLongToken
	}
	n, err := d.Reader.Read(p[:min(len(p), 64<<10)])
	for rest := p[:n]; ; {
		at := bytes.IndexByte(rest, '\n')
		if at < 0 {
			break
		}
		rest = rest[at+1:]
		d.ends = append(d.ends, d.read+int64(n-len(rest)))
	}
	d.read += int64(n)
	return n, err
}

// Reach is called with the decoder's offset after each token, and returns the line there.
func (d *Document) Reach(offset int64) int {
	passed, _ := slices.BinarySearch(d.ends, offset)
	d.taken, d.ends, d.line = offset, d.ends[passed:], d.line+passed
	return d.line + 1
}
