package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/cli/console"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/format/mhl"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/job/backup"
	"github.com/kdigest/kdigest/internal/job/copying"
	"github.com/kdigest/kdigest/internal/walk"
)

// copySettings are those that only copy has.
type copySettings struct {
	against    string
	mhl, twice bool
}

var (
	optCopySnapshot  = text("output", 'o', "SNAPSHOT", "also write or update the snapshot of SOURCE", func(s *settings, v string) { s.output = v })
	optCopyAlgorithm = valued("algorithm", 'a', "ALG", "for -o (sha256), --mhl and the proof (xxh128)", setAlgorithm)
	optMHL           = flag("mhl", 0, "add a generation to each DEST's ASC MHL history", func(s *settings) { s.mhl = true })
	optAgainst       = text("against", 0, "LIST", "verify the source as it is read", func(s *settings, v string) { s.against = v })
	optTwice         = flag("twice", 0, "read the source again from its medium", func(s *settings) { s.twice = true })
	optAllCopies     = flag("all", 0, "also list what is copied, or was there", func(s *settings) { s.all = true })
)

func copyCommand() *command {
	return &command{
		name: "copy", operands: "SOURCE DEST...", summary: "copy, and prove each copy on its medium", run: (*invocation).copy, reads: true,
		about:   "Copy what is in SOURCE into each DEST, from one read, keeping what cp -a keeps.\nA file takes its name only once it is synced and has been read back from the\nmedium. Nothing is deleted or overwritten. Run it again to resume.",
		options: []*option{optCopySnapshot, optMHL, optAgainst, optTwice, optCopyAlgorithm, optAllCopies, optHush, optSummary, optExclude, optExcludeFrom},
		examples: []example{
			{"kdigest copy card /mnt/a/A001 /mnt/b/A001", "offload to two drives"},
			{"kdigest copy --mhl card /mnt/a/A001", "with an ASC MHL history"},
			{"kdigest copy photos /mnt/photos -o photos.sum", "and record the source"},
		},
	}
}

func (in *invocation) checkCopyOperands() error {
	if len(in.operands) < 2 {
		return usageError("copy takes a source, and at least one destination")
	}
	source := in.operands[0]
	isBarred := func(name string) bool {
		return copying.Within(source, name) || copying.TakesPath(source, in.operands[1:], name)
	}
	const barred = " names a file in the source, or the copy of one"
	if in.summary != "" && in.summary != "-" && isBarred(in.summary) {
		in.summary = ""
		return usageError("--summary" + barred)
	}
	switch {
	case in.mhl && len(in.algorithms) > 0 && !mhl.HasAlgorithm(in.algorithms[0].Name()):
		return usageError("--mhl takes md5, sha1, sha512 (as C4), xxh128, xxh3 or xxh64")
	case in.output == "":
	case in.output == "-":
		return usageError("-o takes the file to write")
	case isBarred(in.output):
		return usageError("-o" + barred)
	case walk.Exists(source) && !walk.IsDir(source):
		return usageError("-o needs a source that is a directory")
	}
	return nil
}

func (in *invocation) copy() error {
	if err := in.checkCopyOperands(); err != nil {
		return err
	}
	if err := in.configure(); err != nil {
		return err
	}
	options, found := in.backupOptions(compare.Added)
	in.SayOnInterrupt("interrupted; the same command goes on from here")
	request := copying.Copy{
		Source: in.operands[0], Destinations: in.operands[1:], Exclude: in.walk.Exclude, Queue: options.Queue,
		Algorithm: digest.Builtin("xxh128"), Against: in.against, Lists: options.Lists, Twice: in.twice, MHL: in.mhl, Version: version(),
		Report: in.reportCopy, Warn: in.warn, Finished: in.closeDestination,
	}
	request.Lists.Algorithm, request.Queue.Finished = nil, nil
	if len(in.algorithms) > 0 {
		request.Algorithm = in.algorithms[0]
	}
	var err error
	if request.Algorithm, err = in.onBackend(request.Algorithm); err != nil {
		return err
	}
	job, err := request.Open(context.Background())
	if err != nil {
		return err
	}
	defer job.Close()
	in.expectBytes(job.Total())
	if in.output == "" {
		return in.runCopy(job, nil)
	}
	options.Total = nil
	options.Report = func(f compare.Finding) {
		if in.tally.Fails(f.Status) {
			found.report(f)
		}
	}
	totals, err := backup.Snapshot{
		Options: options, Dir: request.Source, Output: in.output, Excludes: in.excludes, Reason: show.Reason, Begin: func(bool) {}, Reported: in.Flush,
		ReadFirst: func(by *digest.Algorithm) (backup.Readings, error) {
			if err := in.runCopy(job, by); err != nil {
				return nil, err
			}
			return job.Readings(), nil
		},
	}.Take(context.Background())
	if err == nil {
		in.remark(fmt.Sprintf("%s holds %s, %s", show.Name(in.output), show.Count(totals.Files, "file"), console.Bytes(float64(totals.Bytes))))
	}
	return err
}

func (in *invocation) runCopy(job *copying.Job, keep *digest.Algorithm) error {
	totals, err := job.Run(keep)
	source := show.Name(job.Source)
	if totals.Damage != nil {
		in.trouble(describe(totals.Damage))
	}
	if totals.Cached {
		in.remark(source + ": cannot bypass the page cache here for certain, so its medium may not have been read")
	}
	if totals.Unlisted > 0 {
		in.remark(fmt.Sprintf("%s: not in %s, and so copied unverified: %s", source, show.Name(in.against), show.Count(totals.Unlisted, "file")))
	}
	if totals.Excluded > 0 {
		in.remark(fmt.Sprintf("%s: excluded, and so in no copy: %s", source, show.Count(totals.Excluded, "path")))
	}
	if n := in.tally.Count(compare.Corrupt); n > 0 {
		in.Alarm(source + ": not as listed, and so copied as NAME.corrupt: " + show.Count(n, "file"))
	}
	if n := in.tally.Count(compare.Missing); n > 0 {
		in.Alarm(source + ": listed, and not there: " + show.Count(n, "file"))
	}
	if in.tally.Count(compare.Conflict) > 0 && walk.IsDir(job.Source) {
		in.remark("what was there is left alone; to see how it differs: kdigest audit " + operandText(job.Source) + " DEST")
	}
	return err
}

func (in *invocation) reportCopy(f copying.Finding) {
	in.tally.Add(f.Finding)
	fails := in.tally.Fails(f.Status)
	if !fails && (!in.all || in.hushed) {
		return
	}
	if !in.json {
		line := in.findingLine(f.Finding)
		if slices.Contains([]compare.Status{compare.Conflict, compare.Failed}, f.Status) {
			line = in.Red(string(f.Status)) + line[len(f.Status):]
		}
		in.PrintText(line + "\n")
		return
	}
	o := console.Object(nil).Name("path", f.Name).Text("status", string(f.Status)).Text("type", kindName(f.Finding))
	if f.Destination != "" {
		o = o.Name("destination", f.Destination)
	}
	in.Print(withCause(o, f.Finding).Line())
}

// closeDestination says how one has ended, as soon as it has.
func (in *invocation) closeDestination(o copying.Outcome) {
	name := show.Name(o.Destination)
	if o.Err != nil {
		in.trouble(name + ": " + show.Reason(o.Err) + "; nothing is copied there")
		return
	}
	lost := o.Lost.Fields.Names()
	if o.Lost.Times {
		lost = append(lost, "times")
	}
	if lost != nil {
		in.remark(name + ": could not always be kept: " + strings.Join(lost, ", "))
	}
	if o.SharesDevice {
		in.remark(name + ": it is on the same device as the source")
	}
	if o.MHLErr != nil {
		message := name + ": no MHL generation is added: " + show.Reason(o.MHLErr)
		if errors.Is(o.MHLErr, copying.ErrIncomplete) {
			in.Alarm(message)
		} else {
			in.trouble(message)
		}
	}
	line := fmt.Sprintf("%s: %d copied, %d already there, %s, synced and read back", name, o.Copied, o.Present, console.Bytes(float64(o.Bytes)))
	if o.Cached {
		line += ", though perhaps from a cache: the medium cannot be reached here for certain"
	}
	switch {
	case o.Whole:
		in.remark(line)
	case o.Lacking > 0:
		in.Alarm(fmt.Sprintf("%s; INCOMPLETE: %d not copied", line, o.Lacking))
	default:
		in.Alarm(line + "; INCOMPLETE")
	}
}
