package console

import (
	"os"
	"os/signal"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// exits is what must happen if the process ends early.
type exits struct {
	watching sync.Once
	mu       sync.Mutex
	cleanups []func()
}

// run never unlocks: the process is about to end.
func (e *exits) run() {
	e.mu.Lock()
	for _, cleanup := range e.cleanups {
		cleanup()
	}
}

// OnInterrupt has cleanup called if a signal or a failed write ends the process.
func (c *Console) OnInterrupt(cleanup func()) {
	c.catchSignals()
	c.exits.mu.Lock()
	defer c.exits.mu.Unlock()
	c.exits.cleanups = append(c.exits.cleanups, cleanup)
}

// catchSignals is put off until there is something to clean up, as it costs a
// thread. Until then the signals end the process by themselves.
func (c *Console) catchSignals() {
	c.exits.watching.Do(func() {
		caught := make(chan os.Signal, 1)
		for _, s := range []os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP} {
			if !signal.Ignored(s) { // as under nohup
				signal.Notify(caught, s)
			}
		}
		go func() {
			s := (<-caught).(unix.Signal)
			c.erase()
			c.exits.run()
			// A shell stops its loop only if the child died of the signal.
			signal.Reset(s)
			unix.Kill(os.Getpid(), s)
			time.Sleep(time.Second)
			os.Exit(128 + int(s))
		}()
	})
}
