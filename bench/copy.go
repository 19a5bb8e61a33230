package main

import (
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// copyTable has cold copies on one disk. Each command ends with its copy synced.
func copyTable(r *report) {
	r.heading("Workload", "`kdigest copy`", "The script", "`cp -a && sync`", "`rsync -a && sync`", "`rclone copy && sync`")
	scripts := []struct{ needs, text string }{
		{kdigest, `"$0" copy "$1" "$2"`},
		{"cp", `cp -a "$1" "$2" && sync && cd "$1" && "$0" sha256 -r . > "$2.list" && cd "$2" && "$0" check --cache bypass "$2.list"`},
		{"cp", `cp -a "$1" "$2" && sync`},
		{"rsync", `rsync -a "$1/" "$2" && sync`},
		{"rclone", `rclone --config /dev/null copy "$1" "$2" && sync`},
	}
	row := func(tree string, work func() workload) {
		r.row(tree+", cold", func() (cells []string) {
			w, target := work(), scratch+"/copy"
			// Earlier copies are only moved aside, as ext4 is slow to make files just after many were deleted.
			earlier := must(os.MkdirTemp(scratch, "copies"))
			defer os.RemoveAll(earlier)
			defer os.RemoveAll(target)
			prepare := func() {
				os.Rename(target, must(os.MkdirTemp(earlier, ""))+"/copy")
				unix.Sync()
				w.evict()
			}
			var commands []command
			for _, s := range scripts {
				commands = append(commands, command{label: s.needs, args: []string{"sh", "-c", s.text, kdigest, tree, target}, before: prepare})
			}
			times := medians(*rounds, timeIfInstalled, commands...)
			cells = []string{duration(times[0])}
			for _, theirs := range times[1:] {
				cells = append(cells, duration(theirs)+" ("+multiple(theirs/times[0])+")")
			}
			return cells
		})
	}
	row("images", images)
	row("small", small)
}

func timeIfInstalled(c command) float64 {
	if _, err := exec.LookPath(c.label); err != nil {
		return 0
	}
	return c.time()
}

// copyMemoryRow has no figure for a baseline, which may not have the command.
func copyMemoryRow(r *report) {
	r.row("`copy` of 1,000,000 tiny files", func() []string {
		target := scratch + "/copy"
		defer os.RemoveAll(target)
		command{args: []string{"time", "-o", scratch + "/peak", "-f", "%M", kdigest, "copy", tiny(1_000_000).tree, target}}.try(10 * hung)
		return withBaseline([]string{peak()}, "-")
	})
}
