package history

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
)

// A Status is all that is known of a snapshot's health, without reading any tree.
type Status struct {
	Updated      time.Time // zero if no update is on record
	UpdateFailed bool
	Files, Bytes int64
	Copies       []CopyStatus // the scrubbed ones, by path
	Problems     []Problem    // by copy and name
}

// A CopyStatus is that of all its shards together.
type CopyStatus struct {
	*Copy
	Scrub
	Failed bool // its last scrub
}

// A Problem is a file that was found not to be as recorded.
type Problem struct {
	compare.Finding
	Copy *Copy
}

// Status takes the history's snapshot.
func (h *History) Status(s *Snapshot) (Status, error) {
	u := h.Update
	status := Status{Updated: u.Time, UpdateFailed: u.Exit != 0 || !u.Failed.IsZero() || h.Unrecorded[UpdateRun], Files: u.Files, Bytes: u.Bytes}
	for run := range h.Unrecorded {
		if run != UpdateRun { // it may be the copy's first
			h.Copy(run)
		}
	}
	copies := slices.SortedFunc(maps.Values(h.Copies), func(a, b *Copy) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), strings.Compare(a.ID, b.ID))
	})
	for _, c := range copies {
		if len(c.Scrubs) > 0 || h.Unrecorded[c.ID] {
			status.Copies = append(status.Copies, h.copyStatus(c))
		}
	}
	if u.Seal != s.Seal || slices.ContainsFunc(copies, func(c *Copy) bool { return !c.Findings.Empty() }) {
		status.Files, status.Bytes = 0, 0
		for i := range s.entries() {
			status.add(i, copies)
		}
	}
	for _, unread := range u.Unread {
		tree := h.Copy(h.Tree.Copy)
		if f, _ := tree.Findings.Get(unread.Name); f.Status != compare.Unreadable {
			status.Problems = append(status.Problems, Problem{compare.Finding{Status: compare.Unreadable, Name: unread.Name, Err: errors.New(unread.Reason)}, tree})
		}
	}
	slices.SortStableFunc(status.Problems, func(a, b Problem) int {
		return cmp.Or(strings.Compare(a.Copy.Path, b.Copy.Path), strings.Compare(a.Copy.ID, b.Copy.ID), strings.Compare(a.Name, b.Name))
	})
	return status, s.err
}

func (s *Status) add(i *compare.Item, copies []*Copy) {
	if !i.IsFile() {
		return
	}
	s.Files, s.Bytes = s.Files+1, s.Bytes+i.Size
	for _, c := range copies {
		if f, stands := c.Standing(i); stands && f.IsProblem() {
			s.Problems = append(s.Problems, Problem{f.Verdict(i.Name), c})
		}
	}
}

// Verdict returns the finding as it is reported.
func (f Finding) Verdict(name string) compare.Finding {
	v := compare.Finding{Status: f.Status, Name: name}
	switch f.Status {
	case compare.Unreadable:
		v.Err = errors.New(f.Detail)
	case compare.Suspect:
		v.Doubt = f.Doubt
	}
	return v
}

// copyStatus takes the last run's way of sharding for how the copy stands now, and any way
// for its last whole pass, which is as old as that of its slowest shard.
func (h *History) copyStatus(c *Copy) CopyStatus {
	status := CopyStatus{Copy: c, Failed: h.Unrecorded[c.ID]}
	byCount := map[uint64][]Scrub{}
	var latest uint64
	for shard, s := range c.Scrubs {
		if byCount[shard.N] = append(byCount[shard.N], s); !s.Time.Before(status.Time) {
			status.Time, latest = s.Time, shard.N
		}
	}
	for _, s := range byCount[latest] {
		status.Done, status.Exit = status.Done+s.Done/float64(latest), max(status.Exit, s.Exit)
	}
	for count, shards := range byCount {
		slowest := slices.MinFunc(shards, func(a, b Scrub) int { return a.Finished.Compare(b.Finished) })
		if uint64(len(shards)) == count && slowest.Finished.After(status.Finished) {
			status.Finished, status.Medium = slowest.Finished, !slices.ContainsFunc(shards, func(s Scrub) bool { return !s.Medium })
		}
	}
	// A run that found no disk is put down to the last one at that path, until the next turns up.
	relieved := status.Exit == compare.Trouble && h.LastAt(c.Path) != c
	status.Failed = status.Failed || status.Exit != compare.Passed && !relieved
	return status
}

// LastAt returns the copy that was last scrubbed at a path, or nil.
func (h *History) LastAt(path string) (last *Copy) {
	var when time.Time
	for _, c := range h.Copies {
		for _, s := range c.Scrubs {
			if c.Path == path && !s.Time.Before(when) {
				last, when = c, s.Time
			}
		}
	}
	return last
}

// ForgetCopy drops a retired one, which is named by its ID or its path.
func (h *History) ForgetCopy(name string) error {
	var ids []string
	for id, c := range h.Copies {
		if id == name || c.Path != "" && (c.Path == name || c.Path == walk.Canonical(name)) {
			ids = append(ids, id)
		}
	}
	if len(ids) == 0 && h.Unrecorded[name] {
		ids = []string{name}
	}
	switch slices.Sort(ids); len(ids) {
	case 0:
		return &listing.Error{Name: name, Err: errors.New("--forget names no copy; 'kdigest status' lists them")}
	case 1:
		var n Notes
		n.Forget(ids[0])
		h.Facts.take(&n)
		defer delete(h.Unrecorded, ids[0])
		return h.Save(&n, ids[0])
	}
	return &listing.Error{Name: name, Err: errors.New("several copies have been there; give --forget one of " + strings.Join(ids, ", "))}
}
