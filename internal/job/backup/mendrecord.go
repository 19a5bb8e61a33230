package backup

import (
	"context"
	"maps"
	"slices"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/internal/linux/attrs"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/meta"
)

// This file is what a mend writes down, once the files are in place: first the generation, and
// then the facts that end others.

func (m *mender) record() error {
	if err := context.Cause(m.ctx); err != nil {
		return err
	}
	m.result.OtherTree = len(m.changed) > 0 && m.hasOtherTree()
	if m.request.DryRun {
		return nil
	}
	h := m.known.history
	update := h.Update
	if len(m.changed) > 0 && !m.result.OtherTree {
		if err := m.follow(); err != nil {
			return err
		}
		m.result.Generation = h.Last().Number
		update.Seal, update.Files, update.Bytes = h.Last().Seal, int64(m.totals.Files), m.totals.Bytes
	}
	for name := range m.good {
		m.known.clear(name)
	}
	isWhole := len(m.good) > 0 && !m.hasProblem()
	if isWhole {
		m.passScrubs()
	}
	if m.isUpdatedTree() {
		update.Unread = slices.DeleteFunc(slices.Clone(update.Unread), func(u history.Unread) bool { return m.good[u.Name] })
		if isWhole && len(update.Unread) == 0 && update.Exit == compare.Differs {
			update.Exit = compare.Passed
		}
	}
	if update.Seal != h.Update.Seal || update.Exit != h.Update.Exit || len(update.Unread) != len(h.Update.Unread) {
		m.known.notes.Update(update)
	}
	return m.saveNotes()
}

// hasOtherTree reports whether updates read another tree, which is still there.
func (m *mender) hasOtherTree() bool {
	source := m.known.history.Copies[m.known.history.Tree.Copy]
	return source != nil && source != m.known.copy && source.Path != m.known.copy.Path && walk.IsDir(source.Path)
}

// hasProblem reports whether any still stands against the tree.
func (m *mender) hasProblem() bool {
	if m.known.copy.Findings.Empty() {
		return false
	}
	for i := range m.current.Items(m.fail) {
		if f, stands := m.known.finding(i); stands && f.IsProblem() {
			return true
		}
	}
	return false
}

// passScrubs takes back the failure of those whose problems have all been mended.
func (m *mender) passScrubs() {
	for shard, s := range m.known.copy.Scrubs {
		if s.Exit == compare.Differs {
			s.Exit = compare.Passed
			m.known.notes.Scrub(m.known.copy.ID, shard, s)
		}
	}
}

// follow writes the snapshot out again with the entries that have been put back.
func (m *mender) follow() error {
	h := m.known.history
	if err := h.Adopt(m.target, m.Clock.Now(), true); err != nil {
		return err
	}
	generation, err := h.Next()
	if err != nil {
		return err
	}
	defer generation.Discard()
	entries, parents := m.newEntries()
	fill := func(record func(*compare.Item)) {
		for p := range compare.Merge(m.current.Items(m.fail), slices.Values(entries)) {
			after := p.New
			switch {
			case p.Old == nil:
			case p.New != nil && p.New.Kind == manifest.Dir, p.New == nil && !m.isDisplaced(p.Old, parents):
				after = p.Old
			}
			if after != nil {
				record(after)
			}
			if after != p.Old {
				generation.Add(p.Old, after, false, "")
			}
		}
	}
	return m.write(fill, func(_ string, head history.Head) error {
		if head.Seal == h.Last().Seal {
			return nil
		}
		return generation.Commit(head, m.Clock.Now())
	})
}

// newEntries returns the changed ones with their folders, in order and in the snapshot's format.
func (m *mender) newEntries() (entries []*compare.Item, parents compare.Places) {
	all, parents := maps.Clone(m.changed), compare.Places{}
	for name := range m.changed {
		for folder := range foldersAbove(name) {
			if entry := m.folders[folder]; entry != nil {
				all[folder], parents[folder] = entry, true
			}
		}
	}
	var reader attrs.Reader
	for _, i := range all {
		if m.root == nil {
			i.Meta = nil
		} else if i.Meta == nil {
			i.Meta = new(meta.Data)
			reader.ReadPath(i.Meta, m.tree.path(i.Name), false)
		}
	}
	return slices.SortedFunc(maps.Values(all), compare.Compare), parents
}

// isDisplaced reports whether a name that the snapshot has cannot be, beside the new entries:
// a file where there is now a folder, or the reverse.
func (m *mender) isDisplaced(old *compare.Item, parents compare.Places) bool {
	if m.changed[old.Name] != nil || parents[old.Name] {
		return true
	}
	for folder := range foldersAbove(old.Name) {
		if entry := m.changed[folder]; entry != nil && entry.Kind != manifest.Dir {
			return true
		}
	}
	return false
}
