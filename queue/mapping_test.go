package queue

import (
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/queue/internal/sysio"
)

// mapper returns a set-up that maps whatever it can, and calls meddle after each mapping.
func mapper(t *testing.T, jobs int, meddle func(offset int64)) (setup, *fakeKernel) {
	if !canMap {
		t.Skip("SKIPPED: this architecture maps no files")
	}
	k := &fakeKernel{judge: func(p *disk.Policy) { p.Mappable = true }, allCached: true, afterMap: meddle}
	t.Cleanup(func() {
		if k.windows.Load() == 0 || k.mapped.Load() != 0 {
			t.Errorf("%d windows were mapped, and %d bytes still are", k.windows.Load(), k.mapped.Load())
		}
	})
	return setup{t, Options{Jobs: jobs, kernel: withFaultAddresses(k)}, digest.CPU}, k
}

func TestMappedLengths(t *testing.T) {
	c := newCorpus(t, longFile, longFile+1, longFile+leastWindow-1, mostWindow+4096)
	s, _ := mapper(t, 2, nil)
	s.expectAll(c, s.run(Files(c.paths, onCPU(t, "md5"))))
}

// The fault comes in each algorithm's own code, alone and in full lanes.
func TestTruncationUnderAMapping(t *testing.T) {
	const kept = 20_001
	for _, a := range digest.All() {
		for _, files := range []int{1, scaled(8) + 1} {
			c := newCorpus(t, slices.Repeat([]int{kept}, files)...)
			for _, path := range c.paths {
				check(t, os.Truncate(path, longFile))
			}
			mapped := 0
			s, _ := mapper(t, 1, func(int64) {
				if mapped++; mapped == files {
					for _, path := range c.paths {
						os.Truncate(path, kept)
					}
				}
			})
			s.wrap = func(real sysio.System) sysio.System { return eager{real} }
			s.oneClaims()
			s.expectAll(c, s.run(Files(c.paths, onCPU(t, a.Name()))))
		}
	}
}

func TestFaultSparesOtherFiles(t *testing.T) {
	c := newCorpus(t, 3<<20, 2<<20, 3<<20, 900_000, 500_000, 100_000)
	for _, name := range []string{"md5", "blake3"} {
		c := corpus{c.paths, slices.Clone(c.contents)}
		rewrite(t, c.paths[1], c.contents[1])
		c.contents[1] = c.contents[1][:700_000]
		var once sync.Once
		s, k := mapper(t, 1, nil)
		k.afterMap = func(int64) {
			if k.windows.Load() >= 2 {
				once.Do(func() { os.Truncate(c.paths[1], 700_000) })
			}
		}
		s.wrap = func(real sysio.System) sysio.System { return eager{real} }
		s.oneClaims()
		jobs := slices.Collect(Files(c.paths, onCPU(t, name)))
		borrowed, err := os.Open(c.paths[0]) // it cannot be read twice
		check(t, err)
		defer borrowed.Close()
		jobs[0].File = borrowed
		s.expectAll(c, s.run(slices.Values(jobs)))
	}
}

// The rest of the page in which a file now ends reads as zeros, with no fault.
func TestZerosUnderAMappingAreNotBelieved(t *testing.T) {
	c := newCorpus(t, longFile)
	var once sync.Once
	s, k := mapper(t, 1, func(int64) { once.Do(func() { os.Truncate(c.paths[0], longFile-100) }) })
	s.expect(s.run(Files(c.paths, onCPU(t, "md5")))[0], c.contents[0][:longFile-100])

	// Nor when it is whole again by the time of the stat.
	rewrite(t, c.paths[0], c.contents[0])
	time.Sleep(20 * time.Millisecond) // so that its ctime can change
	once = sync.Once{}
	k.beforeUnmap = sync.OnceFunc(func() { rewrite(t, c.paths[0], c.contents[0]) })
	s.expect(s.run(Files(c.paths, onCPU(t, "md5")))[0], c.contents[0])
}

func TestMappedFileIsCheckedOnlyOnceItIsHashed(t *testing.T) {
	c := newCorpus(t, longFile)
	s, k := mapper(t, 1, nil)
	s.wrap = func(real sysio.System) sysio.System {
		return tap{eager{real}, func(o *sysio.Op) {
			if o.Kind == sysio.OpStat && k.windows.Load() > 0 && k.mapped.Load() >= longFile {
				t.Error("a stat with a window still to be hashed")
			}
		}}
	}
	s.expect(s.run(Files(c.paths, onCPU(t, "md5")))[0], c.contents[0])
}

func TestTruncationUnderAPart(t *testing.T) {
	if !busErrorsHaveAddresses() {
		t.Skip("SKIPPED: another worker could fault before the emulator's windows are fenced")
	}
	c := newCorpus(t, 20<<20)
	var once sync.Once
	s, _ := mapper(t, 3, func(offset int64) {
		if offset > 13<<20 {
			once.Do(func() { os.Truncate(c.paths[0], 13<<20) })
		}
	})
	s.expect(s.run(Files(c.paths, onCPU(t, "blake3")))[0], c.contents[0][:13<<20])
}

func TestWindowsStayWithinTheirBudget(t *testing.T) {
	c := newCorpus(t, 2*mostWindow)
	var most int64
	s, k := mapper(t, 1, nil)
	k.afterMap = func(int64) { most = max(most, k.mapped.Load()) }
	s.run(Files(slices.Repeat(c.paths, 20), onCPU(t, "crc32")))
	if most > mappedBudget+defaultStreaming*leastWindow {
		t.Errorf("%d bytes were mapped at once", most)
	}
}

func TestHashesWithoutLanesTakeTurnsWithTheLargestWindows(t *testing.T) {
	const files = 12
	c := newCorpus(t, slices.Repeat([]int{0}, files)...)
	for i, path := range c.paths {
		c.contents[i] = make([]byte, 2*mostWindow)
		check(t, os.Truncate(path, 2*mostWindow))
	}
	var k *fakeKernel
	s, k := mapper(t, 1, func(int64) {
		if mapped := k.mapped.Load(); mapped > mappedBudget+files*leastWindow {
			t.Errorf("%d bytes are mapped", mapped)
		}
	})
	s.wrap = func(real sysio.System) sysio.System { return eager{real} }
	s.oneClaims()
	s.expectAll(c, s.run(Files(c.paths, onCPU(t, "crc32"))))
	if windows := k.windows.Load(); windows != 2*files {
		t.Errorf("%d windows for %d files", windows, files)
	}
}
