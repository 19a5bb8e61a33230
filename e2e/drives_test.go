package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// history keeps one on the volume, through enough nights for its files to be merged.
func (v *volume) history() {
	update := []string{"kdigest", "snapshot", "diary", "-o", "diary.sum"}
	v.write("diary/old", []byte("old"))
	for night := range 20 {
		v.write(fmt.Sprint("diary/", night), []byte(fmt.Sprint(night)))
		v.expect(0, update...)
	}
	check(v, os.Truncate(v.path("diary/old"), 0))
	v.expect(1, update...)
	v.leavesOnly("diary.sum")
	if o := v.expect(1, "kdigest", "status", "diary.sum"); !strings.Contains(o.stdout, "suspect: old") {
		v.Error(o)
	}
	v.expect(0, append(update, "--accept", "old", "--forget-before", "3")...)
	if o := v.expect(1, "kdigest", "check", "--as-of", "3", "-C", "diary", "diary.sum"); o.stdout != "0: OK\n1: OK\n2: OK\nold: FAILED\n" {
		v.Error(o)
	}
}

// anotherDrive puts a new file system where the volume's is, at the same device,
// until undo is called.
func (v *volume) anotherDrive() (undo func()) {
	medium := v.medium + "2"
	check(v, os.WriteFile(medium, nil, 0o600))
	check(v, os.Truncate(medium, mediumSize))
	swap := func(change func()) {
		v.await("the unmount", func() bool { return unix.Unmount(v.dir, 0) == nil })
		change()
		v.await("the mount", func() bool { return v.script(v.attach).Run() == nil })
	}
	swap(func() { v.plugIn(medium); v.sh(v.format) })
	return func() { swap(func() { v.plugIn(v.medium) }); os.Remove(medium) }
}

// drives scrubs one copy at two mount points, and then two that take turns at one.
func (v *volume) drives() {
	home := newPlace(v.T)
	plant := func(p place) {
		for _, name := range []string{"a", "b", "c"} {
			p.write("library/"+name, []byte(name))
			check(v, os.Chtimes(p.path("library/"+name), time.Time{}, time.Unix(1e9, 0)))
		}
	}
	expectCopies := func(want int, when string) {
		v.Helper()
		var status struct{ Copies []struct{ Path string } }
		check(v, json.Unmarshal([]byte(home.command("kdigest", "status", "--json", "s.sum").start().wait().stdout), &status))
		if len(status.Copies) != want {
			v.Errorf("%s, the copies are %v", when, status.Copies)
		}
	}
	plant(home)
	plant(v.place)
	home.expect(0, "kdigest", "snapshot", "library", "-o", "s.sum")
	v.write("library/b", []byte("B"))
	check(v, os.Chtimes(v.path("library/b"), time.Time{}, time.Unix(1e9, 0)))
	v.remount("")
	home.expect(1, "kdigest", "scrub", "s.sum", v.path("library"))

	elsewhere := *v
	elsewhere.dir = home.path("elsewhere")
	check(v, os.Mkdir(elsewhere.dir, 0o755))
	v.await("the unmount", func() bool { return unix.Unmount(v.dir, 0) == nil })
	v.await("the mount", func() bool { return elsewhere.script(v.attach).Run() == nil })
	home.expect(1, "kdigest", "scrub", "s.sum", "elsewhere/library")
	check(v, os.Mkdir(home.path("bound"), 0o755))
	check(v, unix.Mount(elsewhere.path("library"), home.path("bound"), "", unix.MS_BIND, ""))
	home.expect(1, "kdigest", "scrub", "s.sum", "bound")
	check(v, unix.Unmount(home.path("bound"), 0))
	v.await("the unmount", func() bool { return unix.Unmount(elsewhere.dir, 0) == nil })
	v.await("the mount", func() bool { return v.script(v.attach).Run() == nil })
	expectCopies(1, "after other mount points")

	if v.serve != nil { // another folder stands for another export
		plant(place{v.T, v.path("second")})
		home.expect(0, "kdigest", "scrub", "s.sum", v.path("second/library"))
	} else {
		undo := v.anotherDrive()
		plant(v.place)
		home.expect(0, "kdigest", "scrub", "s.sum", v.path("library"))
		undo()
	}
	expectCopies(2, "after another drive")
	if o := home.expect(1, "kdigest", "status", "s.sum"); strings.Count(o.stdout, "corrupt: b") != 1 {
		v.Error(o)
	}
	home.expect(1, "kdigest", "scrub", "s.sum", v.path("library"))
	expectCopies(2, "with the first drive back")
}
