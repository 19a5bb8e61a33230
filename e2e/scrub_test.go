package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/kdigest/kdigest/internal/linux/disk"
)

// scrubHasMark reports whether a scrub has saved a place inside a file.
func (p place) scrubHasMark(snapshot string) bool {
	states, _ := filepath.Glob(p.path(snapshot + ".kdigest/progress-????????????"))
	if len(states) != 1 {
		return false
	}
	text, _ := os.ReadFile(states[0])
	return regexp.MustCompile(`\nopen "[^"]*" \d+ "01\w+"\n`).Match(text)
}

func (p place) bytesRead(summary string) int {
	var read struct{ Bytes int }
	check(p, json.Unmarshal([]byte(p.read(summary)), &read))
	return read.Bytes
}

func TestScrubGoesOnAfterSignalsAndUpdates(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			p := newPlace(t)
			p.write("t/a", []byte("small"))
			p.write("t/z", noise())
			update, scrub := []string{"kdigest", "snapshot", "t", "-o", "t/s.sum"}, []string{"kdigest", "scrub", "t/s.sum", "t", "--for", "1h"}
			p.expect(0, update...)
			c := p.command(append(scrub, "--limit", "100K", "--progress")...).start()
			p.await("a mark", func() bool { return p.scrubHasMark("t/s.sum") })
			p.await("a percentage", func() bool { return strings.Contains(c.stderr.String(), "%, ") })
			if o := p.expect(2, scrub...); !strings.Contains(o.stderr, "another scrub") {
				t.Error(o)
			}
			p.write("t/b", []byte("new"))
			if o := p.expect(0, update...); o.stdout != "added: b\n" {
				t.Error(o)
			}
			p.expect(0, "kdigest", "audit", "t/s.sum", "t")
			c.Process.Signal(signal)
			if o := c.wait(); o.status != -int(signal) || signal == syscall.SIGINT && !strings.Contains(o.stderr, "the same command") {
				t.Error(o)
			}
			p.expect(0, update...)
			o := p.expect(0, append(scrub, "--summary", "summary")...)
			if !strings.Contains(o.stderr, "resumed") || !strings.Contains(o.stderr, "the pass is complete") || p.bytesRead("summary") >= len(noise()) {
				t.Error(o, p.read("summary"))
			}
			if left, _ := filepath.Glob(p.path("t/s.sum.*")); len(left) != 1 {
				t.Errorf("beside the snapshot: %q", left)
			}
		})
	}
}

func TestScrubEndsOnAStalledMount(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	for _, name := range []string{"a", "b", "c"} {
		p.write("server/"+name, []byte(name))
	}
	stall := p.stallableMount("server", "share")
	p.expect(0, "kdigest", "snapshot", "share", "-o", "s.sum")
	scrub := []string{"kdigest", "scrub", "s.sum", "share", "--summary", "summary"}
	check(t, os.Remove(p.path("server/b")))
	p.expect(1, scrub...)
	stall()
	o := p.expect(2, append(scrub, "--for", "1s")...)
	if !strings.Contains(o.stderr, "a mount hang") || !strings.Contains(p.read("summary"), `"exit":2`) {
		t.Error(o, p.read("summary"))
	}
}

func TestScrubEndsAtAFileThatHangs(t *testing.T) {
	t.Parallel()
	p, files := newPlace(t), map[string]*fuseFile{}
	for _, name := range []string{"hangs", "rotten", "sound"} {
		p.write("tree/"+name, []byte("abc"))
		check(t, os.Chtimes(p.path("tree/"+name), time.Time{}, time.Unix(1e9, 0)))
		files[name] = &fuseFile{content: []byte("abc"), size: 3}
	}
	p.expect(0, "kdigest", "snapshot", "tree", "-o", "s.sum")
	answer := make(chan struct{})
	release := sync.OnceFunc(func() { close(answer) })
	var hanging atomic.Bool
	files["rotten"].content = []byte("abd")
	files["hangs"].onOpen = func() {
		if hanging.Load() {
			<-answer
		}
	}
	p.mount("share", files)
	defer release()
	p.expect(1, "kdigest", "scrub", "s.sum", "share")
	hanging.Store(true)
	c := p.command("kdigest", "scrub", "s.sum", "share", "--for", "5s", "--summary", "summary").start()
	p.await("the summary", func() bool { _, err := os.Stat(p.path("summary")); return err == nil })
	release() // as no process can end during a request that the server has begun
	if o := c.wait(); o.status != 2 || o.stdout != "corrupt: rotten\n" || !strings.Contains(o.stderr, "share/hangs: ") {
		t.Error(o)
	}
}

func (v *volume) uncached(name string) []disk.Range {
	f, err := os.Open(v.path(name))
	check(v, err)
	defer f.Close()
	info, err := f.Stat()
	check(v, err)
	return disk.Uncached(int(f.Fd()), disk.Whole(info.Size()))
}

// scrub stops inside a file, and goes on after a new mount. Then a byte changes on the
// medium while the good one is cached.
func (v *volume) scrub() {
	v.write("nas/a", []byte("small"))
	large := slices.Clone(noise()[10<<20:][:2<<20])
	for at := range large {
		if large[at] ^= 0x55; at%4096 >= 2048 { // unlike any other file, and it can be compressed
			large[at] = 0
		}
	}
	v.write("nas/z", large)
	v.remount("")
	v.expect(0, "kdigest", "snapshot", "nas", "-o", "nas.sum")
	scrub := []string{"kdigest", "scrub", "nas.sum", "nas", "--for", "1h", "--summary", "summary"}
	c := v.command(append(scrub, "--limit", "100K")...).start()
	v.await("a mark", func() bool { return v.scrubHasMark("nas.sum") })
	c.Process.Kill()
	c.wait()
	v.remount("")
	if o := v.expect(0, scrub...); !strings.Contains(o.stderr, "resumed") || v.bytesRead("summary") >= len(large) {
		v.Error(o, v.read("summary"))
	}

	v.remount("")
	cold := v.uncached("nas/z")
	v.expect(0, scrub...)
	if now := v.uncached("nas/z"); !slices.Equal(now, cold) {
		v.Errorf("the uncached part of a cold file went from %v to %v", cold, now)
	}
	v.read("nas/z")
	warm := v.uncached("nas/z")
	v.overwrite(large[1<<20:][100:124], 0, []byte{^large[1<<20+100]})
	o := v.command(scrub...).start().wait()
	found, warned := o.status == 1 && strings.Contains(o.stdout, ": z"), strings.Contains(o.stderr, "medium")
	v.Logf("%s, scrub: found %t, warned %t: %q", v.name, found, warned, o.stdout)
	if !found && (v.bypasses || !warned) {
		v.Error(o)
	}
	// A network client may drop a file's pages by itself, now and then. A scrub that did would do so each time.
	for tries := 2; tries > 0 && !found && !slices.Equal(v.uncached("nas/z"), warm); tries-- {
		v.read("nas/z")
		warm = v.uncached("nas/z")
		o = v.command(scrub...).start().wait()
	}
	if now := v.uncached("nas/z"); !strings.Contains(o.stdout, "unreadable") && !slices.Equal(now, warm) {
		v.Errorf("the uncached part of a warm file went from %v to %v", warm, now)
	}

	check(v, os.Remove(v.path("nas/z")))
	v.write("nas/z", large)
	if o := v.expect(0, append(scrub, "--quiet")...); o.stdout+o.stderr != "" {
		v.Error(o)
	}
}
