// Package console owns what the process shows: results on standard output in whole
// lines, messages and progress on standard error, and the way out on a signal.
package console

import (
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kdigest/kdigest/internal/format/show"
	"golang.org/x/sys/unix"
)

const (
	// pipePiece is the most that a pipe takes without mixing in another's bytes.
	pipePiece = 4096
	filePiece = 64 << 10
	// While progress is shown, results wait for its next tick, up to this many bytes.
	heldBack = 1 << 20
)

// A Console is the output of one run. Its methods are safe for concurrent use.
type Console struct {
	name string
	// WriteFailed is called, on any goroutine, when results cannot be written. It
	// says what to tell the user and gives the exit status.
	WriteFailed func(error) (message string, status int)

	mu       sync.Mutex
	out      *os.File
	kind     uint32 // of out, as in st_mode
	terminal bool
	piece    int
	buf      []byte
	cuts     []int // where buf may be split between writes
	closed   bool

	drawn atomic.Bool // the progress line is on the screen
	exits exits
}

// New returns a console that puts name before its messages.
func New(name string) *Console {
	c := &Console{name: name}
	c.Redirect(os.Stdout)
	time.AfterFunc(strandedAfter, c.collectStranded)
	return c
}

// Redirect sends results to another file. Call it before the first.
func (c *Console) Redirect(out *os.File) {
	var st unix.Stat_t
	control(out, func(fd int) {
		unix.Fstat(fd, &st)
		c.kind = st.Mode & unix.S_IFMT
		c.terminal = c.kind == unix.S_IFCHR && IsTerminal(fd)
	})
	if c.out, c.piece = out, filePiece; c.kind == unix.S_IFIFO || c.kind == unix.S_IFSOCK {
		c.piece = pipePiece
	}
}

// control avoids File.Fd, which would make a shared descriptor blocking.
func control(f *os.File, do func(fd int)) {
	if conn, err := f.SyscallConn(); err == nil {
		conn.Control(func(fd uintptr) { do(int(fd)) })
	}
}

// IsTerminal reports whether a descriptor is one.
func IsTerminal(fd int) bool {
	_, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	return err == nil
}

// Terminal reports whether results go to a terminal.
func (c *Console) Terminal() bool { return c.terminal }

// Print queues a result, which will be written in one piece.
func (c *Console) Print(line []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	start := 0
	if len(c.cuts) > 0 {
		start = c.cuts[len(c.cuts)-1]
	}
	if len(c.buf)+len(line)-start > c.piece {
		if c.drawn.Load() && len(c.buf) < heldBack {
			c.cuts = append(c.cuts, len(c.buf))
		} else {
			c.flush()
		}
	}
	c.buf = append(c.buf, line...)
}

// PrintText is Print for a string.
func (c *Console) PrintText(text string) { c.Print([]byte(text)) }

// Flush writes the queued results now. Call it when no more work is ready, so that
// a program which waits for an answer gets it. It is cheap if there are none.
func (c *Console) Flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.terminal || !c.drawn.Load() { // or the progress line would flicker
		c.flush()
	}
}

func (c *Console) flush() {
	if len(c.buf) == 0 {
		return
	}
	if c.kind != unix.S_IFREG {
		c.erase()
	}
	start := 0
	for _, end := range append(c.cuts, len(c.buf)) {
		if _, err := c.out.Write(c.buf[start:end]); err != nil {
			c.fail(err)
		}
		start = end
	}
	c.buf, c.cuts = c.buf[:0], c.cuts[:0]
}

// fail ends the process at once: nothing that it might still find could be told.
func (c *Console) fail(err error) {
	message, status := c.WriteFailed(err)
	c.erase()
	os.Stderr.WriteString(c.name + ": " + show.Escape(message) + "\n")
	c.exits.run()
	os.Exit(status)
}

// Say writes a message, after the results so far. Control characters are escaped.
func (c *Console) Say(message string) { c.SayRaw(c.name + ": " + show.Escape(message) + "\n") }

// Alarm is Say for a failure, which a terminal shows in colour.
func (c *Console) Alarm(message string) {
	c.SayRaw(c.name + ": " + red(show.Escape(message), IsTerminal(2)) + "\n")
}

// SayRaw writes text to standard error as it is, after the results so far.
func (c *Console) SayRaw(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flush()
	c.erase()
	os.Stderr.WriteString(text)
}

// Red marks a failure in a result.
func (c *Console) Red(text string) string { return red(text, c.terminal) }

func red(text string, terminal bool) string {
	if !terminal || os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb" {
		return text
	}
	return "\x1b[31m" + text + "\x1b[0m"
}

// Finish writes the results that are left and ends the progress line. Messages
// may follow.
func (c *Console) Finish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.flush()
	c.erase()
}

// Close is Finish for the last time. A network file system may report a failed
// write only when a descriptor is closed.
func (c *Console) Close() {
	c.Finish()
	if c.kind != unix.S_IFREG || c.out != os.Stdout {
		return
	}
	if fd, err := unix.Dup(1); err == nil {
		if err := unix.Close(fd); err != nil {
			c.fail(err)
		}
	}
}
