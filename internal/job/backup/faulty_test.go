package backup

import (
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

// A fault is what happens to a disk at some write.
type fault int

const (
	// killed lets nothing more reach the disk, which is all that is left of a process that dies.
	killed fault = iota
	// full refuses only what takes room.
	full
)

// A faultyDisk shows a directory at another, and fails when it is told to.
type faultyDisk struct {
	fuse.RawFileSystem
	dir  string
	over chan struct{}

	mu           sync.Mutex
	fault        fault
	left         int // writes until it, or less than 0 for no end
	tripped      bool
	hanging      string // a base name
	spared       int    // how many opens of it return first
	plainRenames bool   // it takes none of renameat2's flags
	nodes        map[uint64]string
}

func mountFaulty(t *testing.T, backing string) *faultyDisk {
	backing, _ = filepath.Abs(backing)
	root, err := fs.NewLoopbackRoot(backing)
	if err != nil {
		t.Fatal(err)
	}
	d := &faultyDisk{RawFileSystem: fs.NewNodeFS(root, &fs.Options{}), dir: t.TempDir(), left: -1, over: make(chan struct{}), nodes: map[uint64]string{}}
	server, err := fuse.NewServer(d, d.dir, &fuse.MountOptions{DirectMount: true, DisabledCapabilities: fuse.CAP_PASSTHROUGH})
	if err != nil {
		t.Skip("FUSE cannot be mounted here:", err)
	}
	go server.Serve()
	if err := server.WaitMount(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if close(d.over); server.Unmount() != nil {
			syscall.Unmount(d.dir, syscall.MNT_DETACH)
		}
	})
	return d
}

// failAfter has a fault begin after so many writes, while run runs, and reports whether it did.
func (d *faultyDisk) failAfter(writes int, f fault, run func()) bool {
	d.mu.Lock()
	d.fault, d.left, d.tripped = f, writes, false
	d.mu.Unlock()
	run()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.left = -1
	return d.tripped
}

func (d *faultyDisk) hangOn(name string, spared int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hanging, d.spared = name, spared
}

// refusal counts a write.
func (d *faultyDisk) refusal(takesRoom bool) fuse.Status {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.left != 0:
		d.left--
	case d.fault == killed:
		d.tripped = true
		return fuse.EIO
	case takesRoom:
		d.tripped = true
		return fuse.Status(syscall.ENOSPC)
	}
	return fuse.OK
}

func (d *faultyDisk) unless(takesRoom bool, write func() fuse.Status) fuse.Status {
	if status := d.refusal(takesRoom); status != fuse.OK {
		return status
	}
	return write()
}

func (d *faultyDisk) Lookup(cancel <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	status := d.RawFileSystem.Lookup(cancel, in, name, out)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.nodes[out.NodeId] = name
	return status
}

func (d *faultyDisk) Open(cancel <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	d.mu.Lock()
	hangs := d.hanging != "" && d.nodes[in.NodeId] == d.hanging
	if hangs && d.spared > 0 {
		hangs, d.spared = false, d.spared-1
	}
	if d.mu.Unlock(); hangs {
		<-d.over
		return fuse.EIO
	}
	return d.RawFileSystem.Open(cancel, in, out)
}

func (d *faultyDisk) Create(cancel <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	return d.unless(false, func() fuse.Status { return d.RawFileSystem.Create(cancel, in, name, out) })
}

func (d *faultyDisk) Mkdir(cancel <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return d.unless(true, func() fuse.Status { return d.RawFileSystem.Mkdir(cancel, in, name, out) })
}

func (d *faultyDisk) Write(cancel <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	if status := d.refusal(true); status != fuse.OK {
		return 0, status
	}
	return d.RawFileSystem.Write(cancel, in, data)
}

func (d *faultyDisk) SetAttr(cancel <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	return d.unless(false, func() fuse.Status { return d.RawFileSystem.SetAttr(cancel, in, out) })
}

func (d *faultyDisk) Rename(cancel <-chan struct{}, in *fuse.RenameIn, from, to string) fuse.Status {
	d.mu.Lock()
	refused := d.plainRenames && in.Flags != 0
	d.mu.Unlock()
	if refused {
		return fuse.EINVAL
	}
	return d.unless(false, func() fuse.Status { return d.RawFileSystem.Rename(cancel, in, from, to) })
}

func (d *faultyDisk) Link(cancel <-chan struct{}, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	return d.unless(false, func() fuse.Status { return d.RawFileSystem.Link(cancel, in, name, out) })
}

func (d *faultyDisk) Unlink(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return d.unless(false, func() fuse.Status { return d.RawFileSystem.Unlink(cancel, in, name) })
}

func (d *faultyDisk) Rmdir(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return d.unless(false, func() fuse.Status { return d.RawFileSystem.Rmdir(cancel, in, name) })
}

func (d *faultyDisk) Fsync(<-chan struct{}, *fuse.FsyncIn) fuse.Status    { return d.refusal(true) }
func (d *faultyDisk) FsyncDir(<-chan struct{}, *fuse.FsyncIn) fuse.Status { return d.refusal(true) }
