package extra

import "strconv"

// A Claim goes in a list entry's Extra field, if its digest is something other than a
// hash of one file from start to end.
type Claim struct {
	// ETag is set for what S3 calls a file, and for its composite checksums, which are made in
	// the same way by other algorithms. Parts is 0 if that is the plain digest, or AnyParts.
	ETag     bool
	Parts    int
	PartSize int64 // if the list gives it

	// Tree is set for Git's ID of a directory.
	Tree bool

	// Blob is set for Git's ID of a file.
	Blob bool
	// SizeOnly is set if the entry's digest means nothing.
	SizeOnly bool
	// Optional is set if the file may be absent.
	Optional bool

	// Pieces are the file's stretches, by offset. The entry's own digests are the first's.
	Pieces []Piece
}

// Composite reports whether hashing the file in the usual way does not test the claim.
func (c *Claim) Composite() bool {
	return c != nil && (c.Parts > 0 || c.Tree || c.Blob || c.SizeOnly || c.Pieces != nil)
}

// AnyParts is for a checksum that may be of the whole file, or a composite without its count.
const AnyParts = -1

// A Piece is a stretch of a file with digests of its own.
type Piece struct {
	Part
	Digests [][]byte
	Line    int
}

// End returns the offset after a part that has a length.
func (p Part) End() int64 { return p.Offset + p.Length }

// String gives the first and the last offset, as hashdeep does.
func (p Part) String() string {
	return strconv.FormatInt(p.Offset, 10) + "-" + strconv.FormatInt(max(p.End()-1, p.Offset), 10)
}

// MaxParts is how many parts an S3 object can have.
const MaxParts = 10_000

// A Multipart is how an S3 upload cuts a file.
type Multipart struct{ PartSize int64 }

// What kdigest writes in lists, and reads back.
const (
	TreeTag         = "TREE-"       // before an algorithm's tag
	PartSizeComment = " part size " // after a comment mark, and before a count of bytes
)

// Reading goes in a list reader's options.
type Reading struct {
	// Composites is set by a caller that can verify them. For any other, such a line is
	// damaged, since it would go unchecked.
	Composites bool
	// Piece, if set, is told of each as it is read, which may be long before its entry.
	Piece func()
	// Held, if set, is likewise told of any other entry that is held back.
	Held func()
	// LiteralPercent is set for a bag from before version 1.0, whose names have no escapes.
	LiteralPercent bool
}
