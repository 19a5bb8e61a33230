package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/linux/replace"
)

func (in *invocation) writeFailed(err error) (string, int) {
	return "write error: " + show.Reason(err), compare.Trouble
}

// writeOut runs a job with its results going to -o's file, if there is one.
func (in *invocation) writeOut(job func() error) error {
	name := in.output
	if name == "" || name == "-" {
		return job()
	}
	info, err := os.Stat(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err == nil {
		if err := in.mayOverwrite(name, info); err != nil {
			return err
		}
		if stdout, err := os.Stdout.Stat(); err == nil && os.SameFile(info, stdout) {
			return job()
		}
		if !info.Mode().IsRegular() {
			return in.writeThrough(name, job)
		}
	}
	in.replacing = err == nil && info.Size() > 0
	return in.replaceWith(name, job)
}

// replaceWith gives a regular file the job's results, if that succeeds.
func (in *invocation) replaceWith(name string, job func() error) error {
	target := replace.Resolve(name)
	dir, base := filepath.Split(target)
	partial := fmt.Sprintf("%s%s.%06d.partial", dir, base[:min(len(base), 200)], rand.IntN(1e6))
	file, err := replace.Create(target, partial, in.OnInterrupt)
	if err != nil {
		return fmt.Errorf("%s: %s", show.Name(name), show.Reason(err))
	}
	outcome := func() string {
		if info, err := os.Stat(partial); err != nil || info.Size() == 0 {
			file.Discard()
			return show.Name(name) + " was not written"
		}
		file.Keep()
		return show.Name(name) + " was not written; the partial list is in " + show.Name(partial)
	}
	in.WriteFailed = func(err error) (string, int) {
		message, status := in.writeFailed(err)
		return message + "; " + outcome(), status
	}
	in.walk.Own.Hide(target)
	in.walk.Own.Hide(partial)
	in.Redirect(file.File)
	err = job()
	in.Finish()
	if err == nil && in.tally.Exit() == compare.Passed {
		switch empties := in.replacing && in.tally.Count(compare.OK) == 0; {
		case empties && in.leftOutOutput:
			err = errors.New("there was no file to hash but the output itself")
		case empties && !in.force:
			err = errors.New("there was no file to hash; is the disk mounted? --force writes an empty list all the same")
		default:
			err = file.Commit()
		}
		if err == nil && in.tally.Count(compare.OK) > 0 {
			in.readBack(name)
		}
		if _, kept := errors.AsType[*replace.KeptError](err); kept || err == nil {
			return err
		}
	}
	if err != nil {
		in.trouble(describe(err))
	}
	in.Say(outcome())
	return nil
}

func (in *invocation) writeThrough(name string, job func() error) error {
	file, err := os.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	in.Redirect(file)
	err = job()
	in.Finish()
	return errors.Join(err, file.Close())
}
