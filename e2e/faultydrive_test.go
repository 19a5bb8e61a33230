package e2e

import (
	"bytes"
	"context"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// A drive is a FUSE file for a loop device, so that a test sees each read, write and flush that
// a real file system makes. Its faults strike the sectors that begin with faultMark, which only
// files' data has.
type drive struct {
	fs.Inode
	file *os.File
	size int64

	mu         sync.Mutex
	fault      fault
	struck     int
	unreadable map[int64]bool // sectors, by offset
	recording  bool
	log        []driveWrite
}

type fault string

const (
	healthy  fault = ""
	corrupts fault = "corrupts"
	drops    fault = "drops"
	refuses  fault = "refuses"
	decays   fault = "decays" // the sector is written, and cannot be read
	isGone   fault = "is gone"
)

const (
	faultMark  = "the drive's fault strikes here"
	sectorSize = 512
)

// A driveWrite without data is a flush.
type driveWrite struct {
	offset int64
	data   []byte
}

func (w driveWrite) isFlush() bool { return w.data == nil }

// newDrive returns the path that stands for the file.
func newDrive(p place, file string) (*drive, string) {
	f, err := os.OpenFile(file, os.O_RDWR, 0)
	check(p, err)
	p.Cleanup(func() { f.Close() })
	size, err := f.Seek(0, io.SeekEnd)
	check(p, err)
	d, root := &drive{file: f, size: size, unreadable: map[int64]bool{}}, new(fs.Inode)
	p.serveFUSE("drive", root, func(ctx context.Context) {
		root.AddChild("file", root.NewPersistentInode(ctx, d, fs.StableAttr{Mode: syscall.S_IFREG}), false)
	})
	return d, p.path("drive/file")
}

func (d *drive) Getattr(_ context.Context, _ fs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	out.Mode, out.Size, out.Nlink = 0o600, uint64(d.size), 1
	return 0
}

func (d *drive) Open(context.Context, uint32) (fs.FileHandle, uint32, syscall.Errno) {
	return nil, fuse.FOPEN_DIRECT_IO, 0
}

func (d *drive) Read(_ context.Context, _ fs.FileHandle, buf []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for bad := range d.unreadable {
		if offset <= bad && bad < offset+int64(len(buf)) {
			return nil, syscall.EIO
		}
	}
	n, _ := d.file.ReadAt(buf, offset)
	if d.fault == isGone {
		return nil, syscall.EIO
	}
	return fuse.ReadResultData(buf[:n]), 0
}

func (d *drive) Write(_ context.Context, _ fs.FileHandle, data []byte, offset int64) (uint32, syscall.Errno) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.fault == isGone {
		return 0, syscall.EIO
	}
	data = slices.Clone(data)
	maps.DeleteFunc(d.unreadable, func(bad int64, _ bool) bool { return offset <= bad && bad < offset+int64(len(data)) })
	for at := 0; at < len(data) && d.fault != healthy; at += sectorSize {
		if !bytes.HasPrefix(data[at:], []byte(faultMark)) {
			continue
		}
		switch d.struck++; d.fault {
		case corrupts:
			data[at+len(faultMark)] ^= 1
		case drops:
			d.file.ReadAt(data[at:at+sectorSize], offset+int64(at))
		case refuses:
			return 0, syscall.EIO
		case decays:
			d.unreadable[offset+int64(at)] = true
		}
	}
	if d.recording {
		d.log = append(d.log, driveWrite{offset, data})
	}
	n, err := d.file.WriteAt(data, offset)
	return uint32(n), fs.ToErrno(err)
}

func (d *drive) Fsync(context.Context, fs.FileHandle, uint32) syscall.Errno {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.fault == isGone {
		return syscall.EIO
	}
	if d.recording {
		d.log = append(d.log, driveWrite{})
	}
	return 0
}

// set returns how often the last fault has struck.
func (d *drive) set(f fault) (struck int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	struck, d.fault, d.struck = d.struck, f, 0
	return struck
}

// A recording is all that a drive held at some time, and the writes and flushes since.
type recording struct {
	size          int64
	before, since []driveWrite
}

// record starts one. The function ends it.
func (d *drive) record(p place) func() recording {
	d.mu.Lock()
	defer d.mu.Unlock()
	r := recording{size: d.size}
	for end := int64(0); ; {
		start, err := d.file.Seek(end, unix.SEEK_DATA)
		if err != nil {
			break
		}
		end, err = d.file.Seek(start, unix.SEEK_HOLE)
		check(p, err)
		data := make([]byte, end-start)
		_, err = d.file.ReadAt(data, start)
		check(p, err)
		r.before = append(r.before, driveWrite{start, data})
	}
	d.recording, d.log = true, nil
	return func() recording {
		d.mu.Lock()
		defer d.mu.Unlock()
		r.since, d.recording = d.log, false
		return r
	}
}

// now is the point that the recording has reached.
func (d *drive) now() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.log)
}

// cut writes what the medium would hold if the power failed at a point. Of the writes since the last
// flush, which were in the drive's cache, it has those that survive.
func (r recording) cut(p place, image string, point int, survives func() bool) {
	f, err := os.Create(image)
	check(p, err)
	defer f.Close()
	check(p, f.Truncate(r.size))
	flushed := point
	for flushed > 0 && !r.since[flushed-1].isFlush() {
		flushed--
	}
	cached := slices.DeleteFunc(slices.Clone(r.since[flushed:point]), func(driveWrite) bool { return !survives() })
	for _, w := range slices.Concat(r.before, r.since[:flushed], cached) {
		_, err := f.WriteAt(w.data, w.offset)
		check(p, err)
	}
}

// points returns some that are just before a flush, where most is at stake: one from each of so
// many stretches.
func (r recording) points(random *rand.Rand, stretches int) (points []int) {
	var flushes []int
	for n, w := range r.since {
		if w.isFlush() && n > 0 && !r.since[n-1].isFlush() {
			flushes = append(flushes, n)
		}
	}
	for n := range stretches {
		if stretch := flushes[n*len(flushes)/stretches : (n+1)*len(flushes)/stretches]; len(stretch) > 0 {
			points = append(points, pick(random, stretch...))
		}
	}
	return points
}
