package mend

import (
	"io"
	"path"
	"slices"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/job/proved"
	"github.com/kdigest/kdigest/internal/linux/attrs"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/meta"
	"golang.org/x/sys/unix"
)

// This file makes the drafts for needs, and the folders above them.

// A drafter returns a finished draft.
type drafter func(dir *proved.Dir, name string) *proved.Draft

func writeNothing(io.Writer) error { return nil }

// draftFile takes the donor's metadata, or nil.
func (m *mender) draftFile(n *Need, donor *meta.Data, write func(io.Writer) error) drafter {
	return func(dir *proved.Dir, name string) *proved.Draft {
		metadata := proved.Metadata{Meta: m.metaFor(n, donor), ModTime: n.Entry.ModTime}
		draft := dir.Create(name)
		if draft.Err() == nil {
			draft.Fail(write(draft))
		}
		draft.Finish(proved.Want{Metadata: metadata, Algorithm: m.Algorithm, Digest: n.Entry.Digests[0]})
		return draft
	}
}

// putLink waits for no batch.
func (m *mender) putLink(n *Need, existing string) (o Outcome) {
	var from *proved.Dir
	if !m.DryRun {
		if from, o.Err = m.Tree.open(compare.Parent(existing), nil); o.Err != nil {
			return o
		}
		defer from.Close()
	}
	own := batch{mender: m}
	own.add(n, func(dir *proved.Dir, name string) *proved.Draft { return dir.HardLink(name, from, path.Base(existing)) }, func(got Outcome) { o = got })
	own.finish()
	return o
}

func readMeta(path string) *meta.Data {
	d := new(meta.Data)
	new(attrs.Reader).ReadPath(d, path, false)
	return d
}

// access returns only the owner, the group, and the bits of the mode that are in a mask.
func access(d *meta.Data, mask uint32) *meta.Data {
	if d == nil {
		return nil
	}
	return &meta.Data{Known: d.Known & (meta.Mode | meta.Owner | meta.Group), Mode: d.Mode & mask, Owner: d.Owner, Group: d.Group}
}

// metaFor takes each field from the first that knows it: the snapshot, the file that is
// replaced, the donor, and the folder.
func (m *mender) metaFor(n *Need, donor *meta.Data) *meta.Data {
	d := new(meta.Data)
	d.Inherit(n.Entry.Meta)
	if n.Seen.Exists && n.Seen.Kind == walk.File {
		old := readMeta(m.Tree.path(n.Entry.Name))
		if old.Mode&unix.S_IRUSR == 0 { // which is why it was unreadable
			old.Known &^= meta.Mode | meta.ACL
		}
		d.Inherit(old)
	}
	d.Inherit(access(donor, 0o777))
	d.Inherit(access(readMeta(m.Tree.path(compare.Parent(n.Entry.Name))), 0o644))
	return d
}

func (m *mender) makeFolder(folder string) error {
	if m.DryRun {
		for ; folder != ""; folder = compare.Parent(folder) {
			m.made[folder] = true
		}
		return nil
	}
	dir, err := m.Tree.open(folder, m.createFolder)
	if err == nil {
		dir.Close()
	}
	return err
}

// folderMeta is as recorded, or else as a source has the folder, or nil.
func (m *mender) folderMeta(folder string) *meta.Data {
	if recorded := m.Folders[folder]; recorded != nil {
		return recorded
	}
	for _, s := range m.From {
		if path := s.path(folder); s.archive == nil && walk.Is(walk.Mounted{}, path, walk.Dir) {
			return access(readMeta(path), 0o7777)
		}
	}
	return nil
}

// createFolder leaves its owner able to fill it.
func (m *mender) createFolder(parent *proved.Dir, folder string) error {
	wanted, mode := m.folderMeta(folder), uint32(0o777)
	if wanted != nil && wanted.Known&meta.Mode != 0 {
		mode = unix.S_IRWXU
	}
	if err := mkdir(parent, path.Base(folder), mode); err != nil {
		return err
	}
	if m.made[folder] = true; wanted == nil {
		return nil
	}
	open := *wanted
	if open.Mode |= unix.S_IRWXU; open.Mode != wanted.Mode {
		m.readOnly = append(m.readOnly, folder)
	}
	return m.setFolderMeta(folder, &open)
}

func (m *mender) setFolderMeta(folder string, d *meta.Data) error {
	dir, err := m.Tree.open(folder, nil)
	if err != nil {
		return err
	}
	defer dir.Close()
	if _, err := dir.SetMetadata(proved.Metadata{Meta: d}); err != nil {
		return err
	}
	return dir.Sync()
}

func (m *mender) finishFolders() {
	for _, folder := range slices.Backward(m.readOnly) {
		if err := m.setFolderMeta(folder, m.folderMeta(folder)); err != nil {
			m.Warn(m.Tree.path(folder), "warning: its mode could not be set: "+show.Reason(err))
		}
	}
}
