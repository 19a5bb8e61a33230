package backup

import (
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/linux/attrs"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/internal/linux/longpath"
	"github.com/kdigest/kdigest/meta"
	"github.com/kdigest/kdigest/queue"
	"golang.org/x/sys/unix"
)

// A first snapshot opens every file, so it asks the descriptor for the metadata, and saves
// looking up each path twice more.

// readMetaOnOpen arranges that, unless the calls could keep a worker waiting. Each item must
// then go to completeMeta, in order.
func (t *tree) readMetaOnOpen() {
	if t.meta == nil {
		return
	}
	if fd, err := longpath.Open(t.root, unix.O_PATH); err == nil {
		t.metaOnOpen = disk.PolicyOf(fd).Ring
		unix.Close(fd)
	}
}

func (t *tree) withMeta(job queue.Job, i *compare.Item) queue.Job {
	if t.metaOnOpen {
		d, path := i.Meta, job.Path
		job.Opened = func(fd int) { t.meta.ReadOpen(d, fd, path) }
	}
	return job
}

// completeMeta goes by the path for a file that was resumed, or is on another kind of mount.
func (t *tree) completeMeta(i *compare.Item, links *attrs.Links) {
	if !t.metaOnOpen || !i.IsFile() && i.Meta != nil {
		return
	}
	if i.Meta == nil { // it was listed as a file, and is none
		i.Meta = new(meta.Data)
	}
	if i.Meta.Known == 0 {
		t.meta.ReadPath(i.Meta, t.path(i.Name), t.Walk.Follow)
	}
	t.seeLinks(links, i.Meta, i.Name)
}
