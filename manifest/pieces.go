package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/digest"
)

// This file reads what hashdeep -p and md5deep -p write: entries named "NAME offset
// FIRST-LAST". Their threads mix the lines of several files, so a file is whole only
// at the end of the list.

const pieceMark = " offset "

// cutPiece takes such a name apart. "0-0" is also how they write an empty file.
func cutPiece(name string) (file string, part Span, ok bool) {
	if name == "" || !isDigit(name[len(name)-1]) {
		return "", part, false
	}
	at := -1
	if strings.Contains(name, pieceMark) { // several times as fast, and every name comes here
		at = strings.LastIndex(name, pieceMark)
	}
	if at <= 0 {
		return "", part, false
	}
	from, to, _ := strings.Cut(name[at+len(pieceMark):], "-")
	first, okFirst := parseLength(from)
	last, okLast := parseLength(to)
	return name[:at], Span{Offset: first.bytes(), Length: int64(last-first) + 1}, okFirst && okLast && first <= last
}

// piecework is the files whose pieces have been met, in that order.
type piecework struct {
	files  []*Entry
	byName map[string][]*Entry // one for each set of algorithms
}

// takePiece reports whether an entry is a piece, which it then keeps or refuses.
func (p *parser) takePiece(e *Entry) bool {
	file, part, ok := cutPiece(e.Name)
	if !ok || e.Claim != nil || p.exists(e.Name) {
		return false
	}
	p.piecewise = true
	if !p.algorithms.Composites {
		// Where no file is in sight, as between two lists, pieces compare by their names.
		if ok = p.exists(file); ok {
			p.report(&Problem{Line: e.Line, Damaged: true, Reason: onlyForCheck(new(Claim))})
		}
		return ok
	}
	if part == (Span{Length: 1}) && (e.Size == 0 || e.Size < 0 && isOfNothing(e)) {
		part.Length = 0
	}
	if !e.Fits(part.Length) {
		p.report(&Problem{Line: e.Line, Damaged: true, Reason: "this piece's size does not fit its offsets"})
		return true
	}
	whole := p.pieces.entryFor(file, e)
	whole.Claim.Pieces = append(whole.Claim.Pieces, Piece{Span: part, Digests: e.Digests, Line: e.Line})
	p.entries++
	p.covered.add(e.Name)
	return true
}

func isOfNothing(e *Entry) bool {
	h, err := e.Algorithms[0].New()
	return err == nil && string(h.Sum(nil)) == string(e.Digests[0])
}

func (w *piecework) entryFor(file string, piece *Entry) *Entry {
	for _, e := range w.byName[file] {
		if slices.EqualFunc(e.Algorithms, piece.Algorithms, func(a, b *digest.Algorithm) bool { return a == b }) {
			return e
		}
	}
	if w.byName == nil {
		w.byName = map[string][]*Entry{}
	}
	e := &Entry{Name: strings.Clone(file), Algorithms: piece.Algorithms, Line: piece.Line, Claim: new(Claim)}
	w.files, w.byName[e.Name] = append(w.files, e), append(w.byName[e.Name], e)
	return e
}

// flushPieces yields an entry for each file. Its size is how many bytes its pieces
// cover, so that no file matches a list that lacks one.
func (p *parser) flushPieces() {
	for _, e := range p.pieces.files {
		pieces, end := e.Claim.Pieces, int64(0)
		slices.SortStableFunc(pieces, func(a, b Piece) int { return cmp.Compare(a.Offset, b.Offset) })
		for _, piece := range pieces {
			if piece.Offset > end {
				gap := Span{Offset: end, Length: piece.Offset - end}
				p.report(&Problem{Line: piece.Line, Damaged: true, Reason: fmt.Sprintf("the list has no piece for this file's bytes %v", gap)})
			}
			e.Size += max(piece.End()-max(piece.Offset, end), 0)
			end = max(end, piece.End())
		}
		if e.Digests = pieces[0].Digests; p.going() {
			p.stopped = !p.yield(*e, nil)
		}
	}
	p.pieces = piecework{}
}
