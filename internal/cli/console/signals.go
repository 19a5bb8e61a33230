package console

import (
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/kdigest/kdigest/internal/format/show"
	"golang.org/x/sys/unix"
)

const (
	// cleanupLimit is how long a stalled mount may hold up the way out.
	cleanupLimit  = time.Second
	strandedAfter = 200 * time.Millisecond
)

var interrupts = [...]unix.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP}

// exits is what must happen if the process ends early.
type exits struct {
	watching sync.Once
	mu       sync.Mutex
	cleanups []func()
	message  atomic.Pointer[string]
}

// run does the clean-ups side by side, as any of them may hang. It never unlocks:
// the process is about to end.
func (e *exits) run(more ...func()) (finished bool) {
	e.mu.Lock()
	var running sync.WaitGroup
	for _, cleanup := range append(more, e.cleanups...) {
		running.Go(cleanup)
	}
	done := make(chan struct{})
	go func() {
		running.Wait()
		close(done)
	}()
	select {
	case <-done:
		return true
	case <-time.After(cleanupLimit):
		return false
	}
}

// OnInterrupt has cleanup called if a signal or a failed write ends the process.
// Clean-ups run in no order, and are given a second.
func (c *Console) OnInterrupt(cleanup func()) {
	c.catchSignals()
	c.exits.mu.Lock()
	defer c.exits.mu.Unlock()
	c.exits.cleanups = append(c.exits.cleanups, cleanup)
}

// YieldToInterrupt never returns if the clean-ups have begun. They may have recorded
// a failure, so the process must not go on to exit with a status of its own.
func (c *Console) YieldToInterrupt() {
	c.exits.mu.Lock()
	defer c.exits.mu.Unlock()
}

// SayOnInterrupt sets what to say if a signal ends the process.
func (c *Console) SayOnInterrupt(message string) { c.exits.message.Store(&message) }

// sayInterrupted takes no lock, as a write may be blocked.
func (c *Console) sayInterrupted() {
	if c.erase(); c.exits.message.Load() != nil {
		os.Stderr.WriteString(c.name + ": " + show.Escape(*c.exits.message.Load()) + "\n")
	}
}

// catchSignals is put off until there is something to clean up or the job has gone
// on for a while, as it costs a thread. Until then the signals end the process by
// themselves.
func (c *Console) catchSignals() {
	c.exits.watching.Do(func() {
		caught := make(chan os.Signal, 1)
		for _, s := range interrupts {
			if !signal.Ignored(s) { // as under nohup
				signal.Notify(caught, s)
			}
		}
		go func() { c.dieOf((<-caught).(unix.Signal)) }()
	})
}

// collectStranded keeps looking for a signal that no handler will get. The kernel
// picks one thread for it, and one that waits on a stalled mount wakes only for a
// signal that has no handler. In Go, all have one.
func (c *Console) collectStranded() {
	c.catchSignals()
	var wanted unix.Sigset_t
	for _, s := range interrupts {
		wanted.Val[0] |= 1 << (s - 1)
	}
	const kernelSigsetSize = 8
	var noWait unix.Timespec
	for {
		s, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(&wanted)), 0, uintptr(unsafe.Pointer(&noWait)), kernelSigsetSize, 0, 0)
		if errno == 0 {
			c.dieOf(unix.Signal(s))
		}
		time.Sleep(strandedAfter)
	}
}

// Abandon ends the process as a signal would, but with a status. It is for a job that
// waits on a stalled mount.
func (c *Console) Abandon(status int) {
	runtime.LockOSThread()
	c.exits.run()
	leaveFilesToChild()
	os.Exit(status)
}

// dieOf cleans up and raises the signal again: a shell stops its loop only if the
// child died of it.
func (c *Console) dieOf(s unix.Signal) {
	runtime.LockOSThread()
	if !c.exits.run(c.sayInterrupted, askFileSystems) {
		leaveFilesToChild()
	}
	signal.Reset(s)
	unix.Tgkill(os.Getpid(), unix.Gettid(), s) // this thread is not stalled
	os.Exit(128 + int(s))
}
