package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kdigest/kdigest/internal/history"
)

// A modelDisk is a file system on a modelled drive.
type modelDisk struct {
	*drive
	device, at string
	unmount    func()
	stop       func()
}

func newModelDisk(fileSystem string, number int) *modelDisk {
	dir := filepath.Join(scratch, fmt.Sprint("disk-", number))
	m := &modelDisk{device: dir + "-device/drive", at: dir, unmount: func() {}}
	m.drive, m.stop = serveDrive(diskImage(fileSystem), filepath.Dir(m.device))
	return m
}

// remount leaves nothing of the file system in any cache.
func (m *modelDisk) remount() {
	m.unmount()
	m.unmount = mountImage(m.device, m.at, "ro")
	m.loadImage()
	m.takeSeeks()
}

func (m *modelDisk) close() {
	m.unmount()
	m.stop()
}

// A diskRace is kdigest against rhash, on a tree of each disk.
type diskRace struct {
	disks []*modelDisk
	trees []string
}

// A diskRun is what a command took, and what it printed.
type diskRun struct {
	seconds float64
	seeks   int
	output  string
}

func (r diskRace) run(args ...string) (run diskRun) {
	for _, d := range r.disks {
		d.remount()
	}
	start := time.Now()
	// A loop device does not pass for a hard disk.
	run.output = command{args: args, env: []string{"KDIGEST_DISK=hdd"}}.output()
	run.seconds = time.Since(start).Seconds()
	for _, d := range r.disks {
		run.seeks += d.takeSeeks()
	}
	return run
}

func (r diskRace) rhash() diskRun {
	return r.run(append([]string{"rhash", "--sha256", "-r"}, r.trees...)...)
}

func (r diskRace) hashing() (ours, theirs diskRun) {
	ours, theirs = r.run(append([]string{kdigest, "sha256", "-r"}, r.trees...)...), r.rhash()
	if want := digests(ours.output); len(want) == 0 || !slices.Equal(want, digests(theirs.output)) {
		fail("rhash gives other digests than kdigest")
	}
	return ours, theirs
}

// medians repeats a race, as a few late wake-ups of the model show in a short one.
func (r diskRace) medians(repeats int, measure func(diskRace) (ours, theirs diskRun)) (ours, theirs diskRun) {
	var all [2][]diskRun
	for range min(*rounds, repeats) {
		ours, theirs = measure(r)
		all[0], all[1] = append(all[0], ours), append(all[1], theirs)
	}
	middle := func(runs []diskRun) diskRun {
		slices.SortFunc(runs, func(a, b diskRun) int { return cmp.Compare(a.seconds, b.seconds) })
		return runs[len(runs)/2]
	}
	return middle(all[0]), middle(all[1])
}

// snapshot takes a first one.
func (r diskRace) snapshot() diskRun {
	os.Remove(snapshotOf(kdigest))
	os.RemoveAll(history.Folder(snapshotOf(kdigest)))
	return r.run(update(kdigest, r.trees[0]).args...)
}

func hardDiskTable(r *report) {
	r.heading("On the model", "kdigest", "Its seeks", "rhash", "Its seeks", "Over rhash")
	row := func(fileSystem, tree string, disks int, detail string, measure func(diskRace) (ours, theirs diskRun)) {
		name := fileSystem + ", " + tree + detail
		if !r.wants(name) {
			return
		}
		if why := whyNoImage(fileSystem); why != "" {
			log.Printf("%s: %s is skipped: %s", r.name, name, why)
			return
		}
		r.row(name, func() []string {
			var race diskRace
			for number := range disks {
				d := newModelDisk(fileSystem, number)
				defer d.close()
				race.disks, race.trees = append(race.disks, d), append(race.trees, filepath.Join(d.at, tree))
			}
			repeats := 1
			if tree == "large" {
				repeats = 3
			}
			ours, theirs := race.medians(repeats, measure)
			ratio := "**" + multiple(theirs.seconds/ours.seconds) + "**"
			return []string{duration(ours.seconds), fmt.Sprint(ours.seeks), duration(theirs.seconds), fmt.Sprint(theirs.seeks), ratio}
		})
	}
	for _, fileSystem := range []string{"ext4", "xfs", "btrfs"} {
		for _, tree := range []string{"small", "large", "aged"} {
			row(fileSystem, tree, 1, "", diskRace.hashing)
		}
	}
	row("ext4", "small", 2, ", two disks", diskRace.hashing)
	row("ext4", "large", 2, ", two disks", diskRace.hashing)

	row("ext4", "small", 1, ", `check`", func(r diskRace) (ours, theirs diskRun) {
		list := scratch + "/disk.sha256"
		check(os.WriteFile(list, []byte(r.run(kdigest, "sha256", "-r", r.trees[0]).output), 0o666))
		return r.run(kdigest, "check", list), r.run("rhash", "--sha256", "-c", list)
	})
	// rhash has no such commands, so these stand beside its hashing of the tree.
	hashed := map[string]diskRun{}
	rhashOnce := func(r diskRace) diskRun {
		if _, known := hashed[r.trees[0]]; !known {
			hashed[r.trees[0]] = r.rhash()
		}
		return hashed[r.trees[0]]
	}
	verifying := func(tree, verb string) {
		row("ext4", tree, 1, ", `"+verb+"`", func(r diskRace) (ours, theirs diskRun) {
			r.snapshot()
			return r.run(kdigest, verb, snapshotOf(kdigest), r.trees[0]), rhashOnce(r)
		})
	}
	row("ext4", "small", 1, ", first `snapshot`", func(r diskRace) (ours, theirs diskRun) { return r.snapshot(), rhashOnce(r) })
	row("ext4", "small", 1, ", `copy` to another disk", func(r diskRace) (ours, theirs diskRun) {
		defer os.RemoveAll(scratch + "/copy")
		return r.run(kdigest, "copy", r.trees[0], scratch+"/copy"), rhashOnce(r)
	})
	row("ext4", "small", 1, ", `mend` of an emptied tree from it", func(r diskRace) (ours, theirs diskRun) {
		r.snapshot()
		emptied := must(os.MkdirTemp(scratch, "emptied-"))
		defer os.RemoveAll(emptied)
		return r.run(kdigest, "mend", snapshotOf(kdigest), emptied, "--from", r.trees[0], "."), rhashOnce(r)
	})
	verifying("small", "audit")
	verifying("small", "scrub")
	verifying("large", "scrub")
}
