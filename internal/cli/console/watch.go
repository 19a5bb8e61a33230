package console

import (
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

// A Mode says when the progress line is shown.
type Mode int

const (
	OnTerminal Mode = iota // once the job has run for a second
	Always
	Never
)

const (
	// quickJob is how long a job may take without paying for being watched.
	quickJob  = 10 * time.Millisecond
	tickEvery = 100 * time.Millisecond
	// The cursor rests at the start of the line, so this also clears the rows that
	// a narrowed terminal has wrapped it onto.
	eraseLine = "\r\x1b[J"
)

// A Watch is what the console does while a job runs. It always writes results
// that have been waiting.
type Watch struct {
	Meter *Meter // for the progress line and SIGUSR1; nil for neither
	Mode  Mode
	// ExpectOutput ends the process as soon as a pipe's reader leaves, and not only
	// at the next result.
	ExpectOutput bool
}

// Watch follows a job until [Console.Finish].
func (c *Console) Watch(w Watch) {
	started := time.Now()
	time.AfterFunc(quickJob, func() {
		if w.Meter != nil {
			c.answerSignals(w.Meter)
		}
		terminal := IsTerminal(2) && os.Getenv("TERM") != "dumb"
		for n := 1; c.tick(w.ExpectOutput); n++ {
			switch {
			case w.Meter == nil || w.Mode == Never:
			case terminal && (w.Mode == Always || time.Since(started) >= time.Second):
				c.draw(w.Meter)
			case !terminal && w.Mode == Always && n%10 == 1:
				c.Say(w.Meter.line())
			}
			time.Sleep(tickEvery)
		}
	})
}

// answerSignals takes no lock, so it answers while a write is blocked.
func (c *Console) answerSignals(m *Meter) {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, unix.SIGUSR1)
	go func() {
		for range asked {
			line := c.name + ": " + m.line() + "\n"
			if c.drawn.Load() {
				line = eraseLine + line
			}
			os.Stderr.WriteString(line)
		}
	}()
}

// tick writes waiting results, and reports whether the job is still going.
func (c *Console) tick(expectOutput bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return false
	}
	if expectOutput && c.kind == unix.S_IFIFO && c.readerLeft() {
		c.buf = append(c.buf, '\n') // fails as the next result would
	}
	wrote, wasDrawn := len(c.buf) > 0, c.drawn.Load()
	if c.flush(); wrote && wasDrawn && c.kind == unix.S_IFIFO {
		time.Sleep(tickEvery / 10) // for a reader such as tee to print them
	}
	return true
}

func (c *Console) readerLeft() (left bool) {
	control(c.out, func(fd int) {
		fds := []unix.PollFd{{Fd: int32(fd)}}
		unix.Poll(fds, 0)
		left = fds[0].Revents&unix.POLLERR != 0
	})
	return left
}

func (c *Console) draw(m *Meter) {
	if group, err := unix.IoctlGetUint32(2, unix.TIOCGPGRP); err == nil && int(group) != unix.Getpgrp() {
		return // in the background
	}
	c.catchSignals()
	line, width := m.line(), 80
	if size, err := unix.IoctlGetWinsize(2, unix.TIOCGWINSZ); err == nil && size.Col > 0 {
		width = int(size.Col)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.drawn.Store(true)
		os.Stderr.WriteString("\r" + line[:min(len(line), width-1)] + "\x1b[J\r")
	}
}

func (c *Console) erase() {
	if c.drawn.Swap(false) {
		os.Stderr.WriteString(eraseLine)
	}
}
