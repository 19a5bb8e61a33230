// Package verify checks files against checksum lists. `kdigest check` is built on it.
//
// Start with [Run], which takes lists in any of the formats of docs/reference/lists.md, trees that
// carry their own lists, and BagIt bags. Unlike a loop over a [manifest.Reader], it finds the
// file that a name from another system means, and settles an algorithm that is only guessed.
package verify

import (
	"context"
	"iter"

	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// Options are those of `kdigest check`, which docs/reference/check.md explains. The zero value suits most.
type Options struct {
	Dir           string   // where names lead from, if not the current directory
	Recursive     bool     // a directory stands for the lists in it
	Strict        bool     // prose in a list, a loose name and a file that no list has all fail
	IgnoreMissing bool     // a file that is absent is [Ignored]
	Only          []string // if any, the names to verify
	Exclude       []string // patterns of names to leave out
	Shard, Shards uint64   // if set, only the Shard-th of so many shares of the names, from 1
	StripPrefix   string   // a folder to take off the names
	PartSize      int64    // if not 0, that of every ETag

	// List has what is known of the lists, such as their algorithm, key or encoding. Its
	// Name, SizeOf and Composites are not used, and several goroutines may call its Prepare at once.
	List  manifest.Options
	Queue queue.Options
	// ReadList, if set, gives the bytes that are read in place of a list's own.
	ReadList func(name string) ([]byte, error)

	// Remark and ListDone, if set, are called in their place among the findings.
	Remark   func(Remark)
	ListDone func(*List)
}

// Run verifies what the lists name, and yields a Finding for each file, in their order. A
// list is a path, or "-" for standard input.
//
// An error means that something has gone unchecked: a line is damaged, a list cannot be read,
// or there was nothing to verify. The run goes on with the rest, if it can. So all is
// well only if there is no error, and every finding [Finding.Passes].
//
// The loop's body runs for one finding at a time, but not always on the caller's goroutine.
func Run(ctx context.Context, lists []string, options Options) iter.Seq2[Finding, error] {
	return check(ctx, options, func(k *checker) error { return k.lists(lists) })
}

// File is [Run] for one file, or "-", and an entry such as [manifest.ParseDigest] returns.
// If part is not nil, only that is hashed.
func File(ctx context.Context, name string, expected manifest.Entry, part *queue.Range, options Options) iter.Seq2[Finding, error] {
	return check(ctx, options, func(k *checker) error { return k.file(name, expected, part) })
}
