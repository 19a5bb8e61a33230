package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/internal/cli/console"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/job/backup"
	"github.com/kdigest/kdigest/internal/job/mend"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/meta"
)

var (
	optFrom = text("from", 0, "COPY", "a directory or archive to look in; repeatable",
		func(s *settings, v string) { s.from = append(s.from, v) }).repeatable()
	optMendAsOf = valued("as-of", 0, "WHEN", "go back to that generation; see kdigest log", optAsOf.set)
)

func mendCommand() *command {
	return &command{
		name: "mend", operands: "SNAPSHOT DIR", further: " --from COPY [PATH...]",
		summary: "put good files back, --from a copy", run: (*invocation).mend, reads: true,
		about: "Put back what is known to be corrupt, unreadable or missing in DIR; or read the\nPATHs, and put back any file that differs. A good copy is found by its digest,\n" +
			"under any name, or is put together from damaged ones. What is replaced is kept\nin DIR/.kdigest-replaced.",
		options: []*option{optFrom, optMendAsOf, optDryRun, optHush, optSummary},
		examples: []example{
			{"kdigest mend photos.sum photos --from /mnt/usb", "the known damage"},
			{"kdigest mend s.sum docs --from b.tar --as-of 41 .", "all, as it was"},
		},
	}
}

// mendReport prints a mend's outcomes.
type mendReport struct {
	*invocation
	kept   []string // the folders that replaced files have gone to
	lost   meta.Fields
	cached bool
}

func (in *invocation) mend() error {
	if len(in.operands) < 2 {
		return usageError("mend takes a snapshot and its directory, and --from with a copy")
	}
	if err := in.refuseSwapped("mend"); err != nil {
		return err
	}
	if err := in.configure(); err != nil {
		return err
	}
	in.readMedium()
	options, _ := in.backupOptions(compare.OK)
	in.SayOnInterrupt("interrupted; no file is lost, and the same command goes on from here")
	report := &mendReport{invocation: in}
	totals, err := backup.Mend{
		Options: options, Snapshot: in.operands[0], Dir: in.operands[1], Paths: in.operands[2:],
		From: in.from, AsOf: in.asOf, DryRun: in.dryRun, Done: report.print,
	}.Run(context.Background())
	in.Finish()
	for _, folder := range report.kept {
		in.remark("what was replaced is in " + show.Name(folder))
	}
	if err == nil {
		report.conclude(totals)
	}
	return err
}

func (r *mendReport) print(o mend.Outcome) {
	status := compare.Mended
	if o.Err != nil {
		status = compare.Unmended
	}
	r.tally.Add(compare.Finding{Status: status})
	r.lost, r.cached = r.lost|o.Lost, r.cached || o.Cached
	if o.Kept != "" && !slices.Contains(r.kept, o.KeptIn) {
		r.kept = append(r.kept, o.KeptIn)
	}
	switch {
	case r.hushed && o.Err == nil:
	case r.json:
		r.Print(mendObject(o, status).Line())
	case o.Err != nil:
		r.PrintText(r.Red(string(status)) + ": " + show.Name(o.Name) + " (" + show.Reason(o.Err) + ")\n")
	default:
		r.PrintText(string(status) + ": " + show.Name(o.Name) + " (from " + donorsText(o) + ")\n")
	}
}

func donorsText(o mend.Outcome) string {
	names := make([]string, len(o.From))
	for n, d := range o.From {
		if names[n] = show.Name(d.Path); d.Member != "" {
			names[n] = show.Name(d.Member) + " in " + names[n]
		}
	}
	switch {
	case len(names) == 0:
		return "the snapshot"
	case o.Assembled:
		return "pieces of " + strings.Join(names, ", ")
	}
	return names[0]
}

func mendObject(o mend.Outcome, status compare.Status) console.Object {
	kind := "special"
	if o.Kind != manifest.Special {
		kind = kindNames[o.Kind]
	}
	line := console.Object(nil).Name("path", o.Name).Text("status", string(status)).Text("type", kind)
	if o.Kept != "" {
		line = line.Name("replaced", o.Kept)
	}
	switch {
	case o.Err != nil:
		return line.Text("reason", show.Reason(o.Err))
	case o.Assembled:
		line = line.OpenArray("pieces")
		for _, d := range o.From {
			line = withDonor(line.Element(), d).Close()
		}
		return line.CloseArray()
	case len(o.From) > 0:
		return withDonor(line, o.From[0])
	}
	return line
}

func withDonor(o console.Object, d mend.Donor) console.Object {
	if o = o.Name("from", d.Path); d.Member != "" {
		return o.Name("member", d.Member)
	}
	return o
}

func (r *mendReport) conclude(totals backup.MendTotals) {
	snapshot, dir := show.Name(r.operands[0]), show.Name(r.operands[1])
	if r.cached {
		r.remark("what was written is synced and read back, but on this file system perhaps from a cache")
	}
	if r.lost != 0 {
		r.remark("warning: some recorded metadata could not be set: " + r.lost.String())
	}
	if totals.Later > 0 {
		r.remark("left in place: " + show.Count(totals.Later, "file") + " that the earlier generation did not have; 'kdigest audit --as-of' lists each as new")
	}
	if totals.Generation > 0 {
		r.remark(fmt.Sprintf("%s has followed, as generation %d", snapshot, totals.Generation))
	}
	if totals.OtherTree {
		r.remark(snapshot + " is left as it is, since its updates read another tree")
	}
	counts := (&findings{invocation: r.invocation}).counts(compare.OK, compare.Mended, compare.Unmended)
	switch {
	case counts == "" && len(r.operands) == 2:
		counts = "no damage is known; give . as the PATH to read every file"
	case counts == "":
		counts = "nothing differs"
	case r.dryRun:
		counts += "; this was a dry run, and nothing was written"
	}
	r.sum("mend of " + dir + " by " + snapshot + ": " + counts)
	r.suggestAfterMend()
}
