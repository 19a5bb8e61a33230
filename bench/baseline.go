package main

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// baseline is the program of the commit that -against names, or "" without that option.
var baseline string

func buildBaseline(commit string) string {
	source := strings.TrimSpace(command{args: []string{"scripts/release-source", commit}}.output())
	if _, err := os.Stat(source + "/kdigest"); err != nil {
		command{args: []string{"make", "-C", source, "kdigest", "COMMIT=" + commit}}.try(time.Hour)
	}
	return source + "/kdigest"
}

// programs returns a command for kdigest, and the same for the baseline if there is one.
func programs(job func(program string) command) []command {
	if baseline == "" {
		return []command{job(kdigest)}
	}
	return []command{job(kdigest), job(baseline)}
}

// mustAgree returns the digests that the first command gives, as the others must too.
func mustAgree(commands []command) []string {
	want := digests(commands[0].output())
	for _, c := range commands[1:] {
		c.mustGive(want)
	}
	return want
}

// withBaseline adds the baseline's cell to a row or a heading, if there is one.
func withBaseline(cells []string, cell string) []string {
	if baseline == "" {
		return cells
	}
	return append(cells, cell)
}

// noting adds to a cell kdigest's speed over the baseline's, if there is one.
func (o outcome) noting(cell string) string {
	if baseline == "" {
		return cell
	}
	return fmt.Sprintf("%s (%s)", cell, multiple(o.overBaseline()))
}
