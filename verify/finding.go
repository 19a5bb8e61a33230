package verify

import (
	"errors"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/manifest"
)

// A Status is a verdict, in the word that `kdigest check --json` has for it.
type Status string

const (
	OK         Status = "ok"
	Failed     Status = "failed" // its content or its size is another
	Missing    Status = "missing"
	Ignored    Status = "ignored" // it is missing, and may be
	Unreadable Status = "unreadable"
	Unlisted   Status = "unlisted" // it is in a delivery, and in none of its lists
	Invalid    Status = "invalid"  // a bag breaks a rule, which Err gives, though its files may match
)

// A Finding is the verdict on one file.
type Finding struct {
	Status Status
	Name   string // as the list has it; in a delivery, with the list's folder
	Path   string // what was opened
	Err    error  // why it was not read
	List   *List

	Listed manifest.Entry // what was expected
	// Size, Algorithms and Digests are what was read. The last two go in pairs.
	Size       int64
	Algorithms []*digest.Algorithm
	Digests    [][]byte
	// Parts is what more is known if Listed has a Claim, and otherwise nil.
	Parts *Parts
	// Rivals are the other algorithms that a guess could have been, if the file is a
	// stream, which could not be read again by them.
	Rivals []*digest.Algorithm

	tolerated bool
}

// Passes reports whether the finding is no failure. A file that is [Unlisted] passes unless
// the check is strict, or it lies in a bag or an MHL history, which claim to list all.
func (f *Finding) Passes() bool { return f.Status == OK || f.Status == Ignored || f.tolerated }

// Parts is what is known of a file that is hashed in parts, or of a tree.
type Parts struct {
	// Count and Size are those of the upload whose ETag is in Digests, if a size fits the listed
	// count. Tried are all the sizes that do.
	Count int
	Size  int64
	Tried []int64

	// Differ and Unreadable are those stretches of a file that is listed in pieces, which
	// end at End.
	Differ, Unreadable []manifest.Span
	End                int64

	// DoubtfulModes is set if a tree's file system may have made its executable bits up.
	DoubtfulModes bool
}

// A Remark is something that the user should hear, and that is no failure: for instance,
// that backslashes were taken for slashes.
type Remark struct {
	List, Text string
	Skipped    bool // it is about a line of prose
}

// An Error is a list that cannot be relied on, or another file that a check needs. For one
// line of a list, Err is a [*manifest.Problem].
type Error struct {
	Name string // "-" for standard input
	Err  error
}

func (e *Error) Error() string { return e.Name + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// ErrNothing is the error of a check that has no other, and has verified no file.
var ErrNothing = errors.New("no file was verified")
