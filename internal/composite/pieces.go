package composite

import (
	"errors"
	"iter"
	"slices"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// A Piecewise is the reading of a file by the pieces that a list has of it. Take must have
// the result of each of its Jobs, in order.
type Piecewise struct {
	job    queue.Job
	size   int64
	pieces []manifest.Piece // those that the file is long enough for
	end    int64            // of all that are listed

	version
	taken int
	// Listed and Found are the digests of the first piece that differs, or else of the last.
	Listed, Found [][]byte
	// Differ and Unreadable are the stretches that are so, with neighbours joined.
	Differ, Unreadable []manifest.Span
}

// InPieces plans it.
func InPieces(job queue.Job, pieces []manifest.Piece) *Piecewise {
	p := &Piecewise{job: job, size: sizeOf(job), pieces: pieces}
	for _, piece := range pieces {
		p.end = max(p.end, piece.End())
	}
	if p.size == unknown { // for the job to say why
		p.pieces = pieces[:1]
	} else if p.size < p.end {
		p.pieces = slices.DeleteFunc(slices.Clone(pieces), func(piece manifest.Piece) bool { return piece.End() > p.size })
	}
	return p
}

// Jobs yields what is to be read.
func (p *Piecewise) Jobs() iter.Seq[queue.Job] {
	return func(yield func(queue.Job) bool) {
		for _, piece := range p.pieces {
			if !yield(narrow(p.job, queue.Range(piece.Span), p.size)) {
				return
			}
		}
	}
}

// Take is for the result of the next job.
func (p *Piecewise) Take(r *queue.Result) {
	piece := p.pieces[p.taken]
	p.taken++
	if !p.take(r, piece.Length) {
		if r.Err != nil && !errors.Is(r.Err, queue.ErrShort) {
			p.Unreadable = join(p.Unreadable, piece.Span)
		}
		return
	}
	if p.Differ == nil {
		p.Listed, p.Found = piece.Digests, r.Digests
	}
	with := func(sums [][]byte) *compare.Item {
		return &compare.Item{Entry: manifest.Entry{Algorithms: r.Algorithms, Digests: sums, Size: -1}}
	}
	if same, _ := compare.SameContent(with(piece.Digests), with(r.Digests)); !same {
		p.Differ = join(p.Differ, piece.Span)
	}
}

func join(stretches []manifest.Span, next manifest.Span) []manifest.Span {
	if n := len(stretches); n > 0 && next.Offset <= stretches[n-1].End() {
		last := &stretches[n-1]
		last.Length = max(last.Length, next.End()-last.Offset)
		return stretches
	}
	return append(stretches, next)
}

// Sizes returns the file's, and where the listed pieces end.
func (p *Piecewise) Sizes() (size, end int64, err error) {
	if p.err == nil && p.size == unknown { // it has turned up since
		return p.size, p.end, queue.ErrNewVersion
	}
	return p.size, p.end, p.err
}
