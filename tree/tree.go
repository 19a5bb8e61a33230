// Package tree hashes all that is in a directory, in the order that a snapshot needs, which
// [path/filepath.WalkDir] does not give. Start with [Hash]; [Walk] only lists.
package tree

import (
	"cmp"
	"context"
	"io/fs"
	"iter"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/internal/linux/longpath"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// Walk yields the regular files, directories and symbolic links below root, in the order
// of [manifest.SnapshotWriter.Write]. It follows no link but root itself. Each entry has
// its Name, relative to root, its Kind, and a link's Target. The rest is for whoever reads
// the file, so Size is -1.
//
// What cannot be read comes with a [*fs.PathError], and the walk goes on without it. If
// that is root, the Name is empty.
func Walk(root string) iter.Seq2[manifest.Entry, error] { return walkOn(root, disk.Detect) }

func walkOn(root string, storage disk.Kind) iter.Seq2[manifest.Entry, error] {
	return func(yield func(manifest.Entry, error) bool) {
		for found := range walk.Walk(root, walk.Options{Disk: storage}) {
			e, err := manifest.Entry{Name: found.Rel, Size: -1}, found.Err
			switch found.Kind {
			case walk.Dir:
				e.Kind = manifest.Dir
			case walk.Link:
				e.Kind = manifest.Link
				e.Target, err = longpath.Readlink(found.Path)
			case walk.Other:
				continue
			}
			if err != nil {
				err = &fs.PathError{Op: "read", Path: found.Path, Err: err}
			}
			if !yield(e, err) {
				return
			}
		}
	}
}

// Hash is [Walk], with each regular file's size, mtime and digests filled in, so that the
// entries can go straight to a [manifest.SnapshotWriter]. A file that changes while it is read
// is read again. One that cannot be read comes with its error, and the rest follow.
func Hash(ctx context.Context, root string, options queue.Options, algorithms ...*digest.Algorithm) iter.Seq2[manifest.Entry, error] {
	type found struct {
		entry manifest.Entry
		err   error
	}
	jobs := func(yield func(queue.Job, found) bool) {
		for entry, err := range walkOn(root, disk.Kind(options.Disk)) {
			job := queue.Job{Path: root + "/" + entry.Name, Accept: queue.RegularOnly}
			if entry.Kind == manifest.File && err == nil { // the others only keep their places
				job.Algorithms = algorithms
			}
			if !yield(job, found{entry, err}) {
				return
			}
		}
	}
	options.Stable = true
	return func(yield func(manifest.Entry, error) bool) {
		for r, err := range queue.RunTagged(ctx, jobs, options) {
			e := r.Tag.entry
			if r.Digests != nil {
				e.Algorithms, e.Digests, e.Size, e.ModTime = r.Algorithms, r.Digests, r.Size, r.ModTime
			}
			if !yield(e, cmp.Or(err, r.Tag.err, r.Err)) {
				return
			}
		}
	}
}
