package queue

import (
	"errors"
	"io/fs"
	"syscall"
	"time"
)

// A Result is a finished job. It has either an Err or all of its Digests.
type Result struct {
	Job
	Digests [][]byte // in the order of Algorithms
	Size    int64    // how many bytes were hashed
	Err     error    // an [*os.PathError]

	// What the file said of itself before it was read.
	ModTime, ChangeTime time.Time
	Inode               uint64
	Perm                fs.FileMode // the nine permission bits

	// Cached is set when the cache was to be bypassed and the bytes may have come from a
	// cache all the same: on a file system that is not known to allow it, or from a pipe.
	Cached bool
}

var (
	// ErrKind means that the job's Accept rules the file out.
	ErrKind = errors.New("not a regular file")
	// ErrChanged means that a file shrank or was overwritten, or under [Options.Stable]
	// changed in any way, during each of several reads.
	ErrChanged = errors.New("file kept changing while it was read")
	// ErrNewVersion means that a file changed, and its job has [Job.OneVersion].
	ErrNewVersion = errors.New("the file changed while it was read")
	// ErrShort means that a file ends before its job's [Range] does.
	ErrShort = errors.New("the file ends too soon")
)

// A Version is one state of one file: its inode, mtime and ctime. Results for ranges of a
// file belong together if their versions are equal.
type Version struct {
	inode             uint64
	modified, changed time.Time // in UTC, so that == compares them
}

// Version returns that of the file when it was opened.
func (r Result) Version() Version { return Version{r.Inode, r.ModTime.UTC(), r.ChangeTime.UTC()} }

// VersionOf returns the version that [os.Stat] or [os.File.Stat] has seen.
func VersionOf(info fs.FileInfo) Version {
	st, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return Version{modified: info.ModTime().UTC()}
	}
	return Result{Inode: st.Ino, ModTime: time.Unix(st.Mtim.Unix()), ChangeTime: time.Unix(st.Ctim.Unix())}.Version()
}
