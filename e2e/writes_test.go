package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

// This file has copy and mend write to a healthy volume.

// A target is a volume on a drive. Commands run at home, which is elsewhere and has the sources:
// a child that waited for the drive before its exec could stop the process that serves it.
type target struct {
	*volume
	drive *drive
	home  place
}

func testWrites(t *testing.T, f fileSystem) {
	var d *drive
	v := newVolume(t, f, max(f.leastSize, 16<<20), func(outside place, medium string) (path string) {
		d, path = newDrive(outside, medium)
		return path
	})
	step := func(name string, do func(*target)) {
		t.Run(name, func(t *testing.T) {
			own := *v
			own.T = t
			defer d.set(healthy)
			do(&target{&own, d, newPlace(t)})
		})
	}
	step("copy", (*target).plainCopy)
	step("mend", (*target).plainMend)
	step("names", (*target).awkwardNames)
	step("unmounted", (*target).unmounted)
	step("power cut", (*target).powerCut)
	step("bad writes", (*target).badWrites)
	step("bad sector", (*target).badSector)
	step("full", (*target).full)
	step("unplugged", (*target).unplugged) // last, as it ruins the file system
}

// files are contents by name.
type files map[string]string

// noiseOf gives other bytes for each number. From largeFile on, a file is written and synced by itself.
func noiseOf(number, size int) string { return string(noise()[number*100_003:][:size]) }

const largeFile = 1<<20 + 5000

func (p place) writeAll(dir string, all files) {
	p.Helper()
	for name, content := range all {
		p.write(dir+"/"+name, []byte(content))
	}
}

// filesIn has partial files too.
func (p place) filesIn(dir string) files {
	p.Helper()
	all, root := files{}, p.path(dir)
	check(p, filepath.WalkDir(root, func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			var content []byte
			content, err = os.ReadFile(path)
			all[path[len(root)+1:]] = string(content)
		}
		return err
	}))
	return all
}

func (p place) holds(dir string, want files) {
	p.Helper()
	if got := p.filesIn(dir); !maps.Equal(got, want) {
		p.Errorf("%s has %q, and should have %q with the right bytes", dir, slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	}
}

// run takes any exit status.
func (p place) run(args ...string) outcome { return p.command(args...).start().wait() }

func (v *target) isFAT() bool { return strings.HasSuffix(v.name, "fat") }

// admitsCache reports whether a run has said that its proof may not have reached the medium.
func admitsCache(o outcome) bool { return strings.Contains(o.stderr, "perhaps from a cache") }

func (v *target) plainCopy() {
	card := files{"empty": "", "DCIM/100/a.jpg": noiseOf(0, 5000), "DCIM/Große Datei": noiseOf(1, largeFile),
		"locked/b": noiseOf(2, 4096), "sparse": noiseOf(3, 10)}
	v.home.writeAll("card", card)
	card["hard"], card["sparse"] = card["locked/b"], card["sparse"]+string(make([]byte, 99_990))
	check(v, errors.Join(os.Link(v.home.path("card/locked/b"), v.home.path("card/hard")), os.Truncate(v.home.path("card/sparse"), 100_000),
		os.Chmod(v.home.path("card/locked/b"), 0o444), os.Chmod(v.home.path("card/locked"), 0o555)))
	if !v.isFAT() && v.name != "smb" {
		check(v, errors.Join(os.Symlink("empty", v.home.path("card/link")), unix.Mkfifo(v.home.path("card/fifo"), 0o644)))
	}
	if o := v.home.expect(0, "kdigest", "copy", "--mhl", "card", v.path("copy")); admitsCache(o) == v.bypasses {
		v.Error(o)
	}
	v.remount("")
	for name, content := range card {
		info, err := os.Stat(v.path("copy/" + name))
		if check(v, err); v.read("copy/"+name) != content || name != "sparse" && info.ModTime().Unix() != 1e9 {
			v.Errorf("%s has other bytes, or the time %v", name, info.ModTime())
		}
	}
	if o := v.home.expect(0, "kdigest", "copy", "--mhl", "card", v.path("copy")); !strings.Contains(o.stderr, ": 0 copied") {
		v.Error(o)
	}
	back := []string{"kdigest", "copy", "--twice", v.path("copy"), "back"} // which verifies the history
	if v.name == "smb" {                                                   // where two hard links of a file cannot be open at once
		back = append(back, "--depth", "1")
	}
	v.home.expect(0, back...)
}

// plainMend has the kernel forget its inodes between the verdict and the mending.
func (v *target) plainMend() {
	good := files{"a": noiseOf(4, 5000), "d/large": noiseOf(5, largeFile), "gone/b": noiseOf(6, 100)}
	v.writeAll("tree", good)
	v.home.expect(0, "kdigest", "snapshot", v.path("tree"), "-o", "s.sum")
	bad := files{"a": noiseOf(7, 5000), "d/large": "cut short"}
	v.writeAll("tree", bad)
	check(v, os.RemoveAll(v.path("tree/gone")))
	v.remount("")
	v.home.mountCalling("usb", good, func() { os.WriteFile("/proc/sys/vm/drop_caches", []byte("2"), 0) })
	if o := v.home.expect(0, "kdigest", "mend", "s.sum", v.path("tree"), "--from", "usb", "."); strings.Count(o.stdout, "mended: ") != len(good) {
		v.Error(o)
	}
	v.remount("")
	runs, err := os.ReadDir(v.path("tree/.kdigest-replaced"))
	check(v, err)
	for name, content := range bad {
		good[".kdigest-replaced/"+runs[0].Name()+"/"+name] = content
	}
	v.holds("tree", good)
	v.home.expect(0, "kdigest", "audit", "s.sum", v.path("tree"))
}

// mountCalling serves files under their base names, and calls a function when the first is opened.
func (p place) mountCalling(dir string, all files, meanwhile func()) {
	served, once := map[string]*fuseFile{}, sync.OnceFunc(meanwhile)
	for name, content := range all {
		served[filepath.Base(name)] = &fuseFile{content: []byte(content), size: len(content), onOpen: once}
	}
	p.mount(dir, served)
}

// awkwardNames wants each file to be there under its very name, or reported; and on FAT, announced.
func (v *target) awkwardNames() {
	card := files{}
	for n, name := range []string{"A", "a", "D/x", "d/y", "É", "é", "e\u0301", "b:c", "dot", "dot.", "space ", " first", "bad\xff", "😀",
		"Longfilename.txt", "longfi~1.txt", strings.Repeat("n", 255)} {
		card[name] = fmt.Sprint("file ", n)
	}
	v.home.writeAll("card", card)
	for range 2 {
		o := v.home.run("sh", "-c", "kdigest copy card "+v.path("names")+" 2>&1")
		arrived, lacking := v.filesIn("names"), 0
		for name, content := range card {
			if got, there := arrived[name]; !there {
				lacking++
			} else if got != content {
				v.Errorf("%q holds %q", name, got)
			}
		}
		reported := strings.Count(o.stdout, "conflict: ") + strings.Count(o.stdout, "failed: ")
		announced := strings.Count(o.stdout, "it cannot hold ")
		if v.name == "vfat" {
			announced++ // for the name that the kernel has made up as another's short one
		}
		if reported != lacking || len(arrived)+lacking != len(card) || o.status != min(lacking, 1) || v.isFAT() && announced != lacking {
			v.Fatalf("%.20q arrived: %v", slices.Sorted(maps.Keys(arrived)), o)
		}
		if after := strings.LastIndex(o.stdout, "it cannot hold "); after > strings.Index(o.stdout, "conflict: ") {
			v.Error(o)
		}
	}
}

// unmounted takes the volume out of the tree of mounts once the copy has begun.
func (v *target) unmounted() {
	card := files{"one": noiseOf(8, 5000), "two": noiseOf(9, 100)}
	v.home.mountCalling("card", card, func() { unix.Unmount(v.dir, unix.MNT_DETACH) })
	o := v.home.run("kdigest", "copy", "--mhl", "card", v.dir)
	below, err := os.ReadDir(v.dir)
	v.awaitRelease()
	v.await("the mount", func() bool { return v.script(v.attach).Run() == nil })
	if check(v, err); len(below) > 0 {
		v.Errorf("under the mount point: %v", below)
	}
	if v.read("one") != card["one"] || v.read("two") != card["two"] || o.status != 2 || !strings.Contains(o.stderr, "no MHL generation") {
		v.Error(o)
	}
}
