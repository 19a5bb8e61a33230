package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// An outcome is in seconds, and 0 for what did not run.
type outcome struct {
	ours, baseline, theirs float64
	peer                   string
}

func (o outcome) ratio() float64        { return o.theirs / o.ours }
func (o outcome) overBaseline() float64 { return o.baseline / o.ours }

// contest takes the commands of [programs], and then any peers.
func contest(rounds int, measure func(command) float64, commands ...command) outcome {
	times := medians(rounds, measure, commands...)
	o, firstPeer := outcome{ours: times[0]}, 1
	if baseline != "" {
		o.baseline, firstPeer = times[1], 2
	}
	for i := firstPeer; i < len(commands); i++ {
		if i == firstPeer || times[i] < o.theirs {
			o.theirs, o.peer = times[i], commands[i].label
		}
	}
	return o
}

// A race is kdigest against every peer on one job of hashing.
type race struct {
	algorithm string
	work      workload
	simd      string
	// chill empties the caches before each run. Peers then gain from more processes.
	chill func()
	// repeat multiplies the rounds, for a short job.
	repeat int
}

func (r race) ours(program string) command {
	return command{args: slices.Concat([]string{program, r.algorithm}, r.work.operands()), env: []string{"KDIGEST_SIMD=" + r.simd}, before: r.chill}
}

// tools has the likeliest winner first, so that the others can be stopped early.
func (r race) tools() [][]string {
	openssl := func(name string) []string { return []string{"openssl", "dgst", "-r", "-" + name} }
	rhash := []string{"rhash"}
	for name := range strings.SplitSeq(r.algorithm, ",") {
		rhash = append(rhash, "--"+name)
	}
	switch {
	case len(rhash) > 2:
		return [][]string{rhash}
	case r.algorithm == "blake3":
		return [][]string{{"b3sum"}}
	case r.algorithm == "xxh3":
		return [][]string{{"xxhsum", "-H3"}}
	case r.algorithm == "blake2b":
		return [][]string{openssl("blake2b512"), {"b2sum"}, rhash}
	case r.algorithm == "sha3-256":
		return [][]string{openssl(r.algorithm), rhash}
	}
	return [][]string{rhash, openssl(r.algorithm), {r.algorithm + "sum"}}
}

func (r race) xargs(tool []string, width, batch int) command {
	names, operands := `printf '%s\0' "$@"`, r.work.files
	if r.work.tree != "" {
		names, operands = `find "$1" -type f -print0`, []string{r.work.tree}
	}
	script := fmt.Sprintf("%s | xargs -0 -P%d -n%d %s", names, width, batch, strings.Join(tool, " "))
	label := strings.TrimSuffix(fmt.Sprintf("%s -P%d", tool[0], width), " -P1")
	return command{label: label, args: slices.Concat([]string{"sh", "-c", script, "sh"}, operands), before: r.chill}
}

func (r race) alone(tool []string) command {
	if r.work.tree != "" {
		return r.xargs(tool, 1, len(r.work.files))
	}
	return command{label: tool[0], args: slices.Concat(tool, r.work.files), before: r.chill}
}

func (r race) peers() (peers []command) {
	count, widths := len(r.work.files), []int{2}
	if r.chill != nil {
		widths = []int{16, 2}
	}
	for _, tool := range r.tools() {
		if count == 1 || tool[0] == "b3sum" { // which has threads of its own
			peers = append(peers, r.alone(tool))
		}
		for _, width := range widths {
			// Long batches save start-ups, and short ones share the work evenly.
			long, short := (count+width-1)/width, max(count/width/16, 1)
			if count > 1 {
				peers = append(peers, r.xargs(tool, width, long))
			}
			if short < long && !r.work.equal {
				peers = append(peers, r.xargs(tool, width, short))
			}
		}
	}
	return peers
}

// finalists tries each peer once, for as long as it has a chance, and returns the
// best two and the best time. One peer must give the digests.
func (r race) finalists(want []string) (finalists []command, best float64) {
	const hopeless, behind = 1.3, 1.15
	type entrant struct {
		command
		seconds float64
	}
	var field []entrant
	limit, agreed := hung, false
	for _, p := range r.peers() {
		if out, seconds, finished := p.try(limit); finished {
			field = append(field, entrant{p, seconds})
			limit = min(limit, time.Duration(hopeless*seconds*1e9)+50*time.Millisecond)
			agreed = agreed || slices.Equal(digests(out), want)
		}
	}
	if !agreed { // processes that share a pipe can mix their lines
		r.alone(r.tools()[0]).mustGive(want)
	}
	if len(field) == 0 {
		fail("no peer finished")
	}
	slices.SortFunc(field, func(a, b entrant) int { return cmp.Compare(a.seconds, b.seconds) })
	places := 2
	if *quick {
		places = 1
	}
	for i, e := range field {
		// One run says too little of a short job.
		if r.repeat > 1 || i < places && e.seconds < behind*field[0].seconds {
			finalists = append(finalists, e.command)
		}
	}
	return finalists, field[0].seconds
}

func (r race) run() outcome {
	commands := programs(r.ours)
	want := mustAgree(commands)
	count := *rounds * max(r.repeat, 1)
	if *withPeers {
		finalists, best := r.finalists(want)
		commands = append(commands, finalists...)
		if best > 1.5 { // long runs are steadier
			count = (count + 1) / 2
		}
	}
	return contest(count, command.time, commands...)
}
