package mend

import (
	"cmp"
	"path"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/job/proved"
	"github.com/kdigest/kdigest/internal/linux/limits"
	"golang.org/x/sys/unix"
)

// A batch is drafts that share their syncs: one before the proof, and one after they have their names.
type batch struct {
	*mender
	puts  []*put
	bytes int64
	dirs  map[string]*proved.Dir // by folder
	keeps map[string]*proved.Dir // where what is replaced in each goes
}

// A put is a need on its way to its outcome.
type put struct {
	need    *Need
	folder  string
	draft   *proved.Draft // nil if it has its outcome already
	outcome Outcome
	then    func(Outcome)
}

const (
	batchPuts  = 1024
	batchBytes = 256 << 20
)

// add writes a draft. Its outcome comes when the batch is finished, which may be at once.
func (b *batch) add(n *Need, write drafter, then func(Outcome)) {
	p := &put{need: n, folder: compare.Parent(n.Entry.Name), then: then}
	if b.DryRun {
		p.outcome.Err = b.makeFolder(p.folder)
	} else if p.outcome.Err = b.enter(p.folder); p.outcome.Err == nil {
		p.draft = write(b.dirs[p.folder], path.Base(n.Entry.Name))
	}
	b.puts, b.bytes = append(b.puts, p), b.bytes+n.Entry.Size
	if len(b.puts) >= batchPuts || b.bytes >= batchBytes || len(b.dirs) >= limits.Descriptors()/16 {
		b.finish()
	}
}

func (b *batch) enter(folder string) error {
	if b.dirs[folder] != nil {
		return nil
	}
	dir, err := b.Tree.open(folder, b.createFolder)
	if err != nil {
		return err
	}
	if b.dirs == nil {
		b.dirs, b.keeps = map[string]*proved.Dir{}, map[string]*proved.Dir{}
	}
	if b.dirs[folder] = dir; !b.Tree.swept[folder] {
		b.Tree.swept[folder] = dir.Sweep() == nil
	}
	return nil
}

// finish gives each put its outcome, in order, and leaves the batch empty.
func (b *batch) finish() {
	var drafts []*proved.Draft
	for _, p := range b.puts {
		if p.draft != nil {
			drafts = append(drafts, p.draft)
		}
	}
	proved.Prove(b.ctx, drafts...)
	for _, p := range b.puts {
		if p.draft != nil {
			b.name(p)
		}
	}
	b.syncAndClose()
	puts := b.puts
	*b = batch{mender: b.mender}
	for _, p := range puts {
		p.then(p.outcome)
	}
}

func (b *batch) name(p *put) {
	o := &p.outcome
	if o.Err = p.draft.Err(); o.Err != nil {
		return
	}
	dir := b.dirs[p.folder]
	switch now, err := stateIn(dir, path.Base(p.need.Entry.Name)); {
	case err != nil:
		p.draft.Fail(err)
	case !now.isStill(p.need.Seen, dir):
		p.draft.Fail(ErrChanged)
	case now.Exists:
		b.replace(p)
	default:
		proved.Name(p.draft)
	}
	if o.Err = p.draft.Err(); o.Err == unix.EEXIST {
		o.Err = ErrChanged
	}
	if o.Cached = p.draft.Cached; p.need.Entry.Meta != nil {
		o.Lost = p.draft.Lost.Fields
	}
}

func (b *batch) replace(p *put) {
	if b.keeps[p.folder] == nil {
		keep, err := b.Tree.openKeep(p.folder)
		if p.draft.Fail(err); err != nil {
			return
		}
		b.keeps[p.folder] = keep
	}
	if keep := b.keeps[p.folder]; p.draft.Replace(keep) {
		p.outcome.Kept = keep.Path(path.Base(p.need.Entry.Name))
		p.outcome.KeptIn = b.Tree.path(b.Tree.runs[b.Tree.topOf(p.folder)])
	}
}

// syncAndClose has the old files last before the new ones do.
func (b *batch) syncAndClose() {
	for _, byFolder := range [...]map[string]*proved.Dir{b.keeps, b.dirs} {
		all := map[*proved.Dir]bool{}
		for _, dir := range byFolder {
			all[dir] = true
		}
		failed := proved.SyncAll(all)
		for _, p := range b.puts {
			p.outcome.Err = cmp.Or(p.outcome.Err, failed[byFolder[p.folder]])
		}
		for dir := range all {
			dir.Close()
		}
	}
}
