package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const clipSize = 16 << 20

// clips plants a few small files and two large ones, and takes their snapshot.
func (p place) clips() {
	p.plant(5, func(i int) string { return fmt.Sprint("a/", i) })
	for _, name := range []string{"tree/z/1.mov", "tree/z/2.mov"} {
		p.write(name, []byte(name))
		check(p, os.Truncate(p.path(name), clipSize))
		check(p, os.Chtimes(p.path(name), time.Time{}, time.Unix(1e9, 1)))
	}
	p.expect(0, "kdigest", "snapshot", "tree", "-o", "list")
}

// stopInside runs a job slowly, and sends a signal once it has saved a mark.
func (p place) stopInside(signal syscall.Signal, journal string, args ...string) outcome {
	p.Helper()
	c := p.command(append(args, "--limit", "256K", "--backend", "cpu")...).start()
	marks := journal + ".kdigest-marks"
	if folder, isSnapshots := strings.CutSuffix(journal, "/journal"); isSnapshots {
		marks = folder + "/marks"
	}
	p.await("a mark", func() bool { return len(p.read(marks)) > 200 && len(p.read(journal)) > 200 })
	c.Process.Signal(signal)
	return c.wait()
}

// bytesRead takes the count from --stats.
func (o outcome) bytesRead() int {
	n, _ := strconv.Atoi(regexp.MustCompile(`(\d+) bytes in`).FindStringSubmatch(o.stderr)[1])
	return n
}

var auditJob = []string{"kdigest", "audit", "--resume", "j", "list", "tree", "--stats", "--backend", "cpu"}

func TestResumeInsideAFile(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.clips()
	// The snapshot lies in the tree, with its working files.
	snapshot := []string{"kdigest", "snapshot", "tree", "-o", "tree/again", "--stats", "--backend", "cpu"}
	p.stopInside(syscall.SIGKILL, "tree/again.kdigest/journal", snapshot...)
	if o := p.expect(0, snapshot...); o.bytesRead() >= 2*clipSize || p.read("tree/again") != p.read("list") {
		t.Error(o)
	}
	p.expect(0, "rm", "-r", "tree/again", "tree/again.kdigest")

	if o := p.stopInside(syscall.SIGTERM, "j", auditJob...); !strings.Contains(o.stderr, "the same command goes on") {
		t.Error(o)
	}
	p.write("tree/added", nil)
	p.expect(0, "kdigest", "snapshot", "tree", "-o", "list")
	if o := p.expect(0, auditJob...); o.bytesRead() >= 2*clipSize {
		t.Error(o)
	}

	// What was hashed before an edit is no part of the file afterwards.
	p.stopInside(syscall.SIGKILL, "j", auditJob...)
	p.expect(0, "sh", "-c", "for f in tree/z/*; do printf X | dd of=$f conv=notrunc status=none; touch -d @1000000000.000000001 $f; done")
	if o := p.expect(1, auditJob...); o.stdout != "corrupt: z/1.mov\ncorrupt: z/2.mov\n" {
		t.Error(o)
	}
	p.expectNoWorkingFiles()
}

func TestJournalOutlastsAbsencesAndRefusals(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.clips()
	check(t, os.Mkdir(p.path("other"), 0o777))
	p.stopInside(syscall.SIGKILL, "j", auditJob...)
	journal := p.read("j")
	for cause, args := range map[string][]string{
		"--cache":  {"list", "tree", "--cache", "keep"},
		"old side": {"other", "tree"},
		"new side": {"list", "other"},
	} {
		if o := p.expect(2, append([]string{"kdigest", "audit", "--resume", "j"}, args...)...); !strings.Contains(o.stderr, cause) {
			t.Errorf("%s is not named: %v", cause, o)
		}
	}
	p.expect(0, "sh", "-c", "mv tree away && mkdir tree")
	if o := p.expect(1, auditJob...); !strings.Contains(o.stderr, "seems to be away") || p.read("j") != journal {
		t.Error(o)
	}
	// A disk below the root is away. What this run reports is not kept.
	p.expect(0, "sh", "-c", "rmdir tree && mv away tree && mv tree/z away && mkdir tree/z")
	if o := p.expect(1, auditJob...); !strings.Contains(o.stderr, "resumed: ") {
		t.Error(o)
	}
	p.expect(0, "sh", "-c", "rmdir tree/z && mv away tree/z")
	if o := p.expect(0, auditJob...); strings.Contains(o.stderr, "resumed: ") || o.bytesRead() >= 2*clipSize+p.smallBytes() || p.read("j") != "" {
		t.Error(o)
	}
}

func (p place) smallBytes() (n int) {
	for i := range 5 {
		n += len(p.read(fmt.Sprint("tree/a/", i)))
	}
	return n
}

func TestDiskThatGoesAwayDuringAnAudit(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.clips()
	c := p.command(append(auditJob, "--limit", "16M")...).start()
	p.await("the journal", func() bool { return len(p.read("j")) > 0 })
	c.Process.Signal(syscall.SIGSTOP)
	if p.read("j") == "" {
		c.Process.Kill()
		t.Skip("the audit ended before it could be stopped")
	}
	p.expect(0, "sh", "-c", "mv tree away && mkdir tree")
	c.Process.Signal(syscall.SIGCONT)
	if o := c.wait(); o.status != 2 || !strings.Contains(o.stderr, "gone away") || len(p.read("j")) < 200 {
		t.Error(o)
	}
}

// A journal whose digests may be of cached bytes, or whose header is the first release's, is
// never taken for an audit of the medium.
func TestAJournalThatCannotServeIsDoneAgain(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.clips()
	p.stopInside(syscall.SIGKILL, "j", append(auditJob, "--cache", "keep")...)
	cached := p.read("j")
	header := fmt.Sprintf("kdigest journal 1\n%x\n", sha256.Sum256([]byte("any job")))
	for _, journal := range []string{cached, header + cached[len(header):]} {
		p.write("j", []byte(journal))
		if o := p.expect(0, auditJob...); !strings.Contains(o.stderr, "is done again") || o.bytesRead() != 2*clipSize+p.smallBytes() {
			t.Error(o)
		}
	}
}

// The release kept an update's journal and marks beside the snapshot.
func TestAReleasedJournalIsResumed(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.clips()
	snapshot := []string{"kdigest", "snapshot", "tree", "-o", "again", "--stats", "--backend", "cpu"}
	p.stopInside(syscall.SIGKILL, "again.kdigest/journal", snapshot...)
	p.expect(0, "sh", "-ec", "mv again.kdigest/journal again.kdigest-journal; mv again.kdigest/marks again.kdigest-marks; rmdir again.kdigest")
	if o := p.expect(0, snapshot...); !strings.Contains(o.stderr, "resumed: ") || o.bytesRead() >= 2*clipSize || p.read("again") != p.read("list") {
		t.Error(o)
	}
	p.expectNoWorkingFiles()
}

// With more files than the queue looks ahead to, only the snapshot can tell the total.
func TestPercentageFromTheStart(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	p.write("tree/f", noise()[:1000])
	p.expect(0, "kdigest", "snapshot", "tree", "-o", "list")
	check(t, os.Mkdir(p.path("tree/many"), 0o777))
	for i := range 40_000 {
		check(t, os.Link(p.path("tree/f"), p.path(fmt.Sprint("tree/many/", i))))
	}
	p.write("tree/a", noise()[:4<<20])
	p.expect(0, "kdigest", "snapshot", "tree", "-o", "list")
	for _, args := range [][]string{{"audit", "list", "tree"}, {"check", "--quiet", "-C", "tree", "list"}} {
		c := p.command(append(append([]string{"kdigest"}, args...), "--progress", "--limit", "10K")...).start()
		p.await("a percentage", func() bool { return strings.Contains(c.stderr.String(), "%, ") })
		c.Process.Kill()
		c.wait()
	}
}
