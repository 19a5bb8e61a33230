package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/cli/console"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/job/backup"
	"github.com/kdigest/kdigest/internal/walk"
)

func (in *invocation) scrub() error {
	in.pass.Store(new(backup.Pass))
	if len(in.operands) != 2 {
		return usageError("scrub takes a snapshot and its directory")
	}
	in.tally.Editable = true
	watch := in.watchForStall()
	defer watch.stop()
	if in.state != "" && in.summary != "" && walk.Canonical(in.state) == walk.Canonical(in.summary) {
		in.summary = ""
		return usageError("--state and --summary need a file each")
	}
	if err := in.configure(); err != nil {
		return err
	}
	guards, err := in.guardsOf(in.operands[1])
	if err != nil {
		return err
	}
	in.readMedium()
	options, found := in.backupOptions(compare.OK)
	if in.window > 0 {
		options.Lists.Prepare = in.onResumableBackend
	}
	options.Report = watch.reporting(found.report)
	ctx, interrupt := context.WithCancel(context.Background())
	defer interrupt()
	over := make(chan struct{})
	in.OnInterrupt(func() {
		if !watch.gaveUp.Load() {
			interrupt()
			<-over
		}
	})
	totals, err := backup.Scrub{
		Options: options, Snapshot: in.operands[0], Dir: in.operands[1], State: in.state, For: in.window, Shard: in.shard,
		Reason: show.Reason, Guards: guards, Saved: watch.saved, Working: watch.working, Ending: watch.stop,
	}.Run(ctx)
	watch.stop()
	in.hung = totals.Hung
	if ctx.Err() != nil {
		if errors.Is(err, context.Canceled) {
			in.Say("interrupted at " + percent(totals.Done) + " of the pass; the same command goes on from there")
		} else if err != nil {
			in.Alarm(describe(err))
		}
		in.Finish()
		close(over)
		select {} // the process is about to die of the signal
	}
	if close(over); err == nil {
		in.concludeScrub(found, totals)
	}
	return err
}

// onResumableBackend has auto mean the CPU, as the kernel keeps no place inside a file.
func (in *invocation) onResumableBackend(a *digest.Algorithm) (*digest.Algorithm, error) {
	a, err := in.onBackend(a)
	if err == nil && a.Backend() == digest.Auto && in.key == nil {
		return a.On(digest.CPU)
	}
	return a, err
}

func (in *invocation) concludeScrub(found *findings, totals backup.ScrubTotals) {
	in.Finish()
	switch {
	case totals.Stuck == backup.ErrNothingRead && in.tally.Exit() != compare.Passed:
		in.Alarm(describe(totals.Stuck))
	case totals.Stuck != nil:
		in.trouble(describe(totals.Stuck))
	}
	if totals.NoMatch {
		in.differs()
		in.Alarm("no file of the whole pass was as recorded; is this a copy of the snapshot's tree?")
	}
	if totals.Resumed {
		in.remark("resumed the pass where the last run stopped")
	}
	if totals.Unsettled > 0 {
		in.remark(show.Count(totals.Unsettled, "suspect file") + " may have been mended, but the time was up before a new verdict")
	}
	if in.key != nil && in.tally.Count(compare.OK) == 0 && in.tally.Count(compare.Corrupt) > 0 {
		in.remark("no file matched; is the key the right one?")
	}
	counts := fmt.Sprint(in.tally.Count(compare.OK), " ok")
	if others := found.counts(compare.Corrupt, compare.Suspect, compare.Modified, compare.Missing, compare.Unreadable); others != "" {
		counts += ", " + others
	}
	pass := percent(totals.Done) + " of the pass is done, and "
	switch {
	case totals.Ended:
		pass = "the pass is complete"
	case totals.LastFinished.IsZero():
		pass += "none has ended yet"
	default:
		pass += "the last one ended " + totals.LastFinished.UTC().Format("2006-01-02 15:04 UTC")
	}
	in.sum(fmt.Sprintf("scrub of %s against %s: %s; %s", show.Name(in.operands[1]), show.Name(in.operands[0]), counts, pass))
	in.suggestMend(in.operands[0], in.operands[1], in.tally.Count)
}

func percent(share float64) string {
	return strconv.FormatFloat(math.Floor(1000*share)/10, 'f', -1, 64) + "%"
}

// withPass adds to a scrub's summary.
func (in *invocation) withPass(o console.Object) console.Object {
	pass := in.pass.Load()
	if pass == nil {
		return o
	}
	return jsonTime(o.Open("pass").Share("done", pass.Done), "last_finished", pass.LastFinished).Close()
}
