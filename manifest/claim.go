package manifest

import "strconv"

// A Claim is what an entry says, if that is not just "hashing this file gives these digests".
// At most one of ETag, Tree, Blob, SizeOnly and Pieces is set.
type Claim struct {
	// ETag is set for S3's ETags, and for its composite checksums, which are made in the same
	// way by other algorithms. Parts is then their count, [AnyParts], or 0 for a plain digest.
	ETag     bool
	Parts    int
	PartSize int64 // if the list gives it

	Tree     bool    // the digest is Git's ID of a directory
	Blob     bool    // the digest is Git's ID of a file
	SizeOnly bool    // the digest means nothing
	Pieces   []Piece // by offset; the entry's own digests are the first's

	Optional bool // the file may be absent
}

// AnyParts is for a checksum that may be of the whole file, or a composite without its count.
const AnyParts = -1

// Composite reports whether hashing the file in the usual way does not test the claim,
// which may be nil. Only [Options.Composites] lets such entries through.
func (c *Claim) Composite() bool {
	return c != nil && (c.Parts > 0 || c.Tree || c.Blob || c.SizeOnly || c.Pieces != nil)
}

// A Piece is a stretch of a file with digests of its own.
type Piece struct {
	Span
	Digests [][]byte
	Line    int
}

// A Span is a stretch of a file.
type Span struct{ Offset, Length int64 }

// End returns the offset after the span.
func (s Span) End() int64 { return s.Offset + s.Length }

// String gives the first and the last offset, as hashdeep does.
func (s Span) String() string {
	return strconv.FormatInt(s.Offset, 10) + "-" + strconv.FormatInt(max(s.End()-1, s.Offset), 10)
}

// What marks a composite digest in a list.
const (
	TreeTag         = "TREE-"       // before an algorithm's tag
	PartSizeComment = " part size " // after a comment mark, and before a count of bytes
)
