package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdigest/kdigest/internal/kerneltest"
	"golang.org/x/sys/unix"
)

func TestADiskThatIsAwayLosesNoEntry(t *testing.T) {
	kerneltest.NeedRoot(t)
	p := newPlace(t)
	p.plant(10, func(i int) string { return fmt.Sprint(i) })
	p.write("disk/sub/p", []byte("p"))
	p.write("disk/q", []byte("q"))
	check(t, os.Mkdir(p.path("empty"), 0o777))
	mount := func(source string) {
		check(t, os.MkdirAll(p.path("tree/m"), 0o777))
		kerneltest.Need(t, "a bind mount", unix.Mount(p.path(source), p.path("tree/m"), "", unix.MS_BIND, ""))
	}
	unmount := func() { unix.Unmount(p.path("tree/m"), unix.MNT_DETACH) }
	defer unmount()
	update := []string{"kdigest", "snapshot", "tree", "-o", "snapshot"}
	mount("disk")
	time.Sleep(30 * time.Millisecond) // so that this file is newer than the mount point
	check(t, os.WriteFile(p.path("tree/recent"), nil, 0o666))
	p.expect(0, update...)
	whole := p.read("snapshot")

	for _, step := range []struct {
		what string
		do   func()
	}{
		{"unmounted", unmount},
		{"still unmounted", func() {}},
		{"without the history", func() { check(t, os.RemoveAll(p.path("snapshot.kdigest"))) }},
		{"with another, blank disk", func() { check(t, os.MkdirAll(p.path("blank/lost+found"), 0o777)); mount("blank") }},
		{"mounted and empty, as in a container", func() { unmount(); mount("empty") }},
		{"written to meanwhile", func() { unmount(); p.write("tree/m/q", []byte("a stub")); p.write("tree/m/new", nil) }},
		{"without its directory", func() { check(t, os.RemoveAll(p.path("tree/m"))) }},
	} {
		step.do()
		if o := p.expect(1, append(update, "--accept", "tree")...); p.read("snapshot") != whole || !strings.Contains(o.stdout, "unreadable: m/sub/p (its disk") {
			t.Errorf("%s: %v", step.what, o)
		}
	}

	mount("disk")
	check(t, os.Remove(p.path("disk/q")))
	if o := p.expect(0, update...); o.stdout != "dropped: m/q\n" {
		t.Errorf("with the disk back: %v", o)
	}
	unmount()
	if p.expect(0, append(update, "--force")...); strings.Contains(p.read("snapshot"), "m/sub") {
		t.Error("--force kept the entries")
	}
	p.expectNoWorkingFiles()
}

// A name in an indexed directory of ext4 is changed on the medium, so that the directory
// lists it and its index leads elsewhere.
func TestAListedNameThatDoesNotOpenIsUnreadable(t *testing.T) {
	kerneltest.NeedRoot(t)
	needTools(t, "mke2fs", "e2fsck")
	p := newPlace(t)
	for i := range 300 {
		p.write(fmt.Sprintf("tree/picture-%03d.png", i), []byte("x"))
	}
	p.expect(0, "sh", "-ec", "mke2fs -qt ext4 -b 1024 -O ^metadata_csum,^has_journal -d tree image 4M; e2fsck -fyD image || true; mkdir m")
	image := []byte(p.read("image"))
	for i := 100; i < 120; i++ {
		image = bytes.ReplaceAll(image, fmt.Appendf(nil, "picture-%d.png", i), fmt.Appendf(nil, "picture-%d.pnf", i))
	}
	p.write("image", image)
	kerneltest.Need(t, "ext4", unix.Mount(kerneltest.LoopDevice(t, p.path("image")), p.path("m"), "ext4", unix.MS_RDONLY, ""))
	defer unix.Unmount(p.path("m"), unix.MNT_DETACH)

	p.expect(0, "sh", "-c", `rm tree/*; for f in m/p*; do printf x >tree/${f#m/}; done; kdigest snapshot tree -o good; cp good updated`)
	for _, command := range [][]string{
		{"snapshot", "m", "-o", "first"}, {"snapshot", "m", "-o", "updated"}, {"audit", "good", "m"}, {"check", "--json", "--ignore-missing", "-C", "m", "good"},
	} {
		o := p.expect(1, slices.Concat([]string{"kdigest"}, command, []string{"--exclude", "lost+found"})...)
		if !strings.Contains(o.stdout, "unreadable") || strings.Contains(o.stdout, "missing") || strings.Contains(o.stdout, "dropped") {
			t.Errorf("%q: %v", command, o)
		}
	}
	if strings.Count(p.read("updated"), "# file") != strings.Count(p.read("good"), "# file") {
		t.Error("the update lost entries")
	}
}

// peakMemory runs a command that prints much at its end, and returns the most memory
// that it has had by then.
func (p place) peakMemory(stdin io.Reader, args ...string) (bytes int) {
	c := p.command(args...)
	c.Stdin, c.Stdout = stdin, nil
	out, err := c.StdoutPipe()
	check(p, err)
	c.start()
	_, err = bufio.NewReader(out).ReadByte()
	check(p, err)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.Process.Pid))
	check(p, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(peak, &bytes)
	check(p, err)
	c.Process.Kill()
	c.wait()
	return bytes << 10
}

func TestMovedAndUnsortedEntriesTakeLittleMemory(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("SKIPPED: the race detector has memory of its own")
	}
	p := newPlace(t)
	peak := func(entries int, newFolder string) int {
		var old, new bytes.Buffer
		for i := range entries {
			fmt.Fprintf(&old, "%064x  photos/2019/IMG_%09d.jpeg\n", i, i)
			fmt.Fprintf(&new, "%064x  %s/2019/IMG_%09d.jpeg\n", i, newFolder, i)
		}
		if newFolder == "photos" { // nothing has moved, and the piped list is out of order
			fmt.Fprintf(&old, "%064x  a\n", 0)
		}
		p.write("new", new.Bytes())
		return p.peakMemory(&old, "kdigest", "audit", "--all", "-", "new")
	}
	const few, many = 20_000, 400_000
	for _, newFolder := range []string{"photos", "pictures"} {
		if each := (peak(many, newFolder) - peak(few, newFolder)) / (many - few); each > 300 {
			t.Errorf("to %s: %d bytes an entry", newFolder, each)
		}
	}
}

func TestAnswersEachNameBeforeTheNextComes(t *testing.T) {
	p := newPlace(t)
	p.write("a", []byte("abc"))
	const line = "900150983cd24fb0d6963f7d28e17f72  a\n"
	for _, c := range []struct {
		args             []string
		question, answer string
	}{
		{[]string{"kdigest", "md5", "--files-from", "-"}, "a\n", line},
		{[]string{"kdigest", "md5", "-z", "--files0-from", "-"}, "a\x00", line[:len(line)-1] + "\x00"},
		{[]string{"kdigest", "check", "-"}, line, "a: OK\n"},
		{[]string{"kdigest", "check"}, strings.Replace(line, "  a", "  absent", 1), "absent: FAILED open or read\n"},
	} {
		process := p.command(c.args...)
		in, err := process.StdinPipe()
		check(t, err)
		process.start()
		for n := 1; n <= 3; n++ {
			io.WriteString(in, c.question)
			p.await(fmt.Sprintf("answer %d of %q", n, c.args), func() bool { return process.stdout.String() == strings.Repeat(c.answer, n) })
		}
		in.Close()
		process.wait()
	}
}
