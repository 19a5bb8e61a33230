package queue

import (
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/queue/internal/sysio"
	"golang.org/x/sys/unix"
)

// A fakeSystem carries out operations late and in a seeded random order, through
// a function that may meddle with each.
type fakeSystem struct {
	sysio.System // the real one, only to be closed
	t            *testing.T
	random       *rand.Rand
	perform      func(*sysio.Op, *rand.Rand) int
	queued       []*sysio.Op
}

func (s *setup) fake(seed uint64, perform func(*sysio.Op, *rand.Rand) int) {
	var workers atomic.Uint64
	s.wrap = func(real sysio.System) sysio.System {
		return &fakeSystem{System: real, t: s.T, random: rand.New(rand.NewPCG(seed, workers.Add(1))), perform: perform}
	}
}

// An eager system carries out each operation as it comes, however slow that is, so that
// files advance in step.
type eager struct{ sysio.System }

func (e eager) Submit(o *sysio.Op) {
	if o.Plain = o.Kind != sysio.OpPoll; o.Plain {
		o.Complete(sysio.Perform(o))
	} else {
		e.System.Submit(o)
	}
}

// A tap sees each operation on its way to the real system.
type tap struct {
	sysio.System
	see func(*sysio.Op)
}

func (t tap) Submit(o *sysio.Op) {
	t.see(o)
	t.System.Submit(o)
}

func (f *fakeSystem) InFlight() int { return len(f.queued) }

func (f *fakeSystem) Submit(o *sysio.Op) {
	if o.Kind == sysio.OpSend && o.Flags&unix.MSG_MORE == 0 {
		f.t.Error("a send without MSG_MORE ends the message")
	}
	for _, other := range f.queued {
		if other.FD == o.FD && other.Kind != sysio.OpOpen && o.Kind != sysio.OpOpen && o.Kind != sysio.OpStat && (o.Kind != sysio.OpRead || o.Offset < 0) {
			f.t.Errorf("operation %d could overtake %d on the same descriptor", o.Kind, other.Kind)
		}
	}
	o.Pending, f.queued = true, append(f.queued, o)
}

func (f *fakeSystem) Collect(wait bool) (int, error) {
	n := f.random.IntN(len(f.queued) + 1)
	if wait {
		n = max(n, 1)
	}
	for range n {
		i := f.random.IntN(len(f.queued))
		f.queued[i].Complete(f.perform(f.queued[i], f.random))
		f.queued = slices.Delete(f.queued, i, i+1)
	}
	return n, nil
}

func (f *fakeSystem) Close() bool {
	for _, o := range f.queued {
		if o.Kind == sysio.OpClose && o.Plain {
			o.Complete(sysio.Perform(o))
		} else {
			o.Complete(-int(unix.ECANCELED))
		}
	}
	return f.System.Close()
}

// shortened performs a read or a send of only the first n bytes.
func shortened(o *sysio.Op, n int) int {
	short := *o
	short.Buf = o.Buf[:n]
	return sysio.Perform(&short)
}

func randomSizes(random *rand.Rand, n int) (sizes []int) {
	for range n {
		sizes = append(sizes, random.IntN([]int{2, 200, 5000, 5000, 100_000, 100_000, 600_000}[random.IntN(7)]))
	}
	return append(sizes, 3<<20, smallChunk, 2<<20)
}

// harmless does to operations what must make no difference to any result.
func harmless(o *sysio.Op, random *rand.Rand) int {
	switch n := random.IntN(40); {
	case n < 8 && o.Kind == sysio.OpRead:
		return shortened(o, 1+random.IntN(len(o.Buf)))
	case n == 8 && !o.Plain && (o.Kind == sysio.OpOpen || o.Kind == sysio.OpRead || o.Kind == sysio.OpClose):
		return -int(unix.ECANCELED)
	case n == 9 && o.Kind == sysio.OpOpen:
		return -int(unix.EMFILE)
	}
	return sysio.Perform(o)
}

func TestReorderedAndShortenedOperations(t *testing.T) {
	c := newCorpus(t, randomSizes(rand.New(rand.NewPCG(1, 1)), 60)...)
	eachSetup(t, func(s setup) {
		defer checkNoLeak(s.T)()
		for seed := range scaled(12) {
			s.fake(uint64(seed), harmless)
			s.Jobs, s.Depth, s.Stable = 1+seed%3, []int{0, 1, 5, 0}[seed%4], seed%5 == 0
			s.expectAll(c, s.run(Files(c.paths, s.algorithms("md5", "sha256", "crc32")[seed%2:]...)))
		}
	})
}

// A socket that was given up in mid-message, or lost its state to a short send,
// would go on to give valid-looking digests.
func TestFailuresNeverBecomeDigests(t *testing.T) {
	c := newCorpus(t, randomSizes(rand.New(rand.NewPCG(2, 2)), 120)...)
	eachSetup(t, func(s setup) {
		defer checkNoLeak(s.T)()
		good, failed := 0, 0
		for seed := range scaled(16) {
			s.fake(uint64(seed), func(o *sysio.Op, random *rand.Rand) int {
				switch n := random.IntN(40); {
				case n == 0 && o.Kind != sysio.OpClose:
					return -int(unix.EIO)
				case n == 1 && (o.Kind == sysio.OpSend || o.Kind == sysio.OpRecv):
					return shortened(o, len(o.Buf)/2)
				}
				return harmless(o, random)
			})
			s.Depth = 6
			for i, r := range s.hash(c.paths...) {
				switch {
				case r.Err == nil:
					s.expect(r, c.contents[i])
					good++
				case r.Digests != nil || !errors.Is(r.Err, unix.EIO) && !errors.Is(r.Err, errShort):
					s.Errorf("%s: digests %x with the error %v", r.Path, r.Digests, r.Err)
				default:
					failed++
				}
			}
		}
		if good == 0 || failed == 0 {
			s.Errorf("%d good and %d failed: the test needs both", good, failed)
		}
	})
}

func TestKernelSendsCancelledByTheRingStartOver(t *testing.T) {
	c := newCorpus(t, 300_000)
	eachSetup(t, func(s setup) {
		defer checkNoLeak(s.T)()
		for _, kind := range []sysio.OpKind{sysio.OpSend, sysio.OpRecv} {
			var cancelled atomic.Int32
			s.fake(1, func(o *sysio.Op, _ *rand.Rand) int {
				res := sysio.Perform(o) // the socket cannot be trusted afterwards
				if o.Kind == kind && cancelled.Add(1) <= 2 {
					return -int(unix.ECANCELED)
				}
				return res
			})
			s.expectAll(c, s.run(Files(c.paths, s.algorithms("sha256")...)))
		}
	})
}

func TestSplitFile(t *testing.T) {
	c := newCorpus(t, 20<<20+77)
	for seed := range scaled(8) {
		s := setup{t, Options{Jobs: 2 + seed%4, Stable: seed%3 == 0, kernel: unmappable()}, digest.CPU}
		var descriptors sync.Map
		const bad = 17 << 20
		s.fake(uint64(seed), func(o *sysio.Op, random *rand.Rand) int {
			if o.Kind != sysio.OpRead {
				return sysio.Perform(o)
			}
			// Odd seeds have a bad sector, and some others a fault that passes.
			_, seen := descriptors.LoadOrStore(o.FD, true)
			if seed%2 == 1 && o.Offset <= bad && bad < o.Offset+int64(len(o.Buf)) || seed%4 == 2 && !seen && o.Offset > 4<<20 {
				return -int(unix.EIO)
			}
			return harmless(o, random)
		})
		done := checkNoLeak(t)
		if r := s.run(Files(c.paths, onCPU(t, "blake3")))[0]; seed%2 == 0 {
			s.expect(r, c.contents[0])
		} else if !errors.Is(r.Err, unix.EIO) {
			t.Errorf("seed %d: got %x and %v for a file with a bad sector", seed, r.Digests, r.Err)
		}
		done()
		if count(&descriptors) < 2 {
			t.Errorf("seed %d: the file was not split", seed)
		}
	}
}

func TestSplitFileThatShrinks(t *testing.T) {
	c := newCorpus(t, 20<<20)
	s := setup{t, Options{Jobs: 2, kernel: unmappable()}, digest.CPU}
	var once sync.Once
	s.fake(1, func(o *sysio.Op, _ *rand.Rand) int {
		if o.Kind == sysio.OpRead && o.Offset > 10<<20 {
			once.Do(func() { os.Truncate(c.paths[0], 13<<20) })
		}
		return sysio.Perform(o)
	})
	s.expect(s.run(Files(c.paths, onCPU(t, "blake3")))[0], c.contents[0][:13<<20])
}

func TestFilesThatChangeWhileRead(t *testing.T) {
	const size = 200_000
	eachSetup(t, func(s setup) {
		for _, stable := range []bool{false, true} {
			for _, final := range []int{0, 70_000, size + 1, 5 * size} {
				c := newCorpus(s, size)
				var once sync.Once
				s.fake(1, func(o *sysio.Op, _ *rand.Rand) int {
					if o.Kind == sysio.OpRead {
						once.Do(func() { rewrite(s, c.paths[0], noise()[:final]) })
					}
					return sysio.Perform(o)
				})
				s.Stable = stable
				r := s.hash(c.paths...)[0]
				if s.expect(r, noise()[:final]); stable && !r.ModTime.Equal(modTime(s, r.Path)) {
					s.Error("the time is that of the earlier content")
				}
			}
		}
		c, version := newCorpus(s, size), 0
		s.fake(1, func(o *sysio.Op, _ *rand.Rand) int {
			if o.Kind == sysio.OpRead && o.Offset == 0 {
				version++
				rewrite(s, c.paths[0], noise()[version:][:size-version])
			}
			return sysio.Perform(o)
		})
		if r := s.hash(c.paths...)[0]; !errors.Is(r.Err, ErrChanged) {
			s.Errorf("got %v for a file that never settles", r.Err)
		}
	})
}
