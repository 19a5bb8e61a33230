package queue

import (
	"math"
	"os"

	"github.com/kdigest/kdigest/internal/linux/disk"
)

// This file cuts a job's range out of what its source reads, which begins and ends where
// O_DIRECT allows.

// A span is the bytes of a file that a job hashes.
type span struct{ from, to int64 }

var wholeFile = span{0, math.MaxInt64}

func spanOf(job *Job) span {
	p := job.Range
	if p == nil {
		return wholeFile
	}
	if p.Length == ToEnd {
		return span{p.Offset, wholeFile.to}
	}
	return span{p.Offset, p.Offset + min(p.Length, wholeFile.to-1-min(p.Offset, wholeFile.to-1))}
}

// in returns how much of the span a file of that size has.
func (s span) in(size int64) int64 { return max(min(size, s.to)-s.from, 0) }

// cut returns what belongs to the span of some bytes that begin at an offset.
func (s span) cut(data []byte, offset int64) []byte {
	index := func(at int64) int64 { return min(max(at-offset, 0), int64(len(data))) }
	return data[index(s.from):index(s.to)]
}

// coveredBy reports whether a file that was read up to an offset has all of the span.
func (s span) coveredBy(offset int64) bool {
	return offset >= s.from && (offset >= s.to || s.to == wholeFile.to)
}

// toRead returns what to read of the file. Where the span may be empty, that includes
// the byte before it, to show that the file reaches so far.
func (f *file) toRead() disk.Range {
	s, size := f.span, f.stat.Size
	r := disk.Range{Start: min(s.from, size), End: size}
	if s.in(size) == 0 || f.setbacks.has(overstated) {
		r.Start = max(r.Start-1, 0)
	}
	r.Start &^= directAlign - 1
	if s.to < size {
		r.End = min((s.to+directAlign-1)&^(directAlign-1), size)
	}
	return r
}

// kernelReadAhead is how far past a read the kernel may fill the page cache, at most.
const kernelReadAhead = 32 << 20

// scope returns the part of the file whose place in the page cache matters.
func (f *file) scope() disk.Scope {
	s := disk.Scope{Range: f.toRead(), Size: f.stat.Size}
	if !f.plan.seekable() {
		s.Start = 0
	}
	s.Start &^= int64(os.Getpagesize() - 1)
	if f.w.Cache == DropCache {
		s.End += min(kernelReadAhead, s.Size-s.End)
	}
	return s
}

// place points a seekable file's extent at its span.
func (f *file) place() {
	e, r := &f.extent, f.toRead()
	e.skipTo(r.Start)
	if r.End < f.stat.Size {
		e.limit = r.End
	}
	f.at = r.Start
}

// amount is how many of the file's bytes are expected to be hashed.
func (f *file) amount() int64 { return f.span.in(f.stat.Size) }

// A keptBlock's owner has no use for it afterwards.
type keptBlock struct{}

func (keptBlock) recycle([]byte) {}
