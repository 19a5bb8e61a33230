package sysio

import (
	"errors"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kdigest/kdigest/internal/kerneltest"
	"golang.org/x/sys/unix"
)

func TestWakerEndsAWaitInTheKernel(t *testing.T) {
	b := NewWaker()
	defer b.Close()
	for range 2 {
		b.during(func(eventfd int) {
			fds := []unix.PollFd{{Fd: int32(eventfd), Events: unix.POLLIN}}
			before, _ := unix.Poll(fds, 0)
			b.Wake()
			if after, _ := unix.Poll(fds, 0); before != 0 || after != 1 {
				t.Errorf("%d descriptors were ready before the wake-up, and %d after", before, after)
			}
			b.clear()
		})
	}
	b.Wake()
	b.during(func(int) { t.Error("a wake-up before the wait was lost") })
}

func TestSlowCallsWaitTogether(t *testing.T) {
	const helpers = 8
	d := NewPlain(Limits{Helpers: helpers}, NewWaker(), new(Counts))
	for range 2 {
		d.Submit(&Op{Kind: OpCall, Remote: true, Call: func() { time.Sleep(time.Millisecond) }})
	}
	var inside, done atomic.Int32
	for range 3 * helpers {
		d.Submit(&Op{Kind: OpCall, Remote: true, Call: func() {
			if inside.Add(1)-done.Load() > helpers {
				t.Error("too many helpers")
			}
			for start := time.Now(); inside.Load() < helpers && !t.Failed(); time.Sleep(time.Millisecond) {
				if time.Since(start) > time.Minute {
					t.Error("the other helpers never came")
				}
			}
			done.Add(1)
		}})
	}
	for d.InFlight() > 0 {
		d.Collect(true)
	}
	if done.Load() != 3*helpers {
		t.Errorf("%d calls were made", done.Load())
	}
}

func TestOneFileSystemsRefusalToReadWithoutWaiting(t *testing.T) {
	s := plainSystem{counts: new(Counts)}
	try := func(path string, dev uint64) bool {
		f, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer f.Close()
		return s.tryCached(&Op{Kind: OpRead, FD: int(f.Fd()), Dev: dev, Buf: make([]byte, 9)})
	}
	path := t.TempDir() + "/f"
	if err := os.WriteFile(path, make([]byte, 10), 0o600); err != nil {
		t.Fatal(err)
	}
	if !try(path, 1) {
		kerneltest.Need(t, "RWF_NOWAIT in TMPDIR", errors.ErrUnsupported)
	}
	if try("/proc/self/cmdline", 2) || !s.blockingOnly[2] || !try(path, 1) {
		t.Errorf("given up on %v", s.blockingOnly)
	}
}
