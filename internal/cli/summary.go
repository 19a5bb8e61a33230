package cli

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kdigest/kdigest/internal/cli/console"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/linux/replace"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/verify"
)

// This file is for runs that nobody watches: --summary, and --quiet for cron.

// prepareSummary makes sure that no earlier run's summary outlasts this one.
func (in *invocation) prepareSummary() error {
	if in.summary == "" {
		return nil
	}
	if in.summaryIsInput() {
		return fmt.Errorf("%s: --summary would replace a file that this run works on", show.Name(in.summary))
	}
	if in.summary != "-" {
		in.walk.Own.Mark(in.summary)
	}
	in.OnInterrupt(func() { in.writeSummaryOnce(compare.Trouble, &compare.Tally{}) })
	return nil
}

// summaryIsInput looks at the operands only if it must, as their mount may be stalled.
func (in *invocation) summaryIsInput() bool {
	info, err := os.Stat(in.summary)
	return in.summary == in.output || err == nil && info.Mode().IsRegular() && !holdsSummary(in.summary) &&
		slices.ContainsFunc(append([]string{in.output}, in.operands...), func(name string) bool { return walk.SameFile(name, in.summary) })
}

// holdsSummary reports whether a file is an earlier run's.
func holdsSummary(name string) bool {
	const opening = `{"exit":`
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, int64(len(opening))))
	return string(head) == opening
}

// summaryDespiteMistake keeps a mistake in the options from leaving the last run's summary
// in place. As the rest cannot be trusted, it replaces nothing else.
func (in *invocation) summaryDespiteMistake(args []string) {
	in.summary = ""
	for n, arg := range args {
		name, named := strings.CutPrefix(arg, "--"+optSummary.Long+"=")
		if arg == "--"+optSummary.Long && n+1 < len(args) {
			name, named = args[n+1], true
		}
		if named && holdsSummary(name) {
			in.summary = name
		}
	}
}

// finishSummary is the last thing that a run does.
func (in *invocation) finishSummary() {
	if in.summary == "" || in.summaryIsInput() {
		return
	}
	if err := in.writeSummaryOnce(in.tally.Exit(), &in.tally); err != nil {
		in.trouble(show.Name(in.summary) + ": " + show.Reason(err))
	}
}

// writeSummaryOnce is for a signal that comes as the run ends. Whichever is second waits
// for the first, so that the process does not end while either has a draft.
func (in *invocation) writeSummaryOnce(exit int, tally *compare.Tally) (err error) {
	in.summed.Do(func() { err = in.writeSummary(exit, tally) })
	return err
}

func (in *invocation) writeSummary(exit int, tally *compare.Tally) error {
	o := console.Object(nil).Int("exit", int64(exit)).Open("counts")
	for _, status := range compare.Statuses() {
		if n := tally.Count(status); n > 0 {
			o = o.Int(in.summaryWord(status), int64(n))
		}
	}
	line := in.withPass(o.Close().Int("bytes", in.counters.Counts().Bytes).Float("seconds", time.Since(in.began).Seconds())).Line()
	info, err := os.Stat(in.summary)
	for _, stream := range []*os.File{os.Stdout, os.Stderr} { // which may be a log, and is not to be replaced
		if open, _ := stream.Stat(); in.summary == "-" || err == nil && os.SameFile(info, open) {
			_, err := stream.Write(line)
			return err
		}
	}
	if err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(in.summary, line, 0)
	}
	target := replace.Resolve(in.summary)
	err = replace.WriteFile(target, fmt.Sprintf("%s.%06d.partial", target, rand.IntN(1e6)), line)
	// An earlier run's must not speak for this one. A full disk allows the first, and a closed directory the second.
	if err != nil && holdsSummary(target) && os.Remove(target) != nil {
		os.Truncate(target, 0)
	}
	return err
}

// A summaryWord is a status as the command's JSON has it.
// summaryWord returns what a status is called among the counts.
func (in *invocation) summaryWord(status compare.Status) string {
	switch {
	case in.check && status == compare.New:
		return string(verify.Unlisted)
	case in.check && status == compare.Modified:
		return string(verify.Failed)
	}
	return string(status)
}

// remark says something that is no failure. Under the --quiet of a snapshot or an audit,
// it waits to see whether the run has one.
func (in *invocation) remark(message string) {
	if !in.hushed {
		in.Say(message)
		return
	}
	in.remarks.Lock()
	defer in.remarks.Unlock()
	in.remarks.held = append(in.remarks.held, message)
}

func (in *invocation) sayHeldRemarks() {
	for _, message := range in.remarks.held {
		if in.tally.Exit() != compare.Passed {
			in.Say(message)
		}
	}
}
