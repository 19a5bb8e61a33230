// Package queue hashes many files at once and returns the results in order.
//
// Start with [Run]: an iterator of jobs goes in, and an iterator of results comes
// out. It keeps files in flight on io_uring, or on plain system calls where that is
// blocked, and hashes them in SIMD lanes or through AF_ALG. Memory and descriptors
// are bounded however many jobs there are, and none outlives the loop.
package queue

import (
	"context"
	"iter"
	"time"

	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/queue/internal/sysio"
	"golang.org/x/time/rate"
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
	KeepCache           Cache = iota // read through it
	DropCache                        // leave it as it was found
	BypassCache                      // read the medium even when the file is cached
	BypassAndSpareCache              // read the medium, and leave the cache as it was found
)

func (c Cache) bypasses() bool { return c == BypassCache || c == BypassAndSpareCache }

// Disk says what the storage is. The uncached files of a hard disk are read in the order in
// which they lie on it, which changes nothing in the results or their order.
type Disk int

const (
	AutoDisk   = Disk(disk.Detect)     // what Linux says of each device
	HardDisk   = Disk(disk.Rotating)   // each device has a head that must seek
	SolidState = Disk(disk.SolidState) // none has
)

// Options tune a run. The zero value suits most.
type Options struct {
	// Jobs is how many cores to hash on. The default is GOMAXPROCS. Small files go
	// fastest when GOMAXPROCS is two higher, for the two iterators.
	Jobs int
	// Depth is how many files to keep in flight. By default each device decides. With
	// one, files are begun in the order of the jobs, whatever Disk says.
	Depth int
	IO    IO
	Cache Cache
	Disk  Disk
	// Backlog is about how many files may be waiting for hard disks, to be overtaken by later
	// ones. More make for shorter seeks. The default is 32,768, which is also the most.
	Backlog int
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
	// Checkpoint, if set, gets a mark for [Job.Resume] every half second while a file is read,
	// and one when the run stops inside it; modified is the file's mtime. It gets none for a
	// file of 256 KiB or less, anything but a whole regular file that is named by its path, a
	// keyed digest, the kernel back end, or a hash that cannot give its state. Several
	// goroutines call it, so it must lock what it shares, and return quickly.
	Checkpoint func(path string, modified time.Time, m Mark)
	// Idle, if set, is called by the loop over Run when it has had every result that
	// is ready, and is about to wait. That is the time to flush output.
	Idle func()
	// Stats, if set, is kept up to date during the run.
	Stats *Stats

	// For tests.
	wrap   func(sysio.System) sysio.System
	kernel sysio.Kernel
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
