package proved

import (
	"bytes"
	"io"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/linux/attrs"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/meta"
	"golang.org/x/sys/unix"
)

// Metadata is what an entry gets besides its content. What is zero is left as it comes.
type Metadata struct {
	Meta                *meta.Data
	AccessTime, ModTime time.Time
}

// Want is what a file is to be.
type Want struct {
	Metadata
	Algorithm *digest.Algorithm
	Digest    []byte
}

// A Draft is an entry under a temporary name. Its first error stays, removes it, and makes
// every later step do nothing. Each must end in [Commit], [Name] or [Draft.Fail].
type Draft struct {
	// Dense, if set before the first Write, has zeros written like any other bytes.
	Dense bool
	// Replaces has Commit put it in the place of what has its name. That is never for a user's file.
	Replaces bool
	// Lost is the metadata that the file system, or the user's rights, did not allow.
	Lost attrs.Lost
	// Cached says that the proof may not have reached the medium.
	Cached bool

	dir             *Dir
	name, temporary string
	state           state
	existing        bool  // it has its final name, and is never removed
	fd              int   // while it is being written
	size            int64 // with the holes
	written         int64 // where the last write ended
	flushing        int64 // up to where write-back has been started
	direct          bool  // its writes go past the page cache
	want            Want
	err             error
}

type state uint8

const (
	absent   state = iota // not yet made, or failed
	writing               // it has a descriptor
	unsynced              // closed, and waiting for a syncfs
	synced
	proven
	named
)

const (
	holeSize  = 4 << 10 // the least run of zeros, on such a boundary, that becomes a hole
	flushSize = 4 << 20 // write-back is started for this much at a time
	smallFile = 1 << 20 // below this, an fsync of its own would take longer than the writing
)

var zeros [holeSize]byte

// begin makes the temporary entry.
func (d *Dir) begin(name string, then state, create func(*Draft) error) *Draft {
	f := &Draft{dir: d, name: name, temporary: walk.PartialName(processNumber(), drafts.Add(1))}
	if f.err = d.do(StepCreate, name, func() error { return create(f) }); f.err == nil {
		f.state = then
		d.Hold()
	}
	return f
}

// Create begins a regular file, which only its owner can read until it is finished.
func (d *Dir) Create(name string) *Draft { return d.create(name, 0o600) }

// CreateShared is Create for a file that is to have the mode of any new one.
func (d *Dir) CreateShared(name string) *Draft { return d.create(name, 0o666) }

func (d *Dir) create(name string, mode uint32) *Draft {
	return d.begin(name, writing, func(f *Draft) (err error) {
		f.fd, err = d.open(f.temporary, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, mode)
		return err
	})
}

// Symlink makes a finished draft of a symbolic link.
func (d *Dir) Symlink(name, target string, m Metadata) *Draft {
	return d.begin(name, unsynced, func(f *Draft) error { return unix.Symlinkat(target, d.fd, f.temporary) }).finishByName(m)
}

// Mknod makes a finished draft of the special file that the metadata describes.
func (d *Dir) Mknod(name string, m Metadata) *Draft {
	return d.begin(name, unsynced, func(f *Draft) error {
		return unix.Mknodat(d.fd, f.temporary, NodeType(m.Meta.Node)|0o600, int(unix.Mkdev(m.Meta.Major, m.Meta.Minor)))
	}).finishByName(m)
}

// NodeType returns the bits of a mode that stand for a kind of special file.
func NodeType(n meta.Node) uint32 {
	return [...]uint32{meta.FIFO: unix.S_IFIFO, meta.Socket: unix.S_IFSOCK, meta.CharDevice: unix.S_IFCHR, meta.BlockDevice: unix.S_IFBLK}[n]
}

func (f *Draft) finishByName(m Metadata) *Draft {
	f.do(StepMetadata, func() error {
		fd, err := f.dir.open(f.temporary, unix.O_PATH, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		f.Lost, err = attrs.Target{Fd: fd, PathOnly: true, MayHaveACL: f.dir.inherits && m.Meta.Special() != meta.NoNode}.Write(m.Meta, m.AccessTime, m.ModTime)
		return err
	})
	if f.err == nil && !f.waitsForSyncfs() {
		f.state = synced
	}
	return f
}

// Existing returns a finished draft that stands for a regular file that is there already, so
// that it is synced and read back with the others. Nothing is done to the file itself.
func (d *Dir) Existing(name string, size int64, algorithm *digest.Algorithm, sum []byte) *Draft {
	f := &Draft{dir: d.Hold(), name: name, temporary: name, existing: true, state: unsynced, size: size, want: Want{Algorithm: algorithm, Digest: sum}}
	if !f.waitsForSyncfs() {
		f.state = synced
		if !d.policy.Leases {
			f.do(StepSync, func() error { return d.syncFile(name) })
		}
	}
	return f
}

// SetName changes the name that the draft is to take.
func (f *Draft) SetName(name string) { f.name = name }

// Err returns the draft's first error. It is EEXIST if the final name was taken.
func (f *Draft) Err() error { return f.err }

// Fail gives the draft up, unless the error is nil.
func (f *Draft) Fail(err error) {
	if err == nil || f.err != nil {
		return
	}
	if f.state == writing {
		unix.Close(f.fd)
	}
	if f.state != named {
		if !f.existing {
			f.dir.remove(f.temporary)
		}
		f.dir.Close()
	}
	f.state, f.err = absent, err
}

func (f *Draft) do(step Step, call func() error) {
	if f.err == nil {
		f.Fail(f.dir.do(step, f.name, call))
	}
}

// Expect tells a dense draft how long it will be. A large one then gets its room in one piece, and
// is written past the page cache for as long as the writes are of whole, aligned pages.
func (f *Draft) Expect(size int64) {
	if f.err == nil && f.Dense && size >= smallFile && f.dir.policy.DirectCopies {
		unix.Fallocate(f.fd, unix.FALLOC_FL_KEEP_SIZE, 0, size) // the writes have its errors
		f.direct = disk.SetDirect(f.fd, true)
	}
}

// Write adds bytes.
func (f *Draft) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0 && f.err == nil; {
		n, isHole := f.nextRun(rest)
		if !isHole {
			f.writeAtEnd(rest[:n])
		}
		f.size, rest = f.size+int64(n), rest[n:]
	}
	if f.err != nil {
		return 0, f.err
	}
	if !f.direct && f.size-f.flushing >= flushSize {
		unix.SyncFileRange(f.fd, f.flushing, f.size-f.flushing, unix.SYNC_FILE_RANGE_WRITE) // fsync has its errors
		f.flushing = f.size
	}
	return len(data), nil
}

// nextRun returns how many of the next bytes are blocks of zeros, or else are not.
func (f *Draft) nextRun(data []byte) (n int, isHole bool) {
	if f.Dense {
		return len(data), false
	}
	for n < len(data) {
		block := data[n:min(len(data), n+holeSize-int((f.size+int64(n))%holeSize))]
		isZero := bytes.Equal(block, zeros[:len(block)])
		if n > 0 && isZero != isHole {
			break
		}
		n, isHole = n+len(block), isZero
	}
	return n, isHole
}

func (f *Draft) writeAtEnd(data []byte) {
	f.written = f.size
	f.do(StepWrite, func() error {
		for len(data) > 0 {
			n, err := unix.Pwrite(f.fd, data, f.written)
			if err == unix.EINVAL && f.direct { // as for the last bytes
				f.direct = disk.SetDirect(f.fd, false)
				continue
			} else if err != nil {
				return err
			} else if n == 0 {
				return io.ErrShortWrite
			}
			data, f.written = data[n:], f.written+int64(n)
		}
		return nil
	})
}

// Finish ends the writing.
func (f *Draft) Finish(want Want) {
	f.want = want
	if f.written < f.size {
		f.do(StepWrite, func() error { return unix.Ftruncate(f.fd, f.size) })
	}
	sync := func() error { return unix.Fsync(f.fd) }
	if f.dir.policy.LatencyBound { // a write that reached the server later would undo the mtime
		f.do(StepSync, sync)
	}
	f.do(StepMetadata, func() (err error) {
		target := attrs.Target{Fd: f.fd, MayHaveACL: f.dir.inherits}
		if f.Lost, err = target.Write(want.Meta, want.AccessTime, want.ModTime); err == nil && f.barsOwner() {
			unix.Fchmod(f.fd, unix.S_IRUSR) // if it must be and cannot, the proof fails
		}
		return err
	})
	then := unsynced
	if !f.waitsForSyncfs() {
		f.do(StepSync, sync)
		then = synced
	}
	f.do(StepClose, func() error {
		f.state = then
		if err := unix.Close(f.fd); err != unix.EINTR { // which has closed it, after the sync
			return err
		}
		return nil
	})
}

func (f *Draft) waitsForSyncfs() bool {
	return f.dir.options.Batched && f.size < smallFile && f.dir.syncsAsWhole()
}

// barsOwner reports whether the file's mode would keep its owner from reading it back.
func (f *Draft) barsOwner() bool {
	m := f.want.Meta
	return m != nil && m.Known&meta.Mode != 0 && m.Mode&unix.S_IRUSR == 0
}

// restoreMode is for such a file, once it has been.
func (f *Draft) restoreMode() error {
	fd, err := f.dir.open(f.temporary, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if f.Lost, err = (attrs.Target{Fd: fd}).Write(f.want.Meta, f.want.AccessTime, f.want.ModTime); err != nil {
		return err
	}
	return unix.Fsync(fd)
}
