package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/cli/console"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

func (in *invocation) hash() (err error) {
	if err := in.refuseMixtures(); err != nil {
		return err
	}
	if in.check {
		return in.verify()
	}
	if err := in.configure(); err != nil {
		return err
	}
	for i, a := range in.algorithms {
		if in.algorithms[i], err = in.onBackend(a); err != nil {
			return err
		}
	}
	if err := in.enterDirectory(); err != nil {
		return err
	}
	if len(in.operands)+len(in.nameFiles) == 0 {
		in.operands = []string{"-"}
	}
	in.style.Tag = in.style.Tag || len(in.algorithms) > 1
	if in.recursive {
		in.walk.Own.MarkOpen(1)
	}
	return in.writeOut(in.printDigests)
}

func (in *invocation) refuseMixtures() error {
	switch {
	case in.check && len(in.algorithms) > 1:
		return usageError("--check takes one algorithm; 'kdigest check' reads a list of several")
	case in.check:
		return in.refuse("is meaningless when verifying checksums", optTag, optBinary, optText, optZero, optOutput, optForce,
			optRecursive, optMembers, optFollow, optOneFS, optFilesFrom, optFiles0From)
	case in.style.Tag && !in.style.Binary && slices.Contains(in.given, optText):
		return usageError("--tag does not support --text mode")
	case in.json:
		if err := in.refuse("does not go with --json", optTag, optZero); err != nil {
			return err
		}
	}
	onlyToCheck := checkOptions()
	if in.members {
		if err := in.refuse("does not go with --members", optRecursive, optFollow, optOneFS, optOffset, optLength); err != nil {
			return err
		}
		onlyToCheck = slices.DeleteFunc(onlyToCheck, func(o *option) bool { return o == optStripPrefix || o == optEncoding })
	}
	return in.refuse("is meaningful only when verifying checksums", onlyToCheck...)
}

func (in *invocation) printDigests() error {
	if in.members {
		return in.printMembers()
	}
	in.hideProgressFromTyping(in.operands)
	options := in.start(len(in.operands) != 1 || in.recursive || in.nameFiles != nil, console.Watch{ExpectOutput: true})
	var fatal error
	var line []byte
	for r, err := range queue.RunTagged(context.Background(), in.inputs(&fatal), options) {
		if err != nil {
			return err
		}
		err := cmp.Or(r.Tag, r.Err)
		// SMB may list a link as a regular file.
		if r.Accept != queue.RegularOnly || !errors.Is(err, syscall.ELOOP) || !walk.IsLink(r.Path) {
			line = in.printResult(line, "", &r.Result, err)
		} else {
			in.skipped.add(r.Path)
		}
	}
	in.saySkippedLinks()
	return fatal
}

// printResult prints a file's digests, or why it has none, and returns line for reuse.
// The file may be in an archive.
func (in *invocation) printResult(line []byte, archive string, r *queue.Result, err error) []byte {
	if line = line[:0]; in.json {
		o := console.Object(line).Name("path", r.Path)
		if archive != "" {
			o = o.Name("archive", archive)
		}
		if err != nil {
			in.Print(o.Text("error", show.Reason(err)).Line())
		} else {
			line = digestsJSON(o.Int("size", r.Size), "digests", r.Algorithms, r.Digests).Line()
		}
	}
	switch {
	case err != nil:
		if errors.Is(err, syscall.EISDIR) && !in.recursive && !in.members {
			err = errors.New(show.Reason(err) + " (-r hashes the files in it)")
		}
		in.unreadable(r.Path, err)
		return line
	case !in.json:
		name := in.printable(r.Path)
		for i, a := range r.Algorithms {
			line = manifest.AppendLine(line, in.style, a, r.Digests[i], name)
		}
	}
	in.tally.Add(compare.Finding{Status: compare.OK})
	in.Print(line)
	return line
}

// notHashed is printResult for a failure.
func (in *invocation) notHashed(name string, err error) {
	in.printResult(nil, "", &queue.Result{Job: queue.Job{Path: name}}, err)
}

// printable returns a name for a list's line: as it is, unless that would harm a terminal.
func (in *invocation) printable(name string) string {
	if in.Terminal() && (in.style.Zero || !show.Harmless(strings.NewReplacer("\n", "", "\r", "").Replace(name))) {
		return show.Name(name)
	}
	return name
}

// hideProgressFromTyping keeps the line from overwriting what is typed or pasted.
func (in *invocation) hideProgressFromTyping(operands []string) {
	if in.progress == console.OnTerminal && slices.Contains(operands, "-") && console.IsTerminal(0) {
		in.progress = console.Never
	}
}

func digestsJSON(o console.Object, key string, algorithms []*digest.Algorithm, sums [][]byte) console.Object {
	o = o.Open(key)
	for i, a := range algorithms {
		o = o.Hex(a.Name(), sums[i])
	}
	return o.Close()
}
