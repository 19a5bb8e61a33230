// Package extra holds what kdigest's own commands can ask of a queue job beyond the
// public API: a part of a file, bytes from a reader, a header, and a saved place.
package extra

import (
	"errors"
	"io"
	"time"
)

// A Job goes in a queue job's Extra field.
type Job struct {
	// Part, if set, is the only stretch that is hashed. Of an open file or a pipe, it
	// counts from the position.
	Part *Part
	// Continues is set if an earlier job had a part of the same file, which counts as one.
	Continues bool

	// Reader, if set, has the bytes, and the job's path is only a name. The queue reads it
	// to its end, on the goroutine that yields the jobs and before that yield returns,
	// while other cores hash. It excludes the other fields.
	Reader io.Reader

	// Header, if set, gives what is hashed before a regular file of that size. A file
	// that turns out to have another size is read again, and fails in the end.
	Header func(size int64) []byte

	// SpareCache has a run that bypasses the page cache leave there what it finds.
	SpareCache bool

	// Opened, if set, is lent the descriptor of a whole file on a local file system, each
	// time that it has been opened. It runs on a worker, so it must return quickly.
	Opened func(fd int)

	// Once fails a file with [ErrChanged] where a new version of it would be read.
	Once bool

	// Resume is where an earlier run got to. It is passed over unless it is intact, is of
	// the same algorithms, and the file has not changed since.
	Resume Mark
	// Save, if set, gets a mark every half second while the file is read, and one when
	// the run stops inside it. It gets none for a file of 256 KiB or less, a part, a keyed
	// digest, the kernel back end, or a hash that cannot give its state. Several
	// goroutines call it, so it must lock what it shares, and return quickly.
	Save func(path string, modified time.Time, m Mark)
}

// A Part is a stretch of a file.
type Part struct {
	Offset int64
	Length int64 // or ToEnd
}

// ToEnd is the Length of a part that ends with its file.
const ToEnd = -1

// ErrChanged means that what was read of a file was not all of one version.
var ErrChanged = errors.New("the file changed while it was read")

// ErrShort means that a file ends before its part does.
var ErrShort = errors.New("the file ends too soon")

// A Lender is a Reader that has its bytes in memory, and so saves a copy. Its job's
// result may wait until the jobs end, or a later one borrows from another buffer.
type Lender interface {
	// Lend returns the next bytes, if any, and io.EOF with or after the last. It may wait
	// for a buffer to come back, until stopped is closed.
	Lend(stopped <-chan struct{}) ([]byte, Loan, error)
}

// A Loan is the buffer that some bytes lie in.
type Loan interface {
	// Return ends one loan, from any goroutine. A run that stops may keep some.
	Return()
}

// End returns the offset after a part that has a length.
func (p Part) End() int64 { return p.Offset + p.Length }
