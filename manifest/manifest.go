// Package manifest reads and writes checksum lists and snapshots. It works on
// streams, in constant memory, and never touches the files that a list names.
//
// Start with [NewReader], which finds out the format and the algorithm by itself.
// [AppendLine] writes GNU's and BSD's lines, and [SnapshotWriter] writes snapshots.
// docs/reference/lists.md specifies them all.
//
// Reading has layers: text (lines.go), a signature's armour (armour.go),
// detection (detect.go), and one format, each in its own file. What no other format
// claims goes to the mixture of single lines (mixture.go).
package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/meta"
)

// A Kind is a type of entry. Only snapshots have other kinds than File.
type Kind uint8

const (
	File Kind = iota
	Dir
	Link
	Special // a FIFO, socket or device, in a snapshot of format 2
)

// An Entry is what a list says of one name.
type Entry struct {
	Name string
	Kind Kind
	// Algorithms and Digests go in pairs. Entries may share Algorithms.
	Algorithms []*digest.Algorithm
	Digests    [][]byte
	Size       int64     // -1 if the list does not say
	ModTime    time.Time // zero if the list does not say
	Target     string    // of a Link

	Line int // counting from 1
	// Guessed is set if only the digest's length told the algorithm.
	Guessed bool
	// Beside is set if the line had no name, and Name comes from [Options.Name].
	Beside bool
	// Claim is nil for most entries.
	Claim *Claim
	// Meta is what a snapshot of format 2 has of modes, owners and attributes, or nil.
	Meta *meta.Data

	blocks uint32 // BSD sum's count of KiB, plus one
}

// Fits reports whether a file of that size may be the one listed. Some lists give
// only a rounded size, which is not in Size.
func (e *Entry) Fits(size int64) bool {
	return (e.Size < 0 || e.Size == size) && (e.blocks == 0 || int64(e.blocks-1) == (size+1023)/1024)
}

// Matches reports whether a file of that size and those digests, computed with the
// entry's Algorithms, is the one listed.
func (e *Entry) Matches(size int64, digests [][]byte) bool {
	return len(digests) > 0 && e.Fits(size) && slices.EqualFunc(e.Digests, digests, bytes.Equal)
}

// A Problem is a line that gave no entry.
type Problem struct {
	Line int
	// Damaged is set if the line was meant as an entry, so that something goes
	// unchecked. Otherwise it is prose, such as a title.
	Damaged bool
	Reason  string
	// Name is the file, if the line is an entry whose digest cannot be used.
	Name string
}

func (p *Problem) Error() string { return fmt.Sprintf("line %d: %s", p.Line, p.Reason) }

// ErrEmpty is the error of a list without any entry.
var ErrEmpty = errors.New("no checksums found")

// MaxLine is the length in bytes past which a line ends the reading of a list.
const MaxLine = 1 << 20
