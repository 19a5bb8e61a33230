package queue

import (
	"os"
	"strings"
	"sync"

	"github.com/kdigest/kdigest/queue/internal/sysio"
	"golang.org/x/sys/unix"
)

// This file opens a file, and finds out what its plan depends on.

// A forecast is what a worker expects of the next file, going by the last.
type forecast struct {
	volume  *volume // nil at first
	foreign bool    // another user's, so that O_NOATIME would be refused
}

var euid = sync.OnceValue(os.Geteuid)

func (f *file) open() {
	w := f.w
	if err := f.check(); err != nil {
		f.fail("hash", err)
		return
	}
	if f.supply != nil {
		f.volume, f.phase = &noVolume, starting
		f.makePlan()
		return
	}
	if f.File != nil {
		f.borrowed, f.phase = true, awaitingTurn
		return
	}
	if strings.IndexByte(f.Path, 0) >= 0 {
		f.fail("open", unix.EINVAL)
		return
	}
	// Without O_NONBLOCK, opening a FIFO waits for a writer who may never come.
	flags := unix.O_RDONLY | unix.O_CLOEXEC | unix.O_NOCTTY | unix.O_LARGEFILE
	f.blocking = f.setbacks.has(leased | isDevice)
	if !f.blocking {
		flags |= unix.O_NONBLOCK
	}
	if !f.setbacks.has(notOwner) && !w.forecast.foreign { // spares a write to each inode
		flags |= unix.O_NOATIME
	}
	if f.Accept == RegularOnly {
		flags |= unix.O_NOFOLLOW
	}
	f.path = append(append(f.path[:0], f.Path...), 0)
	f.fifosRead = w.shared.streamsRead.Load()
	// The ring opens a cached name on this thread, however long the server then takes.
	f.remote = !f.setbacks.has(leased) && (w.forecast.volume == nil || w.forecast.volume.remote())
	// It also adds O_NONBLOCK to its first try, and so opens a drive without a medium.
	plain := f.setbacks.has(ringRefused|isDevice) || len(f.path) > unix.PathMax
	f.await(sysio.Op{Kind: sysio.OpOpen, Buf: f.path, Flags: flags, Plain: plain, Remote: f.remote}, opening)
}

func (f *file) opened() {
	c := &f.control
	switch err := c.Err(); {
	case err == nil:
		f.fd, f.atime = c.Res, c.Flags&unix.O_NOATIME == 0
		f.awaitStat(&f.stat, identifying)
	case isShortage(err):
		f.starve(err)
	case err == unix.EAGAIN && !f.setbacks.has(leased):
		f.startOver(leased)
	case err == unix.EPERM && c.Flags&unix.O_NOATIME != 0:
		f.w.forecast.foreign = true
		f.startOver(notOwner)
	case c.Interrupted():
		f.startOver(ringRefused)
	default:
		f.fail("open", err)
	}
}

func (f *file) identify() {
	switch err, kind := f.control.Err(), f.stat.Kind; {
	case err != nil:
		f.fail("stat", err)
	case kind == unix.S_IFDIR:
		f.fail("read", unix.EISDIR)
	case !f.accepts(kind):
		f.fail("open", ErrKind)
	case kind == unix.S_IFBLK && !f.borrowed && !f.setbacks.has(isDevice):
		f.startOver(isDevice)
	case isStored(kind):
		f.identifyStored()
	default:
		f.volume, f.remote, f.stat.Size, f.phase = &noVolume, false, 0, awaitingTurn
		f.leaveDisk()
		f.makePlan()
	}
}

func (f *file) identifyStored() {
	w := f.w
	if f.atime && int(f.stat.Owner) == euid() {
		w.forecast.foreign = w.kernel.SetFlag(f.fd, unix.O_NOATIME, true) != nil
	}
	f.volume = w.volumeOf(f)
	f.plain, f.remote = f.setbacks.has(ringRefused) || !f.volume.Ring, f.volume.remote()
	if f.Opened != nil && f.volume.Ring && f.span == wholeFile {
		f.Opened(f.fd)
	}
	f.makePlan()
	f.extent.d, f.extent.reads, f.extent.size = &f.descriptor, &f.reads, f.stat.Size
	if f.plan.seekable() && f.span != wholeFile {
		f.place()
	}
	f.phase = awaitingDisk
}

func (f *file) makePlan() {
	x := facts{&f.w.Options, &f.Job, f.span, &f.stat, &f.volume.Policy, f.setbacks}
	f.plan = x.plan()
}

// takeTurn starts on a stream or a borrowed file, once every earlier job has finished.
func (f *file) takeTurn() {
	switch {
	case f.w.turn != f.seq:
	case f.fd < 0:
		f.borrow()
	case f.stat.Kind == unix.S_IFIFO && !f.borrowed && f.w.shared.readSince(f.stat.ID, f.fifosRead):
		// An earlier job has emptied this FIFO. The descriptor has seen its writer leave,
		// and would read as an empty file instead of waiting for the next.
		f.reopenFIFO()
	default:
		f.phase = starting
	}
}

func (f *file) borrow() {
	conn, err := f.File.SyscallConn()
	if err == nil {
		err = conn.Control(func(fd uintptr) { f.fd = int(fd) })
	}
	if err != nil {
		f.fail("read", err)
		return
	}
	f.awaitStat(&f.stat, identifying)
}

// reopenFIFO keeps the old descriptor until it has the new: a writer that found no
// reader for a moment would lose its bytes.
func (f *file) reopenFIFO() {
	fd, err := f.w.kernel.OpenNonblocking(f.Path)
	if err != nil {
		f.fail("open", err)
		return
	}
	f.w.kernel.Close(f.fd)
	f.fd, f.phase = fd, starting
}
