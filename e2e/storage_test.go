package e2e

import (
	"bytes"
	"crypto/md5"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// TestStorage changes the machine as it likes, so it runs only in its own guest.
func TestStorage(t *testing.T) {
	if os.Getenv("KDIGEST_TEST_GUEST") != "storage" {
		t.Skip("make test-storage runs this in a guest")
	}
	for _, f := range fileSystems {
		t.Run(f.name, func(t *testing.T) {
			v := newVolume(t, f, mediumSize, nil)
			step := func(name string, do func(*volume)) {
				t.Run(name, func(t *testing.T) {
					own := *v
					own.T = t
					do(&own)
				})
			}
			step("lists", (*volume).lists)
			step("snapshots", (*volume).snapshots)
			step("metadata", (*volume).metadata)
			step("resuming", (*volume).resuming)
			step("parts", (*volume).parts)
			for _, name := range slices.Sorted(maps.Keys(f.more)) {
				step(name, f.more[name])
			}
			step("history", (*volume).history)
			step("scrub", (*volume).scrub)
			step("drives", (*volume).drives)
			step("damage", (*volume).damage) // last, as it may ruin the file system
		})
		t.Run(f.name+"-writes", func(t *testing.T) { testWrites(t, f) })
	}
	t.Run("machine", func(t *testing.T) {
		t.Run("no medium", noMedium)
		t.Run("hardened service", hardenedService)
	})
}

// plantSizes writes a tree, and returns its MD5 list.
func (p place) plantSizes(tree string) (list string) {
	for i, size := range []int{0, 100, 4096, 300_001} {
		name, content := fmt.Sprintf("%s/%c", tree, 'a'+i), noise()[i<<20:][:size]
		if i == 3 {
			name = tree + "/sub/d"
		}
		p.write(name, content)
		list += fmt.Sprintf("%x  %s\n", md5.Sum(content), name)
	}
	return list
}

// holdOpen is a reader, such as a pager, that has a file open while it is replaced.
func (v *volume) holdOpen(name string, meanwhile func()) {
	f, err := os.Open(v.path(name))
	check(v, err)
	defer f.Close()
	meanwhile()
}

// leavesOnly checks the names that begin as one does, as the medium has them, but for its history.
func (v *volume) leavesOnly(name string) {
	v.Helper()
	v.remount("")
	names, _ := filepath.Glob(v.path(name + "*"))
	inHistory, _ := filepath.Glob(v.path(name + ".kdigest/*"))
	names = slices.DeleteFunc(append(names, inHistory...), regexp.MustCompile(`\.kdigest(/(facts|generations)-[0-9a-f-]+)?$`).MatchString)
	if !slices.Equal(names, []string{v.path(name)}) {
		v.Errorf("want only %s, got %q", name, names)
	}
}

func (v *volume) lists() {
	want := v.plantSizes("listed")
	for _, options := range []string{"--io sync", "--io uring", "--cache drop", "--cache bypass"} {
		if o := v.expect(0, strings.Fields("kdigest md5 -r listed "+options)...); o.stdout != want {
			v.Errorf("%s: %v", options, o)
		}
	}
	v.expect(0, "kdigest", "md5", "listed/a", "-o", "SUMS")
	os.Chmod(v.path("SUMS"), 0o640)
	before := v.sh("stat -c '%a %u %g' $mount/SUMS")
	v.holdOpen("SUMS", func() { v.expect(0, "kdigest", "md5", "-r", "listed", "-o", "SUMS") })
	v.leavesOnly("SUMS")
	if after := v.sh("stat -c '%a %u %g' $mount/SUMS"); v.read("SUMS") != want || after != before {
		v.Errorf("the list is %q, and its access went from %s to %s", v.read("SUMS"), before, after)
	}
	v.expect(0, "kdigest", "check", "SUMS")
	v.write("listed/b", noise()[:100])
	if o := v.expect(1, "kdigest", "check", "--quiet", "SUMS"); o.stdout != "listed/b: FAILED\n" {
		v.Error(o)
	}
}

func (v *volume) snapshots() {
	v.plantSizes("photos")
	snapshot := []string{"kdigest", "snapshot", "photos", "-o", "photos.sum"}
	v.expect(0, snapshot...)
	v.write("photos/e", []byte("added"))
	v.expect(0, snapshot...)
	v.write("photos/b", []byte("edited"))
	check(v, os.Chtimes(v.path("photos/b"), time.Time{}, time.Unix(1.1e9, 0)))
	v.holdOpen("photos.sum", func() { v.expect(0, snapshot...) })
	v.leavesOnly("photos.sum")
	if o := v.expect(0, "kdigest", "audit", "photos.sum", "photos"); o.stdout != "" || !strings.Contains(v.read("photos.sum"), "  e\n") {
		v.Error(o, v.read("photos.sum"))
	}
	v.write("photos/c", noise()[:4096])
	check(v, os.Remove(v.path("photos/e")))
	if o := v.expect(1, "kdigest", "audit", "photos.sum", "photos"); o.stdout != "corrupt: c\nmissing: e\n" {
		v.Error(o)
	}
}

// parts runs the commands that read from the middle of a file, or hash more than its bytes.
func (v *volume) parts() {
	local, content := newPlace(v.T), noise()[3<<20:][:300_001]
	members := local.plantArchives("packed")
	tree := local.expect(0, "kdigest", "tree", "packed").stdout
	v.plantSizes("packed")
	v.write("whole", content)
	for _, name := range archiveNames {
		v.write(name, []byte(local.read(name)))
	}
	v.remount(v.plainModes)
	defer v.remount("")
	for command, want := range map[string]string{
		"md5 --members " + strings.Join(archiveNames, " "):    strings.Repeat(members, len(archiveNames)),
		"audit -a md5 --strip-prefix packed packed a.tar":     "",
		"md5 --offset 4097 --length 200000 --limit 50M whole": fmt.Sprintf("%x  whole\n", md5.Sum(content[4097:][:200_000])),
		"s3-etag --part-size 100001 whole":                    "# part size 100001\n" + multipartETag(content, 100_001) + "  whole\n",
		"tree packed":                                         tree,
	} {
		for _, cache := range []string{"drop", "bypass", "keep"} {
			if o := v.expect(0, strings.Fields("kdigest "+command+" --cache "+cache)...); o.stdout != want {
				v.Errorf("%s --cache %s: %v", command, cache, o)
			}
		}
	}
}

// resuming has a new mount between the runs, as after a reboot.
func (v *volume) resuming() {
	v.plantSizes("long")
	v.write("long/z", nil)
	endless := newPlace(v.T)
	endless.write("z", nil)
	check(v, os.Truncate(endless.path("z"), 1<<40))
	v.remount("")
	check(v, unix.Mount(endless.path("z"), v.path("long/z"), "", unix.MS_BIND, ""))
	defer unix.Unmount(v.path("long/z"), unix.MNT_DETACH)

	snapshot := []string{"kdigest", "snapshot", "long", "-o", "long.sum"}
	first := v.command(snapshot...).start()
	const header, record = 83, 54
	v.await("the journal", func() bool {
		info, err := os.Stat(v.path("long.sum.kdigest/journal"))
		return err == nil && info.Size() >= header+4*record
	})
	if o := v.expect(2, snapshot...); !strings.Contains(o.stderr, "another kdigest") {
		v.Error(o)
	}
	first.Process.Kill()
	first.wait()
	check(v, unix.Unmount(v.path("long/z"), unix.MNT_DETACH))
	v.remount("")
	if o := v.expect(0, snapshot...); !strings.Contains(o.stderr, "resumed: 4 files") {
		v.Error(o)
	}
	v.leavesOnly("long.sum")
	v.expect(0, "kdigest", "audit", "long.sum", "long")
}

// damage changes a byte on the medium while the good one is cached.
func (v *volume) damage() {
	large := slices.Clone(noise()[5<<20:][:1<<20])
	for at := 0; at < len(large); at += 4096 {
		clear(large[at+2048:][:2048]) // so that it can be compressed
	}
	small := noise()[7<<20:][:200] // which some file systems keep among their metadata
	v.write("large", large)
	v.write("small", small)
	v.remount("")
	verify := func(name string, content []byte, cache string) (found, warned bool) {
		o := v.command("kdigest", "check", "--cache", cache, "--expect", fmt.Sprintf("md5:%x", md5.Sum(content)), name).start().wait()
		if o.status != 0 && o.status != 1 {
			v.Fatal(o)
		}
		return o.status == 1, strings.Contains(o.stderr, "medium")
	}
	bypass := func(name string, content, mark []byte, mustFind bool) {
		if v.read(name) != string(content) {
			v.Fatalf("%s is wrong before any damage", name)
		}
		v.overwrite(mark, 0, []byte{^mark[0]})
		for _, cache := range []string{"keep", "drop"} {
			verify(name, content, cache) // may go either way
		}
		if v.read(name) != string(content) {
			v.Errorf("--cache keep or drop took %s out of the cache", name)
		}
		found, warned := verify(name, content, "bypass")
		v.Logf("%s, %s file, --cache bypass: found %t, warned %t", v.name, name, found, warned)
		if !found && !warned || mustFind && (!found || warned) {
			v.Fail()
		}
	}

	bypass("large", large, large[400<<10:][100:124], v.bypasses)
	if v.serve != nil {
		v.evictOnServer()
		if found, _ := verify("large", large, "bypass"); !found {
			v.Error("--cache bypass does not even reach the file system below")
		}
	}
	for _, cache := range []string{"keep", "drop", "bypass"} {
		v.remount("")
		if found, _ := verify("large", large, cache); !found {
			v.Errorf("--cache %s misses damage that is not hidden", cache)
		}
	}
	bypass("small", small, small[:24], false)
}

// On exFAT a file's bytes past its ValidDataLength are zeros, whatever the medium
// holds there. Linux clears them, but other systems need not.
func (v *volume) undefinedTail() {
	content := slices.Concat(noise()[8<<20:][:24], make([]byte, 100_000))
	v.write("grown", slices.Concat(content[:24], []byte("cut off")))
	v.write("other", nil)
	unix.Sync()
	check(v, os.Truncate(v.path("grown"), 24))
	check(v, os.Truncate(v.path("grown"), int64(len(content))))
	v.remount("")
	v.overwrite(content[:24], 100, []byte("left over"))
	v.remount("")
	content = []byte(v.read("grown")) // before Linux 6.8, these bytes are all valid
	for _, options := range []string{"--cache keep", "--cache drop", "--cache bypass", "--cache bypass --io sync"} {
		v.remount("")
		if o := v.expect(0, strings.Fields("kdigest md5 grown other "+options)...); !strings.HasPrefix(o.stdout, fmt.Sprintf("%x", md5.Sum(content))) {
			v.Errorf("%s: %v", options, o)
		}
	}
}

// With mfsymlinks, a directory lists a link as a regular file.
func (v *volume) emulatedLinks() {
	v.remount(",mfsymlinks")
	defer v.remount("")
	v.plantSizes("linked")
	check(v, os.Symlink("b", v.path("linked/link")))
	v.expect(0, "kdigest", "snapshot", "linked", "-o", "linked.sum")
	if !strings.Contains(v.read("linked.sum"), "\n# link link") {
		v.Error(v.read("linked.sum"))
	}
	v.expect(0, "kdigest", "audit", "linked.sum", "linked")
}

// Here a ring's read at the file's position does not move that on.
func (v *volume) uncachedInput() {
	content := noise()[9<<20:]
	content = slices.Concat(content, content, content)
	v.write("input", content)
	defer os.Remove(v.path("input"))
	v.remount(",cache=none")
	defer v.remount("")
	if o := v.expect(0, "sh", "-c", "exec timeout 45 kdigest md5 <input"); o.stdout != fmt.Sprintf("%x  -\n", md5.Sum(content)) {
		v.Error(o)
	}
}

func noMedium(t *testing.T) {
	p := newPlace(t)
	p.write("file", nil)
	p.await("the drive", func() bool { _, err := os.Stat("/dev/sda"); return err == nil })
	for _, operands := range []string{"/dev/sda", "file /dev/sda", "--io uring file /dev/sda", "--cache bypass file /dev/sda"} {
		if o := p.expect(1, strings.Fields("kdigest md5 "+operands)...); strings.Contains(o.stdout, "sda") || !strings.Contains(o.stderr, "No medium") {
			t.Errorf("%s: %v", operands, o)
		}
	}
}

// A client sees the server's ACL only in its protocol's own form.
func (v *volume) serverACL() {
	const attribute, noID = "system.posix_acl_access", 0xffff
	acl, _ := binary.Append([]byte{2, 0, 0, 0}, binary.LittleEndian, [][4]uint16{
		{0x01, 6, noID, noID}, {0x02, 4, 1234, 0}, {0x04, 0, noID, noID}, {0x10, 4, noID, noID}, {0x20, 0, noID, noID}})
	colleague, owningGroup, others := acl[12:20], acl[20:28], acl[36:]
	v.write("private", nil)
	check(v, unix.Setxattr(v.device+"/private", attribute, acl, 0))
	v.remount("")
	v.expect(0, "kdigest", "md5", "/dev/null", "-o", "private")
	now := make([]byte, 1000)
	n, err := unix.Getxattr(v.device+"/private", attribute, now)
	if err != nil || !bytes.Contains(now, colleague) || !bytes.Contains(now, owningGroup) || !bytes.Contains(now, others) {
		v.Errorf("the ACL is now %x: %v", now[:max(n, 0)], err)
	}
}
