package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/internal/walk"
)

// This file gives a status in Prometheus's text format, version 0.0.4.

// label takes any bytes, and escapes those that are not text as messages do.
func label(name, value string) string {
	return name + `="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(show.Escape(value)) + `"`
}

func seconds(t time.Time) float64 { return float64(max(t.Unix(), 0)) }

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// printMetrics takes no status if that could not be read.
func (in *invocation) printMetrics(s *history.Status, exit int) {
	snapshot := label("snapshot", walk.Canonical(in.operands[0]))
	var metric string
	gauge := func(name, help string) {
		metric = "kdigest_" + name
		in.PrintText(fmt.Sprintf("# HELP %s %s\n# TYPE %[1]s gauge\n", metric, help))
	}
	sample := func(value float64, labels ...string) {
		in.PrintText(fmt.Sprintf("%s{%s} %s\n", metric, strings.Join(append([]string{snapshot}, labels...), ","), strconv.FormatFloat(value, 'f', -1, 64)))
	}
	gauge("status", "The exit status of kdigest status: 0 if all is well.")
	if sample(float64(exit)); s == nil {
		return
	}
	gauge("files", "Files in the snapshot.")
	sample(float64(s.Files))
	gauge("size_bytes", "Their total size.")
	sample(float64(s.Bytes))
	gauge("last_update_timestamp_seconds", "When the last update ended, or 0.")
	sample(seconds(s.Updated))
	gauge("last_update_failed", "Whether the last update failed.")
	sample(oneIf(s.UpdateFailed))
	problems := map[compare.Status]int{}
	for _, p := range s.Problems {
		problems[p.Status]++
	}
	gauge("problems", "Files with a known problem, in all copies.")
	for _, status := range [...]compare.Status{compare.Corrupt, compare.Suspect, compare.Missing, compare.Unreadable} {
		sample(float64(problems[status]), label("status", string(status)))
	}
	if len(s.Copies) == 0 {
		return
	}
	eachCopy := func(name, help string, value func(history.CopyStatus) float64) {
		gauge(name, help)
		for _, c := range s.Copies {
			sample(value(c), label("copy", c.Path), label("id", c.ID))
		}
	}
	eachCopy("pass_done_ratio", "How much of the copy's current pass is done.", func(c history.CopyStatus) float64 { return c.Done })
	eachCopy("last_pass_timestamp_seconds", "When the copy's last whole pass ended, or 0.", func(c history.CopyStatus) float64 { return seconds(c.Finished) })
	eachCopy("last_pass_medium", "Whether that pass reached the medium for certain.", func(c history.CopyStatus) float64 { return oneIf(c.Medium) })
	eachCopy("last_scrub_failed", "Whether the copy's last scrub failed.", func(c history.CopyStatus) float64 { return oneIf(c.Failed) })
}
