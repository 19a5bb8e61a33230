package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/internal/cli/console"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/job/backup"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// findings prints what a snapshot or an audit reports.
type findings struct {
	*invocation
	unlisted compare.Status // only counted
	line     []byte
	folder   string // the first that a moved file has gained
	doubted  bool   // a guard has spoken against a finding
}

func (in *invocation) backupOptions(unlisted compare.Status) (backup.Options, *findings) {
	f := &findings{invocation: in, unlisted: unlisted}
	in.walk.Own.MarkOpen(1)
	in.walk.Own.MarkOpen(2)
	return backup.Options{
		Queue: in.start(true, console.Watch{}), Walk: in.walk, Lists: in.listOptions(),
		Report:      f.report,
		Warn:        in.warn,
		OnInterrupt: in.OnInterrupt, Total: in.expectBytes,
	}, f
}

func (in *invocation) warn(name, message string) { in.remark(show.Name(name) + ": " + message) }

// readMedium is the default of the commands that verify a backup.
func (in *invocation) readMedium() {
	if !slices.Contains(in.given, optCache) {
		in.queue.Cache = queue.BypassCache
	}
}

var kindNames = [...]string{manifest.File: "file", manifest.Dir: "directory", manifest.Link: "link"}

func kindName(found compare.Finding) string {
	if found.Kind == manifest.Special {
		return found.Node.String()
	}
	return kindNames[found.Kind]
}

func (f *findings) report(found compare.Finding) {
	f.doubted = f.doubted || found.Doubt != "" && found.Status != compare.Corrupt
	if f.folder == "" {
		f.folder = addedFolder(found)
	}
	if f.tally.Add(found); found.Status == f.unlisted || f.hushed && (found.Allowed || !f.tally.Fails(found.Status)) {
		return
	}
	if f.json {
		o := console.Object(f.line[:0]).Name("path", found.Name).Text("status", string(found.Status)).Text("type", kindName(found))
		if found.From != "" {
			o = o.Name("from", found.From)
		}
		if found.Fields != 0 {
			o = o.Texts("fields", found.Fields.Names())
		}
		f.line = withCause(o, found).Line()
		f.Print(f.line)
		return
	}
	f.line = append(append(f.line[:0], f.findingLine(found)...), '\n')
	f.Print(f.line)
}

// withCause adds why a file is unreadable or suspect.
func withCause(o console.Object, found compare.Finding) console.Object {
	if found.Files > 0 {
		o = o.Int("files", int64(found.Files))
	}
	switch {
	case found.Err != nil:
		return o.Text("error", show.Reason(found.Err))
	case found.Status == compare.Suspect, found.Doubt != "":
		return o.Text("reason", whySuspect(found))
	}
	return o
}

func (in *invocation) findingLine(found compare.Finding) string {
	word := string(found.Status)
	if slices.Contains([]compare.Status{compare.Corrupt, compare.Suspect, compare.Unreadable, compare.Missing}, found.Status) {
		word = in.Red(word)
	}
	line := word + ": " + show.Name(found.Name)
	switch {
	case found.Status == compare.Suspect, found.Doubt != "":
		line += " (" + whySuspect(found) + ")"
	case found.Status == compare.Metadata:
		line += " (" + found.Fields.String() + ")"
	case found.Fields != 0:
		line += " (from " + show.Name(found.From) + "; " + found.Fields.String() + ")"
	case found.Status == compare.Moved:
		line += " (from " + show.Name(found.From) + ")"
	case found.Err != nil:
		line += " (" + show.Reason(found.Err) + ")"
	case found.Kind != manifest.File:
		line += " (" + kindName(found) + ")"
	}
	return line
}

// counts lists the counts that are not zero.
func (f *findings) counts(statuses ...compare.Status) string {
	var parts []string
	for _, s := range statuses {
		if n := f.tally.Count(s); n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", s))
		}
	}
	return strings.Join(parts, ", ")
}

func (f *findings) conclude(summary string, resumed int) {
	if f.Finish(); resumed > 0 {
		f.remark("resumed: " + show.Count(resumed, "file") + " had been hashed by an interrupted run")
	}
	f.sum(summary)
}

func (in *invocation) snapshot() error {
	if len(in.operands) != 1 || in.output == "" || in.output == "-" {
		return usageError("snapshot takes one directory, and -o with the file to write")
	}
	if err := in.configure(); err != nil {
		return err
	}
	guards, err := in.guardsOf(in.operands[0])
	if err != nil {
		return err
	}
	for _, f := range in.acceptFiles {
		if err := f.each(func(name string) bool { in.accept = append(in.accept, name); return true }); err != nil {
			return err
		}
	}
	options, found := in.backupOptions("")
	in.SayOnInterrupt("interrupted; the same command goes on from here")
	updating := false
	totals, err := backup.Snapshot{
		Options: options, Dir: in.operands[0], Output: in.output, Accept: in.accept, Force: in.force, Moves: in.moves,
		Metadata: in.metadata == backup.AlwaysMetadata, Guards: guards, Excludes: in.excludes, DryRun: in.dryRun, ForgetBefore: in.forgetBefore,
		Reason: show.Reason,
		Begin: func(update bool) {
			if updating = update; !update && !in.json {
				found.unlisted = compare.Added
			}
		},
		Reported: in.Close,
	}.Take(context.Background())
	if err != nil {
		return err
	}
	changes := found.counts(compare.Corrupt, compare.Unreadable)
	if updating {
		if changes = found.counts(compare.Added, compare.Changed, compare.Metadata, compare.Dropped, compare.Moved, compare.Corrupt, compare.Suspect, compare.Unreadable); changes == "" {
			changes = "no changes"
		}
	}
	holds := "holds"
	if in.dryRun {
		holds = "is left as it is, and would hold"
	}
	summary := fmt.Sprintf("%s %s %s, %s; %s", show.Name(in.output), holds, show.Count(totals.Files, "file"), console.Bytes(float64(totals.Bytes)), changes)
	found.conclude(strings.TrimSuffix(summary, "; "), totals.Resumed)
	if corrupt, suspect := totals.AcceptedCorrupt, totals.AcceptedSuspect; corrupt+suspect > 0 {
		in.remark(fmt.Sprintf("of the files that --accept takes, %d had been corrupt and %d suspect; the history keeps their earlier digests", corrupt, suspect))
	}
	if totals.Upgraded && !in.dryRun {
		in.remark(show.Name(in.output) + " now has metadata, which every update will record")
	}
	if in.tally.Count(compare.Corrupt) > 0 {
		in.remark("a corrupt file keeps its recorded digest; restore it, or take it as it is with --accept PATH")
	}
	if in.tally.Count(compare.Suspect) > 0 {
		in.remark("a suspect file keeps its recorded digest; restore it, or if the change was meant, take it with --accept PATH")
	}
	if len(totals.Away) == 0 && updating {
		in.suggestMend(in.output, in.operands[0], in.tally.Count)
	}
	for _, place := range totals.Away {
		in.remark(show.Name(place) + ": its disk seems to be away, so its entries are kept; if they should go, use --accept " + operandText(place))
	}
	return nil
}

func (in *invocation) audit() error {
	if len(in.operands) != 2 || in.operands[0] == "-" && in.operands[1] == "-" {
		return usageError("audit takes two sides, each a directory, a snapshot, a list or an archive")
	}
	if err := in.configure(); err != nil {
		return err
	}
	if in.contained {
		if err := in.refuse("does not go with --contained", optQuick, optShard, optMetadata, optAllow, optMoves); err != nil {
			return err
		}
	}
	if in.allow == nil {
		if err := in.refuse("bears on an audit only with --allow", guardOptions()...); err != nil {
			return err
		}
	}
	guards, err := in.guardsOf(in.operands[1])
	if err != nil {
		return err
	}
	in.readMedium()
	unlisted := compare.OK
	if in.all {
		unlisted = ""
	}
	options, found := in.backupOptions(unlisted)
	in.SayOnInterrupt("interrupted; with --resume FILE, an audit can go on from where it was stopped")
	if in.resume != "" {
		in.SayOnInterrupt("interrupted; the same command goes on from here")
	}
	in.tally.Verifying = true
	totals, err := backup.Audit{
		Options: options, Old: in.operands[0], New: in.operands[1], Quick: in.quick, Resume: in.resume,
		Subtree: in.subtree, Shard: in.shard, Contained: in.contained, Metadata: in.metadata, AsOf: in.asOf,
		Moves: in.moves, Allow: in.allow, Guards: guards,
		Note: func(n listing.Note) { options.Warn(n.List, n.String()) },
	}.Run(context.Background())
	if err != nil {
		return err
	}
	if totals.Damage != nil {
		in.trouble(describe(totals.Damage))
	}
	if totals.TooMany > 0 {
		in.differs()
		in.Alarm(show.Count(totals.TooMany, "file") + " have changed or gone, which is more than an update would take, so --allow does not cover them; see --max-changes and --volatile")
	}
	if totals.Undated {
		in.remark("without mtimes an edit cannot be told from rot, so --allow does not cover modified files; use a snapshot")
	}
	if in.tally.Vacuous() && in.allow != nil {
		return errors.New("no file is the same on both sides, so nothing has been verified")
	}
	if in.tally.Vacuous() {
		return errors.New("there is nothing to compare: no file is left on either side")
	}
	if totals.Mirrored {
		in.remark("warning: each file was compared with itself: the two sides are the same directory or list, or links to the same files")
	}
	if in.key != nil && in.tally.Count(compare.OK, compare.Metadata) == 0 && in.tally.Count(compare.Corrupt, compare.Modified) > 0 {
		in.remark("no file matched; is the key the right one?")
	}
	if n := totals.Uncompared; n > 0 {
		in.remark(fmt.Sprintf("warning: not compared for %s, as %s does not tell: %s", show.Count(n, "path"), show.Name(in.operands[1]), totals.UncomparedFields))
	}
	isNested := found.folder != "" && in.tally.Count(compare.OK, compare.Metadata) == 0 && in.tally.Exit() != compare.Passed
	if totals.Unrelated && !isNested {
		in.remark("the two sides have no name in common; if the names in the list or archive begin with a directory, give it as --strip-prefix")
	}
	differences := found.counts(compare.Corrupt, compare.Modified, compare.Metadata, compare.Missing, compare.New, compare.Moved, compare.Unreadable)
	if differences == "" {
		differences = "no differences"
	}
	summary := fmt.Sprintf("audit of %s against %s: %d ok, %s", show.Name(in.operands[1]), show.Name(in.operands[0]), in.tally.Count(compare.OK), differences)
	if in.quick {
		summary += "; --quick trusted the size and mtime of " + show.Count(totals.Trusted, "file") + " without reading"
	}
	if totals.Damage != nil {
		summary += "; the audit is incomplete"
	}
	found.conclude(summary, totals.Resumed)
	if found.doubted && in.allow != nil {
		in.remark("--allow does not cover a change that an update would hold back; for files that often change so, add --volatile GLOB")
	}
	if isNested {
		in.suggestRoot(found.folder)
	} else if in.tally.Count(compare.Corrupt, compare.Unreadable, compare.Missing) > 0 && in.subtree == "" && !in.contained {
		in.suggestMendByName(in.operands[0], in.operands[1])
	}
	return nil
}
