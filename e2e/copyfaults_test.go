package e2e

import (
	"context"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

// A lateFailure is a file system that takes every write to a new file, and then fails one call.
type lateFailure struct {
	*fs.LoopbackNode
	call string
}

func (n *lateFailure) WrapChild(_ context.Context, child fs.InodeEmbedder) fs.InodeEmbedder {
	return &lateFailure{child.(*fs.LoopbackNode), n.call}
}

func (n *lateFailure) fail(call string) syscall.Errno {
	if call == n.call && !n.IsDir() {
		return syscall.EDQUOT
	}
	return 0
}

func (n *lateFailure) Flush(context.Context, fs.FileHandle) syscall.Errno { return n.fail("close") }
func (n *lateFailure) Fsync(context.Context, fs.FileHandle, uint32) syscall.Errno {
	return n.fail("fsync")
}

func TestErrorsAtSyncAndClose(t *testing.T) {
	for _, call := range []string{"fsync", "close"} {
		p, old := newPlace(t), files{"a": "old"}
		p.write("card/a", []byte("content"))
		p.writeAll("below/tree", old)
		root, err := fs.NewLoopbackRoot(p.path("below"))
		check(t, err)
		p.serveFUSE("mount", &lateFailure{root.(*fs.LoopbackNode), call}, nil)
		if o := p.expect(1, "kdigest", "copy", "card", "mount/copy", "-o", "s.sum"); !strings.HasPrefix(o.stdout, "failed: mount/copy/a (Disk quota") {
			t.Errorf("%s: %v", call, o)
		}
		p.holds("below/copy", files{})
		if o := p.expect(1, "kdigest", "mend", "s.sum", "mount/tree", "--from", "card", "a"); !strings.HasPrefix(o.stdout, "unmended: a (Disk quota") {
			t.Errorf("%s: %v", call, o)
		}
		p.holds("below/tree", old)
	}
}

// A flakyFile has a wrong bit after every other open.
type flakyFile struct {
	fuseFile
	opens atomic.Uint32
}

func (f *flakyFile) Read(ctx context.Context, h fs.FileHandle, buf []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	n := copy(buf, f.content[min(int(offset), len(f.content)):])
	if n > 0 {
		buf[0] ^= byte(f.opens.Load() % 2)
	}
	return fuse.ReadResultData(buf[:n]), 0
}

func TestTwiceFindsAFlakyReader(t *testing.T) {
	p, root := newPlace(t), new(fs.Inode)
	p.serveFUSE("card", root, func(ctx context.Context) {
		for name, size := range map[string]int{"large": largeFile, "small": 100} {
			f := &flakyFile{fuseFile: fuseFile{content: noise()[:size], size: size}}
			f.onOpen = func() { f.opens.Add(1) }
			root.AddChild(name, root.NewPersistentInode(ctx, f, fs.StableAttr{Mode: syscall.S_IFREG}), false)
		}
	})
	check(t, os.Mkdir(p.path("copy"), 0o755))
	if o := p.expect(1, "kdigest", "copy", "--twice", "card", "copy"); strings.Count(o.stdout, "two reads of it gave different bytes") != 2 {
		t.Error(o)
	}
	p.holds("copy", files{})
}
