package e2e

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// This file has copy and mend write to a drive that fails.

// marked returns content that a drive's fault strikes near its end. A refusal strikes each page,
// as a loop device takes a write that has succeeded in part for a whole one.
func marked(f fault, number, size int) string {
	content := []byte(noiseOf(number, size))
	for at := (size - 4096) &^ 4095; at >= 0; at -= 4096 {
		if copy(content[at:], faultMark); f != refuses {
			break
		}
	}
	return string(content)
}

// badWrites lets a run pass only where the medium cannot be reached, and only if it says so. An
// error, which shows at the sync, must fail it everywhere.
func (v *target) badWrites() {
	for n, f := range []fault{corrupts, drops, refuses} {
		dir := string(f)
		card := files{"small": marked(f, 10+n, 20_000), "large": marked(f, 20+n, largeFile)}
		if v.name == "ntfs-3g" && f == refuses { // which tells whichever file is synced first
			delete(card, "large")
		}
		v.home.writeAll(dir, card)
		v.home.expect(0, "kdigest", "snapshot", dir, "-o", dir+".sum")
		old := files{"small": "old"}
		v.writeAll(dir+"/tree", old)
		passes := func(o outcome) bool { return o.status == 0 && admitsCache(o) && !v.bypasses && f != refuses }

		v.drive.set(f)
		o := v.home.run("kdigest", "copy", dir, v.path(dir+"/copy"), dir+".other")
		if v.home.holds(dir+".other", card); v.drive.set(f) == 0 {
			v.Errorf("the drive never %s: %v", f, o)
		}
		if !passes(o) {
			if v.holds(dir+"/copy", files{}); o.status != 1 || strings.Count(o.stdout, "failed: ") != len(card) {
				v.Errorf("the drive %s: %v", f, o)
			}
		}
		if o = v.home.run("kdigest", "mend", dir+".sum", v.path(dir+"/tree"), "--from", dir, "small"); !passes(o) {
			if v.holds(dir+"/tree", old); o.status != 1 || !strings.HasPrefix(o.stdout, "unmended: small") {
				v.Errorf("the drive %s: %v", f, o)
			}
		}
		v.drive.set(healthy)
		v.remount("")
		check(v, os.RemoveAll(v.path(dir)))
	}
}

// badSector mends a file from a copy that has one, and whose next pages it needs.
func (v *target) badSector() {
	const size = 512 << 10
	good := []byte(noiseOf(30, size))
	copy(good[size/2:], faultMark)
	v.home.write("tree/a", good)
	v.home.expect(0, "kdigest", "snapshot", "tree", "-o", "s.sum")
	v.drive.set(decays)
	v.write("decayed/a", good)
	v.remount("")
	v.drive.set(healthy)
	defer os.RemoveAll(v.path("decayed"))
	if _, err := os.ReadFile(v.path("decayed/a")); err == nil {
		v.Fatal("the copy can be read")
	}
	v.home.write("tree/a", []byte(string(good[:size/2+4096])+noiseOf(31, 4096)+string(good[size/2+8192:])))
	if o := v.home.expect(0, "kdigest", "mend", "s.sum", "tree", "--from", v.path("decayed"), "a"); v.home.read("tree/a") != string(good) {
		v.Error(o)
	}
}

// fill leaves about so much room, until the file that it returns is removed.
func (v *target) fill(room int) (filler string) {
	dir := v.dir
	if v.serve != nil {
		dir = v.device
	}
	check(v, os.WriteFile(dir+"/room", noise()[:room], 0o600))
	unix.Sync()
	f, err := os.Create(dir + "/filler")
	check(v, err)
	defer f.Close()
	var size int64
	for step := int64(64 << 20); step >= 64<<10; step /= 4 {
		for unix.Fallocate(int(f.Fd()), 0, size, step) == nil {
			size += step
		}
	}
	for err == nil { // where there is no fallocate
		_, err = f.WriteAt(noise()[:256<<10], size)
		size += 256 << 10
	}
	check(v, os.Remove(dir+"/room"))
	unix.Sync()
	return f.Name()
}

func (v *target) full() {
	card := files{"large": noiseOf(40, 3<<20)}
	v.home.writeAll("card", card)
	v.home.expect(0, "kdigest", "snapshot", "card", "-o", "s.sum")
	old := files{"large": "old"}
	v.writeAll("cramped", old)
	filler := v.fill(256 << 10)
	defer os.Remove(filler)

	o := v.home.expect(1, "kdigest", "copy", "card", v.path("full"), "other")
	if !strings.Contains(o.stdout, "full/large (No space") || !strings.Contains(o.stderr, "INCOMPLETE") {
		v.Error(o)
	}
	v.holds("full", files{})
	v.home.holds("other", card)
	if o := v.home.expect(1, "kdigest", "mend", "s.sum", v.path("cramped"), "--from", "card", "."); !strings.Contains(o.stdout, "No space") {
		v.Error(o)
	}
	v.holds("cramped", old)

	check(v, os.Remove(filler))
	v.remount("")
	v.home.expect(0, "kdigest", "copy", "card", v.path("full"))
	v.holds("full", card)
}

func (v *target) unplugged() {
	card := files{"one": noiseOf(50, 20_000), "two": noiseOf(51, largeFile)}
	v.home.mountCalling("card", card, func() { v.drive.set(isGone) })
	o := v.home.expect(1, "kdigest", "copy", "--all", "card", v.path("unplugged"), "other")
	if v.home.holds("other", card); strings.Contains(o.stdout, "copied: "+v.dir) {
		v.Error(o)
	}
}
