package backup

import (
	"errors"
	"io/fs"
	"syscall"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/internal/linux/longpath"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
	"golang.org/x/sys/unix"
)

// This file tells whether a tree's file is still the one that was read.

// versionOf returns 0 where a later write could leave no trace.
func (t *tree) versionOf(r *queue.Result) compare.Version {
	if !t.keepsInodes() || !t.mayKeep(r.ModTime) {
		return 0
	}
	return compare.VersionOf(r.ModTime, r.ChangeTime, r.Inode)
}

// look returns a file's size, mtime and version, as far as it has them.
func (t *tree) look(name string) *compare.Item {
	i := &compare.Item{Entry: manifest.Entry{Name: name, Size: -1}}
	switch now, err := stat(t.jobFor(name, nil)); {
	case err == nil:
		i.Size, i.ModTime, i.Version = now.Size, now.ModTime, t.versionOf(&now)
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		i.Version = compare.Absent
	}
	return i
}

// mostTickWaits in a run are enough for files that are truncated just as they are read.
const mostTickWaits = 8

// lookAgain is for a file that looks corrupt beside another item. It reports whether that
// is because it was being written to, and then gives the item the new mtime. A truncation
// shows its size before its mtime.
func (t *tree) lookAgain(i, other *compare.Item) bool {
	if fd, err := longpath.Open(t.path(i.Name), unix.O_RDONLY|unix.O_NONBLOCK); err == nil {
		policy := disk.PolicyOf(fd)
		policy.AwaitWriters(fd, max(i.Size, other.Size))
		unix.Close(fd)
	}
	written := func() bool {
		now := t.look(i.Name)
		if now.Size < 0 || now.ModTime.Equal(i.ModTime) {
			return false
		}
		i.ModTime, i.Version = now.ModTime, 0
		return true
	}
	if written() {
		return true
	}
	if i.Size == other.Size || t.tickWaits == mostTickWaits {
		return false
	}
	t.tickWaits++ // for the file systems on which no writer can be waited for
	t.Clock.Sleep(compare.Tick(time.Unix(0, 1)))
	return written()
}
