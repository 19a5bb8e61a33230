package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// A command is one way of doing a job.
type command struct {
	label    string
	args     []string
	env      []string
	before   func() // not timed
	parallel bool   // its lines may be mixed up
}

func (c command) prepare() *exec.Cmd {
	cmd := exec.Command(c.args[0], c.args[1:]...)
	check(cmd.Err)
	if cmd.Env = append(os.Environ(), c.env...); c.before != nil {
		c.before()
	}
	return cmd
}

func (c command) output() string {
	out, err := c.prepare().Output()
	if err != nil {
		log.Fatalf("%.200s: %v", strings.Join(c.args, " "), err)
	}
	return string(out)
}

// time runs the command with its output thrown away.
func (c command) time() float64 {
	cmd := c.prepare()
	start := time.Now()
	if err := cmd.Run(); err != nil {
		log.Fatalf("%.200s: %v", strings.Join(c.args, " "), err)
	}
	return time.Since(start).Seconds()
}

// medians runs the commands in turn, so that all meet the same noise.
func medians(rounds int, commands ...command) []float64 {
	times := make([][]float64, len(commands))
	for range rounds {
		for i, c := range commands {
			times[i] = append(times[i], c.time())
		}
	}
	result := make([]float64, len(commands))
	for i, t := range times {
		slices.Sort(t)
		result[i] = t[len(t)/2]
	}
	return result
}

// A race is kdigest against every peer on one job.
type race struct {
	algorithm string
	work      workload
	cold      bool
	simd      string
}

type outcome struct {
	ours, theirs float64 // seconds
	peer         string
}

func (o outcome) ratio() float64 { return o.theirs / o.ours }

func (r race) ours() command {
	return command{args: slices.Concat([]string{*kdigest, r.algorithm}, r.work.operands()), env: []string{"KDIGEST_SIMD=" + r.simd}}
}

func (r race) peers() (peers []command) {
	tools := [][]string{{r.algorithm + "sum"}, {"openssl", "dgst", "-r", "-" + r.algorithm}, {"rhash", "--" + r.algorithm}}
	if r.algorithm == "blake3" {
		tools = [][]string{{"b3sum"}}
	}
	files, widths := r.work.files, []int{2}
	if r.cold {
		widths = append(widths, 16)
	}
	for _, tool := range tools {
		xargs := func(width, batch int) {
			names, operands := `printf '%s\0' "$@"`, files
			if r.work.tree != "" {
				names, operands = `find "$1" -type f -print0`, []string{r.work.tree}
			}
			script := fmt.Sprintf("%s | xargs -0 -P%d -n%d %s", names, width, batch, strings.Join(tool, " "))
			label := strings.TrimSuffix(fmt.Sprintf("%s -P%d", tool[0], width), " -P1")
			peers = append(peers, command{label: label, args: slices.Concat([]string{"sh", "-c", script, "sh"}, operands), parallel: width > 1})
		}
		if r.work.tree == "" || tool[0] == "rhash" {
			peers = append(peers, command{label: tool[0], args: slices.Concat(tool, r.work.operands())})
		} else {
			xargs(1, len(files))
		}
		for _, width := range widths {
			// Long batches save start-ups, and short ones share the work evenly.
			for _, batch := range slices.Compact([]int{(len(files) + width - 1) / width, max(len(files)/width/16, 1)}) {
				if len(files) > 1 {
					xargs(width, batch)
				}
			}
		}
	}
	return peers
}

// digests returns the command's lines, sorted and in one style, and how long it took.
func (c command) digests() (lines []string, seconds float64) {
	if c.before != nil {
		c.before()
		c.before = nil
	}
	start := time.Now()
	out := c.output()
	seconds = time.Since(start).Seconds()
	return slices.Sorted(strings.Lines(strings.ReplaceAll(out, " *", "  "))), seconds
}

func mustAgree(want, got []string, c command) {
	if len(want) == 0 || !slices.Equal(got, want) {
		log.Fatalf("%.100s gives other digests than kdigest", strings.Join(c.args, " "))
	}
}

// run tries every peer once, and then times those in the lead, three at most,
// in turn with kdigest.
func (r race) run() outcome {
	ours, peers := r.ours(), r.peers()
	want, _ := ours.digests()
	type entrant struct {
		command
		seconds float64
	}
	if r.cold {
		ours.before = r.work.evict
	}
	var field []entrant
	for _, p := range peers {
		p.before = ours.before
		got, seconds := p.digests()
		if !p.parallel {
			mustAgree(want, got, p)
		}
		field = append(field, entrant{p, seconds})
	}
	slices.SortFunc(field, func(a, b entrant) int { return cmp.Compare(a.seconds, b.seconds) })
	finalists := []command{ours}
	for _, e := range field[:min(3, len(field))] {
		if e.seconds < 1.5*field[0].seconds {
			finalists = append(finalists, e.command)
		}
	}
	times := medians(*rounds, finalists...)
	best := slices.Index(times[1:], slices.Min(times[1:])) + 1
	return outcome{times[0], times[best], finalists[best].label}
}
