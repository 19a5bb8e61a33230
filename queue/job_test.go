package queue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/queue/internal/sysio"
	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"
)

// randomRange favours the places where reads, pages and the file end.
func randomRange(random *rand.Rand, size int) *Range {
	place := func() int64 {
		unit := []int{1, directAlign, smallChunk, 1 << 20}[random.IntN(4)]
		near := []int{0, size, random.IntN(size+1) / unit * unit, random.IntN(size+1) / unit * unit}[random.IntN(4)]
		return int64(max(near+[]int{-1, 0, 0, 1}[random.IntN(4)], 0))
	}
	a, b := place(), place()
	if random.IntN(5) == 0 {
		return &Range{Offset: a, Length: ToEnd}
	}
	return &Range{Offset: min(a, b), Length: max(a, b) - min(a, b)}
}

func (s setup) expectRange(r Result, content []byte) {
	s.Helper()
	p, end := r.Range, int64(len(content))
	if p.Length != ToEnd {
		end = p.Offset + p.Length
	}
	if max(p.Offset, end) > int64(len(content)) {
		if !errors.Is(r.Err, ErrShort) || r.Digests != nil {
			s.Errorf("%+v of %d bytes: got %x and %v", *p, len(content), r.Digests, r.Err)
		}
	} else if !r.isOf(content[p.Offset:end]) {
		s.Errorf("%+v of %d bytes: got %x of %d (error %v)", *p, len(content), r.Digests, r.Size, r.Err)
	}
}

func TestRanges(t *testing.T) {
	c := newCorpus(t, 0, 1, directAlign, 70_001, 2*bigChunk, 7<<20+5)
	check(t, os.Link(c.paths[3], c.paths[3]+".link"))
	eachSetup(t, func(s setup) {
		defer checkNoLeak(s.T)()
		for seed := range 6 {
			random := rand.New(rand.NewPCG(uint64(seed), 3))
			s.Cache, s.Stable, s.ShareLinks = Cache(seed%4), seed == 3, true
			if seed == 4 {
				s.fake(1, harmless)
			}
			var jobs []Job
			for i := range scaled(16) * len(c.paths) {
				part := randomRange(random, len(c.contents[i%len(c.paths)]))
				jobs = append(jobs, Job{Path: c.paths[i%len(c.paths)], Algorithms: s.algorithms("md5"), Range: part})
			}
			for i, r := range s.run(slices.Values(jobs)) {
				s.expectRange(r, c.contents[i%len(c.paths)])
			}
		}
	})
}

func TestRangeOfATreeHash(t *testing.T) {
	c := newCorpus(t, 20<<20)
	s := setup{t, Options{Jobs: 3}, digest.CPU}
	job := Job{Path: c.paths[0], Algorithms: s.algorithms("blake3"), Range: &Range{Offset: 1 << 20, Length: ToEnd}}
	s.expectRange(s.run(slices.Values([]Job{job}))[0], c.contents[0])
}

func TestRangeOfAPipeLeavesTheRest(t *testing.T) {
	content := noise()[:300_000]
	eachSetup(t, func(s setup) {
		for _, part := range []Range{{}, {Offset: 5, Length: 100_000}, {Offset: 299_999, Length: 2}, {Offset: 300_000, Length: ToEnd}, {Offset: 300_001, Length: ToEnd}} {
			out, in, err := os.Pipe()
			check(s, err)
			go func() { in.Write(content); in.Close() }()
			r := s.run(slices.Values([]Job{{File: out, Algorithms: s.algorithms("sha1"), Range: &part}}))[0]
			s.expectRange(r, content)
			if rest, _ := io.ReadAll(out); r.Err == nil && !bytes.Equal(rest, content[part.Offset+r.Size:]) {
				s.Errorf("%+v left %d bytes", part, len(rest))
			}
			out.Close()
		}
	})
}

func TestPrefixHasTheSizeThatWasRead(t *testing.T) {
	header := func(size int64) []byte { return fmt.Appendf(nil, "blob %d\x00", size) }
	eachSetup(t, func(s setup) {
		c := newCorpus(s, 0, 55, 100_000, 3<<20)
		expect := func() {
			for i, path := range c.paths {
				r := s.run(slices.Values([]Job{{Path: path, Algorithms: s.algorithms("sha1"), Prefix: header}}))[0]
				h := header(r.Size)
				r.Size += int64(len(h))
				s.expect(r, append(h, c.contents[i]...))
			}
		}
		expect()
		var once sync.Once
		c = newCorpus(s, 100_000)
		c.contents[0] = noise()[:100_001]
		s.fake(1, func(o *sysio.Op, _ *rand.Rand) int {
			if o.Kind == sysio.OpRead {
				once.Do(func() { rewrite(s, c.paths[0], c.contents[0]) })
			}
			return sysio.Perform(o)
		})
		expect()
	})
}

func TestReaders(t *testing.T) {
	sizes := append(randomSizes(rand.New(rand.NewPCG(4, 4)), 200), slabSize, 0, slabSize-1, (mostSlabs+3)*slabSize)
	eachSetup(t, func(s setup) {
		defer checkNoLeak(s.T)()
		by := s.algorithms("md5", "sha256")
		jobs := func(yield func(Job) bool) {
			for i, size := range sizes {
				job := Job{Algorithms: by, Reader: iotest.HalfReader(bytes.NewReader(noise()[i:][:size]))}
				if i%7 == 1 {
					job.Reader = io.MultiReader(job.Reader, iotest.ErrReader(io.ErrUnexpectedEOF))
				}
				if !yield(job) {
					return
				}
			}
			// Nobody takes this one's blocks, which must not hold up the feeder.
			yield(Job{Algorithms: []*digest.Algorithm{digest.Builtin("hmac-md5")}, Reader: bytes.NewReader(noise())})
		}
		results := s.run(jobs)
		for i, size := range sizes {
			if r := results[i]; i%7 != 1 {
				s.expect(r, noise()[i:][:size])
			} else if !errors.Is(r.Err, io.ErrUnexpectedEOF) || r.Digests != nil {
				s.Errorf("a reader that failed gave %x and %v", r.Digests, r.Err)
			}
		}
		if results[len(sizes)].Err == nil {
			s.Error("hashed without a key")
		}
	})
}

func TestLeavingTheLoopStopsAnEndlessReader(t *testing.T) {
	by := []*digest.Algorithm{onCPU(t, "md5")}
	jobs := []Job{{Algorithms: by, Reader: bytes.NewReader(nil)}, {Algorithms: by, Reader: rand.NewChaCha8([32]byte{})}}
	for r, err := range Run(t.Context(), slices.Values(jobs), Options{}) {
		if check(t, err); !r.isOf(nil) {
			t.Errorf("got %x and %v", r.Digests, r.Err)
		}
		break
	}
}

func TestReadErrorNamesItsOffset(t *testing.T) {
	c := newCorpus(t, 200_000)
	s := setup{t, Options{}, digest.CPU}
	s.fake(1, func(o *sysio.Op, _ *rand.Rand) int {
		if o.Kind == sysio.OpRead && o.Offset >= 3*smallChunk {
			return -int(unix.EIO)
		}
		return sysio.Perform(o)
	})
	err := s.hash(c.paths...)[0].Err
	if read, ok := errors.AsType[*disk.ReadError](err); !ok || read.Offset != 3*smallChunk || !errors.Is(err, unix.EIO) {
		t.Errorf("got %v", err)
	}
}

// The limiter here never refills, so that no clock is needed.
func TestLimitHoldsBackReads(t *testing.T) {
	c := newCorpus(t, 3<<20, 5<<20, 1000, 70_000, 9<<20)
	eachSetup(t, func(s setup) {
		s.Limit = rate.NewLimiter(1e-6, 64<<20)
		s.expectAll(c, s.hash(c.paths...))
		if paid, read := 64<<20-int(s.Limit.Tokens()), 17<<20+71_000; paid != read {
			s.Errorf("paid for %d bytes, and read %d", paid, read)
		}

		const allowed = 1 << 20
		s.Limit = rate.NewLimiter(1e-3, allowed)
		ctx, cancel := context.WithCancel(s.Context())
		defer cancel()
		var read, idle atomic.Int64
		s.wrap = func(real sysio.System) sysio.System {
			return watched{tap{real, func(o *sysio.Op) {
				if o.Kind == sysio.OpRead {
					read.Add(int64(len(o.Buf)))
				}
			}}, func() {
				if read.Load() >= allowed && idle.Add(1) > 60 {
					cancel()
				}
			}}
		}
		for range Run(ctx, Files([]string{c.paths[0], c.paths[1], c.paths[4]}, s.algorithms("md5")...), s.Options) {
		}
		if got := read.Load(); got < allowed || got > allowed+int64(s.Jobs)*bigChunk {
			s.Errorf("read %d bytes, with %d allowed", got, allowed)
		}
	})
}

// A watched system tells of each time that its worker looks for completions in vain.
type watched struct {
	sysio.System
	idle func()
}

func (w watched) Collect(wait bool) (int, error) {
	n, err := w.System.Collect(wait)
	if n == 0 && w.InFlight() == 0 {
		w.idle()
	}
	return n, err
}

func TestKernelSendsThatCannotBeRepeatedAreNotAsync(t *testing.T) {
	eachSetup(t, func(s setup) {
		s.wrap = func(real sysio.System) sysio.System {
			return tap{real, func(o *sysio.Op) {
				if o.Kind == sysio.OpSend && o.Async {
					s.Error("the ring could cancel a send of bytes that are gone")
				}
			}}
		}
		content := noise()[:600_000]
		s.expect(s.run(slices.Values([]Job{{Algorithms: s.algorithms("sha256"), Reader: bytes.NewReader(content)}}))[0], content)
	})
}

func TestOneVersionRefusesASecond(t *testing.T) {
	for _, once := range []bool{false, true} {
		path := t.TempDir() + "/f"
		if err := os.WriteFile(path, []byte("abc"), 0o600); err != nil {
			t.Fatal(err)
		}
		// The prefix is asked for between the stat and the first read.
		grow := func(size int64) []byte {
			if size == 4 {
				return []byte("head")
			}
			if err := os.Truncate(path, 4); err != nil {
				t.Error(err)
			}
			return []byte("head")
		}
		job := Job{Path: path, Algorithms: []*digest.Algorithm{digest.Builtin("md5")}, Prefix: grow, OneVersion: once}
		for r, err := range Run(t.Context(), slices.Values([]Job{job}), Options{Stable: true}) {
			if err != nil || errors.Is(r.Err, ErrNewVersion) != once || !once && (r.Size != 4 || r.Perm != 0o600) {
				t.Errorf("with OneVersion %v: %d bytes, mode %v, %v and %v", once, r.Size, r.Perm, r.Err, err)
			}
		}
	}
}

func TestImpossibleJobsFail(t *testing.T) {
	c := newCorpus(t, 100)
	prefix := func(int64) []byte { return nil }
	for i, job := range []Job{
		{Range: &Range{Offset: -1}},
		{Range: &Range{Length: -2}},
		{Range: &Range{Length: ToEnd}, Prefix: prefix},
		{Reader: bytes.NewReader(noise()), Prefix: prefix},
		{Reader: bytes.NewReader(nil), Range: new(Range)},
		{Reader: bytes.NewReader(nil), File: os.Stdin},
	} {
		job.Path, job.Algorithms = c.paths[0], []*digest.Algorithm{onCPU(t, "md5")}
		if r := (setup{T: t}).run(slices.Values([]Job{job}))[0]; !errors.Is(r.Err, os.ErrInvalid) {
			t.Errorf("job %d: got %x and %v", i, r.Digests, r.Err)
		}
	}
}

func TestVersions(t *testing.T) {
	c, s := newCorpus(t, 100, 100), setup{T: t}
	info, err := os.Stat(c.paths[0])
	check(t, err)
	before := s.hash(c.paths...)
	check(t, os.Chtimes(c.paths[0], time.Time{}, time.Unix(1, 0)))
	if v := VersionOf(info); v != before[0].Version() || v == before[1].Version() || v == s.hash(c.paths[0])[0].Version() {
		t.Errorf("%v should be only that of the first file, as it was", v)
	}
}
