package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kdigest/kdigest/internal/kerneltest"
	"golang.org/x/sys/unix"
)

func (p place) expectNoWorkingFiles() {
	p.Helper()
	for _, pattern := range []string{"*.kdigest-*", "*.kdigest/[jm]*", "*.kdigest/*.lock"} {
		if left, _ := filepath.Glob(p.path(pattern)); len(left) > 0 {
			p.Errorf("left behind: %q", left)
		}
	}
}

// twoSnapshots returns a tree's snapshot from before it changed, and from after.
func (p place) twoSnapshots(files int) (old, new string) {
	paths := p.plant(files, func(i int) string { return fmt.Sprint(i%9, "/", i) })
	p.expect(0, "kdigest", "snapshot", "tree", "-o", "old")
	for _, path := range paths[files/10:] {
		check(p, os.WriteFile(p.path(path), noise()[:len(p.read(path))+1], 0))
		check(p, os.Chtimes(p.path(path), time.Time{}, time.Unix(1.1e9, 1)))
	}
	p.expect(0, "kdigest", "snapshot", "tree", "-o", "new")
	return p.read("old"), p.read("new")
}

func TestKilledAtAnyPoint(t *testing.T) {
	p, random := newPlace(t), rand.New(rand.NewPCG(1, 1))
	old, new := p.twoSnapshots(1500)
	update := []string{"kdigest", "snapshot", "tree", "-o", "snapshot", "--max-changes", "none"}
	p.write("snapshot", []byte(old))
	start := time.Now()
	p.expect(0, update...)
	span, killed := time.Since(start), 0
	for round := range 40 {
		p.write("snapshot", []byte(old))
		runs := []*process{p.command(update...).start()}
		if round%4 == 0 {
			runs = append(runs, p.command(update...).start())
		}
		time.Sleep(span * time.Duration(round) / 36)
		for _, c := range runs {
			c.Process.Kill()
			if o := c.wait(); o.status < 0 {
				killed++
			} else if o.status != 0 && !strings.Contains(o.stderr, "another kdigest") {
				t.Fatal(o)
			}
		}
		if now := p.read("snapshot"); now != old && now != new {
			t.Fatalf("round %d left a snapshot that is neither the old nor the new", round)
		}
		if size := len(p.read("snapshot.kdigest/journal")); size > 0 {
			check(t, os.Truncate(p.path("snapshot.kdigest/journal"), int64(random.IntN(size))))
		}
		if p.expect(0, update...); p.read("snapshot") != new {
			t.Fatalf("round %d resumed to a wrong snapshot", round)
		}
		p.expectNoWorkingFiles()
	}
	if killed == 0 {
		t.Error("no run was killed in time")
	}
}

// A huge file comes first, so all the finished work is out of order.
func TestResume(t *testing.T) {
	for _, job := range []struct {
		journal string
		status  int
		args    []string
	}{
		{"snapshot.kdigest/journal", 0, []string{"kdigest", "snapshot", "tree", "-o", "snapshot"}},
		{"progress", 1, []string{"kdigest", "audit", "--resume", "progress", "list", "tree"}},
	} {
		t.Run(job.args[1], func(t *testing.T) {
			p := newPlace(t)
			paths := p.plant(50, func(i int) string { return fmt.Sprint("z/", i) })
			p.write("tree/huge", nil)
			p.expect(0, "kdigest", "snapshot", "tree", "-o", "list")
			check(t, os.Truncate(p.path("tree/huge"), 1<<40))

			const header, record = 18 + 65, 16 + 2 + 32 + 4
			c := p.command(job.args...).start()
			p.await("the journal", func() bool { return len(p.read(job.journal)) == header+50*record })
			if o := p.expect(2, job.args...); !strings.Contains(o.stderr, "another kdigest") {
				t.Error(o)
			}
			c.Process.Kill()
			c.wait()
			p.write("tree/huge", nil)
			if job.args[1] == "audit" {
				p.expect(2, "kdigest", "audit", "--resume", "progress", "list", "tree/z")
			}

			check(t, os.Truncate(p.path(job.journal), header+50*record-1))
			p.write(paths[7], noise()[:len(p.read(paths[7]))]) // the same size and mtime
			o := p.expect(job.status, job.args...)
			if !strings.Contains(o.stderr, "resumed: 48 files") && !strings.Contains(o.stderr, "resumed: 49 files") || p.read(job.journal) != "" {
				t.Error(o)
			}
			if job.args[1] == "snapshot" {
				p.expect(0, "kdigest", "audit", "snapshot", "tree")
			} else if o.stdout != "corrupt: z/7\n" {
				t.Error(o)
			}
		})
	}
}

func TestFullDiskAtAnyPoint(t *testing.T) {
	kerneltest.NeedRoot(t)
	p := newPlace(t)
	old, new := p.twoSnapshots(300)
	check(t, os.Mkdir(p.path("small"), 0o777))
	failures := 0
	for spare := 4096; ; spare += 4096 {
		kerneltest.Need(t, "tmpfs", unix.Mount("tmpfs", p.path("small"), "tmpfs", 0, fmt.Sprint("size=", len(old)+spare)))
		p.write("small/snapshot", []byte(old))
		o := p.command("kdigest", "snapshot", "tree", "-o", "small/snapshot", "--max-changes", "none").start().wait()
		now := p.read("small/snapshot")
		unix.Unmount(p.path("small"), unix.MNT_DETACH)
		if o.status == 0 && now == new && failures > 0 {
			return
		}
		if failures++; o.status != 2 || now != old && now != new || !strings.Contains(o.stderr, "No space left") {
			t.Fatalf("with %d bytes to spare: %v", spare, o)
		}
	}
}

func TestUnreadableIsNeverDropped(t *testing.T) {
	p := newPlace(t)
	as := []string{"confine"}
	if os.Geteuid() == 0 {
		as = append(as, "uid=65534")
	}
	run := func(status int, args ...string) string {
		return p.expect(status, append(append(as, "kdigest"), args...)...).stdout
	}
	p.plant(3, func(i int) string { return []string{"d/a", "f", "g"}[i] })
	check(t, os.Chmod(p.dir, 0o777))
	run(0, "snapshot", "tree", "-o", "snapshot")
	before := p.read("snapshot")
	check(t, os.Chtimes(p.path("tree/f"), time.Time{}, time.Unix(5, 5)))
	for _, name := range []string{"tree/d", "tree/f"} {
		check(t, os.Chmod(p.path(name), 0))
		defer os.Chmod(p.path(name), 0o755)
	}
	const want = "unreadable: d (Permission denied)\nunreadable: d/a (Permission denied)\nunreadable: f (Permission denied)\n"
	if got := run(1, "snapshot", "tree", "-o", "snapshot"); got != want || p.read("snapshot") != before {
		t.Errorf("the update said %q, and wrote %q", got, p.read("snapshot"))
	}
	if got := run(1, "audit", "snapshot", "tree"); got != want {
		t.Errorf("the audit said %q", got)
	}
	if got := run(1, "md5", "-r", "tree"); strings.Count(got, "\n") != 1 {
		t.Errorf("hashing gave %q", got)
	}
}
