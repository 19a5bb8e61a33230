// Package proved writes files that take their names only once they have been read back from
// the medium. Start at [Dir.WriteFile], which does all of this for one file:
//
//	Dir.Create     a temporary name in the file's own directory
//	Draft.Write    the bytes, with holes for zeros
//	Draft.Finish   metadata, times, fsync and close
//	Prove          the read from the medium
//	Commit         the rename, which never replaces, and the directory's sync
//
// The last two take many drafts, so that small files share a syncfs and are read back late.
// Whenever the process is killed, a file under a final name is whole, and [Dir.Sweep] removes
// the drafts that are left. All is done from descriptors, and no symbolic link is followed.
package proved

import (
	"context"
	"io"

	"github.com/kdigest/kdigest/queue"
)

// Options hold for a directory and all that is opened from it.
type Options struct {
	// Queue is for reading back. Its Cache is taken to be BypassCache.
	Queue queue.Options
	// Batched leaves the sync of small files to [Prove], which has one for them all.
	Batched bool
	// Before, if set, is called before each step that changes the disk, with the final path.
	// Its error fails that step. It is for tests, and is called from any goroutine that writes.
	Before func(step Step, path string) error
}

// A Step is one kind of change to the disk.
type Step string

const (
	StepMkdir    Step = "mkdir"
	StepCreate   Step = "create"
	StepWrite    Step = "write"
	StepMetadata Step = "metadata"
	StepSync     Step = "sync"
	StepClose    Step = "close"
	StepReadBack Step = "read back" // which changes nothing, and is the time for a test to damage a draft
	StepRename   Step = "rename"
	StepLink     Step = "link"
	StepSyncDir  Step = "sync directory"
	StepRemove   Step = "remove"
)

// WriteFile gives a name that is free to the bytes of a reader, if they read back as wanted.
// Between the proof and the rename it calls makeRoom, if that is set. The draft is never nil,
// and tells what was in doubt or lost.
func (d *Dir) WriteFile(ctx context.Context, name string, from io.Reader, want Want, makeRoom func() error) (*Draft, error) {
	draft := d.Create(name)
	if _, err := io.CopyBuffer(draft, struct{ io.Reader }{from}, make([]byte, 256<<10)); err != nil {
		draft.Fail(err)
	}
	draft.Finish(want)
	Prove(ctx, draft)
	if draft.Err() == nil && makeRoom != nil {
		draft.Fail(makeRoom())
	}
	Commit(draft)
	return draft, draft.Err()
}
