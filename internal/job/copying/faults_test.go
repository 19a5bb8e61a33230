package copying

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/job/proved"
	"github.com/kdigest/kdigest/internal/listing/ascmhl"
	"github.com/kdigest/kdigest/internal/walk"
	"golang.org/x/sys/unix"
)

func twoCopies(dir string) Copy {
	return Copy{Source: dir + "/source", Destinations: []string{dir + "/one", dir + "/two"}, MHL: true}
}

// TestChild is the process that TestKillAtEachWrite starts.
func TestChild(t *testing.T) {
	var dir string
	var left atomic.Int64
	var steps int64
	if n, _ := fmt.Sscanf(os.Getenv("KDIGEST_TEST_KILL"), "%d %q", &steps, &dir); n < 2 {
		t.Skip("it is only a helper")
	}
	left.Store(steps)
	request := twoCopies(dir)
	request.Report = func(f Finding) { fmt.Println(f.Status, f.Name) }
	request.before = func(proved.Step, string) error {
		if left.Add(-1) < 0 {
			unix.Kill(os.Getpid(), unix.SIGKILL)
			select {}
		}
		return nil
	}
	run(t, request)
}

// checkSound fails unless each final name has the source's content, or what a user had put there.
func checkSound(t *testing.T, when, dest string, source, users map[string]string) {
	t.Helper()
	now := contents(t, dest)
	for name, content := range now {
		want, known := users[name]
		if !known {
			want, known = source[name]
		}
		ours := walk.IsPartial(name) || strings.HasPrefix(name, "ascmhl/")
		if !ours && (!known || content != want) {
			t.Fatalf("%s: %s/%s is not whole", when, dest, name)
		}
	}
	for name := range users {
		if _, kept := now[name]; !kept {
			t.Fatalf("%s: %s/%s is lost", when, dest, name)
		}
	}
}

func withoutHistory(all map[string]string) map[string]string {
	maps.DeleteFunc(all, func(name, _ string) bool {
		return strings.HasPrefix(name, "ascmhl/0") || name == "ascmhl/"+ascmhl.ChainName
	})
	return all
}

func TestKillAtEachWrite(t *testing.T) {
	dir, users := quickDir(t), map[string]string{"a": "the user's own", "d/other": "this too"}
	for steps := 0; ; steps++ {
		when := fmt.Sprint("seed and step ", steps)
		for _, name := range []string{"source", "one", "two"} {
			must(t, os.RemoveAll(dir+"/"+name))
		}
		plant(t, dir+"/source", uint64(steps))
		for name, content := range users {
			put(t, dir+"/two/"+name, []byte(content))
		}
		source := contents(t, dir+"/source")
		child := exec.Command("/proc/self/exe", "-test.run=^TestChild$")
		child.Env = append(os.Environ(), fmt.Sprintf("KDIGEST_TEST_KILL=%d %q", steps, dir), "GORACE=atexit_sleep_ms=0")
		said, killed := child.Output()
		if killed != nil && child.ProcessState.Exited() {
			t.Fatalf("%s: %s", when, said)
		}
		checkSound(t, when, dir+"/source", nil, source)
		checkSound(t, when, dir+"/one", source, nil)
		checkSound(t, when, dir+"/two", source, users)
		for line := range strings.Lines(string(said)) {
			if name, done := strings.CutPrefix(strings.TrimSpace(line), "copied "); done && !walk.Exists(name) {
				t.Fatalf("%s: %s was reported, and is not there", when, name)
			}
		}

		if manifests, _ := filepath.Glob(dir + "/one/ascmhl/*.mhl"); manifests != nil {
			must(t, ascmhl.ReadHistory(walk.Mounted{}, dir+"/one").Damage)
		}

		r, both := run(t, twoCopies(dir)), maps.Clone(source)
		maps.Copy(both, users)
		if len(r.faults) != 1 || r.statuses[dir+"/two/a"] != compare.Conflict || r.outcomes[dir+"/one"].MHLErr != nil {
			t.Fatalf("%s: the next run has %v and %+v", when, r.faults, r.outcomes)
		}
		if !maps.Equal(withoutHistory(contents(t, dir+"/one")), source) || !maps.Equal(contents(t, dir+"/two"), both) {
			t.Fatalf("%s: the next run leaves other files", when)
		}
		must(t, ascmhl.ReadHistory(walk.Mounted{}, dir+"/one").Damage)
		if !os.SameFile(statOrNil(dir+"/one/hard"), statOrNil(dir+"/one/d/large")) {
			t.Fatalf("%s: a hard link is lost", when)
		}
		if killed == nil {
			return
		}
	}
}

// One destination fails from some step on, as a full or unplugged disk does.
func TestFailureFromEachStepOn(t *testing.T) {
	dir := quickDir(t)
	plant(t, dir+"/source", 1)
	source := contents(t, dir+"/source")
	for steps := int64(0); ; steps++ {
		os.RemoveAll(dir + "/one")
		os.RemoveAll(dir + "/two")
		must(t, os.Mkdir(dir+"/one", 0o777))
		var taken atomic.Int64
		request := twoCopies(dir)
		request.MHL, request.before = false, func(step proved.Step, path string) error {
			if step != proved.StepRemove && strings.HasPrefix(path, dir+"/one/") && taken.Add(1) > steps {
				return unix.ENOSPC
			}
			return nil
		}
		r, failed := run(t, request), taken.Load() > steps
		checkSound(t, fmt.Sprint(steps), dir+"/one", source, nil)
		if r.outcomes[dir+"/one"].Whole == failed || failed == (r.faults == nil) {
			t.Fatalf("step %d: %v, %+v", steps, r.faults, r.outcomes)
		}
		for name := range contents(t, dir+"/one") {
			if walk.IsPartial(name) {
				t.Fatalf("step %d: %s is left", steps, name)
			}
		}
		if !r.outcomes[dir+"/two"].Whole || !maps.Equal(contents(t, dir+"/two"), source) {
			t.Fatalf("step %d: the other destination has suffered", steps)
		}
		if !failed {
			return
		}
	}
}

func TestWrongReadBackIsTriedOnceMore(t *testing.T) {
	for times, want := range []compare.Status{compare.Copied, compare.Copied, compare.Failed} {
		dir := t.TempDir()
		put(t, dir+"/source/a", []byte("content"))
		r := run(t, Copy{Source: dir + "/source", Destinations: []string{dir + "/one"}, before: func(step proved.Step, _ string) error {
			if drafts, _ := filepath.Glob(dir + "/one/.*"); step == proved.StepReadBack && times > 0 {
				times--
				return os.WriteFile(drafts[0], []byte("cOntent"), 0)
			}
			return nil
		}})
		if got := contents(t, dir+"/one"); r.statuses[dir+"/one/a"] != want || (len(got) == 0) != (want == compare.Failed) {
			t.Errorf("%v and %v, want %s", r.statuses, got, want)
		}
	}
}

func TestSourceThatChanges(t *testing.T) {
	dir := quickDir(t)
	put(t, dir+"/source/a", noise(1, 4*chunksAhead*chunkSize))
	r := run(t, Copy{Source: dir + "/source", Destinations: []string{dir + "/one"}, before: func(step proved.Step, _ string) error {
		if step == proved.StepWrite {
			return os.Chtimes(dir+"/source/a", time.Time{}, time.Unix(1e9, 0))
		}
		return nil
	}})
	if r.statuses[dir+"/source/a"] != compare.Unreadable || r.outcomes[dir+"/one"].Whole || len(contents(t, dir+"/one")) > 0 {
		t.Errorf("%v, %+v", r.statuses, r.outcomes)
	}
}

// A name that is taken after its folder was listed is what a collision by letter case looks like.
func TestNameThatIsTakenMeanwhile(t *testing.T) {
	dir := quickDir(t)
	put(t, dir+"/source/a", []byte("content"))
	r := run(t, Copy{Source: dir + "/source", Destinations: []string{dir + "/one"}, before: func(step proved.Step, path string) error {
		if step == proved.StepRename {
			return os.WriteFile(path, []byte("another"), 0o666)
		}
		return nil
	}})
	if r.statuses[dir+"/one/a"] != compare.Conflict || !maps.Equal(contents(t, dir+"/one"), map[string]string{"a": "another"}) {
		t.Error(r.statuses)
	}
}

func liveHeap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// The stalled destination answers again only when the other has finished.
func TestStalledDestination(t *testing.T) {
	for _, size := range []int{smallFile, 24 * chunkSize} {
		dir := quickDir(t)
		for n := range 48 << 20 / size {
			put(t, fmt.Sprintf("%s/source/%d/%03d", dir, n%3, n), noise(uint64(n), size))
		}
		request, woken, before := twoCopies(dir), make(chan struct{}), liveHeap()
		request.patience = 20 * time.Millisecond
		request.before = func(step proved.Step, path string) error {
			if step == proved.StepWrite && strings.HasPrefix(path, dir+"/two/") {
				<-woken
			}
			return nil
		}
		request.Finished = func(o Outcome) {
			if o.Destination != dir+"/one" {
				return
			}
			runtime.GC() // which empties the pool
			if held := liveHeap() - before; held > 36<<20 {
				t.Errorf("%d bytes are held for it", held)
			}
			close(woken)
		}
		r, source := run(t, request), contents(t, dir+"/source")
		for _, dest := range request.Destinations {
			if o := r.outcomes[dest]; r.faults != nil || o.Copied != len(source) || o.MHLErr != nil || !maps.Equal(withoutHistory(contents(t, dest)), source) {
				t.Errorf("%v, %+v", r.faults, o)
			}
		}
	}
}

// Two batches can be under way. An entry takes about 800 bytes, so all of these would not fit.
func TestMemoryDoesNotGrowWithFiles(t *testing.T) {
	dir := quickDir(t)
	for n := range 8 * batchEntries {
		put(t, fmt.Sprintf("%s/source/%02d/%d", dir, n/1000, n), nil)
	}
	before, seen := liveHeap(), 0
	var once sync.Once
	run(t, Copy{Source: dir + "/source", Destinations: []string{dir + "/one"}, MHL: true, Report: func(Finding) {
		if seen++; seen%batchEntries == 0 && liveHeap()-before > 16<<20 {
			once.Do(func() { t.Errorf("%d bytes after %d files", liveHeap()-before, seen) })
		}
	}})
}

func TestWhatFATCannotHold(t *testing.T) {
	dir := quickDir(t)
	for _, name := range []string{"A", "a", "b:c", "d/a", "dot.", "e/a", "huge"} {
		put(t, dir+"/"+name, nil)
	}
	must(t, os.Truncate(dir+"/huge", 1<<32))
	must(t, os.Symlink("a", dir+"/link"))
	for kind, want := range map[fatKind]string{vfat: "a b:c dot. huge link ", exfat: "a b:c dot. link "} {
		got := ""
		(&Job{Copy: Copy{Source: dir}}).survey(kind, func(name string, _ error) { got += name + " " })
		if got != want {
			t.Errorf("%s: %s", kind, got)
		}
	}
}
