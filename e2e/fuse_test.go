package e2e

import (
	"context"
	"crypto/md5"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/kdigest/kdigest/internal/kerneltest"
)

// A fuseFile is a file whose reads go as a test wants.
type fuseFile struct {
	fs.Inode
	content []byte
	size    int    // that it claims
	most    int    // bytes in one read; if not 0, reads bypass the page cache
	badAt   int    // if not 0, a byte that cannot be read
	edited  bool   // each read moves its mtime on
	stream  bool   // it cannot seek
	slow    bool   // to stat, so that helper threads take that call over
	mode    uint32 // besides 0o644
	onOpen  func()
	age     atomic.Uint64

	listErr, getErr atomic.Uint32 // for its extended attributes
}

func (f *fuseFile) Getattr(_ context.Context, _ fs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	if f.slow {
		time.Sleep(2 * time.Millisecond)
	}
	out.Mode, out.Size, out.Mtime, out.Nlink = 0o644|f.mode, uint64(f.size), 1e9+f.age.Load(), 1
	return 0
}

func (f *fuseFile) Open(context.Context, uint32) (fs.FileHandle, uint32, syscall.Errno) {
	if f.onOpen != nil {
		f.onOpen()
	}
	if f.stream {
		return nil, fuse.FOPEN_NONSEEKABLE, 0
	}
	if f.most > 0 {
		return nil, fuse.FOPEN_DIRECT_IO, 0
	}
	return nil, 0, 0
}

func (f *fuseFile) Read(_ context.Context, _ fs.FileHandle, buf []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	if f.edited {
		f.age.Add(10)
	}
	start, n := min(int(offset), len(f.content)), len(buf)
	if f.most > 0 {
		n = min(n, f.most)
	}
	end := min(start+n, len(f.content))
	if f.badAt > 0 && start <= f.badAt && f.badAt < end {
		return nil, syscall.EIO
	}
	return fuse.ReadResultData(f.content[start:end]), 0
}

// mount serves the files in a new directory until the test's end.
func (p place) mount(dir string, files map[string]*fuseFile) {
	root := new(fs.Inode)
	p.serveFUSE(dir, root, func(ctx context.Context) {
		for name, f := range files {
			root.AddChild(name, root.NewPersistentInode(ctx, f, fs.StableAttr{Mode: syscall.S_IFREG}), false)
		}
	})
}

// serveFUSE is mount for any tree. It calls fill, if that is set, to add the entries.
func (p place) serveFUSE(dir string, root fs.InodeEmbedder, fill func(context.Context)) {
	kerneltest.NeedRoot(p)
	check(p, os.MkdirAll(p.path(dir), 0o755))
	server, err := fs.Mount(p.path(dir), root, &fs.Options{MountOptions: fuse.MountOptions{DirectMountStrict: true, AllowOther: true}, OnAdd: fill})
	kerneltest.Need(p, "FUSE", err)
	p.Cleanup(func() {
		syscall.Unmount(p.path(dir), syscall.MNT_FORCE|syscall.MNT_DETACH)
		server.Wait()
	})
}

func TestKernelMiscountsOnFUSE(t *testing.T) {
	const size = 300_000
	p, files := newPlace(t), map[string]*fuseFile{}
	for _, most := range []int{1000, 4096, 40_000, 1 << 20} {
		for _, claimed := range []int{size, 0, most, size + 5000, 100_000} {
			files[fmt.Sprint(most, "-", claimed)] = &fuseFile{content: noise()[:size], size: claimed, most: most}
		}
	}
	files["unseekable"] = &fuseFile{content: noise()[:size], size: size, stream: true}
	p.mount("f", files)
	commands := []string{"kdigest md5 f/*", "kdigest md5 --io uring f/*", "for f in f/*; do kdigest md5 --io uring <$f; done"}
	p.write("empty/.keep", nil)
	check(t, os.Mkdir(p.path("stacked"), 0o777))
	if syscall.Mount("overlay", p.path("stacked"), "overlay", 0, "lowerdir="+p.path("f")+":"+p.path("empty")) == nil {
		defer syscall.Unmount(p.path("stacked"), syscall.MNT_DETACH)
		commands = append(commands, "kdigest md5 --io uring stacked/*")
	}
	for _, command := range commands {
		if o := p.expect(0, "sh", "-c", command); strings.Count(o.stdout, fmt.Sprintf("%x", md5.Sum(noise()[:size]))) != len(files) {
			t.Errorf("%s: %v", command, o)
		}
	}
}

func TestAFileBeingWrittenIsNeitherRotNorRecorded(t *testing.T) {
	p := newPlace(t)
	p.write("tree/busy", []byte("old"))
	p.write("tree/still", []byte("old"))
	p.expect(0, "kdigest", "snapshot", "tree", "-o", "snapshot")
	p.mount("copy", map[string]*fuseFile{
		"busy":  {content: []byte("new"), size: 3, most: 100, edited: true},
		"still": {content: []byte("new"), size: 3},
	})
	if o := p.expect(1, "kdigest", "audit", "snapshot", "copy"); o.stdout != "modified: busy\ncorrupt: still\n" {
		t.Error(o)
	}
	o := p.expect(1, "kdigest", "snapshot", "copy", "-o", "other")
	if !strings.HasPrefix(o.stdout, "unreadable: busy (file kept changing") || strings.Contains(p.read("other"), "busy") {
		t.Error(o)
	}
}

func TestOpensOnASlowMountWaitTogether(t *testing.T) {
	const want = 24
	var waiting, most atomic.Int32
	p, files := newPlace(t), map[string]*fuseFile{}
	for i := range 200 {
		files[fmt.Sprint(i)] = &fuseFile{content: []byte("abc"), size: 3, onOpen: func() {
			defer waiting.Add(-1)
			if n := waiting.Add(1); n > most.Load() {
				most.Store(n)
			}
			for pause := 0; pause < 100 && most.Load() < want; pause++ {
				time.Sleep(time.Millisecond)
			}
		}}
	}
	p.mount("f", files)
	for _, io := range []string{"auto", "sync"} {
		most.Store(0)
		o := p.expect(0, "sh", "-c", "kdigest md5 -j1 --io "+io+" f/*")
		if strings.Count(o.stdout, fmt.Sprintf("%x", md5.Sum([]byte("abc")))) != len(files) || most.Load() < want {
			t.Errorf("--io %s: %d opens at once; %v", io, most.Load(), o)
		}
	}
}
