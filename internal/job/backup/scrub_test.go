package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/internal/history/progress"
	"github.com/kdigest/kdigest/internal/linux/throttle"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/queue"
)

func (s site) scrubRequest(found findings) Scrub {
	return Scrub{Options: s.options(found), Snapshot: s.snapshot, Dir: "t", Reason: error.Error, Saved: func(Place) {}}
}

func (s site) placePath() string {
	id, err := (&tree{root: "t"}).copyID()
	s.must(err)
	return history.Folder(s.snapshot) + "/" + history.PlaceFile(id, walk.Shard{})
}

// place is that of t, which is the start of a pass if there is none.
func (s site) place() *place {
	j := newJob(s.Context(), Options{})
	j.Lists.Key, _ = os.ReadFile("key")
	places, _ := progress.OpenPlaces(s.placePath(), sha256.Sum256([]byte("scrub\x00"+j.keyFingerprint())))
	key := sha256.Sum256([]byte(path.Base(s.placePath())))
	return decodePlace(places.Get(progress.Key(key[:])))
}

func (s site) scrubToEnd() findings {
	s.Helper()
	found := findings{}
	totals, err := s.scrubRequest(found).Run(s.Context())
	if s.must(err, totals.Stuck); !totals.Ended {
		s.Fatal("the pass has not ended")
	}
	return found
}

var longAgo = time.Unix(1e9, 1)

// scrubUntil has the time run out once a MiB has been read, and some files have finished.
func (s site) scrubUntil(request Scrub, files int64) ScrubTotals {
	s.Helper()
	stats := new(queue.Stats)
	request.Lists.Key, _ = os.ReadFile("key")
	request.For, request.Queue.Stats = time.Hour, stats
	ctx, cancel := context.WithCancel(s.Context())
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel()
	watcher.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			if c := stats.Counts(); c.Bytes >= 1<<20 && c.Files >= files {
				s.clock.Sleep(time.Hour)
				return
			}
		}
	})
	totals, err := request.Run(ctx)
	s.must(err)
	return totals
}

// updateWithKey takes the key from the file of that name, if there is one.
func (s site) updateWithKey() {
	request := s.request(findings{})
	request.Lists.Key, _ = os.ReadFile("key")
	_, err := request.Take(s.Context())
	s.must(err)
}

// listEndless takes a snapshot in which a is too long for any test to read.
func (s site) listEndless() {
	s.put("a", "", longAgo)
	s.updateWithKey()
	s.must(os.Truncate("t/a", 1<<40), os.Chtimes("t/a", time.Time{}, longAgo))
	text, err := os.ReadFile("snapshot")
	body, _, _ := strings.Cut(strings.Replace(string(text), "# file 0 ", "# file 1099511627776 ", 1), "# kdigest end")
	s.must(err, os.WriteFile("snapshot", fmt.Appendf(nil, "%s# kdigest end sha256:%x\n", body, sha256.Sum256([]byte(body))), 0))
}

func TestScrubKeepsWhatFinishedBehindAHugeFile(t *testing.T) {
	s := newSite(t)
	for n := range 300 {
		s.put(fmt.Sprint("b/", n), "good", longAgo)
	}
	s.listEndless()
	s.put("b/7", "evil", longAgo)
	found := findings{}
	totals := s.scrubUntil(s.scrubRequest(found), 300)
	if state := s.place(); totals.Ended || totals.Stuck != nil || len(found) != 300 || found["b/7"] != compare.Corrupt || len(state.open) != 1 {
		t.Fatalf("%+v after %d files, with the state\n%s", totals, len(found), state.encode())
	}
	s.must(os.Truncate("t/a", 1<<41)) // an edit, which need not be read
	if found := s.scrubToEnd(); !maps.Equal(found, findings{"a": compare.Modified, "b/7": compare.Corrupt}) {
		t.Error(found)
	}
}

func TestScrubGoesOnInsideAFile(t *testing.T) {
	const size = 16 << 20
	s := newSite(t)
	s.put("a", strings.Repeat("0123456789abcdef", size/16), longAgo)
	s.update()
	request := s.scrubRequest(findings{})
	request.Queue.Limit = throttle.New(2 << 20)
	totals := s.scrubUntil(request, 0)
	offset := s.place().open["a"].mark.Offset()
	if offset == 0 || totals.Stuck != nil || totals.Done != float64(offset)/size {
		t.Fatalf("%+v at %d", totals, offset)
	}
	found := findings{}
	request = s.scrubRequest(found)
	request.Queue.Stats = new(queue.Stats)
	_, err := request.Run(t.Context())
	if read := request.Queue.Stats.Counts().Bytes; err != nil || read != size-offset || found["a"] != compare.OK {
		t.Errorf("from %d it read %d bytes, and found %v: %v", offset, read, found, err)
	}
}

func TestScrubSaysWhenItIsStuck(t *testing.T) {
	// A new file each night is progress, and must not hide that the pass cannot end.
	nights := func(s site, meanwhile func()) error {
		for night := range 4 {
			s.put(fmt.Sprint("z", night), "new", longAgo)
			meanwhile()
			s.updateWithKey()
			files := int64(1)
			if night > 0 && s.place().narrow {
				files = 0
			}
			if totals := s.scrubUntil(s.scrubRequest(findings{}), files); totals.Stuck != nil {
				return totals.Stuck
			}
		}
		return nil
	}
	t.Run("not while it gets further", func(t *testing.T) {
		s := newSite(t)
		s.listEndless()
		s.must(nights(s, func() {}))
	})
	t.Run("without marks", func(t *testing.T) {
		s := newSite(t)
		s.must(os.WriteFile("key", []byte("secret"), 0o600))
		s.put("b", "proves the key", longAgo)
		s.listEndless()
		if err := nights(s, func() {}); err == nil || !strings.Contains(err.Error(), "t/a: it was not read to its end") || s.place().open["a"].mark != nil {
			t.Error(err)
		}
	})
	t.Run("starting over", func(t *testing.T) {
		s := newSite(t)
		s.listEndless()
		if err := nights(s, func() { s.must(os.Chmod("t/a", 0o644)) }); err == nil || !strings.Contains(err.Error(), "t/a: it takes more than one run") {
			t.Error(err)
		}
	})
}

func TestScrubDuringAnUpdate(t *testing.T) {
	s := newSite(t)
	for _, name := range strings.Fields("accepted dropped moved rotten w x y") {
		s.put(name, name, longAgo)
	}
	s.update()
	found := findings{}
	request := s.scrubRequest(found)
	request.Queue.Depth = 1
	var once sync.Once
	request.Queue.Finished = func(queue.Result) {
		once.Do(func() {
			s.put("rotten", "ROTTEN", longAgo)
			s.put("w", "W", longAgo)
			s.must(os.Remove("t/dropped"), os.Rename("t/moved", "t/z"))
			s.update("w")
		})
	}
	totals, err := request.Run(t.Context())
	want := findings{"accepted": compare.OK, "rotten": compare.Corrupt, "w": compare.OK, "x": compare.OK, "y": compare.OK, "z": compare.OK}
	if err != nil || !totals.Ended || !maps.Equal(found, want) {
		t.Errorf("%v, %+v: %v", found, totals, err)
	}
}

func TestScrubWhileTheDiskGoesAway(t *testing.T) {
	s := newSite(t)
	for n := range 50 {
		s.put(fmt.Sprint(n), "good", longAgo)
	}
	s.update()
	found := findings{}
	request := s.scrubRequest(found)
	request.Queue.Depth = 1
	var once sync.Once
	request.Queue.Finished = func(queue.Result) { once.Do(func() { os.Rename("t", "away") }) }
	if _, err := request.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "is the disk mounted") || len(found) != 1 {
		t.Fatal(found, err)
	}
	s.must(os.Rename("away", "t"))
	if rest := s.scrubToEnd(); len(rest) != 49 || rest["0"] != "" {
		t.Error(rest)
	}
}

func TestAPlaceIsReadAsItWasWritten(t *testing.T) {
	want := &place{
		reached: "a \"b\"\n\xff", done: 0.25, matched: true, waiting: "open x", hung: true,
		open: map[string]fileProgress{"a": {}, "b\n": {queue.Mark("\x01\a\x00\x00\x00\x00\x00\x00\x00\x02idB>/4"), 1}},
	}
	if got := decodePlace(want.encode()); !bytes.Equal(got.encode(), want.encode()) || got.open["a"].mark != nil || got.reached != want.reached {
		t.Errorf("got %+v", got)
	}
}

func TestScrubCountsChangesOverItsRuns(t *testing.T) {
	s := newSite(t)
	for n := range 20 {
		s.put(fmt.Sprint("d/", n), fmt.Sprint("good", n), longAgo)
	}
	s.update()
	for n := range 5 {
		s.put(fmt.Sprint("d/", n), "noise", s.clock.Now())
		s.clock.Sleep(time.Second)
		want := map[bool]compare.Status{false: compare.Modified, true: compare.Suspect}[n == 4]
		if found := s.scrubToEnd(); found["d/0"] != want {
			t.Errorf("with %d changed: %v", n+1, found)
		}
	}
	if got := s.update()["d/0"]; got != compare.Suspect {
		t.Errorf("the update says %q", got)
	}
	found := findings{}
	request := s.scrubRequest(found)
	request.Guards.Limit = &compare.Limit{Files: 5}
	if _, err := request.Run(t.Context()); err != nil || found["d/0"] != compare.Modified {
		t.Errorf("with a higher limit: %v, %v", found, err)
	}
}

func TestScrubGoesRoundAFileThatHangs(t *testing.T) {
	defer func(was time.Duration) { hangsAfter = was }(hangsAfter)
	hangsAfter = 500 * time.Millisecond
	s := newSite(t)
	for _, name := range strings.Fields("a b c d") {
		s.put(name, name, longAgo)
	}
	s.update()
	s.put("d", "D", longAgo)
	disk := mountFaulty(t, "t")
	disk.hangOn("b", 0)
	for range 2 {
		found := findings{}
		request := s.scrubRequest(found)
		request.Dir = disk.dir
		totals, err := request.Run(t.Context())
		if want := (findings{"a": compare.OK, "b": compare.Unreadable, "c": compare.OK, "d": compare.Corrupt}); err != nil || !totals.Ended || !maps.Equal(found, want) {
			t.Errorf("%v, %+v: %v", found, totals, err)
		}
	}
}

// On a hard disk, earlier files are still waiting when a later one hangs.
func TestScrubOfAHardDiskBlamesOnlyTheFileThatHangs(t *testing.T) {
	defer func(was time.Duration) { hangsAfter = was }(hangsAfter)
	hangsAfter = 500 * time.Millisecond
	s, want := newSite(t), findings{}
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(3 * narrowFiles) {
		name := fmt.Sprintf("%03d", i)
		s.put(name, name, longAgo)
		want[name] = compare.OK
	}
	s.update()
	disk, found := mountFaulty(t, "t"), findings{}
	disk.hangOn("300", 1) // in the sweep
	want["300"] = compare.Unreadable
	request := s.scrubRequest(found)
	request.Dir, request.Queue.Disk, request.Queue.Cache = disk.dir, queue.HardDisk, queue.BypassCache
	if totals, err := request.Run(t.Context()); err != nil || !totals.Ended || !maps.Equal(found, want) {
		t.Errorf("%v, %+v: %v", found, totals, err)
	}
}

func TestTimedScrubsOfAHardDiskReadEveryFileOnce(t *testing.T) {
	const files, eachRun = 3 * scrubBacklog, 700
	s := newSite(t)
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(files) {
		s.put(fmt.Sprintf("%04d", i), "x"[:min(i%50, 1)], longAgo) // an empty one overtakes the rest
	}
	s.update()
	found := findings{}
	for ended := false; !ended; {
		var finished atomic.Int64
		before, request := len(found), s.scrubRequest(found)
		request.For, request.Queue.Jobs = time.Hour, 1
		request.Queue.Disk, request.Queue.Cache = queue.HardDisk, queue.BypassCache
		request.Queue.Finished = func(queue.Result) {
			if finished.Add(1) == eachRun {
				s.clock.Sleep(time.Hour)
			}
		}
		totals, err := request.Run(t.Context())
		s.must(err, totals.Stuck)
		if ended = totals.Ended; len(found)-before != int(finished.Load()) {
			t.Fatalf("%d files were read, of which %d were new", finished.Load(), len(found)-before)
		}
		if open := len(s.place().open); open > scrubBacklog+narrowFiles {
			t.Errorf("the place has %d open files", open)
		}
	}
	if len(found) != files {
		t.Errorf("%d files were read", len(found))
	}
}
