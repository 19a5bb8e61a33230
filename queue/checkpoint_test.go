package queue

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/queue/internal/sysio"
	"golang.org/x/sys/unix"
)

func setMarkEvery(t *testing.T, period time.Duration) {
	usual := markEvery
	markEvery = period
	t.Cleanup(func() { markEvery = usual })
}

// marked hashes a file from a mark, and returns its new marks and how much was read.
func (s setup) marked(path string, from Mark, by ...*digest.Algorithm) (r Result, marks []Mark, read int64) {
	s.Stats = new(Stats)
	s.Checkpoint = func(_ string, _ time.Time, m Mark) { marks = append(marks, m) }
	r = s.run(slices.Values([]Job{{Path: path, Algorithms: by, Resume: from}}))[0]
	return r, marks, s.Stats.Counts().Bytes
}

func TestMarksGoOnWhereTheyWereMade(t *testing.T) {
	setMarkEvery(t, 0)
	c := newCorpus(t, 5<<20+13)
	for n, names := range [][]string{{"sha256"}, {"blake3"}, {"sha3-256"}, {"blake2b"}, {"md5", "crc32", "xxh64"}} {
		s := setup{t, Options{Jobs: 2, Cache: Cache(n % 3), Stable: true}, digest.CPU}
		if n > 0 {
			s.fake(1, harmless)
		}
		r, marks, _ := s.marked(c.paths[0], nil, s.algorithms(names...)...)
		if s.expect(r, c.contents[0]); len(marks) == 0 {
			t.Fatalf("%s gave no mark", names)
		}
		for _, m := range []Mark{marks[0], marks[len(marks)/2], marks[len(marks)-1]} {
			r, _, read := s.marked(c.paths[0], m, s.algorithms(names...)...)
			if s.expect(r, c.contents[0]); read != r.Size-m.Offset() {
				t.Errorf("%s read %d bytes from a mark at %d", names, read, m.Offset())
			}
		}
	}
}

func TestMarksThatDoNotFitArePassedOver(t *testing.T) {
	setMarkEvery(t, 0)
	c := newCorpus(t, 600_000, 600_000)
	eachSetup(t, func(s setup) {
		_, marks, _ := s.marked(c.paths[0], nil, onCPU(s.T, "sha256"))
		m := marks[3]
		fromStart := func(why string, file int, m Mark, name string) {
			r, _, read := s.marked(c.paths[file], m, s.algorithms(name)...)
			if s.expect(r, c.contents[file]); read != r.Size {
				s.Errorf("a mark was used despite %s", why)
			}
		}
		if s.backend == digest.Kernel {
			fromStart("the back end", 0, m, "sha256")
		}
		fromStart("another algorithm", 0, m, "sha224")
		check(s, os.Chtimes(c.paths[1], time.Time{}, modTime(s, c.paths[0])))
		fromStart("another file", 1, m, "sha256")
		for _, at := range []int{0, 3, 20, len(m) / 2, len(m) - 1} {
			bad := slices.Clone(m)
			bad[at] ^= 1
			fromStart("damage", 0, bad, "sha256")
			fromStart("a cut", 0, m[:at], "sha256")
		}
		stamp := modTime(s, c.paths[0])
		time.Sleep(20 * time.Millisecond) // a tick, for the ctime
		c.contents[0] = append([]byte{^c.contents[0][0]}, c.contents[0][1:]...)
		check(s, os.WriteFile(c.paths[0], c.contents[0], 0))
		check(s, os.Chtimes(c.paths[0], time.Time{}, stamp))
		fromStart("an edit under the same mtime", 0, m, "sha256")
	})
}

func TestMarksOfAFileThatCannotSeek(t *testing.T) {
	setMarkEvery(t, 0)
	c := newCorpus(t, 600_000)
	s := setup{t, Options{}, digest.CPU}
	_, marks, _ := s.marked(c.paths[0], nil, onCPU(t, "md5"))
	s.fake(1, func(o *sysio.Op, _ *rand.Rand) int {
		if o.Kind == sysio.OpRead && o.Offset >= 0 {
			return -int(unix.ESPIPE)
		}
		return sysio.Perform(o)
	})
	for _, from := range []Mark{nil, marks[1]} {
		r, made, _ := s.marked(c.paths[0], from, onCPU(t, "md5"))
		if s.expect(r, c.contents[0]); len(made) > 0 {
			t.Errorf("it made %d marks that nothing can go on from", len(made))
		}
	}
}

func TestKeyedStateIsNeverSaved(t *testing.T) {
	setMarkEvery(t, 0)
	c := newCorpus(t, 600_000)
	for _, name := range []string{"hmac-sha256", "hmac-blake3", "hmac-blake2s"} {
		keyed, err := digest.Builtin(name).WithKey([]byte("key"))
		check(t, err)
		if r, marks, _ := (setup{T: t}).marked(c.paths[0], nil, keyed); r.Err != nil || marks != nil {
			t.Errorf("%s: %d marks, and the error %v", name, len(marks), r.Err)
		}
	}
}

func TestStoppingMarksEveryFileBeingRead(t *testing.T) {
	setMarkEvery(t, time.Hour)
	c := newCorpus(t, 4<<20, 4<<20, 4<<20)
	s := setup{t, Options{Jobs: 1, kernel: unmappable()}, digest.CPU}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s.Stats = new(Stats)
	s.fake(1, func(o *sysio.Op, _ *rand.Rand) int {
		if o.Kind == sysio.OpRead && o.Offset > 2<<20 && ctx.Err() == nil {
			for cancel(); !s.Stats.current.runs[0].stopped.Load(); {
				time.Sleep(time.Millisecond)
			}
		}
		return sysio.Perform(o)
	})
	marks := map[string]Mark{}
	s.Checkpoint = func(path string, _ time.Time, m Mark) { marks[path] = m }
	for range Run(ctx, Files(c.paths, s.algorithms("md5")...), s.Options) {
	}
	kept := int64(0)
	for i, path := range c.paths {
		r, _, read := setup{T: t}.marked(path, marks[path], onCPU(t, "md5"))
		s.expect(r, c.contents[i])
		kept += r.Size - read
	}
	if read := s.Stats.Counts().Bytes; kept != read || kept < 1<<20 {
		t.Errorf("kept %d of the %d bytes that were read", kept, read)
	}
}

func TestMarksOfFormat1AreRead(t *testing.T) {
	stored := Mark("\x01\x00\x00\x00\x00\x02\x00\x00\x00\x02id\x03one\x03two\xeb\x06F\xda")
	if got := fmt.Sprintf("%d %s", stored.Offset(), stored.states([]byte("id"))); got != "8589934592 [one two]" {
		t.Errorf("got %s", got)
	}
	f := file{task: &task{Result: Result{Job: Job{Algorithms: []*digest.Algorithm{digest.Builtin("md5")}}}}}
	f.volume, f.stat.Size, f.stat.ID.Ino = &noVolume, 1, 6
	f.stat.Mtime, f.stat.Ctime = unix.Timespec{Sec: 2, Nsec: 3}, unix.Timespec{Sec: 4, Nsec: 5}
	if got := string(f.identity()); got != "1 2.3 4.5 6 md5" {
		t.Errorf("a file is known as %q", got)
	}
}
