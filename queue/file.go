package queue

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/kdigest/kdigest/internal/disk"
	"golang.org/x/sys/unix"
)

// A phase is where a file is in the state machine. The usual way is top to bottom.
type phase uint8

const (
	unopened     phase = iota
	opening            // its open is in flight
	awaitingTurn       // a stream: for earlier jobs, which may be reading the same one
	awaitingLink       // for another name of the same data
	awaitingRoom       // large: for a place among those streaming
	awaitingDisk       // for a hard disk's gate
	starting           // about to take hashers
	starved            // for a descriptor
	reading
	ending // for the digests and the close, or after a failure for what is in flight
	finished
)

// A file is one task being worked on.
type file struct {
	progress
	// These keep their memory from task to task.
	path  []byte // NUL-terminated
	sinks []sink
}

// progress is the part of a file that is reset for each task.
type progress struct {
	*task
	seq     uint64
	phase   phase
	fd      int // or -1
	control op  // its open, poll or close
	stat    fileStat

	blocking bool // open without O_NONBLOCK
	plain    bool // the ring could not serve it
	stream   bool // not stored anywhere: each byte can be read only once
	large    bool // counted among the worker's streaming files
	leaving  bool // to be handed to another worker

	reader
	cacheState
	gate     *disk.Gate // set while it is inside
	gateSize int64
	inLine   bool   // the gate holds a place for it
	link     *link  // set if it reads for its other names too
	part     *part  // set if it is only that, of another file
	fifoSeen uint64 // how many streams had been read when it was opened
	rereads  int
	shortage time.Time // since when no descriptor has been in sight
}

// A fileStat is what the engine needs of stat(2).
type fileStat struct {
	id           fileID
	size         int64
	mtime, ctime unix.Timespec
	kind, owner  uint32
	links        uint64
	allocated    bool
}

type fileID struct{ dev, ino uint64 }

func statOf(fd int) (fileStat, error) {
	var st unix.Stat_t
	err := unix.Fstat(fd, &st)
	for err == unix.EINTR {
		err = unix.Fstat(fd, &st)
	}
	s := fileStat{fileID{uint64(st.Dev), st.Ino}, st.Size, st.Mtim, st.Ctim, st.Mode & unix.S_IFMT, st.Uid, uint64(st.Nlink), st.Blocks > 0}
	if s.kind == unix.S_IFBLK {
		s.id = fileID{dev: uint64(st.Rdev)}
	}
	return s, err
}

func (w *worker) newFile(t *task, seq uint64) *file {
	f, ok := pop(&w.idle)
	if !ok {
		f = new(file)
	}
	f.progress = progress{task: t, seq: seq, fd: -1}
	return f
}

// step moves a file on if it can, and reports whether it did.
func (w *worker) step(f *file) bool {
	before := f.phase
	switch f.phase {
	case unopened:
		w.open(f)
	case opening:
		if !f.control.pending {
			w.opened(f)
			return true
		}
	case awaitingTurn:
		if w.turn == f.seq {
			w.takeTurn(f)
		}
	case awaitingLink:
		w.shareLink(f)
	case awaitingRoom:
		if w.startStreaming(f) {
			f.phase = awaitingDisk
		}
	case awaitingDisk:
		if w.enterDisk(f) {
			f.phase = starting
		}
	case starting:
		w.start(f)
	case starved:
		if w.retry {
			w.tryAgain(f)
			return f.phase != starved && f.phase != opening
		}
	case reading:
		return w.read(f)
	case ending:
		w.end(f)
	}
	return f.phase != before
}

func (w *worker) open(f *file) {
	for _, a := range f.Algorithms {
		if a.NeedsKey() {
			w.fail(f, "hash", fmt.Errorf("%s needs a key", a.Name()))
			return
		}
	}
	if f.File != nil {
		f.phase = awaitingTurn
		return
	}
	if strings.IndexByte(f.Path, 0) >= 0 {
		w.fail(f, "open", unix.EINVAL)
		return
	}
	// Without O_NONBLOCK, opening a FIFO waits for a writer who may never come.
	flags := unix.O_RDONLY | unix.O_CLOEXEC | unix.O_NOCTTY | unix.O_LARGEFILE
	if !f.blocking {
		flags |= unix.O_NONBLOCK
	}
	if !w.touches { // spares a write to each inode
		flags |= unix.O_NOATIME
	}
	if f.Accept == RegularOnly {
		flags |= unix.O_NOFOLLOW
	}
	f.path = append(append(f.path[:0], f.Path...), 0)
	f.fifoSeen = w.shared.streamsRead.Load()
	f.control = op{kind: opOpen, buf: f.path, flags: flags, plain: f.plain || len(f.path) > unix.PathMax}
	w.sys.submit(&f.control)
	f.phase = opening
}

func (w *worker) opened(f *file) {
	switch err := f.control.err(); {
	case err == nil:
		f.fd, f.control = f.control.res, op{}
		w.identify(f)
	case err == unix.EMFILE || err == unix.ENFILE:
		w.starve(f, err)
	case err == unix.EAGAIN && !f.blocking: // someone holds a lease
		f.blocking, f.phase = true, unopened
	case err == unix.EPERM && f.control.flags&unix.O_NOATIME != 0: // someone else's file
		w.touches, f.phase = true, unopened
	case f.retryPlain(err):
		f.phase = unopened
	default:
		w.fail(f, "open", err)
	}
}

// retryPlain reports whether an error is the ring's doing, not the file's. The
// ring cancels an operation when it cannot start a helper thread for it.
func (f *file) retryPlain(err error) bool {
	if f.plain || err != unix.ECANCELED && err != unix.EINTR {
		return false
	}
	f.plain = true
	return true
}

// identify decides from an open file's kind how it is to be read.
func (w *worker) identify(f *file) {
	var err error
	if f.stat, err = statOf(f.fd); err != nil {
		w.fail(f, "stat", err)
		return
	}
	f.reader = reader{size: f.stat.size}
	f.phase = awaitingLink
	switch kind := f.stat.kind; {
	case kind == unix.S_IFDIR:
		w.fail(f, "read", unix.EISDIR)
	case kind == unix.S_IFREG:
		// Files in /proc and /sys have no blocks, and make up their sizes.
		f.positional = f.File == nil && (f.stat.allocated && f.size > 0 || f.size > smallChunk)
	case f.Accept > StoredFile || f.Accept == StoredFile && kind != unix.S_IFBLK:
		w.fail(f, "open", ErrKind)
	case kind != unix.S_IFBLK:
		f.stream, f.size, f.phase = true, 0, starting
		if f.File == nil {
			f.phase = awaitingTurn
		}
	case f.File != nil:
	case !f.blocking: // with O_NONBLOCK, a drive without a medium reads as empty
		f.closeNow()
		f.blocking, f.phase = true, unopened
	default:
		f.size, err = unix.Seek(f.fd, 0, unix.SEEK_END)
		if f.positional = true; err != nil {
			w.fail(f, "seek", err)
		}
	}
}

// takeTurn starts on a stream, now that every earlier job has finished.
func (w *worker) takeTurn(f *file) {
	if f.File != nil {
		conn, err := f.File.SyscallConn()
		if err == nil {
			err = conn.Control(func(fd uintptr) { f.fd = int(fd) })
		}
		if err != nil {
			w.fail(f, "read", err)
			return
		}
		w.identify(f)
		return
	}
	f.phase = starting
	// If an earlier job has emptied this FIFO, the descriptor has seen its writer
	// leave, and would read as an empty file instead of waiting for the next.
	if f.stat.kind == unix.S_IFIFO && w.shared.readSince(f.stat.id, f.fifoSeen) {
		fd, err := unix.Open(f.Path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
		if err != nil {
			w.fail(f, "open", err)
			return
		}
		f.closeNow()
		f.fd = fd
	}
}

func (w *worker) startStreaming(f *file) bool {
	if f.size > largeFile && !f.large {
		if w.streaming >= w.maxStreaming {
			return false
		}
		f.large = true
		w.streaming++
	}
	return true
}

func (w *worker) stopStreaming(f *file) {
	if f.large {
		f.large = false
		w.streaming--
	}
}

func (w *worker) start(f *file) {
	switch err := w.attach(f); {
	case isShortage(err):
		w.starve(f, err)
	case err != nil:
		w.fail(f, "hash", err)
	default:
		if f.stat.kind == unix.S_IFIFO {
			unix.FcntlInt(uintptr(f.fd), unix.F_SETPIPE_SZ, 4*bigChunk) // fewer wake-ups; may be refused
		}
		w.prepareCache(f)
		f.phase = reading
	}
}

// fail ends a file with an error. What it has in flight is waited for.
func (w *worker) fail(f *file, action string, err error) {
	f.Err = &os.PathError{Op: action, Path: f.Path, Err: err}
	f.phase = ending
}

// end closes a file and finishes its task, once nothing is in flight.
func (w *worker) end(f *file) {
	if !w.dropChunks(f) || f.control.pending {
		return
	}
	if f.fd >= 0 {
		w.letGo(f)
	}
	if f.control.pending || !f.sinksIdle() {
		return
	}
	if f.control.kind == opClose && f.control.err() == unix.ECANCELED {
		unix.Close(f.control.fd)
	}
	if f.part != nil {
		w.endPart(f)
		return
	}
	if f.Err == nil && f.Digests == nil {
		f.Size = f.pos
		w.gather(f)
	}
	w.detach(f)
	if f.Err != nil {
		f.Digests, f.Size = nil, 0
	}
	f.ModTime, f.ChangeTime = time.Unix(f.stat.mtime.Unix()), time.Unix(f.stat.ctime.Unix())
	f.Inode = f.stat.id.ino
	w.publishLink(f)
	if w.Finished != nil {
		w.Finished(f.Result)
	}
	w.counts.Files++
	w.depth = min(w.depth+1, w.maxDepth)
	w.finished = append(w.finished, f.task)
	f.phase = finished
}

// letGo gives up the descriptor, and the places that came with it.
func (w *worker) letGo(f *file) {
	f.restoreCache()
	w.stopStreaming(f)
	w.leaveDisk(f)
	if f.stream {
		w.shared.noteRead(f.stat.id)
		w.unblocked = true
	}
	if f.File == nil {
		f.control = op{kind: opClose, fd: f.fd, plain: f.plain}
		w.sys.submit(&f.control)
	}
	f.fd = -1
}

func (f *file) closeNow() {
	if f.fd >= 0 && f.File == nil {
		unix.Close(f.fd)
	}
	f.fd = -1
}

// abandon closes what a file holds when the run stops. Nothing is in flight.
func (f *file) abandon() {
	switch c := &f.control; {
	case c.pending:
	case f.phase == opening && c.res >= 0:
		f.fd = c.res
	case c.kind == opClose && c.err() == unix.ECANCELED:
		f.fd = c.fd
	}
	if f.fd >= 0 {
		f.restoreCache()
	}
	f.closeNow()
	for i := range f.sinks {
		f.sinks[i].closeSocket()
	}
}

func pop[T any](stack *[]T) (top T, ok bool) {
	if n := len(*stack); n > 0 {
		top, *stack = (*stack)[n-1], (*stack)[:n-1]
		return top, true
	}
	return top, false
}
