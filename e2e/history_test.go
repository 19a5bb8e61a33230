package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kdigest/kdigest/internal/kerneltest"
	"golang.org/x/sys/unix"
)

func TestHistoryScripts(t *testing.T) { runScripts(t, "../testdata/script/history") }

var (
	updateT = []string{"kdigest", "snapshot", "t", "-o", "s.sum"}
	scrubT  = []string{"kdigest", "scrub", "s.sum", "t"}
)

// library plants t, and takes its snapshot.
func (p place) library() {
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		p.write("t/"+name, []byte("the file "+name))
	}
	p.expect(0, updateT...)
}

func (p place) mountOn(dir, source, kind string, flags uintptr, options string) {
	p.Helper()
	check(p, os.MkdirAll(p.path(dir), 0o755))
	kerneltest.Need(p, "a mount", unix.Mount(source, p.path(dir), kind, flags, options))
	p.Cleanup(func() { unix.Unmount(p.path(dir), unix.MNT_DETACH) })
}

// plugIn mounts an image of ext4, which it makes if need be.
func (p place) plugIn(image, dir string) {
	p.Helper()
	kerneltest.NeedRoot(p)
	script := `PATH=$PATH:/sbin; mkdir -p $1; [ -e $0 ] || { truncate -s 32M $0; mke2fs -qt ext4 $0; }; mount -o loop $0 $1`
	kerneltest.Need(p, "a loop device", p.command("sh", "-ec", script, image, dir).Run())
	p.Cleanup(func() { unix.Unmount(p.path(dir), unix.MNT_DETACH) })
}

func TestVerifyingReadsTheMedium(t *testing.T) {
	p, mark := newPlace(t), noise()[:32]
	p.plugIn("image", "usb")
	p.write("t/a", noise()[:1<<20])
	p.expect(0, updateT...)
	p.expect(0, "sh", "-c", "cp -a t usb && sync -f usb")
	image, err := os.OpenFile(p.path("image"), os.O_WRONLY, 0)
	check(t, err)
	defer image.Close()
	_, err = image.WriteAt([]byte{^mark[0]}, int64(bytes.Index([]byte(p.read("image")), mark)))
	check(t, err)
	p.expect(1, "kdigest", "audit", "s.sum", "usb/t")
	p.expect(1, "kdigest", "audit", "--contained", "t", "usb")
	p.expect(0, "kdigest", "audit", "--cache", "keep", "t", "usb/t") // so the cache was spared
}

func TestACardIsNotItsOwnCopy(t *testing.T) {
	kerneltest.NeedRoot(t)
	p := newPlace(t)
	p.write("card/a", []byte("picture"))
	p.write("card/twin", []byte("picture"))
	p.mountOn("photos/import", p.path("card"), "", unix.MS_BIND, "")
	if o := p.expect(1, "kdigest", "audit", "--contained", "card", "photos"); o.stdout != "missing: a\nmissing: twin\n" {
		t.Error(o)
	}
}

func TestDrivesThatTakeTurnsHaveTheirOwnPlaces(t *testing.T) {
	p := newPlace(t)
	p.write("t/a", []byte("small"))
	p.write("t/z", noise()[:4<<20])
	p.expect(0, updateT...)
	scrub := []string{"kdigest", "scrub", "s.sum", "usb/t"}
	for _, drive := range []string{"one", "two"} {
		p.plugIn(drive, "usb")
		p.expect(0, "cp", "-a", "t", "usb")
		if drive == "one" {
			p.expect(0, append(scrub, "--for", "1s", "--limit", "1M")...)
		} else {
			p.write("usb/t/a", []byte("SMALL"))
			p.expect(1, scrub...)
		}
		check(t, unix.Unmount(p.path("usb"), 0))
	}
	p.plugIn("one", "elsewhere")
	if o := p.expect(0, "kdigest", "scrub", "s.sum", "elsewhere/t"); !strings.Contains(o.stderr, "resumed") {
		t.Error(o)
	}
}

func TestAFullDiskLeavesNoSignOfHealth(t *testing.T) {
	kerneltest.NeedRoot(t)
	p := newPlace(t)
	p.write("t/a", []byte("good"))
	p.write("t/b", []byte("other"))
	p.mountOn("small", "tmpfs", "tmpfs", 0, "size=64k")
	scrub := []string{"kdigest", "scrub", "--summary", "small/summary", "small/s.sum", "t"}
	p.expect(0, "kdigest", "snapshot", "t", "-o", "small/s.sum")
	p.expect(0, scrub...)
	p.expect(1, "sh", "-c", "cat /dev/zero >small/fill")
	p.write("t/a", []byte("evil"))
	if o := p.expect(2, scrub...); o.stdout != "corrupt: a\n" || strings.Contains(p.read("small/summary"), `"exit":0`) {
		t.Error(o, p.read("small/summary"))
	}
	p.expect(1, "kdigest", "status", "small/s.sum")
}

func TestUsersShareAHistory(t *testing.T) {
	kerneltest.NeedRoot(t)
	p := newPlace(t)
	p.library()
	p.expect(0, "sh", "-ec", "rm -r s.sum.kdigest; chmod 600 s.sum; chown -R 65534 .")
	p.write("t/a", []byte("THE FILE a"))
	p.expect(1, append([]string{"sh", "-c", `umask 077; exec "$@"`, "sh"}, scrubT...)...)
	check(t, os.Chtimes(p.path("t/a"), time.Time{}, time.Unix(1.1e9, 0)))
	if o := p.expect(1, append([]string{"confine", "uid=65534"}, updateT...)...); o.stdout != "corrupt: a\n" {
		t.Error(o)
	}
	if o := p.expect(1, "confine", "uid=1234", "sh", "-c", "cat s.sum.kdigest/facts*"); o.stdout != "" {
		t.Error("the history shows more than its snapshot:", o)
	}
}

func TestFilesThatAreBeingWrittenAreNotCondemned(t *testing.T) {
	const size = 256 << 20
	update := append(updateT[:5:5], "-a", "xxh3")
	for name, during := range map[string]func(p place, file *os.File, look func()){
		"one long write": func(p place, file *os.File, look func()) {
			var writer sync.WaitGroup
			writer.Go(func() { file.WriteAt(bytes.Repeat([]byte("x"), size), 0) })
			p.await("the write", func() bool { info, _ := file.Stat(); return time.Since(info.ModTime()) < time.Minute })
			look()
			writer.Wait()
		},
		"a truncation": func(p place, file *os.File, look func()) {
			var writer sync.WaitGroup
			writer.Go(func() { file.Truncate(0) })
			for info, _ := file.Stat(); info.Size() > 0; info, _ = file.Stat() {
			}
			look()
			writer.Wait()
		},
		"a mapping": func(p place, file *os.File, look func()) {
			if policy := new(unix.Statfs_t); unix.Statfs(p.dir, policy) != nil || policy.Type == unix.TMPFS_MAGIC || policy.Type == unix.OVERLAYFS_SUPER_MAGIC {
				p.Skip("this file system has no write-back that would show a second store")
			}
			page, err := unix.Mmap(int(file.Fd()), 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
			check(p, err)
			page[0]++
			look()
			page[0]++
			check(p, unix.Munmap(page))
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPlace(t)
			p.write("t/other", nil)
			p.write("t/live", bytes.Repeat([]byte("y"), size))
			check(t, os.Chtimes(p.path("t/live"), time.Time{}, time.Now().Add(-time.Hour)))
			p.expect(0, update...)
			file, err := os.OpenFile(p.path("t/live"), os.O_RDWR, 0)
			check(t, err)
			defer file.Close()
			during(p, file, func() { p.expect(0, update...) })
			p.expect(0, update...)
			p.expect(0, scrubT...)
		})
	}
}

func TestAPlaceInsideAFileServesAnySIMDLevel(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.write("t/a", noise()[:6<<20])
	p.expect(0, updateT...)
	for run := range 8 {
		level := "KDIGEST_SIMD=" + []string{"avx2", "off"}[run%2]
		if o := p.expect(0, append([]string{"env", level}, append(scrubT[:4:4], "--for", "1s", "--limit", "3M")...)...); strings.Contains(o.stderr, "pass is complete") {
			return
		}
	}
	t.Error("the pass never ends")
}

func TestMuchDamageIsNoHang(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.expect(0, "sh", "-ec", "mkdir d t; cd d; seq 100 | xargs touch -d 2020-01-01; cd ../t; seq 100 599 | xargs -n1 ln -s ../d")
	p.expect(0, append(updateT[:5:5], "-L")...)
	p.expect(0, "sh", "-c", "rm t/[12]??")
	p.expect(1, append(scrubT[:4:4], "--cache", "keep")...)
	if o := p.expect(1, append(scrubT[:4:4], "--for", "1ms")...); strings.Count(o.stdout, "missing: ") != 20_000 || strings.Contains(o.stderr, "hang") {
		t.Error(o)
	}
}

func TestPromtoolTakesTheMetrics(t *testing.T) {
	needTools(t, "promtool")
	p, odd := newPlace(t), "a \"copy\"\\\n\xff"
	p.library()
	p.expect(0, "cp", "-a", "t", odd)
	p.expect(0, scrubT...)
	p.expect(0, "kdigest", "scrub", "s.sum", odd)
	for _, snapshot := range []string{"s.sum", "absent"} {
		p.expect(0, "sh", "-c", "kdigest status --prometheus $0 >metrics; grep -q ^kdigest_status metrics && promtool check metrics <metrics", snapshot)
	}
}

// buildRelease returns the program of the last release.
func buildRelease(t *testing.T) string {
	source, err := exec.Command("../scripts/release-source").Output()
	kerneltest.Need(t, "the release's source", err)
	program := filepath.Join(t.TempDir(), "kdigest")
	build := exec.Command("go", "build", "-C", strings.TrimSpace(string(source)), "-buildvcs=false", "-o", program, ".")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program
}

// The release stops inside a file, and knows of damage that has since been touched.
func TestAReleasedScrubIsTakenUp(t *testing.T) {
	needTools(t, "go", "git")
	release := buildRelease(t)
	for _, options := range [][]string{nil, {"--state", "state"}, {"--shard", "1/1"}} {
		t.Run(fmt.Sprint(options), func(t *testing.T) {
			p := newPlace(t)
			p.write("t/a", []byte("good"))
			p.write("t/b", []byte("other"))
			p.write("t/z", noise())
			p.expect(0, append([]string{release}, updateT[1:]...)...)
			p.write("t/a", []byte("evil"))
			scrub := append(scrubT[1:4:4], options...)
			p.expect(1, append([]string{release}, append(scrub, "--for", "1500ms", "--limit", "2M")...)...)
			check(t, syscall.UtimesNano(p.path("t/a"), make([]syscall.Timespec, 2)))
			o := p.expect(1, append([]string{"kdigest"}, append(scrub, "--summary", "summary")...)...)
			if o.stdout != "corrupt: a\n" || !strings.Contains(o.stderr, "resumed") || strings.Contains(o.stderr, "warning") || p.bytesRead("summary") >= len(noise()) {
				t.Error(o, p.read("summary"))
			}
			if o := p.expect(1, "kdigest", "status", "s.sum"); strings.Count(o.stdout, "last whole pass") != 1 || strings.Count(o.stdout, "corrupt: a") != 1 {
				t.Error(o)
			}
			p.expect(1, updateT...)
			p.expectNoWorkingFiles()
		})
	}
}

func TestMendDoesNotFillABareMountPoint(t *testing.T) {
	p := newPlace(t)
	p.write("photos/a", []byte("a"))
	p.expect(0, "kdigest", "snapshot", "photos", "-o", "s.sum")
	p.mountOn("drive", "tmpfs", "tmpfs", 0, "")
	p.expect(0, "kdigest", "mend", "s.sum", "drive", "--from", "photos", ".")
	p.expect(0, "kdigest", "scrub", "s.sum", "drive")
	check(t, unix.Unmount(p.path("drive"), 0))
	if o := p.expect(2, "kdigest", "mend", "s.sum", "drive", "--from", "photos", "."); !strings.Contains(o.stderr, "is the drive mounted?") {
		t.Error(o)
	}
	p.expect(0, "kdigest", "status", "--forget", "drive", "s.sum")
	p.expect(0, "kdigest", "mend", "s.sum", "drive", "--from", "photos", ".")
}
