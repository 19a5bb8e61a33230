package walk

import (
	"sync"
	"sync/atomic"

	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/internal/linux/limits"
	"github.com/kdigest/kdigest/internal/linux/longpath"
	"golang.org/x/sys/unix"
)

// This file decides what may be read side by side, by the disks that directories lie on.

type device struct {
	dev  uint64
	kind disk.Kind
}

var hardDisks sync.Map // the name for each device, or ""

func (o *Options) hardDisk(fd int, dev uint64) string {
	name, known := hardDisks.Load(device{dev, o.Disk})
	if !known {
		name = o.Disk.HardDisk(fd, dev)
		hardDisks.Store(device{dev, o.Disk}, name)
	}
	return name.(string)
}

// hardDiskAt reports false if there is no directory at a path.
func (o *Options) hardDiskAt(dir string) (name string, ok bool) {
	fd, err := longpath.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return "", false
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil {
		return "", false
	}
	return o.hardDisk(fd, uint64(st.Dev)), true
}

var hasRoomForReaders = sync.OnceValue(func() bool { return !limits.FewThreads() && limits.Descriptors() > 8*slowReaders })

// severalHelp takes the name of a hard disk, or "".
func severalHelp(hardDisk string) bool { return hardDisk == "" && hasRoomForReaders() }

// SeveralHelp reports whether reading several things below a directory at once is better than in turn.
func (o *Options) SeveralHelp(dir string) bool {
	name, ok := o.hardDiskAt(dir)
	return ok && severalHelp(name)
}

const (
	mostRoots   = 256     // that are looked at for other disks
	mostFetched = 1 << 15 // entries of each: as many as a queue may look up before it reads
)

// FetchOtherDisks is for a caller that will walk several roots in turn. It brings the first
// directories and inodes of each further hard disk into the cache, so that its head is not idle
// meanwhile. Stop does not wait, as a disk may hang.
func FetchOtherDisks(roots []string, options Options) (stop func()) {
	var stopped atomic.Bool
	fetch := func(root string) {
		below, count := options, 0
		below.Exclude = options.Exclude.Below(root)
		for range Walk(root, below) {
			count++
			if count == mostFetched || stopped.Load() {
				return
			}
		}
	}
	if len(roots) > 1 && hasRoomForReaders() {
		go func() {
			for _, root := range options.onFurtherDisks(roots[:min(len(roots), mostRoots)]) {
				go fetch(root)
			}
		}()
	}
	return func() { stopped.Store(true) }
}

// onFurtherDisks returns the first root on each hard disk, but for that of the very first.
func (o *Options) onFurtherDisks(roots []string) (further []string) {
	seen := map[string]bool{"": true}
	for n, root := range roots {
		name, _ := o.hardDiskAt(root)
		if n > 0 && !seen[name] {
			further = append(further, root)
		}
		seen[name] = true
	}
	return further
}
