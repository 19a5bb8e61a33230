package copying

import (
	"cmp"
	"errors"
	"os"
	"path"
	"strings"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/job/proved"
	"github.com/kdigest/kdigest/internal/listing/ascmhl"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/meta"
)

// This file settles tasks in batches: the proof, the names, the directories, their sync, and
// only then the report.

// A batch ends at one of these. The more has been written since a file, the less likely it is
// to be read back from the drive's own cache.
const (
	batchEntries = 4096
	batchBytes   = 256 << 20
)

func (d *destination) settleAll(inOrder <-chan *task) {
	var batch []*task
	var bytes int64
	folders := 0
	for t := range inOrder {
		t.written.Wait()
		if batch = append(batch, t); t.step == leaveFolder {
			folders++
		} else if t.draft != nil {
			bytes += t.Size
		}
		if len(batch) == batchEntries || bytes >= batchBytes || folders >= cap(d.leaving)/2 {
			d.settle(batch)
			batch, bytes, folders = nil, 0, 0
		}
	}
	d.settle(batch)
}

func (d *destination) settle(batch []*task) {
	var unsynced map[*proved.Dir]error
	d.during(func() {
		d.commit(batch)
		d.commit(d.secondTries(batch))
		d.commit(d.link(batch))
		unsynced = d.finishFolders(batch)
	})
	d.locked(func() {
		for _, t := range batch {
			d.report(t, unsynced)
		}
	})
	for _, t := range batch {
		if t.step == leaveFolder {
			t.in.dir.Close()
			<-d.leaving
		}
	}
}

// commit proves the tasks' drafts, and names them.
func (d *destination) commit(tasks []*task) {
	var drafts []*proved.Draft
	for _, t := range tasks {
		if t.step == rewrite {
			d.rewrite(t)
		}
		if t.draft != nil {
			drafts = append(drafts, t.draft)
		}
	}
	proved.Prove(d.ctx, drafts...)
	proved.Name(drafts...)
	for _, t := range tasks {
		if t.draft == nil {
			continue
		}
		if t.err = t.draft.Err(); t.err == nil {
			d.outcome.Lost.Add(t.draft.Lost)
			d.outcome.Cached = d.outcome.Cached || t.draft.Cached
		}
		if t.draft = nil; t.present && errors.Is(t.err, proved.ErrMismatch) {
			t.err = errConflict
		}
		if t.err == nil && t.landing != nil && t.landing.name == "" {
			t.landing.name = path.Join(t.in.name, t.base)
		}
	}
}

// secondTries returns the tasks whose drafts were written and not proved.
func (d *destination) secondTries(batch []*task) (again []*task) {
	for _, t := range batch {
		if errors.Is(t.err, proved.ErrUnproved) && !t.present {
			t.step, t.err = rewrite, nil
			again = append(again, t)
		}
	}
	return again
}

// link makes the hard links, and returns the tasks that need copies of their own instead.
func (d *destination) link(batch []*task) (apart []*task) {
	for _, t := range batch {
		if t.step != link {
			continue
		}
		if t.landing.name != "" {
			if t.err = d.linkTo(t); t.err == nil || t.err == errConflict {
				continue
			}
		}
		d.outcome.Lost.Fields |= meta.HardLink
		t.step, t.err = rewrite, nil
		apart = append(apart, t)
	}
	return apart
}

func (d *destination) linkTo(t *task) error {
	from, err := d.openBelow(path.Dir(t.landing.name))
	if err != nil {
		return err
	}
	defer from.Close()
	return from.Link(path.Base(t.landing.name), t.in.dir, t.base)
}

// openBelow opens a directory by its name from the root.
func (d *destination) openBelow(name string) (*proved.Dir, error) {
	dir := d.root.Hold()
	for part := range strings.SplitSeq(name, "/") {
		if part == "." {
			continue
		}
		inner, err := dir.Open(part)
		if dir.Close(); err != nil {
			return nil, err
		}
		dir = inner
	}
	return dir, nil
}

// finishFolders gives their metadata to those that are complete, and syncs all that the batch has
// entries in. It returns those that failed.
func (d *destination) finishFolders(batch []*task) map[*proved.Dir]error {
	changed := map[*proved.Dir]bool{}
	for _, t := range batch {
		if t.step == leaveFolder && t.entry != nil {
			lost, err := t.in.dir.SetMetadata(d.metadata(t.entry))
			d.outcome.Lost.Add(lost)
			t.err = err
		}
		if t.step != skip && t.err == nil {
			changed[t.in.dir] = true
		}
	}
	return proved.SyncAll(changed)
}

func (d *destination) report(t *task, unsynced map[*proved.Dir]error) {
	say := func(e *entry, status compare.Status, name string, err error) {
		d.Report(Finding{e.found(status, path.Join(d.path, name), err), d.path})
	}
	err := cmp.Or(t.err, unsynced[t.in.dir])
	if t.step == leaveFolder {
		if err != nil {
			d.flawed = true
			say(&entry{Item: compare.Item{Entry: manifest.Entry{Kind: manifest.Dir}}}, compare.Failed, t.in.name, err)
		}
		return
	}
	if t.read.Wait(); t.late && t.step == skip && t.reading.Err != nil {
		err = t.reading.Err
	}
	if err == errConflict && d.continuesChain(t) {
		err = nil
	}
	name, counted := path.Join(t.in.name, t.base), 1
	if t.Kind == manifest.Dir {
		counted = 0
	}
	switch {
	case err == errConflict:
		say(t.entry, compare.Conflict, name, nil)
	case err != nil:
		say(t.entry, compare.Failed, name, err)
	case t.step == skip, t.Kind == manifest.Dir:
	case t.late && t.corrupt:
		say(t.entry, compare.Corrupt, name, nil)
	case t.present:
		say(t.entry, compare.OK, name, nil)
	default:
		say(t.entry, compare.Copied, name, nil)
	}
	d.count(t, err == nil && t.step != skip, counted)
}

func (d *destination) count(t *task, isThere bool, entries int) {
	o := &d.outcome
	switch {
	case !isThere:
		d.flawed, o.Lacking = true, o.Lacking+entries
		return
	case t.present:
		o.Present += entries
	default:
		o.Copied += entries
	}
	if t.IsFile() {
		o.Bytes += t.reading.Size
	}
	if t.meta.Err != nil {
		o.Lost.Fields |= meta.ACL | meta.Xattrs
	}
}

// continuesChain reports whether a file is the source's ASC MHL chain, to which generations have
// been added at the destination.
func (d *destination) continuesChain(t *task) bool {
	if !t.present || t.base != ascmhl.ChainName || path.Base(t.in.name) != ascmhl.FolderName || !t.IsFile() {
		return false
	}
	later, err := t.in.dir.OpenFile(t.base)
	if err != nil {
		return false
	}
	defer later.Close()
	earlier, err := os.Open(d.source.path(t.Name))
	if err != nil {
		return false
	}
	defer earlier.Close()
	return ascmhl.Continues(later, earlier)
}
