// Package queue hashes many files at once and returns the results in order.
//
// Start with [Run]: an iterator of jobs goes in, and an iterator of results comes
// out. It keeps files in flight on io_uring, or on plain system calls where that is
// blocked, and hashes them in SIMD lanes or through AF_ALG. Memory and descriptors
// are bounded however many jobs there are, and none outlives the loop.
package queue

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/extra"
	"golang.org/x/time/rate"
)

// A Job is one file to hash.
type Job struct {
	Path string
	// File, if set, is read from its position in place of Path, once all earlier
	// jobs have finished. Run does not close it.
	File *os.File
	// Algorithms are computed from one read. A job with none touches no file, and
	// only keeps its place in the order.
	Algorithms []*digest.Algorithm
	Accept     Accept
	// Extra is for kdigest's own commands.
	Extra *extra.Job
}

// Accept says which kinds of file a job reads. Others give [ErrKind], at once.
type Accept uint8

const (
	AnyFile     Accept = iota // pipes and terminals too, which may wait for ever
	StoredFile                // regular files and block devices
	RegularFile               // regular files
	RegularOnly               // regular files, and not through a final symbolic link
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

	// Cached is set when [BypassCache] was asked for and the bytes may have come from a
	// cache all the same: on a file system that is not known to allow it, or from a pipe.
	Cached bool
}

var (
	// ErrKind means that the job's Accept rules the file out.
	ErrKind = errors.New("not a regular file")
	// ErrChanged means that a file shrank or was overwritten, or under [Options.Stable]
	// changed in any way, during each of several reads.
	ErrChanged = errors.New("file kept changing while it was read")
)

// IO says who reads.
type IO int

const (
	AutoIO IO = iota // io_uring where it works, else plain system calls
	Uring            // io_uring, or the run fails
	Sync             // plain system calls
)

// Cache says what a run does with the page cache.
type Cache int

const (
	KeepCache   Cache = iota // read through it
	DropCache                // leave it as it was found
	BypassCache              // read the medium even when the file is cached
)

// Options tune a run. The zero value suits most.
type Options struct {
	// Jobs is how many cores to hash on. The default is GOMAXPROCS. Small files go
	// fastest when GOMAXPROCS is two higher, for the two iterators.
	Jobs int
	// Depth is how many files to keep in flight. By default each device decides.
	Depth int
	IO    IO
	Cache Cache
	// Limit, if set, paces the reads, with a token for each byte. Runs may share one.
	Limit *rate.Limiter
	// Stable reads a file again if its size or times change while it is read. For a local
	// file that was written lately, it first waits for a write that is under way and starts
	// write-back, so that a later store through a mapping gives the file another mtime.
	// Without it, a file that only grows is hashed up to the end that was first found.
	Stable bool
	// ShareLinks reads a file with several hard links once, on the local file systems
	// whose inode numbers prove that.
	ShareLinks bool
	// Finished, if set, sees each file's result as soon as it is known: out of
	// order, and from several goroutines at once. It must return quickly.
	Finished func(Result)
	// Idle, if set, is called by the loop over Run when it has had every result that
	// is ready, and is about to wait. That is the time to flush output.
	Idle func()
	// Stats, if set, is kept up to date during the run.
	Stats *Stats

	// For tests.
	wrap   func(system) system
	kernel kernel
}

// Run hashes the jobs and yields a Result for each, in the same order.
//
// A file that cannot be read has the cause in Result.Err, and the run goes on. The
// iterator's own error ends the run: the context was cancelled, or a forced choice
// of I/O is not to be had.
//
// Run ranges over jobs on another goroutine, well ahead of the results. When the
// loop over Run ends, for whatever reason, that range has ended too; so jobs should
// watch the context if it can block.
func Run(ctx context.Context, jobs iter.Seq[Job], options Options) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		if err := newRun(options).results(ctx, jobs, yield); err != nil {
			yield(Result{}, err)
		}
	}
}

// Tagged is a Result with the value that came with its job.
type Tagged[T any] struct {
	Result
	Tag T
}

// RunTagged is [Run] for callers that need something of their own, such as the
// expected digest, to travel with each job.
func RunTagged[T any](ctx context.Context, jobs iter.Seq2[Job, T], options Options) iter.Seq2[Tagged[T], error] {
	return func(yield func(Tagged[T], error) bool) {
		// The window orders each tag's write before its read, and its reuse after.
		var tags circle[T]
		var in, out uint64
		untagged := func(yield func(Job) bool) {
			for job, tag := range jobs {
				*tags.grow(in) = tag
				in++
				if !yield(job) {
					return
				}
			}
		}
		for result, err := range Run(ctx, untagged, options) {
			tagged := Tagged[T]{Result: result}
			if err == nil {
				tagged.Tag = tags.take(out)
				out++
			}
			if !yield(tagged, err) {
				return
			}
		}
	}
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
