package queue

import (
	"errors"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/kerneltest"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/queue/internal/sysio"
	"golang.org/x/sys/unix"
)

// await is for what must happen soon, on however slow a machine.
func await(t testing.TB, what string, happened func() bool) {
	for start := time.Now(); !happened(); time.Sleep(time.Millisecond) {
		if time.Since(start) > 30*time.Second {
			t.Error("gave up waiting for " + what)
			return
		}
	}
}

// oneClaims has the first worker take all the jobs, by holding it back until they are known.
func (s *setup) oneClaims() {
	s.Stats = new(Stats)
	wrap, stats := s.wrap, s.Stats
	s.wrap = func(real sysio.System) sysio.System {
		await(s, "the last job", func() bool { _, known := stats.TotalBytes(); return known })
		return wrap(real)
	}
}

func TestLongFilesMoveBetweenWorkers(t *testing.T) {
	c := newCorpus(t, 3<<20, 1000, 4<<20+1, 2<<20, 3<<20+5000, 4<<20)
	for seed := range scaled(8) {
		s := setup{t, Options{Jobs: 2 + seed%2, kernel: unmappable()}, digest.CPU}
		var readers sync.Map // each worker has its own source of chance
		s.fake(uint64(seed), func(o *sysio.Op, worker *rand.Rand) int {
			if o.Kind != sysio.OpRead {
				return sysio.Perform(o)
			}
			readers.Store(worker, true)
			return harmless(o, worker)
		})
		s.oneClaims()
		s.expectAll(c, s.run(Files(c.paths, onCPU(t, "crc32"))))
		if n := count(&readers); n < 2 {
			t.Errorf("seed %d: %d of %d workers read", seed, n, s.Jobs)
		}
	}
}

func count(m *sync.Map) (n int) {
	for range m.Range {
		n++
	}
	return n
}

func TestArrange(t *testing.T) {
	var serial, lanes laneCosts
	for i := range serial {
		serial[i], lanes[i] = 1, 0.05
	}
	lanes[0], lanes[2] = 1, 0.8 // a pair costs little more than one, and eight no more than three
	for _, c := range []struct {
		name       string
		costs      laneCosts
		megabytes  []int64
		from, want []int
	}{
		{"sums are evened", serial, []int64{10, 9, 8, 7}, []int{0, 0, 1, 1}, []int{0, 1, 1, 0}},
		{"the longest get a core to themselves", lanes, []int64{100, 95, 50, 40, 30, 20}, []int{1, 1, 1, 1, 1, 1}, []int{1, 1, 0, 0, 0, 0}},
		{"a small gain moves nothing", serial, []int64{103, 102, 101, 100}, []int{0, 0, 1, 1}, []int{0, 0, 1, 1}},
	} {
		var chains []chain
		for i, size := range c.megabytes {
			chains = append(chains, chain{left: size << 20, at: c.from[i], to: c.from[i]})
		}
		arrange(chains, 2, c.costs)
		if !slices.EqualFunc(chains, c.want, func(c chain, want int) bool { return c.to == want }) {
			t.Errorf("%s: got %+v, want the stations %v", c.name, chains, c.want)
		}
	}
}

func TestLongestFilesStartFirst(t *testing.T) {
	c := newCorpus(t, append(slices.Repeat([]int{largeFile + 1}, 2*defaultStreaming), 2*largeFile)...)
	s := setup{t, Options{Jobs: 1}, digest.CPU}
	var started []int64
	s.wrap = func(real sysio.System) sysio.System {
		return tap{eager{real}, func(o *sysio.Op) {
			if st, _ := sysio.StatOf(o.FD); o.Kind == sysio.OpRead && o.Offset == 0 {
				started = append(started, st.Size)
			}
		}}
	}
	s.oneClaims()
	s.expectAll(c, s.run(Files(c.paths, onCPU(t, "crc32"))))
	if place := slices.Index(started, 2*largeFile); place >= defaultStreaming {
		t.Errorf("%d files started before the longest", place)
	}
}

func TestDigestsOfOneFileSpreadOverCores(t *testing.T) {
	c := newCorpus(t, hugeFile+12345)
	for seed := range scaled(6) {
		s := setup{t, Options{Jobs: 2 + seed%3, Stats: new(Stats)}, digest.CPU}
		relays, stacks, failing := 0, make([]byte, 1<<18), seed%3 == 2
		s.fake(uint64(seed), func(o *sysio.Op, random *rand.Rand) int {
			if o.Kind == sysio.OpRead && o.Offset > hugeFile/2 {
				if relays == 0 {
					relays = strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "created by github.com/kdigest/kdigest/queue.newRelay")
				}
				if failing {
					return -int(unix.EIO)
				}
			}
			return harmless(o, random)
		})
		done := checkNoLeak(t)
		r := s.run(Files(c.paths, s.algorithms("md5", "crc32", "sha1")...))[0]
		done()
		if !failing {
			s.expect(r, c.contents[0])
		}
		if read := s.Stats.Counts().Bytes; relays == 0 || read > int64(len(c.contents[0])) || failing != errors.Is(r.Err, unix.EIO) {
			t.Errorf("seed %d: %d relays, %d bytes read, error %v", seed, relays, read, r.Err)
		}
	}
}

func TestTotalBytes(t *testing.T) {
	c, fifo := newCorpus(t, 1000, 20_000, 300_000), makeFIFO(t)
	s := setup{t, Options{Jobs: 1, Depth: 1, Stats: new(Stats)}, digest.CPU}
	// More jobs than the feeder would take unasked.
	paths := slices.Concat(c.paths, slices.Repeat([]string{fifo + ".absent"}, 2*lookahead+10))
	s.Finished = func(r Result) {
		if r.Path == c.paths[1] { // one is finished, and two are not
			var total int64
			await(t, "the total", func() (known bool) { total, known = s.Stats.TotalBytes(); return known })
			if total != 321_000 {
				t.Errorf("the total is %d", total)
			}
		}
	}
	s.hash(paths...)

	s.Finished = func(r Result) {
		if r.Path == c.paths[0] {
			if total, known := s.Stats.TotalBytes(); known {
				t.Errorf("a total of %d, with a FIFO to come", total)
			}
			go rewrite(t, fifo, nil)
		}
	}
	s.hash(c.paths[0], fifo)
}

// Each job is given only once the consumer has had the last and said that it is idle.
func TestResultsAreNotHeldBack(t *testing.T) {
	c := newCorpus(t, 10, 5000, 0, 70_000)
	eachSetup(t, func(s setup) {
		var seen, flushed atomic.Int64
		s.Idle = func() { flushed.Store(seen.Load()) }
		a := s.algorithms("md5")
		jobs := func(yield func(Job) bool) {
			for i, path := range c.paths {
				yield(Job{Path: path, Algorithms: a})
				await(s, "a flush", func() bool { return flushed.Load() > int64(i) })
			}
		}
		for r, err := range Run(s.Context(), jobs, s.Options) {
			check(s, err)
			s.expect(r, c.contents[seen.Add(1)-1])
		}
	})
}

func TestStarvation(t *testing.T) {
	c := newCorpus(t, 10, 20)
	for _, refusals := range []int{5, 1 << 30} {
		s, left := setup{t, Options{Jobs: 1}, digest.CPU}, refusals
		s.fake(1, func(o *sysio.Op, _ *rand.Rand) int {
			if o.Kind == sysio.OpOpen && left > 0 {
				left--
				return -int(unix.EMFILE)
			}
			return sysio.Perform(o)
		})
		if results := s.hash(c.paths...); refusals == 5 {
			s.expectAll(c, results)
		} else if !errors.Is(results[0].Err, unix.EMFILE) || refusals-left > 10_000 {
			t.Errorf("got %v after %d tries", results[0].Err, refusals-left)
		}
	}
}

func TestLinksAreSharedOnlyWhereInodesProveThem(t *testing.T) {
	c := newCorpus(t, 5000)
	check(t, os.Link(c.paths[0], c.paths[0]+".link"))
	k := &fakeKernel{judge: func(p *disk.Policy) { *p = disk.Policy{} }}
	s := setup{t, Options{ShareLinks: true, Stats: new(Stats), kernel: k}, digest.CPU}
	if s.hash(c.paths[0], c.paths[0]+".link"); s.Stats.Counts().Bytes != 10_000 {
		t.Errorf("read %d bytes", s.Stats.Counts().Bytes)
	}

	k.judge = func(p *disk.Policy) { *p = disk.Policy{UniqueInodes: true} }
	s.Cache = BypassCache
	for _, r := range s.hash(c.paths[0], c.paths[0]+".link") {
		if s.expect(r, c.contents[0]); !r.Cached {
			t.Errorf("%s is said to have come from the medium", r.Path)
		}
	}
}

func TestLinksShareOnlyTheSameDigestOfTheSameVersion(t *testing.T) {
	c := newCorpus(t, 5000, 6000)
	for _, suffix := range []string{".b", ".c"} {
		check(t, os.Link(c.paths[0], c.paths[0]+suffix))
	}
	k := &fakeKernel{judge: func(p *disk.Policy) { p.UniqueInodes = true }}
	s := setup{t, Options{Depth: 1, ShareLinks: true, kernel: k}, digest.CPU}
	s.Finished = func(r Result) {
		if r.Path == c.paths[0]+".b" {
			rewrite(t, r.Path, c.contents[1])
		}
	}
	md5 := s.algorithms("md5")
	results := s.run(slices.Values([]Job{
		{Path: c.paths[0], Algorithms: md5}, {Path: c.paths[0] + ".b", Algorithms: s.algorithms("sha1")}, {Path: c.paths[0] + ".c", Algorithms: md5},
	}))
	s.expect(results[1], c.contents[0])
	s.expect(results[2], c.contents[1])
}

func TestKernelJobFirstLeavesCoresForTheRest(t *testing.T) {
	kerneltest.NeedAFALG(t)
	c := newCorpus(t, 10, 2<<20, 2<<20)
	s := setup{t, Options{IO: Uring, Jobs: 2, kernel: unmappable()}, digest.Kernel}
	var workers atomic.Int32
	s.wrap = func(real sysio.System) sysio.System {
		workers.Add(1)
		return eager{real}
	}
	s.oneClaims()
	jobs := slices.Collect(Files(c.paths, onCPU(t, "crc32")))
	jobs[0].Algorithms = s.algorithms("md5")
	if s.expectAll(c, s.run(slices.Values(jobs))); workers.Load() != 2 {
		t.Errorf("%d workers", workers.Load())
	}
}
