package backup

import (
	"context"
	"maps"
	"os"
	"slices"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/internal/linux/replace"
	"github.com/kdigest/kdigest/internal/listing"
)

// This file is all that a snapshot or an update writes. The order makes a kill harmless at
// any point: the draft, new facts, the generation, the rename, and only then the facts that
// end others.

// write replaces the snapshot with what fill records. addGeneration is called once the
// draft is durable.
func (s *snapshotter) write(fill func(record func(*compare.Item)), addGeneration func(draft string, head history.Head) error) error {
	if s.totals.Files, s.totals.Bytes = 0, 0; s.request.DryRun {
		fill(s.totals.count)
		return context.Cause(s.ctx)
	}
	draft, err := replace.Create(s.target, s.target+draftSuffix, s.OnInterrupt)
	if err != nil {
		return err
	}
	defer draft.Close()
	defer draft.Discard()
	s.Walk.Own.Hide(draft.Name())
	out := listing.NewSnapshotWriter(draft, s.by[0], s.root)
	fill(func(i *compare.Item) {
		s.totals.count(i)
		s.must(out.Write(i.Record()))
	})
	if err := context.Cause(s.ctx); err != nil {
		return err
	}
	if err := out.Close(); err != nil {
		return err
	}
	s.request.Reported()
	return draft.CommitAfter(func() error {
		if err := s.known.save(history.UpdateRun); err != nil {
			return err
		}
		return addGeneration(draft.Name(), history.Head{Seal: history.Seal(draft.Name()), Algorithm: s.by.String(), Root: s.root})
	})
}

// report also keeps what the history wants of a finding.
func (s *snapshotter) report(f compare.Finding) {
	if s.tally.Add(f); f.Status == compare.Unreadable && !s.unreadAt.Cover(f.Name) {
		s.unread = append(s.unread, history.Unread{Name: f.Name, Reason: s.request.Reason(f.Err)})
		s.unreadAt[f.Name] = f.Name != rootName
	}
	s.Report(f)
}

// noteTree notes what has been read, with the mount points whose disks are away.
func (s *snapshotter) noteTree(away compare.Places) {
	mounts := compare.Places{}
	maps.Copy(mounts, away)
	for name, populated := range s.tree.mounts {
		if populated {
			mounts[name] = true
		}
	}
	last := s.known.history.Tree
	for _, name := range last.Mounts {
		if s.unreadAt.Cover(name) {
			mounts[name] = true
		}
	}
	next := history.Tree{Copy: s.known.copy.ID, Key: s.keyFingerprint(), Root: s.request.Dir, Mounts: slices.Sorted(maps.Keys(mounts)), Excludes: s.request.Excludes}
	if !next.Equal(last) {
		s.known.notes.Tree(next)
	}
}

// conclude follows a run that has left the snapshot up to date.
func (s *snapshotter) conclude() error {
	k, h := s.known, s.known.history
	for name := range k.copy.Findings.All() {
		if !s.standing[name] {
			k.clear(name)
		}
	}
	k.notes.Update(history.Update{
		Time: s.Clock.Now(), Exit: s.tally.Exit(), Seal: h.Last().Seal, Files: int64(s.totals.Files), Bytes: s.totals.Bytes, Unread: s.unread,
	})
	if err := k.save(history.UpdateRun); err != nil {
		return err
	}
	h.Tidy()
	h.Share()
	switch oldest := s.request.ForgetBefore; {
	case oldest == nil:
		return nil
	case oldest.Number > h.Last().Number:
		return h.NoSuchGeneration()
	default:
		return h.Forget(h.Find(*oldest))
	}
}

// noteFailure tells the history of a run that could not do its job, as far as it can.
func (s *snapshotter) noteFailure() {
	if s.request.DryRun {
		return
	}
	if is, _ := listing.IsSnapshot(s.target); !is {
		os.Remove(history.Folder(s.target) + "/") // if it is empty
	} else if h, err := history.Open(s.target); err == nil {
		var notes history.Notes
		notes.Update(history.Update{Failed: s.Clock.Now()})
		h.Save(&notes, history.UpdateRun)
	}
}
