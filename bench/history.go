package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/manifest"
)

const (
	nights, changesANight = 3650, 100
	million               = 1_000_000
)

func historyTable(r *report) {
	r.heading("At a million files", "Measured")
	row := func(name string, measure func(w workload) string) {
		r.row(name, func() []string { return []string{measure(tiny(million))} })
	}
	row("An idle update", func(w workload) string {
		o := contest(*rounds, command.time, programs(func(program string) command {
			firstSnapshot(program, w.tree).time()
			return update(program, w.tree)
		})...)
		return o.noting(duration(o.ours))
	})
	row("What it writes", func(w workload) string {
		firstSnapshot(kdigest, w.tree).time()
		// A shell's counts include those of its children.
		c := command{args: append([]string{"sh", "-c", `"$@" --quiet && cat /proc/$$/io`, "sh"}, update(kdigest, w.tree).args...)}
		return regexp.MustCompile(`wchar: (\d+)`).FindStringSubmatch(c.output())[1] + " bytes"
	})
	row("After ten years: history for each change; the time that it adds to an update of one file, to `status` and to `log PATH`", afterTenYears)
	row("`scrub --for 1s` with 400,000 files known to be missing", muchMissing)
}

// afterTenYears sets a snapshot with a long history beside the same with none.
func afterTenYears(w workload) string {
	firstSnapshot(kdigest, w.tree).time()
	fresh, aged, added := snapshotOf(kdigest), scratch+"/aged", w.tree+"/added"
	check(os.WriteFile(aged, must(os.ReadFile(fresh)), 0o666))
	size := writeNights(aged, w)
	defer os.Remove(added)
	jobs := func(snapshot string) []command {
		return []command{
			{args: []string{kdigest, "snapshot", w.tree, "-o", snapshot}, before: func() { check(os.WriteFile(added, []byte(time.Now().String()), 0o666)) }},
			{args: []string{kdigest, "status", snapshot}},
			{args: []string{kdigest, "log", snapshot, must(filepath.Rel(w.tree, w.files[0]))}},
		}
	}
	t := medians(*rounds, command.time, append(jobs(fresh), jobs(aged)...)...)
	return fmt.Sprintf("%d bytes; %.2f s, %.2f s and %.2f s", size/(nights*changesANight), t[3]-t[0], t[4]-t[1], t[5]-t[2])
}

// writeNights gives a snapshot the generations that updates would have, and returns their size.
func writeNights(snapshot string, w workload) (size int64) {
	h, head := must(history.Open(snapshot)), history.Head{Seal: history.Seal(snapshot), Algorithm: "sha256"}
	entry := func(file, night int) *compare.Item {
		sum := sha256.Sum256([]byte(strconv.Itoa(night*million + file)))
		return &compare.Item{Entry: manifest.Entry{
			Name: must(filepath.Rel(w.tree, w.files[file])), Size: 5_000_000, ModTime: time.Unix(1.4e9+86400*int64(night), int64(file)),
			Algorithms: compare.Algorithms{digest.Builtin("sha256")}, Digests: [][]byte{sum[:]},
		}}
	}
	check(h.First(head, million, time.Now()))
	for night := range nights {
		next := must(h.Next())
		for n := range changesANight {
			file := n*(million/changesANight) + night%1000
			next.Add(entry(file, night), entry(file, night+1), false, "")
		}
		check(next.Commit(head, time.Now()))
		h.Tidy()
	}
	for _, name := range must(filepath.Glob(history.Folder(snapshot) + "/*")) {
		size += must(os.Stat(name)).Size()
	}
	return size
}

// muchMissing scrubs a copy that has links to three fifths of the folders.
func muchMissing(w workload) string {
	firstSnapshot(kdigest, w.tree).time()
	part := scratch + "/part"
	check(os.Mkdir(part, 0o777))
	for _, folder := range must(filepath.Glob(must(filepath.Abs(w.tree)) + "/*"))[400:] {
		check(os.Symlink(folder, part+"/"+filepath.Base(folder)))
	}
	failing := func(args ...string) command {
		return command{args: append([]string{"sh", "-c", `"$@"; test $? = 1`, "sh"}, args...)}
	}
	failing(kdigest, "scrub", "--cache", "keep", snapshotOf(kdigest), part).time()
	seconds := medians(*rounds, command.time, failing("time", "-q", "-o", scratch+"/peak", "-f", "%M", kdigest, "scrub", "--for", "1s", snapshotOf(kdigest), part))[0]
	return fmt.Sprintf("%s and %s MiB", duration(seconds), peak())
}
