package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/kdigest/kdigest/internal/cli/console"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/internal/linux/replace"
	"github.com/kdigest/kdigest/internal/listing"
)

func (in *invocation) status() error {
	if len(in.operands) != 1 {
		return usageError("status takes one snapshot")
	}
	if in.json && in.prometheus {
		return usageError("--json does not go with --prometheus")
	}
	status, err := in.readStatus()
	if err != nil {
		// What monitoring reads must not stay as it was, nor be empty.
		if in.prometheus {
			in.printMetrics(nil, compare.Trouble)
		} else if in.json {
			in.Print(console.Object(nil).Int("exit", compare.Trouble).Text("error", describe(err)).Line())
		}
		return err
	}
	alarms := in.alarms(status)
	if len(alarms)+len(status.Problems) > 0 {
		in.differs()
	}
	switch {
	case in.prometheus:
		in.printMetrics(&status, in.tally.Exit())
		return nil
	case in.hushed && in.tally.Exit() == compare.Passed:
	case in.json:
		in.printStatusJSON(status)
	default:
		in.printStatus(status)
	}
	for _, alarm := range alarms {
		in.Alarm(alarm)
	}
	in.suggestMends(status)
	return nil
}

func (in *invocation) readStatus() (status history.Status, err error) {
	name, spare := in.operands[0], ""
	if in.state != "" {
		text, err := os.ReadFile(in.state)
		if _, released := history.ParseScrubState(text); released {
			err = &listing.Error{Name: in.state, Err: errors.New("it is from an earlier release; its next scrub puts what it knows where status can read it")}
		}
		if err != nil {
			return status, err
		}
		spare = replace.Resolve(in.state) + history.Suffix
	}
	snapshot, err := history.OpenSnapshot(name)
	if err != nil {
		return status, err
	}
	defer snapshot.Close()
	h, err := history.OpenWith(name, spare)
	if err == nil && len(in.forget) > 0 {
		err = h.Migrate(in.warn)
	}
	for _, retired := range in.forget {
		if err == nil {
			err = h.ForgetCopy(retired)
		}
	}
	if err != nil {
		return status, err
	}
	return h.Status(snapshot)
}

// copyName adds the ID where the path alone does not tell which copy is meant.
func copyName(c *history.Copy, all []history.CopyStatus) string {
	shared := slices.ContainsFunc(all, func(other history.CopyStatus) bool { return other.Copy != c && other.Path == c.Path })
	switch {
	case c.Path == "":
		return "copy " + c.ID
	case shared:
		return show.Name(c.Path) + " [" + c.ID + "]"
	}
	return show.Name(c.Path)
}

// alarms returns why all is not well, other than for a file.
func (in *invocation) alarms(s history.Status) (alarms []string) {
	stale := func(t time.Time) bool { return in.maxAge > 0 && in.began.Sub(t) > in.maxAge }
	if s.UpdateFailed {
		alarms = append(alarms, "the last update failed")
	}
	if stale(s.Updated) {
		alarms = append(alarms, "no update has ended within --max-age")
	}
	for _, c := range s.Copies {
		if c.Failed {
			alarms = append(alarms, copyName(c.Copy, s.Copies)+": its last scrub failed")
		}
		if stale(c.Finished) {
			alarms = append(alarms, copyName(c.Copy, s.Copies)+": no whole pass has ended within --max-age; if it is retired, use --forget "+c.ID)
		}
	}
	if len(s.Copies) == 0 && in.maxAge > 0 {
		alarms = append(alarms, "no copy has been scrubbed, so --max-age finds no whole pass")
	}
	return alarms
}

func (in *invocation) printStatus(s history.Status) {
	updated := "no update is on record"
	if !s.Updated.IsZero() {
		updated = "updated " + s.Updated.Local().Format(localTime)
	}
	in.PrintText(fmt.Sprintf("%s: %s, %s; %s\n", show.Name(in.operands[0]), show.Count(s.Files, "file"), console.Bytes(float64(s.Bytes)), updated))
	for _, c := range s.Copies {
		pass, next := "last whole pass "+c.Finished.Local().Format(localTime), "next"
		switch {
		case c.Finished.IsZero():
			pass, next = "no whole pass yet", "first"
		case c.Medium:
			pass += ", from the medium"
		default:
			pass += ", not from the medium for certain"
		}
		if c.Done < 1 {
			pass += "; " + percent(c.Done) + " of the " + next + " is done"
		}
		in.PrintText(copyName(c.Copy, s.Copies) + ": " + pass + "\n")
	}
	for _, p := range s.Problems {
		in.PrintText(in.findingLine(p.Finding) + " in " + copyName(p.Copy, s.Copies) + "\n")
	}
}

func (in *invocation) printStatusJSON(s history.Status) {
	o := jsonTime(console.Object(nil).Int("exit", int64(in.tally.Exit())), "updated", s.Updated).Int("files", s.Files).Int("bytes", s.Bytes).OpenArray("copies")
	for _, c := range s.Copies {
		o = o.Element().Name("path", c.Path).Text("id", c.ID).Share("done", c.Done)
		o = jsonTime(o, "last_finished", c.Finished).Bool("medium", c.Medium).Bool("failed", c.Failed).Close()
	}
	o = o.CloseArray().OpenArray("problems")
	for _, p := range s.Problems {
		o = withCause(o.Element().Name("path", p.Name).Text("status", string(p.Status)).Name("copy", cmp.Or(p.Copy.Path, p.Copy.ID)).Text("copy_id", p.Copy.ID), p.Finding).Close()
	}
	in.Print(o.CloseArray().Line())
}
