package mend

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
)

// This file reads several damaged copies of one file side by side.

const (
	sectorSize = 512
	pageSize   = 4096 // the least that a failed read loses
	chunkSize  = 256 << 10
)

var errGap = errors.New("a part of it can be read in no copy")

// A chunk is the same range of each copy.
type chunk struct {
	offset int64
	size   int
	data   [][]byte
	known  [][]bool // for each sector, whether it could be read
}

// copies are those of a file with a size. Any may be short, or fail in places.
type copies struct {
	ctx  context.Context
	from []io.ReaderAt
	size int64
}

func (c copies) newChunk() *chunk {
	k, room := new(chunk), min(c.size, chunkSize)
	for range c.from {
		k.data, k.known = append(k.data, make([]byte, room)), append(k.known, make([]bool, room/sectorSize+1))
	}
	return k
}

func (c copies) read(k *chunk, offset int64) error {
	k.offset, k.size = offset, int(min(c.size-offset, chunkSize))
	for n, from := range c.from {
		for at := 0; at < k.size; {
			got, err := from.ReadAt(k.data[n][at:k.size], offset+int64(at))
			good, next := at+got, k.size
			if err != io.EOF {
				next = min(k.size, (good/pageSize+1)*pageSize)
			}
			for ; at < next; at += sectorSize {
				k.known[n][at/sectorSize] = min(at+sectorSize, k.size) <= good
			}
		}
	}
	return context.Cause(c.ctx)
}

// A version is what some of the copies have in a range.
type version struct {
	holders uint8 // a bit for each
	zeros   bool
}

// versions returns those of a range within one sector, by their first holders.
func (k *chunk) versions(start, end int, found []version) []version {
	found = found[:0]
	for n, data := range k.data {
		if !k.known[n][start/sectorSize] {
			continue
		}
		same := slices.IndexFunc(found, func(v version) bool { return bytes.Equal(k.data[v.first()][start:end], data[start:end]) })
		if same < 0 {
			same, found = len(found), append(found, version{zeros: bytes.Count(data[start:end], []byte{0}) == end-start})
		}
		found[same].holders |= 1 << n
	}
	return found
}

// vote fills in each byte as most copies have it.
func (k *chunk) vote(out []byte) error {
	var found []version
	for start := 0; start < k.size; start += sectorSize {
		end := min(start+sectorSize, k.size)
		if found = k.versions(start, end, found); len(found) == 0 {
			return errGap
		}
		if len(found) <= 2 {
			copy(out[start:end], k.data[commonest(found).first()][start:end])
			continue
		}
		for at := start; at < end; at++ {
			found = k.versions(at, at+1, found)
			out[at] = k.data[commonest(found).first()][at]
		}
	}
	return nil
}

// A piece is a range that is taken from one copy, whatever the others have.
type piece struct {
	start, end int64
	from       int
}

// writeTo writes the result of the vote, with the pieces in their places.
func (c copies) writeTo(w io.Writer, pieces []piece) error {
	k, out := c.newChunk(), make([]byte, min(c.size, chunkSize))
	for offset := int64(0); offset < c.size; offset += chunkSize {
		if err := c.read(k, offset); err != nil {
			return err
		}
		if err := k.vote(out); err != nil {
			return err
		}
		for _, p := range pieces {
			if start, end := max(p.start-offset, 0), min(p.end-offset, int64(k.size)); start < end {
				copy(out[start:end], k.data[p.from][start:end])
			}
		}
		if _, err := w.Write(out[:k.size]); err != nil {
			return err
		}
	}
	return nil
}
