package queue

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/queue/internal/sysio"
	"golang.org/x/sys/unix"
)

// A platter gives a corpus made-up addresses, and notes the order in which files are asked for.
type platter struct {
	*fakeKernel
	index     map[uint64]int // by inode
	addresses []int
	perDisk   int // how many files lie on each disk

	mu             sync.Mutex
	visits         []int // a file's index, each time that reading turns to it
	opens, located int
}

func newPlatter(t *testing.T, c corpus, seed uint64) *platter {
	p := &platter{fakeKernel: unmappable(), index: map[uint64]int{}, perDisk: len(c.paths)}
	p.addresses = rand.New(rand.NewPCG(seed, 0)).Perm(len(c.paths))
	for i, path := range c.paths {
		st, err := p.StatPath(path)
		check(t, err)
		p.index[st.ID.Ino] = i
	}
	return p
}

func (p *platter) fileAt(fd int) (index int, size int64) {
	st, _ := sysio.StatOf(fd)
	return p.index[st.ID.Ino], st.Size
}

func (p *platter) HardDisk(kind disk.Kind, _ int, dev uint64) string {
	if kind == disk.SolidState {
		return ""
	}
	return fmt.Sprint(dev)
}

func (p *platter) Address(fd int, _ int64) (uint64, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.located++
	i, _ := p.fileAt(fd)
	return uint64(p.addresses[i]), true
}

func (p *platter) see(o *sysio.Op) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch o.Kind {
	case sysio.OpOpen:
		p.opens++
	case sysio.OpRead:
		i, size := p.fileAt(o.FD)
		if same := len(p.visits) > 0 && p.visits[len(p.visits)-1] == i; !same && o.Offset < size {
			p.visits = append(p.visits, i)
		}
	}
}

// perform gives each disk's files a device of their own.
func (p *platter) perform(o *sysio.Op, _ *rand.Rand) int {
	res := sysio.Perform(o)
	if o.Kind == sysio.OpStat {
		o.Stat.ID.Dev += uint64(p.index[o.Stat.ID.Ino] / p.perDisk)
	}
	return res
}

// backSeeks counts the times that the head went back.
func (p *platter) backSeeks() (n int) {
	for i := 1; i < len(p.visits); i++ {
		if p.addresses[p.visits[i]] < p.addresses[p.visits[i-1]] {
			n++
		}
	}
	return n
}

// setup has every file read from the platter, and operations complete in a seeded order.
func (p *platter) setup(t *testing.T, seed uint64, o Options) setup {
	o.kernel = p
	s := setup{t, o, digest.CPU}
	s.fake(seed, p.perform)
	shuffled := s.wrap
	s.wrap = func(real sysio.System) sysio.System { return tap{shuffled(real), p.see} }
	return s
}

func smallSizes(n int) []int { return slices.Repeat([]int{100}, n) }

func TestHardDiskIsSwept(t *testing.T) {
	c := newCorpus(t, slices.Concat(smallSizes(300), []int{2 << 20, 100_000, 2<<20 + 1, 300_000}, smallSizes(300))...)
	for seed := range uint64(scaled(8)) {
		p := newPlatter(t, c, seed)
		s := p.setup(t, seed, Options{Jobs: 1 + int(seed%3), Cache: BypassCache})
		s.oneClaims()
		s.expectAll(c, s.hash(c.paths...))
		// The first file is not set aside, and is read beside any other.
		p.visits = slices.DeleteFunc(p.visits, func(i int) bool { return i == 0 })
		if p.visits = slices.Compact(p.visits); len(p.visits) != len(c.paths)-1 {
			t.Errorf("seed %d: reading turned to another file %d times", seed, len(p.visits))
		}
		if n := p.backSeeks(); n > 8 { // in the order of the jobs, about 300
			t.Errorf("seed %d: the head went back %d times", seed, n)
		}
	}
}

func TestOnlyUncachedFilesOfHardDisksAreSetAside(t *testing.T) {
	c := newCorpus(t, smallSizes(40)...)
	needDisk(t, c)
	for name, test := range map[string]struct {
		Options
		cached bool
		aside  int
	}{
		"uncached":    {aside: len(c.paths) - 1},
		"cached":      {cached: true},
		"solid state": {Options: Options{Disk: SolidState}},
		"a depth":     {Options: Options{Depth: 8}},
	} {
		c.evict(t)
		for _, path := range c.paths {
			if test.cached {
				os.ReadFile(path)
			}
		}
		p := newPlatter(t, c, 1)
		s := p.setup(t, 1, test.Options)
		if s.expectAll(c, s.hash(c.paths...)); p.located != test.aside || p.opens != len(c.paths)+test.aside {
			t.Errorf("%s: %d opens, and %d files located", name, p.opens, p.located)
		}
	}
}

// The reads of two disks do not return until a third has been read to its end.
func TestHardDisksDoNotWaitForEachOther(t *testing.T) {
	c := newCorpus(t, slices.Repeat([]int{largeFile + 1}, 300)...)
	p := newPlatter(t, c, 1)
	p.perDisk = 100
	var finished atomic.Int64
	s := setup{t, Options{Jobs: 1, Cache: BypassCache, kernel: p, Finished: func(Result) { finished.Add(1) }}, digest.CPU}
	s.fake(1, p.perform)
	shuffled := s.wrap
	s.wrap = func(real sysio.System) sysio.System {
		return &holder{System: shuffled(real), holds: func(o *sysio.Op) bool {
			i, _ := p.fileAt(o.FD)
			return o.Kind == sysio.OpRead && i < 2*p.perDisk && finished.Load() < int64(p.perDisk)
		}}
	}
	s.expectAll(c, s.run(Files(c.paths, onCPU(t, "crc32"))))
}

// A holder keeps operations back for as long as it is told to.
type holder struct {
	sysio.System
	holds func(*sysio.Op) bool
	held  []*sysio.Op
}

func (h *holder) Submit(o *sysio.Op) {
	if o.Pending = h.holds(o); o.Pending {
		h.held = append(h.held, o)
	} else {
		h.System.Submit(o)
	}
}

func (h *holder) Collect(wait bool) (int, error) {
	held := h.held
	h.held = nil
	for _, o := range held {
		h.Submit(o)
	}
	return h.System.Collect(wait)
}

func (h *holder) Close() bool {
	for _, o := range h.held {
		o.Complete(-int(unix.ECANCELED))
	}
	return h.System.Close()
}

func TestBacklogBoundsHowManyAreOvertaken(t *testing.T) {
	const backlog = 50
	sizes := smallSizes(1500)
	for i := 0; i < len(sizes); i += 10 {
		sizes[i] = 0 // these finish in their turn
	}
	c := newCorpus(t, sizes...)
	p := newPlatter(t, c, 1)
	finished, furthest, most := 0, 0, 0
	s := p.setup(t, 1, Options{Jobs: 1, Cache: BypassCache, Backlog: backlog, Finished: func(r Result) {
		finished, furthest = finished+1, max(furthest, p.index[r.Inode]+1)
		most = max(most, furthest-finished)
	}})
	s.oneClaims()
	if s.expectAll(c, s.hash(c.paths...)); most > backlog+defaultDepth {
		t.Errorf("%d files were overtaken at once", most)
	}
}

func TestHardDiskAnswersEachJobBeforeTheNext(t *testing.T) {
	c := newCorpus(t, 10, 5000, 300_000, 70_000)
	s := newPlatter(t, c, 1).setup(t, 1, Options{Jobs: 2, Cache: BypassCache})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var seen atomic.Int64
	a := s.algorithms("md5")
	jobs := func(yield func(Job) bool) {
		for i, path := range c.paths {
			yield(Job{Path: path, Algorithms: a})
			await(t, "an answer", func() bool { return seen.Load() > int64(i) })
		}
	}
	for r, err := range Run(ctx, jobs, s.Options) {
		check(t, err)
		s.expect(r, c.contents[seen.Add(1)-1])
	}
}

// Streams wait for earlier jobs, and here take every place that those could have.
func TestStreamsDoNotShutOutAHardDisk(t *testing.T) {
	c := newCorpus(t, smallSizes(10)...)
	s := newPlatter(t, c, 1).setup(t, 1, Options{Jobs: 1, Cache: BypassCache})
	fed, wrap := make(chan struct{}), s.wrap
	s.wrap = func(real sysio.System) sysio.System {
		<-fed
		return wrap(real)
	}
	paths := append(c.paths, slices.Repeat([]string{os.DevNull}, 2*defaultDepth)...)
	jobs := func(yield func(Job) bool) {
		defer close(fed)
		yield(Job{}) // or the first file would not be set aside, and would keep a place
		Files(paths, s.algorithms("md5")...)(yield)
	}
	s.expectAll(c, s.run(jobs)[1:][:len(c.paths)])
}

// What a file was when it was set aside says nothing of its result.
func TestFilesThatChangeWhileSetAside(t *testing.T) {
	c := newCorpus(t, smallSizes(40)...)
	p := newPlatter(t, c, 1)
	const removed, stream, longer = 5, 6, 7
	p.addresses[stream] = 0 // earlier jobs come behind it
	s := setup{t, Options{Jobs: 1, Cache: BypassCache, kernel: p}, digest.CPU}
	opens := map[string]int{}
	s.fake(1, func(o *sysio.Op, _ *rand.Rand) int {
		if o.Kind == sysio.OpOpen {
			path := string(o.Buf[:len(o.Buf)-1])
			opens[path]++
			switch i := slices.Index(c.paths, path); {
			case opens[path] != 2:
			case i == removed:
				os.Remove(path)
			case i == stream:
				os.Remove(path)
				os.Symlink(os.DevNull, path)
				c.contents[i] = nil
			case i == longer:
				c.contents[i] = noise()[:500_000]
				rewrite(t, path, c.contents[i])
			}
		}
		return sysio.Perform(o)
	})
	s.oneClaims()
	for i, r := range s.hash(c.paths...) {
		if i != removed {
			s.expect(r, c.contents[i])
		} else if !os.IsNotExist(r.Err) {
			t.Errorf("got %v for a file that has gone", r.Err)
		}
	}
}

func TestHardDiskUnderSetbacks(t *testing.T) {
	c := newCorpus(t, randomSizes(rand.New(rand.NewPCG(3, 3)), 80)...)
	for i := range 20 {
		link := c.paths[i] + ".link"
		check(t, os.Link(c.paths[i], link))
		c.paths, c.contents = append(c.paths, link), append(c.contents, c.contents[i])
	}
	eachSetup(t, func(s setup) {
		defer checkNoLeak(s.T)()
		for seed := range scaled(8) {
			s.fake(uint64(seed), harmless)
			s.kernel, s.Cache, s.ShareLinks = newPlatter(t, c, uint64(seed)), BypassCache, true
			s.Jobs, s.Backlog, s.Stable = 1+seed%3, []int{0, 1, 20}[seed/2%3], seed%2 == 0
			s.expectAll(c, s.run(Files(c.paths, s.algorithms("md5", "crc32")[seed%2:]...)))
		}
	})
}

func TestASweepWaitsForTheNextJobButNotForEver(t *testing.T) {
	// waited returns for how long the files were held, if a job came at each period.
	waited := func(files int, period time.Duration, idle func()) time.Duration {
		r, d, start := newRun(Options{Idle: idle}), new(hardDisk), time.Unix(1, 0)
		r.disks.all = []*hardDisk{d}
		for turn := range files {
			d.elevator.Add(disk.Request{Turn: uint64(turn)})
		}
		for since := time.Duration(0); ; since += time.Millisecond {
			if since%period == 0 {
				r.tail, r.claimed = r.tail+1, r.claimed+1
			}
			if !r.moreComing(start.Add(since)) || since == time.Minute {
				return since
			}
		}
	}
	for _, c := range []struct {
		files        int
		period, want time.Duration
	}{
		{16, time.Hour, 0},
		{100, time.Hour, 400 * time.Millisecond},
		{5000, time.Hour, time.Second},
		{100, 100 * time.Millisecond, 10 * time.Second},
	} {
		if got := waited(c.files, c.period, nil); got != c.want {
			t.Errorf("%d files, and a job every %v: waited %v, want %v", c.files, c.period, got, c.want)
		}
	}
	if got := waited(5000, 100*time.Millisecond, func() {}); got != 50*time.Millisecond {
		t.Errorf("a caller who flushes each answer waited %v", got)
	}
}
