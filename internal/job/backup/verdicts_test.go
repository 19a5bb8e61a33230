package backup

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/queue"
	"golang.org/x/sys/unix"
)

// holds reports whether the snapshot gives a name the digest of some content.
func (s site) holds(name, content string) bool {
	sum := sha256.Sum256([]byte(content))
	e, listed := s.recorded()[name]
	return listed && bytes.Equal(e.Digests[0], sum[:])
}

// Each scenario does something to d/f, which holds "good". Each command meets it first in a
// tree of its own, and then all go on in that of the update.
func TestCheckAuditUpdateAndScrubAgree(t *testing.T) {
	then := time.Unix(1e9+1, 123456789)
	later, coarse := then.Add(time.Hour), then.Truncate(100)
	write := func(name, content string, stamp time.Time) func(site) {
		return func(s site) {
			s.must(os.Remove("t/d/f"))
			s.replace(name, content, stamp)
		}
	}
	copyAll := func(content string, stamp time.Time) func(site) {
		return func(s site) {
			for name, e := range s.recorded() {
				if text, err := os.ReadFile("t/" + name); err == nil {
					s.put(name, string(text), cmp.Or(stamp, e.ModTime.Add(time.Hour)))
				}
			}
			s.put("d/f", content, cmp.Or(stamp, later))
		}
	}
	for what, c := range map[string]struct {
		change  func(site)
		name    string // if not d/f
		want    compare.Status
		unseen  bool // an update does not read the file
		known   bool // a scrub has found "g00d" there before
		suspect bool // an update and a scrub hold the change back
	}{
		"nothing":               {change: func(site) {}, want: compare.OK},
		"touched":               {change: write("d/f", "good", later), want: compare.OK},
		"copied":                {change: write("d/f", "good", coarse), want: compare.OK},
		"edited":                {change: write("d/f", "more", later), want: compare.Modified},
		"edited at once":        {change: write("d/f", "more", then.Add(time.Millisecond+1)), want: compare.Modified},
		"rotten":                {change: write("d/f", "g00d", then), want: compare.Corrupt, unseen: true},
		"cut short":             {change: write("d/f", "go", then), want: compare.Corrupt},
		"copied badly":          {change: write("d/f", "g00d", coarse), want: compare.Corrupt},
		"copied to FAT":         {change: write("d/f", "", time.Unix(1e9+2, 0)), want: compare.Corrupt},
		"removed":               {change: func(s site) { s.must(os.Remove("t/d/f")) }, want: compare.Missing},
		"moved":                 {change: write("e/f", "good", then), name: "e/f", want: compare.Moved},
		"moved and rotten":      {change: write("e/f", "g00d", then), name: "e/f", want: compare.Corrupt},
		"moved and badly":       {change: write("e/f", "g00d", coarse), name: "e/f", want: compare.Corrupt},
		"moved, cut short":      {change: write("e/f", "go", then), name: "e/f", want: compare.Corrupt},
		"moved, longer":         {change: write("e/f", "another", then), name: "e/f", want: compare.New},
		"onto another, rotten":  {change: write("o/f", "g00d", then), name: "o/f", want: compare.Corrupt},
		"onto another, emptied": {change: write("o/f", "", then), name: "o/f", want: compare.Corrupt},
		"onto another, edited":  {change: write("o/f", "more", later), name: "o/f", want: compare.Modified},
		"moved and edited":      {change: write("e/f", "more", later), name: "e/f", want: compare.New},
		"made a link":           {change: func(s site) { s.must(os.Remove("t/d/f"), os.Symlink("keep", "t/d/f")) }, want: compare.Modified},
		"made unreadable":       {change: func(s site) { write("d/f", "more", later)(s); s.must(os.Chmod("t/d/f", 0)) }, want: compare.Unreadable},
		"moved, unreadable":     {change: func(s site) { write("e/f", "good", then)(s); s.must(os.Chmod("t/e/f", 0)) }, name: "e/f", want: compare.Unreadable},

		"emptied":               {change: write("d/f", "", later), want: compare.Modified, suspect: true},
		"zeroed":                {change: write("d/f", "\x00\x00\x00\x00", later), want: compare.Modified, suspect: true},
		"backdated":             {change: write("d/f", "past", then.Add(-time.Minute)), want: compare.Modified, suspect: true},
		"clock shifted":         {change: copyAll("good", time.Time{}), want: compare.OK},
		"clock shifted, rotten": {change: copyAll("g00d", time.Time{}), want: compare.Corrupt},
		"mtimes lost, rotten":   {change: copyAll("g00d", time.Unix(1.4e9, 7)), want: compare.Corrupt},

		"known":               {known: true, change: func(site) {}, want: compare.Corrupt},
		"known, mended":       {known: true, change: write("d/f", "good", then), want: compare.OK},
		"known, touched":      {known: true, change: write("d/f", "g00d", later), want: compare.Corrupt},
		"known, rewritten":    {known: true, change: write("d/f", "go", later), want: compare.Modified, suspect: true},
		"known, renamed":      {known: true, change: write("e/g", "g00d", later), name: "e/g", want: compare.Corrupt},
		"known, onto another": {known: true, change: write("o/f", "g00d", later), name: "o/f", want: compare.Corrupt},
		"known, removed":      {known: true, change: func(s site) { s.must(os.Remove("t/d/f")) }, want: compare.Missing},
	} {
		prepare := func(t *testing.T) site {
			s := newSite(t)
			s.obeyPermissions()
			s.put("d/f", "good", then)
			s.put("d/keep", "other", then)
			s.put("o/f", "an older one", then.Add(-time.Hour))
			s.put("o/keep", "another", then.Add(-time.Minute))
			if s.update(); c.known {
				s.replace("d/f", "g00d", then)
				s.scrubToEnd()
			}
			c.change(s)
			return s
		}
		name, inPlace, held := cmp.Or(c.name, "d/f"), c.want, c.want
		if c.name != "" {
			inPlace = compare.Missing
		}
		if c.suspect {
			held = compare.Suspect
		}
		t.Run(what+"/check", func(t *testing.T) {
			// It reads through a link, and has one word for other content.
			differs := map[compare.Status]bool{compare.Corrupt: true, compare.Modified: true, "failed": true}
			if got := prepare(t).check()["d/f"]; got != inPlace && !(differs[got] && differs[inPlace]) {
				t.Error(got)
			}
		})
		t.Run(what+"/audit", func(t *testing.T) {
			if got := prepare(t).audit(); got[name] != c.want || got["d/keep"] != compare.OK {
				t.Error(got)
			}
		})
		t.Run(what+"/scrub", func(t *testing.T) {
			want := map[bool]compare.Status{true: held, false: compare.Missing}[c.name == ""]
			if what == "made a link" {
				want = compare.Corrupt
			}
			if got := prepare(t).scrubToEnd(); got["d/f"] != want || got["d/keep"] != compare.OK {
				t.Error(got)
			}
		})
		t.Run(what+"/update", func(t *testing.T) {
			s := prepare(t)
			words := map[compare.Status]compare.Status{compare.OK: "", compare.Modified: compare.Changed, compare.Missing: compare.Dropped, compare.Moved: compare.Added, compare.New: compare.Added}
			want, taken := words[held]
			if !taken && !c.unseen {
				want = held
			}
			for run := range 3 {
				if got := s.update()[name]; got != want {
					t.Errorf("update %d: %q, want %q", run, got, want)
				}
				if taken {
					want = ""
				}
			}
			if keeps := !taken || c.want == compare.OK || c.want == compare.Moved; s.holds(name, "good") != keeps {
				t.Errorf("the good digest should be kept: %t", keeps)
			}
			audited, scrubbed := s.audit()[name], s.scrubToEnd()[name]
			if passes := func(s compare.Status) bool { return s == compare.OK || s == "" }; taken && !(passes(audited) && passes(scrubbed)) || !taken && (audited != c.want || scrubbed != held) {
				t.Errorf("afterwards an audit says %q, and a scrub %q", audited, scrubbed)
			}
		})
	}
}

func TestRotatedFoldersHideNoDamage(t *testing.T) {
	for _, arrived := range []string{"good", "g00d", "go"} {
		t.Run(arrived, func(t *testing.T) {
			s, then := newSite(t), time.Unix(1e9, 1)
			s.put("day0/f", "good", then)
			s.put("day1/f", "past", then.Add(-time.Hour))
			s.update()
			s.put("day0/f", "next", then.Add(time.Hour))
			s.put("day1/f", arrived, then)
			audited, updated := compare.Corrupt, compare.Corrupt
			if arrived == "good" {
				audited, updated = compare.Modified, compare.Changed
			}
			if got := s.audit(); got["day1/f"] != audited || got["day0/f"] != compare.Modified {
				t.Errorf("audit: %v", got)
			}
			if got := s.update(); got["day1/f"] != updated || got["day0/f"] != compare.Changed || !s.holds("day1/f", "good") || !s.holds("day0/f", "next") {
				t.Errorf("update: %v", got)
			}
			if s.update("day1/f"); !s.holds("day1/f", arrived) {
				t.Error("it cannot be accepted")
			}
		})
	}
}

func TestOnlyATellingTimeShowsTruncationInAMove(t *testing.T) {
	second, tick := time.Unix(1e9, 0), time.Unix(1e9, 4000001)
	for what, c := range map[string]struct {
		a, b      time.Time
		neighbour string // what v2/b holds
		want      compare.Status
	}{
		"a camera's":           {second, second.Add(time.Minute), "same", compare.Corrupt},
		"a package's":          {second, second, "same", compare.Added},
		"a checkout's, moved":  {tick, tick, "same", compare.Corrupt},
		"a checkout's, others": {tick, tick, "other", compare.Added},
	} {
		t.Run(what, func(t *testing.T) {
			s := newSite(t)
			s.put("v1/a", "longer", c.a)
			s.put("v1/b", "same", c.b)
			s.put("x", "x", longAgo.Add(time.Hour))
			s.put("y", "y", longAgo.Add(time.Hour))
			s.update()
			s.must(os.Rename("t/v1", "t/v2"))
			s.put("v2/a", "long", c.a)
			s.put("v2/b", c.neighbour, c.b)
			if audited, updated := s.audit()["v2/a"], s.update()["v2/a"]; updated != c.want || (audited == compare.Corrupt) != (c.want == compare.Corrupt) {
				t.Errorf("audit says %s, and the update %s", audited, updated)
			}
		})
	}
}

// obeyPermissions takes from every thread root's right to read anything, for a while.
func (s site) obeyPermissions() {
	if os.Geteuid() != 0 {
		return
	}
	const nobody = 65534
	dir, err := os.Getwd()
	s.must(err, os.Chmod(dir+"/..", 0o755), os.Chown(".", nobody, -1), os.Chown("t", nobody, -1), unix.Setresuid(-1, nobody, -1))
	s.Cleanup(func() { s.must(unix.Setresuid(-1, 0, -1)) })
}

func TestAWriteWithinTheTickIsNotMissed(t *testing.T) {
	for _, unit := range []time.Duration{1, 10 * time.Millisecond, 2 * time.Second} {
		for _, others := range []int{0, 300} { // it is waited for before it is read, and after
			t.Run(fmt.Sprint(unit, others), func(t *testing.T) {
				s := newSite(t)
				for i := range others {
					s.put(fmt.Sprint(i), "", time.Unix(1e9, 1))
				}
				stamp := s.clock.Now().Truncate(unit)
				s.put("z", "first", stamp)
				s.clock.asleep = func() { s.put("z", "again", stamp) }
				if s.update(); !s.holds("z", "again") {
					t.Error("the snapshot has what was overwritten")
				}
				s.put("z", "third", s.clock.Now().Truncate(unit))
				if got := s.update()["z"]; got != compare.Changed || !s.holds("z", "third") {
					t.Errorf("an edit straight afterwards is %q", got)
				}
			})
		}
	}
}

func TestAFileThatIsNeverAtRestIsRecorded(t *testing.T) {
	s := newSite(t)
	s.put("a", "", time.Unix(1e9, 1))
	s.update()
	s.put("log", "one", s.clock.Now())
	s.clock.asleep = func() {
		s.put("log", "one two", s.clock.Now().Add(45*time.Millisecond))
		s.clock.asleep = func() { s.put("log", "one two three", s.clock.Now().Add(40*time.Millisecond)) }
	}
	if got := s.update()["log"]; got != compare.Added {
		t.Errorf("got %q", got)
	}
	if got := s.update()["log"]; got != compare.Changed || !s.holds("log", "one two three") {
		t.Errorf("then got %q", got)
	}
}

// The value is xxhsum's, of the bytes that docs/reference/files.md describes. With any other,
// a journal from an earlier release would resume nothing.
func TestJournalKeysNeverChange(t *testing.T) {
	j := newJob(t.Context(), Options{})
	j.newTree("old")
	j.newTree("new").keepsInodes = func() bool { return true }
	r := queue.Result{Job: queue.Job{Path: "new/a", Algorithms: []*digest.Algorithm{digest.Builtin("md5")}}, Size: 1, ModTime: time.Unix(0, 2), ChangeTime: time.Unix(0, 3), Inode: 4}
	if key := j.key(&r); hex.EncodeToString(key[:]) != "4327ec2cf989d0baa0c24bcedaedcb6c" {
		t.Errorf("got %x", key)
	}
}

func TestARenamedFolderThatCannotBeReadKeepsItsDigests(t *testing.T) {
	s, then := newSite(t), time.Unix(1e9, 1)
	s.obeyPermissions()
	s.put("d/f", "good", then)
	s.put("keep1", "", then)
	s.put("keep2", "", then)
	s.update()
	s.put("d/f", "g00d", then)
	s.must(os.Rename("t/d", "t/e"), os.Chmod("t/e", 0))
	for range 2 {
		found := findings{}
		if _, err := s.request(found).Take(t.Context()); err != nil || found["d/f"] != compare.Unreadable || !s.holds("d/f", "good") {
			t.Errorf("got %v and %v", found, err)
		}
	}
	s.must(os.Chmod("t/e", 0o777))
	if got := s.update()["e/f"]; got != compare.Corrupt || !s.holds("e/f", "good") {
		t.Errorf("once it could be read: %q", got)
	}
}
