package backup

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/internal/job/mend"
	"github.com/kdigest/kdigest/internal/job/proved"
	"github.com/kdigest/kdigest/internal/walk"
)

// contents returns the files below a directory, but for drafts.
func (s site) contents(dir string) map[string]string {
	all := map[string]string{}
	s.must(fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() && !walk.IsPartial(e.Name()) {
			var data []byte
			data, err = os.ReadFile(dir + "/" + name)
			all[name] = string(data)
		}
		return err
	}))
	return all
}

func (s site) mendRequest(unmended map[string]error, paths ...string) Mend {
	options := s.options(findings{})
	options.Warn = func(string, string) {}
	return Mend{Options: options, Snapshot: s.snapshot, Dir: "t", From: []string{"usb"}, Paths: paths, Done: func(o mend.Outcome) {
		if o.Err != nil {
			unmended[o.Name] = o.Err
		}
	}}
}

// slowSeeds are the first of those for FUSE, where the tree is smaller.
const slowSeeds = 4

// spoiled makes a tree with a backup, harms it, and returns the files that it should have.
// A rollback's harm has been recorded as generation 2.
func (s site) spoiled(seed uint64, rollback bool) map[string]string {
	s.must(os.RemoveAll("t"), os.RemoveAll("usb"), os.RemoveAll(s.snapshot), os.RemoveAll(s.snapshot+history.Suffix))
	r, names := rand.New(rand.NewPCG(seed, 0)), []string{"a", "d/b", "d/e/c", "z"}
	if seed >= slowSeeds {
		names = names[:1]
	}
	stamp := func(n int) time.Time { return longAgo.Add(time.Duration(n) * time.Hour) }
	for n, name := range names {
		s.put(name, "the file "+name, stamp(n))
	}
	s.put("intact", "intact", stamp(9))
	s.must(os.MkdirAll("t/d", 0o777), os.Link("t/a", "t/d/link"), os.CopyFS("usb", os.DirFS("t")))
	s.update()
	good := s.contents("t")
	for n, name := range names {
		switch harm := r.IntN(3); {
		case rollback && (harm > 0 || n == 0):
			s.replace(name, "new work in "+name, stamp(20+n))
		case harm == 0 && n > 0:
			s.must(os.Remove("t/" + name))
		case harm == 1 && n > 0: // so that it takes the pieces of both
			s.must(os.WriteFile("usb/"+name, []byte("the Xile "+name), 0))
			fallthrough
		default:
			s.replace(name, "Xhe file "+name, stamp(n))
		}
	}
	if rollback {
		request := s.request(findings{})
		request.Force = true
		_, err := request.Take(s.Context())
		s.must(err)
		return good
	}
	_, err := Scrub{Options: s.options(findings{}), Snapshot: s.snapshot, Dir: "t", Reason: error.Error, Saved: func(Place) {}}.Run(s.Context())
	s.must(err)
	return good
}

// A killer runs a mend of which only so many writes reach the disk, and reports whether it had more.
type killer func(request Mend, writes int) bool

func TestAMendThatIsKilledAtEachWriteLosesNothing(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("in the tree, seed ", seed), func(t *testing.T) {
			s := newSite(t)
			s.killAtEachWrite(seed, func(request Mend, writes int) bool {
				request.beforeWrite = func(proved.Step, string) error {
					if writes--; writes < 0 {
						return syscall.EIO
					}
					return nil
				}
				request.Run(s.Context())
				return writes < 0
			})
		})
	}
	for seed := uint64(slowSeeds); seed < slowSeeds+2; seed++ {
		t.Run(fmt.Sprint("in the history too, seed ", seed), func(t *testing.T) {
			s := newSite(t)
			disk := mountFaulty(t, ".")
			disk.mu.Lock()
			disk.plainRenames = seed == slowSeeds
			disk.mu.Unlock()
			t.Chdir(disk.dir)
			s.killAtEachWrite(seed, func(request Mend, writes int) bool {
				return disk.failAfter(writes, killed, func() { request.Run(s.Context()) })
			})
		})
	}
}

func (s site) killAtEachWrite(seed uint64, kill killer) {
	rollback := seed%2 == 1
	for writes, killed := 0, true; killed; writes++ {
		good, unmended := s.spoiled(seed, rollback), map[string]error{}
		before, backup := s.contents("t"), s.contents("usb")
		request := s.mendRequest(unmended)
		if rollback {
			request.AsOf, request.Paths = &history.When{Number: 1}, []string{"."}
		}
		killed = kill(request, writes)
		s.checkNothingLost(writes, before, good)

		clear(unmended)
		_, err := request.Run(s.Context())
		s.must(err)
		s.checkNothingLost(writes, before, good)
		now := s.contents("t")
		maps.DeleteFunc(now, func(name, _ string) bool { return walk.IsReplaced(name, false) })
		if len(unmended) > 0 || !maps.Equal(now, good) || !maps.Equal(s.contents("usb"), backup) {
			s.Fatalf("after %d writes and a second run: %v, with %q", writes, unmended, now)
		}
		if !walk.SameFile("t/a", "t/d/link") {
			s.Fatalf("after %d writes and a second run, hard links have parted", writes)
		}
		s.checkSilent(writes)
	}
}

// checkNothingLost wants each name to be as it was or good, and what it was to be somewhere.
func (s site) checkNothingLost(writes int, before, good map[string]string) {
	s.Helper()
	now, kept := s.contents("t"), map[[2]string]bool{}
	for name, content := range now {
		if walk.IsReplaced(name, false) {
			kept[[2]string{strings.SplitN(name, "/", 3)[2], content}] = true
		} else if content != good[name] && content != before[name] {
			s.Fatalf("after %d writes, %s holds %q", writes, name, content)
		}
	}
	for name, content := range before {
		if now[name] != content && !kept[[2]string{name, content}] {
			s.Fatalf("after %d writes, what %s held is lost", writes, name)
		}
	}
}

func (s site) checkSilent(writes int) {
	s.Helper()
	snapshot, err := history.OpenSnapshot(s.snapshot)
	s.must(err)
	defer snapshot.Close()
	status, err := s.history().Status(snapshot)
	failed := status.UpdateFailed || slices.ContainsFunc(status.Copies, func(c history.CopyStatus) bool { return c.Failed })
	if s.must(err); len(status.Problems) > 0 || failed {
		s.Fatalf("after %d writes, the status is %+v", writes, status)
	}
	for name, status := range s.update() {
		s.Fatalf("after %d writes, an update says %s: %s", writes, status, name)
	}
}

// mendWhile mends a, and has something happen just before a step.
func (s site) mendWhile(step proved.Step, meanwhile func(), from ...string) error {
	s.put("a", "good", longAgo)
	s.update()
	s.must(os.CopyFS("usb", os.DirFS("t")), os.CopyFS("second", os.DirFS("t")))
	s.replace("a", "evil", longAgo)
	unmended, once := map[string]error{}, sync.OnceFunc(meanwhile)
	request := s.mendRequest(unmended, "a")
	request.From = append(request.From, from...)
	request.beforeWrite = func(now proved.Step, _ string) error {
		if now == step {
			once()
		}
		return nil
	}
	_, err := request.Run(s.Context())
	return cmp.Or(err, unmended["a"])
}

func TestADonorThatChangesIsNotBelieved(t *testing.T) {
	for want, from := range map[string][]string{"evil": nil, "good": {"second"}} {
		s := newSite(t)
		err := s.mendWhile(proved.StepCreate, func() { s.must(os.WriteFile("usb/a", []byte("goof"), 0)) }, from...)
		if got := s.contents("t")["a"]; got != want || (err == nil) != (want == "good") {
			t.Errorf("with %q: a holds %q, and the error is %v", from, got, err)
		}
	}
}

func TestAFileThatIsWrittenDuringItsMendIsLeftAlone(t *testing.T) {
	s := newSite(t)
	err := s.mendWhile(proved.StepReadBack, func() { s.put("a", "work", longAgo.Add(time.Hour)) })
	if got := s.contents("t")["a"]; got != "work" || err != mend.ErrChanged {
		t.Errorf("a holds %q, and the error is %v", got, err)
	}
}

func TestNoNameLeadsOutOfTheTree(t *testing.T) {
	s := newSite(t)
	tree, err := mend.OpenTree("t", proved.Options{}, longAgo)
	s.must(err)
	defer tree.Close()
	for _, name := range []string{"../a", "/a", "d/../../a", "", ".", "..", "d//a", walk.Replaced + "/a"} {
		if _, err := tree.Look(name); err == nil {
			t.Errorf("%q is taken", name)
		}
	}
}

// One donor changes once it has been found, and its twin takes over.
func TestMendedFilesShareTheirSyncs(t *testing.T) {
	const count = 100
	s, unmended, syncs := newSite(t), map[string]error{}, 0
	for n := range count {
		s.put(fmt.Sprint(n), fmt.Sprintf("%03d", n), longAgo)
	}
	s.update()
	good := s.contents("t")
	s.must(os.CopyFS("usb/moved", os.DirFS("t")), os.WriteFile("usb/moved/0twin", []byte("000"), 0o666))
	for name := range good {
		s.replace(name, "bad", longAgo)
	}
	request := s.mendRequest(unmended, ".")
	spoil := sync.OnceFunc(func() { s.must(os.WriteFile("usb/moved/0", []byte("XXX"), 0)) })
	request.beforeWrite = func(step proved.Step, _ string) error {
		if spoil(); step == proved.StepSync || step == proved.StepSyncDir {
			syncs++
		}
		return nil
	}
	_, err := request.Run(s.Context())
	s.must(err)
	now := s.contents("t")
	maps.DeleteFunc(now, func(name, _ string) bool { return walk.IsReplaced(name, false) })
	// On overlayfs each file still has one.
	if len(unmended) > 0 || !maps.Equal(now, good) || syncs > count+20 {
		t.Errorf("%d syncs, and these are unmended: %v", syncs, unmended)
	}
}
