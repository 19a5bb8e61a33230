package backup

import (
	"crypto/sha256"
	"fmt"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
)

// This file is the part of knowledge that goes by names: what has been found in one copy.

// copyID is the same wherever the tree is mounted, and another for the next drive there.
func (t *tree) copyID() (string, error) {
	at, err := disk.Locate(t.root, t.identity())
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(at.Volume+"\x00"+at.Path))), err
}

// enterCopy makes the tree one of the history's copies, with what was found in it while it
// was known as another. The tree of the last update counts as that if this is an update's.
func (k *knowledge) enterCopy(id string, updated bool) {
	h, path := k.history, k.tree.identity()
	isNew := h.Copies[id] == nil
	if k.copy = h.Copy(id); k.copy.Path != path {
		k.copy.Path = path
		k.notes.Copy(id, path)
	}
	for _, other := range h.Copies {
		wasUpdated := other.ID == h.Tree.Copy
		switch {
		case other == k.copy:
		case other.ID == history.ReleasedID(path), isNew && k.hasFilesOf(other) && !walk.IsDir(other.Path):
			k.adopt(other)
			k.replaceCopy(other)
		case updated && wasUpdated && (len(other.Scrubs) == 0 || isNew && !walk.IsDir(other.Path)):
			k.adopt(other)
			k.notes.Forget(other.ID)
		case updated && wasUpdated, isNew && (other.ID == history.UnknownTree || k.hasFilesOf(other)):
			k.adopt(other)
		}
	}
}

// hasFilesOf reports whether a file that was found in another copy is the very one here.
func (k *knowledge) hasFilesOf(other *history.Copy) bool {
	tries := 64
	for name, f := range other.Findings.All() {
		if f.Version <= compare.Absent || f.Status == compare.Unreadable {
			continue
		}
		if k.tree.look(name).Version == f.Version {
			return true
		}
		if tries--; tries == 0 {
			break
		}
	}
	return false
}

func (k *knowledge) adopt(other *history.Copy) {
	for name, f := range other.Findings.All() {
		if _, has := k.findingOn(name); !has {
			k.set(name, f)
		}
	}
}

func (k *knowledge) replaceCopy(other *history.Copy) {
	for shard, s := range other.Scrubs {
		if _, has := k.copy.Scrubs[shard]; !has {
			k.copy.Scrubs[shard] = s
			k.notes.Scrub(k.copy.ID, shard, s)
		}
	}
	k.notes.Forget(other.ID)
}

// finding returns the one that stands against a recorded file.
func (k *knowledge) finding(recorded *compare.Item) (history.Finding, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.copy.Standing(recorded)
}

func (k *knowledge) findingOn(name string) (history.Finding, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.copy.Findings.Get(name)
}

// set replaces the finding on a name, or with an empty one ends it.
func (k *knowledge) set(name string, f history.Finding) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.copy == nil {
		return
	}
	last, _ := k.copy.Findings.Get(name)
	if last.Status == "" && f.Status == "" {
		return
	}
	k.copy.Findings.Set(name, f) // even the same one, so that the caller's name is the only copy in memory
	switch {
	case f.Status == "":
		k.notes.Clear(k.copy.ID, name)
	case f != last:
		k.notes.Find(k.copy.ID, name, f)
	}
}

func (k *knowledge) clear(name string) { k.set(name, history.Finding{}) }

// findingOf returns what is to be remembered of a verdict, whose old item is the entry that
// the snapshot has from now on. A change with a doubt is suspect.
func (k *knowledge) findingOf(v verdict) history.Finding {
	last, _ := k.finding(v.Old)
	f := history.Finding{Status: v.Status, Good: history.TagOf(v.Old), Version: compare.Absent}
	if v.New != nil {
		f.Version, f.Detail = v.New.Version, string(k.digestOf(v.New))
	}
	switch {
	case v.Status == compare.Corrupt:
		f.Doubt = compare.Corrupted
	case v.Doubt != "":
		f.Status, f.Doubt, f.Among = compare.Suspect, v.Doubt, last.Among
	case v.Status == compare.Unreadable, last.Doubt == compare.Corrupted: // which shows no mending
		f.Doubt, f.Among = last.Doubt, last.Among
	}
	return f
}

// recall returns a file as an earlier run read it, or nil unless it is still that version.
func (k *knowledge) recall(f history.Finding, now *compare.Item) *compare.Item {
	if f.Version <= compare.Absent || f.Version != now.Version || f.Status == compare.Unreadable || f.Detail == "" {
		return nil
	}
	entry := manifest.Entry{Name: now.Name, Size: now.Size, ModTime: now.ModTime, Algorithms: k.by, Digests: [][]byte{[]byte(f.Detail)}}
	return &compare.Item{Entry: entry, Version: f.Version}
}

// save makes the notes durable. Those of a run that fails to are kept for another try.
func (k *knowledge) save(run string) error {
	k.mu.Lock()
	notes := k.notes
	k.notes = history.Notes{}
	k.mu.Unlock()
	err := k.history.Save(&notes, run)
	k.mu.Lock()
	defer k.mu.Unlock()
	notes.Append(&k.notes)
	k.notes = notes
	return err
}
