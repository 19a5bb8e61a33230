package proved

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/linux/attrs"
	"github.com/kdigest/kdigest/queue"
	"golang.org/x/sys/unix"
)

var (
	// ErrMismatch means that a draft does not have the wanted digest on the medium.
	ErrMismatch = errors.New("it reads back wrong")
	// ErrUnproved wraps the errors of [Prove], ErrMismatch too. Another try may do better.
	ErrUnproved = errors.New("not proved")
)

type unproved struct{ error }

func (e unproved) Unwrap() error      { return e.error }
func (unproved) Is(target error) bool { return target == ErrUnproved }

// Prove syncs finished drafts, and reads them back from the medium. It takes the queue's
// options from the first.
func Prove(ctx context.Context, drafts ...*Draft) {
	wholes := map[uint64]error{}
	var files []*Draft
	for _, f := range drafts {
		if f.state == unsynced {
			if err := f.dir.syncOnce(wholes); err != nil {
				f.Fail(unproved{err})
			}
		}
		switch {
		case f.err != nil:
		case f.state == writing:
			panic("proved: a draft is not finished")
		case f.want.Algorithm == nil && f.size == 0: // a link or a special file
			f.state = proven
		default:
			if f.do(StepReadBack, func() error { return nil }); f.err == nil {
				files = append(files, f)
			}
		}
	}
	if len(files) > 0 {
		readBack(ctx, files)
	}
}

func readBack(ctx context.Context, files []*Draft) {
	jobs := make([]queue.Job, len(files))
	for n, f := range files {
		jobs[n] = f.dir.Job(f.temporary, f.want.Algorithm)
	}
	options := files[0].dir.options.Queue
	options.Cache = queue.BypassCache
	all := func(yield func(queue.Job) bool) {
		for n := 0; n < len(jobs) && yield(jobs[n]); n++ {
		}
	}
	var linked []*Draft // which may be readable one at a time
	for r, err := range queue.Run(ctx, all, options) {
		if err != nil {
			for _, f := range append(linked, files...) {
				f.Fail(err)
			}
			return
		}
		if f := files[0]; f.dir.policy.Leases && errors.Is(r.Err, unix.EINVAL) && len(jobs) > 1 {
			linked = append(linked, f)
		} else {
			f.judge(&r)
		}
		files = files[1:]
	}
	for _, f := range linked {
		readBack(ctx, []*Draft{f})
	}
}

func (f *Draft) judge(r *queue.Result) {
	switch f.Cached = r.Cached; {
	case r.Err != nil:
		f.Fail(unproved{r.Err})
	case r.Size != f.size || !bytes.Equal(r.Digests[0], f.want.Digest):
		f.Fail(unproved{ErrMismatch})
	case f.barsOwner():
		f.do(StepMetadata, f.restoreMode)
	}
	if f.err == nil {
		f.state = proven
	}
}

var proc struct {
	sync.Once
	mounted bool
}

// Job returns the job that reads a regular file in the directory, which must stay open for it.
func (d *Dir) Job(name string, by ...*digest.Algorithm) queue.Job {
	const descriptors = "/proc/self/fd/"
	proc.Do(func() { proc.mounted = unix.Access(descriptors, unix.X_OK) == nil })
	job := queue.Job{Path: descriptors + strconv.Itoa(d.fd) + "/" + name, Algorithms: by, Accept: queue.RegularOnly}
	if !proc.mounted {
		job.Path = d.Path(name)
	}
	return job
}

// Commit gives proved drafts their names, and makes that last. If only the last fails, the
// file keeps its name, and is whole.
func Commit(drafts ...*Draft) {
	dirs := map[*Dir]bool{}
	for _, f := range drafts {
		if f.takeName(); f.err == nil {
			dirs[f.dir] = true
		}
	}
	failed := SyncAll(dirs)
	for _, f := range drafts {
		if f.state == named {
			f.Fail(failed[f.dir])
			f.dir.Close()
		}
	}
}

// Name is Commit for a caller that has more to do to the directories, and then syncs them itself.
func Name(drafts ...*Draft) {
	for _, f := range drafts {
		if f.takeName(); f.err == nil {
			f.dir.Close()
		}
	}
}

func (f *Draft) takeName() {
	switch {
	case f.err != nil:
	case f.state != proven:
		panic(fmt.Sprint("proved: a draft is committed in state ", f.state))
	case f.existing:
	case f.Replaces:
		f.do(StepRename, func() error { return unix.Renameat(f.dir.fd, f.temporary, f.dir.fd, f.name) })
		if f.err == nil {
			f.Fail(f.dir.fillEntry(f.name))
		}
	default:
		f.Fail(f.dir.Move(f.temporary, f.dir, f.name))
	}
	if isNewFile := !f.existing && f.want.Algorithm != nil; f.err == nil && isNewFile && f.dir.policy.Leases {
		f.do(StepSync, f.settleOnServer)
	}
	if f.err == nil {
		f.state = named
	}
}

// settleOnServer gives a file that has been renamed its times again, and makes the name last.
func (f *Draft) settleOnServer() error {
	fd, err := f.dir.open(f.name, unix.O_WRONLY|unix.O_NONBLOCK, 0)
	if err == unix.EACCES { // it is read-only, and so cannot be synced
		fd, err = f.dir.open(f.name, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	}
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	lost, err := attrs.Target{Fd: fd}.Write(nil, f.want.AccessTime, f.want.ModTime)
	if f.Lost.Add(lost); err != nil {
		return err
	}
	return unix.Fsync(fd)
}
