package main

import (
	"context"
	"io"
	"math"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// This file models a drive of 7,200 rpm that serves one request at a time, in the order of
// their arrival, as behind many USB bridges.

const (
	bytesPerSecond = 180e6
	revolution     = time.Minute / 7200
	settling       = time.Millisecond     // after any movement of the arm
	fullStroke     = 8 * time.Millisecond // and that for the longest
	// idleCredit is how much idle time counts towards the next request. It stands for the
	// drive's own read-ahead, and keeps late wake-ups of the model from adding up.
	idleCredit = 2 * time.Millisecond
)

func transferTime(bytes int64) time.Duration {
	return time.Duration(float64(bytes) / bytesPerSecond * float64(time.Second))
}

// A head keeps the model's time.
type head struct {
	capacity  int64
	at        int64
	busyUntil time.Time
	seeks     int
}

// serve returns when a request that arrives now will have been read. Bytes that come by
// within a revolution are waited for; any others cost a seek, and half a revolution on average.
func (h *head) serve(now time.Time, offset, length int64) time.Time {
	distance := offset - h.at
	approach := transferTime(distance)
	if distance < 0 || approach >= revolution {
		stroke := math.Sqrt(math.Abs(float64(distance)) / float64(h.capacity))
		approach = settling + time.Duration(stroke*float64(fullStroke)) + revolution/2
		h.seeks++
	}
	start := now.Add(-idleCredit)
	if h.busyUntil.After(start) {
		start = h.busyUntil
	}
	h.at, h.busyUntil = offset+length, start.Add(approach+transferTime(length))
	return h.busyUntil
}

// A drive is a FUSE file with an image's bytes and a head's delays.
type drive struct {
	fs.Inode
	image *os.File

	mu   sync.Mutex
	head head
}

func (d *drive) Getattr(_ context.Context, _ fs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	out.Size, out.Mode = uint64(d.head.capacity), 0o400
	return fs.OK
}

// Open keeps the page cache from standing between the loop device and the head.
func (d *drive) Open(context.Context, uint32) (fs.FileHandle, uint32, syscall.Errno) {
	return nil, fuse.FOPEN_DIRECT_IO, fs.OK
}

func (d *drive) Read(_ context.Context, _ fs.FileHandle, buf []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	d.mu.Lock()
	defer d.mu.Unlock()
	done := d.head.serve(time.Now(), offset, int64(len(buf)))
	count, err := d.image.ReadAt(buf, offset)
	if err != nil && err != io.EOF {
		return nil, fs.ToErrno(err)
	}
	time.Sleep(time.Until(done))
	return fuse.ReadResultData(buf[:count]), fs.OK
}

// loadImage brings the image into the page cache, so that the real disk adds no delay to
// whichever command goes first.
func (d *drive) loadImage() {
	for end := int64(0); ; {
		start, err := d.image.Seek(end, unix.SEEK_DATA)
		if err != nil { // there is no more
			return
		}
		end = must(d.image.Seek(start, unix.SEEK_HOLE))
		must(io.Copy(io.Discard, io.NewSectionReader(d.image, start, end-start)))
	}
}

// takeSeeks returns how many seeks there have been since it was last called.
func (d *drive) takeSeeks() (seeks int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	seeks, d.head.seeks = d.head.seeks, 0
	return seeks
}

// serveDrive shows an image as the file "drive" in a new directory.
func serveDrive(image, dir string) (d *drive, stop func()) {
	check(os.MkdirAll(dir, 0o777))
	d = &drive{image: must(os.Open(image))}
	d.head.capacity = must(d.image.Stat()).Size()
	root := new(fs.Inode)
	server := must(fs.Mount(dir, root, &fs.Options{MountOptions: fuse.MountOptions{DirectMount: true, MaxWrite: 512 << 10}}))
	root.AddChild("drive", root.NewPersistentInode(context.Background(), d, fs.StableAttr{}), false)
	return d, func() {
		if server.Unmount() != nil { // the loop device lets go a little later
			syscall.Unmount(dir, syscall.MNT_DETACH)
		}
		d.image.Close()
	}
}
