package main

import (
	"os"
	"path/filepath"
	"strings"
)

// manyFilesTable sets two jobs that keep every name in memory beside their like that do not.
func manyFilesTable(r *report) {
	r.heading("Job", "Time", "Beside", "Its time", "Ratio")
	r.row("small, `check -r` with a list in each folder", listInEachFolder)
	r.row("An update after 1,000,000 files have moved, CPU time", allMoved)
}

func listInEachFolder() []string {
	tree, whole := smallFiles("small-listed", 50_000).tree, scratch+"/whole.sha256"
	lines := command{args: []string{kdigest, "sha256", "-r", tree, "--exclude", "SHA256SUMS"}}.output()
	check(os.WriteFile(whole, []byte(lines), 0o666))
	lists := map[string]string{}
	for line := range strings.Lines(lines) {
		sum, name, _ := strings.Cut(line, "  ")
		dir, base := filepath.Split(name)
		lists[dir] += sum + "  " + base
	}
	for dir, list := range lists {
		check(os.WriteFile(dir+"SHA256SUMS", []byte(list), 0o666))
	}
	t := medians(2**rounds, command.time, command{args: []string{kdigest, "check", "-r", tree}}, command{args: []string{kdigest, "check", whole}})
	return []string{duration(t[0]), "`check` of one list", duration(t[1]), multiple(t[1]/t[0]) + " of its speed"}
}

// allMoved records the tree through a link, and so under other names, which leaves the
// workload as it is. The idle update comes after each move.
func allMoved() []string {
	tree, linked := tiny(million).tree, must(os.MkdirTemp(scratch, "linked-"))
	check(os.Symlink(must(filepath.Abs(tree)), linked+"/before"))
	first, moved := firstSnapshot(kdigest, linked), update(kdigest, tree)
	first.args = append(first.args, "-L")
	moved.before = func() { first.time() }
	t := medians(min(*rounds, 3), command.cpuTime, moved, update(kdigest, tree))
	return []string{duration(t[0]), "An idle update", duration(t[1]), multiple(t[0]/t[1]) + " times its cost"}
}

// cpuTime is [command.time] for what all threads spend, in user space and the kernel.
func (c command) cpuTime() float64 {
	cmd, _, cancel := c.prepare(hung)
	defer cancel()
	c.check(cmd.Run())
	return (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
}
