package backup

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
	"github.com/kdigest/kdigest/verify"
)

// A fakeClock moves only when it is told to, or slept on.
type fakeClock struct {
	mu     sync.Mutex
	now    time.Time
	asleep func() // if set, what happens early in the next sleep
}

func (c *fakeClock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

func (c *fakeClock) Sleep(d time.Duration) {
	c.mu.Lock()
	meanwhile := c.asleep
	c.asleep = nil
	c.mu.Unlock()
	if meanwhile != nil {
		meanwhile()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now = c.now.Add(d)
}

// A site is a tree t and its snapshot, in a new current directory.
type site struct {
	*testing.T
	clock    *fakeClock
	snapshot string
}

func newSite(t *testing.T) site {
	t.Chdir(t.TempDir())
	s := site{t, &fakeClock{now: time.Unix(1.5e9, 123456789)}, "snapshot"}
	s.must(os.Mkdir("t", 0o777))
	return s
}

func (s site) must(errs ...error) {
	s.Helper()
	if err := errors.Join(errs...); err != nil {
		s.Fatal(err)
	}
}

func (s site) put(name, content string, stamp time.Time) {
	s.Helper()
	s.must(os.MkdirAll(filepath.Dir("t/"+name), 0o777), os.WriteFile("t/"+name, []byte(content), 0o666), os.Chtimes("t/"+name, time.Time{}, stamp))
}

// findings has the status of each name.
type findings map[string]compare.Status

func (s site) options(found findings) Options {
	return Options{
		Clock: s.clock, OnInterrupt: func(func()) {},
		Warn: func(name, message string) { s.Errorf("%s: %s", name, message) },
		Report: func(f compare.Finding) {
			if (f.Kind != manifest.Dir || f.Files > 0) && (found[f.Name] == "" || f.Status != compare.Dropped) {
				found[f.Name] = f.Status
			}
		},
	}
}

func (s site) request(found findings) Snapshot {
	return Snapshot{Options: s.options(found), Dir: "t", Output: s.snapshot, Reason: error.Error, Begin: func(bool) {}, Reported: func() {}}
}

func (s site) update(accept ...string) findings {
	s.Helper()
	found := findings{}
	request := s.request(found)
	request.Accept = accept
	_, err := request.Take(s.Context())
	s.must(err)
	return found
}

func (s site) audit() findings {
	s.Helper()
	found := findings{}
	totals, err := Audit{Options: s.options(found), Old: s.snapshot, New: "t"}.Run(s.Context())
	s.must(err, totals.Damage)
	return found
}

func (s site) check() findings {
	s.Helper()
	found := findings{}
	for f, err := range verify.Run(s.Context(), []string{s.snapshot}, verify.Options{Dir: "t"}) {
		s.must(err)
		found[f.Name] = compare.Status(f.Status)
	}
	return found
}

func (s site) history() *history.History {
	s.Helper()
	h, err := history.Open(s.snapshot)
	s.must(err)
	return h
}

// replace is put, and sees to it that the file gets another ctime, as that clock is the kernel's.
func (s site) replace(name, content string, stamp time.Time) {
	s.Helper()
	before, _ := stat(queue.Job{Path: filepath.Clean("t/" + name)})
	for now := before; now.ChangeTime.Equal(before.ChangeTime); now, _ = stat(now.Job) {
		s.put(name, content, stamp)
	}
}

// recorded returns the snapshot's files.
func (s site) recorded() map[string]manifest.Entry {
	s.Helper()
	file, err := os.Open(s.snapshot)
	s.must(err)
	defer file.Close()
	entries, r := map[string]manifest.Entry{}, manifest.NewReader(file, manifest.Options{})
	for e := range r.Entries() {
		entries[e.Name] = e
	}
	if err := r.Err(); !errors.Is(err, manifest.ErrEmpty) {
		s.must(err)
	}
	return entries
}
