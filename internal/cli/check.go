package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"strings"
	"syscall"

	"github.com/kdigest/kdigest/internal/console"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// hopeless is how many lines may give no entry before the first one does.
const hopeless = 10_000

// A step is one thing to report, in the order of the lists: an entry, a line that
// is none, or the end of a list.
type step struct {
	entry   manifest.Entry
	problem *manifest.Problem
	end     *listEnd
}

// A listEnd is what is known of a list once it has been read.
type listEnd struct {
	err    error
	signed bool
}

func (in *invocation) verify() error {
	if err := in.configure(); err != nil {
		return err
	}
	if in.directory != "" && !walk.IsDir(in.directory) {
		return fmt.Errorf("%s: -C needs a directory", console.Name(in.directory))
	}
	if len(in.algorithms) > 0 { // before any list is waited for
		if _, err := in.onBackend(in.algorithms[0]); err != nil {
			return err
		}
	}
	if len(in.operands) == 0 {
		in.operands = []string{"-"}
	}
	steps := in.listSteps
	if in.expect != nil {
		var err error
		if steps, err = in.expectSteps(); err != nil {
			return err
		}
	}
	if in.hideProgressFromTyping(in.operands); in.verbosity == silent && in.progress == console.OnTerminal {
		in.progress = console.Never
	}
	options := in.start(in.expect == nil, console.Watch{ExpectOutput: in.verbosity < quiet})
	report := checkReport{invocation: in, lists: in.operands}
	for r, err := range queue.RunTagged(context.Background(), steps, options) {
		switch {
		case err != nil:
			return err
		case r.Tag.end != nil:
			report.endList(r.Tag.end)
		case r.Tag.problem != nil:
			report.skipLine(r.Tag.problem)
		default:
			report.file(&r.Tag.entry, &r.Result)
		}
	}
	report.conclude()
	return nil
}

func (in *invocation) expectSteps() (iter.Seq2[queue.Job, step], error) {
	if len(in.operands) > 1 {
		return nil, usageError("--expect verifies one file")
	}
	e, err := manifest.ParseDigest(*in.expect, in.listOptions(""))
	if err != nil {
		return nil, errors.New("--expect: " + err.Error())
	}
	e.Name = in.operands[0]
	job := queue.Job{Path: in.locate(e.Name), Algorithms: e.Algorithms}
	if e.Name == "-" {
		job.File = os.Stdin
	}
	return func(yield func(queue.Job, step) bool) {
		_ = yield(job, step{entry: e}) && yield(queue.Job{}, step{end: &listEnd{}})
	}, nil
}

func (in *invocation) listSteps(yield func(queue.Job, step) bool) {
	for _, name := range in.operands {
		end, going := in.readList(name, yield)
		if !going || !yield(queue.Job{}, step{end: &end}) {
			return
		}
	}
}

func (in *invocation) readList(name string, yield func(queue.Job, step) bool) (end listEnd, going bool) {
	file, done, err := openOrStdin(name)
	if err != nil {
		return listEnd{err: err}, true
	}
	defer done()
	list, entries := manifest.NewReader(file, in.listOptions(name)), 0
	for e, problem := range list.All() {
		var job queue.Job
		switch {
		case problem != nil && entries == 0 && problem.Line > hopeless:
			return listEnd{err: manifest.ErrEmpty}, true
		case problem != nil:
		case e.Kind != manifest.File:
			continue
		default:
			if entries++; !in.shard.Has(e.Name) || in.walk.Exclude.Excludes(e.Name, false) {
				continue
			}
			job = queue.Job{Path: e.Name, Algorithms: e.Algorithms, Accept: queue.StoredFile}
			if e.Name == "-" && name != "-" && list.Snapshot() == nil {
				job.File, job.Accept = os.Stdin, queue.AnyFile
			} else if !e.Beside {
				job.Path = in.locateListed(e.Name, list.Snapshot() != nil)
			}
		}
		if !yield(job, step{entry: e, problem: problem}) {
			return listEnd{}, false
		}
	}
	return listEnd{list.Err(), list.Signed()}, true
}

// locate applies -C.
func (in *invocation) locate(name string) string {
	if in.directory == "" || strings.HasPrefix(name, "/") {
		return name
	}
	return in.directory + "/" + name
}

// locateListed allows for Windows, and for the blanks that pasting leaves at the
// end of a line, if no file has the literal name.
func (in *invocation) locateListed(name string, literal bool) string {
	path, local := in.locate(name), walk.FromWindows(name)
	if !in.strict {
		local = strings.TrimRight(local, " \t")
	}
	if !literal && local != name && !walk.Exists(path) && walk.Exists(in.locate(local)) {
		return in.locate(local)
	}
	return path
}

func isMissing(err error) bool { return errors.Is(err, syscall.ENOENT) }
