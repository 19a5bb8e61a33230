package queue

import (
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"

	"github.com/kdigest/kdigest/digest"
	"golang.org/x/sys/unix"
)

// A Job is one file to hash. Most need only a Path and Algorithms.
type Job struct {
	Path string
	// File, if set, is read from its position in place of Path, once all earlier
	// jobs have finished. Run does not close it.
	File *os.File
	// Reader, if set, has the bytes, and Path is only a name. Run reads it to its end, on
	// the goroutine that yields the jobs and before that yield returns, while other cores
	// hash. So the members of an archive can be jobs, one after another. It may be a [Lender].
	Reader io.Reader
	// Algorithms are computed from one read. A job with none touches no file, and
	// only keeps its place in the order.
	Algorithms []*digest.Algorithm

	// Range, if set, is the only stretch that is hashed. Of a File or a pipe, it counts
	// from the position. It does not go with a Reader.
	Range *Range
	// Prefix, if set, gives what is hashed before a regular file of that size, such as Git's
	// "blob 12\x00". A file that turns out to have another size is read again, and fails in
	// the end. It goes with neither a Reader nor a Range.
	Prefix func(size int64) []byte
	// Resume is where an earlier run got to, as [Options.Checkpoint] had it. It is passed over
	// unless it is intact, is of the same algorithms, and the file has not changed since.
	Resume Mark
	// Opened, if set, is lent the descriptor of a whole file on a local file system, each
	// time that it has been opened, so that its attributes can be read without another look-up
	// of its path. It runs on a worker, so it must return quickly.
	Opened func(fd int)

	Accept Accept
	// OneVersion fails a file with [ErrNewVersion] where it would be read again because it changed.
	OneVersion bool
	// Continues says that an earlier job had another Range of the same file. They count
	// as one file in [Counts], and this one fails if the file refuses to be read at offsets.
	Continues bool
}

// A Range is a stretch of a file. One that the file is too short for gives [ErrShort].
type Range struct {
	Offset int64
	Length int64 // or ToEnd
}

// ToEnd is the Length of a [Range] that ends with its file.
const ToEnd = -1

// Accept says which kinds of file a job reads. Others give [ErrKind], at once.
type Accept uint8

const (
	AnyFile     Accept = iota // pipes and terminals too, which may wait for ever
	StoredFile                // regular files and block devices
	RegularFile               // regular files
	RegularOnly               // regular files, and not through a final symbolic link
)

// check returns why a job cannot be done, whatever its file is like.
func (j *Job) check() error {
	for _, a := range j.Algorithms {
		if a.NeedsKey() {
			return fmt.Errorf("%s needs a key", a.Name())
		}
	}
	ranged, prefixed := j.Range != nil, j.Prefix != nil
	switch {
	case j.Reader != nil && (j.File != nil || ranged || prefixed):
		return fmt.Errorf("%w: a Reader with a File, a Range or a Prefix", fs.ErrInvalid)
	case ranged && prefixed:
		return fmt.Errorf("%w: a Range with a Prefix", fs.ErrInvalid)
	case ranged && (j.Range.Offset < 0 || j.Range.Length < ToEnd):
		return fmt.Errorf("%w: a negative Range", fs.ErrInvalid)
	}
	return nil
}

func (j *Job) accepts(kind uint32) bool {
	switch {
	case j.Accept > StoredFile, j.Prefix != nil:
		return kind == unix.S_IFREG
	case j.Accept == StoredFile:
		return isStored(kind)
	}
	return true
}

// Files returns a job for each path.
func Files(paths []string, algorithms ...*digest.Algorithm) iter.Seq[Job] {
	return func(yield func(Job) bool) {
		for _, path := range paths {
			if !yield(Job{Path: path, Algorithms: algorithms}) {
				return
			}
		}
	}
}
