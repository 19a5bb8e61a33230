package history

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/walk"
)

// Notes are facts that a run has learnt, and not yet saved. A later one supersedes an earlier.
type Notes struct{ text []byte }

// Empty reports whether there is nothing to save.
func (n *Notes) Empty() bool { return len(n.text) == 0 }

// Append adds later ones.
func (n *Notes) Append(later *Notes) { n.text = append(n.text, later.text...) }

// Tree notes what an update reads.
func (n *Notes) Tree(t Tree) {
	n.text = fmt.Appendf(n.text, "tree %s %s %q\n", orNone(t.Copy), orNone(t.Key), t.Root)
	for _, name := range t.Mounts {
		n.text = fmt.Appendf(n.text, "mount %q\n", name)
	}
	for _, pattern := range t.Excludes {
		n.text = fmt.Appendf(n.text, "exclude %q\n", pattern)
	}
}

// Update notes how one ended.
func (n *Notes) Update(u Update) {
	if !u.Time.IsZero() {
		n.text = fmt.Appendf(n.text, "updated %s %d %s %d %d\n", timeText(u.Time), u.Exit, u.Seal, u.Files, u.Bytes)
	}
	for _, unread := range u.Unread {
		n.text = fmt.Appendf(n.text, "unread %q %q\n", unread.Name, unread.Reason)
	}
	if !u.Failed.IsZero() {
		n.text = fmt.Appendf(n.text, "failed %s\n", timeText(u.Failed))
	}
}

// Damage notes that a digest is.
func (n *Notes) Damage(d Damage) {
	n.text = fmt.Appendf(n.text, "damage %x %d %x %d %s %q\n", d.Bad, d.BadSize, d.Good, d.Size, mtimeText(d.ModTime), d.Name)
}

// Accept notes that a digest is no damage.
func (n *Notes) Accept(digest []byte) { n.text = fmt.Appendf(n.text, "accepted %x\n", digest) }

// Copy notes where one is mounted.
func (n *Notes) Copy(id, path string) { n.text = fmt.Appendf(n.text, "copy %s %q\n", id, path) }

// Forget drops a copy, with its findings. The digests that it showed to be damage stay so.
func (n *Notes) Forget(id string) { n.text = fmt.Appendf(n.text, "forgotten %s\n", id) }

// Scrub notes how one ended.
func (n *Notes) Scrub(id string, shard walk.Shard, s Scrub) {
	n.text = fmt.Appendf(n.text, "scrubbed %s %d %d %s %d %.6f", id, shard.K, shard.N, timeText(s.Time), s.Exit, s.Done)
	switch {
	case s.Medium:
		n.text = fmt.Appendf(n.text, " %s medium", timeText(s.Finished))
	case !s.Finished.IsZero():
		n.text = fmt.Appendf(n.text, " %s cache", timeText(s.Finished))
	}
	n.text = append(n.text, '\n')
}

// Find notes a finding on a copy's file.
func (n *Notes) Find(id, name string, f Finding) {
	doubt := orNone(string(f.Doubt))
	if f.Among != 0 {
		doubt += "=" + strconv.Itoa(int(f.Among))
	}
	n.text = fmt.Appendf(n.text, "found %s %s %s %016x %x %q", id, f.Status, doubt, f.Good, f.Version, name)
	if f.Status == compare.Unreadable {
		n.text = fmt.Appendf(n.text, " %q", f.Detail)
	} else if f.Detail != "" {
		n.text = fmt.Appendf(n.text, " %x", f.Detail)
	}
	n.text = append(n.text, '\n')
}

// Clear ends a finding.
func (n *Notes) Clear(id, name string) { n.text = fmt.Appendf(n.text, "cleared %s %q\n", id, name) }

// A file of facts is named facts-NUMBER-RANDOM. Its number is one more than any that its
// writer saw, which orders the files without a clock.
const (
	factsPrefix      = "facts-"
	numberLength     = 8
	unrecordedPrefix = "unrecorded-"
	// mergeAt so many files, all but the newest few become one. A file that is being
	// written meanwhile is then numbered after the merged one.
	mergeAt, keptApart = 32, 4
)

// UpdateRun is what [History.Save] and Unrecorded call an update.
const UpdateRun = "update"

func isFacts(name string) bool {
	rest, is := strings.CutPrefix(name, factsPrefix)
	return is && len(rest) > numberLength && strings.Trim(rest, "0123456789abcdefm-") == "" && numberOf(name) > 0
}

func numberOf(name string) int {
	n, _ := strconv.Atoi(name[len(factsPrefix):][:numberLength])
	return n
}

// Save makes notes durable, and empties them. If it cannot, it leaves an empty file in the
// name of a run, unless that is "". A full disk has room for that.
func (h *History) Save(n *Notes, run string) error {
	if n.Empty() {
		return nil
	}
	err := h.save(n)
	if sign := h.notesTo + "/" + unrecordedPrefix + run; run != "" && err != nil {
		h.Unrecorded[run] = os.WriteFile(sign, nil, 0o666) == nil || h.Unrecorded[run]
	} else if h.Unrecorded[run] {
		h.Unrecorded[run] = os.Remove(sign) != nil
	}
	return err
}

func (h *History) save(n *Notes) error {
	all, err := list(h.notesTo)
	if err != nil {
		return err
	}
	names, number := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !isFacts(name) }), 1
	if len(names) > 0 {
		number += numberOf(names[len(names)-1])
	}
	d, err := h.create(h.notesTo, fmt.Sprintf("%s%0*d-%06x", factsPrefix, numberLength, number, rand.IntN(1<<24)))
	if err != nil {
		return err
	}
	d.Write(n.text)
	if err := d.commit(); err != nil {
		return err
	}
	if n.text = nil; len(names) >= mergeAt {
		h.mergeFacts(slices.DeleteFunc(names, func(name string) bool { return numberOf(name) > number-keptApart }))
		h.removeStaleDrafts(all)
	}
	return nil
}

// mergeFacts may fail or be killed at any point, and run twice at once: reading a fact
// again changes nothing.
func (h *History) mergeFacts(names []string) {
	facts, paths := newFacts(), make([]string, len(names))
	for n, name := range names {
		if paths[n] = h.notesTo + "/" + name; facts.readFile(paths[n]) != nil {
			return
		}
	}
	if len(names) < 2 {
		return
	}
	last := numberOf(names[len(names)-1])
	d, err := h.create(h.notesTo, fmt.Sprintf("%s%0*d-m%06x", factsPrefix, numberLength, last, rand.IntN(1<<24)))
	if err != nil {
		return
	}
	if facts.write(d); d.commit() == nil {
		remove(paths)
	}
}

func (f *Facts) write(d *draft) {
	var n Notes
	flush := func() {
		d.Write(n.text)
		n.text = n.text[:0]
	}
	n.Tree(f.Tree)
	n.Update(f.Update)
	for digest := range f.Accepted {
		n.Accept([]byte(digest))
	}
	for _, originals := range f.Damage {
		for _, damage := range originals {
			n.Damage(damage)
			flush()
		}
	}
	for id, c := range f.Copies {
		n.Copy(id, c.Path)
		for shard, s := range c.Scrubs {
			n.Scrub(id, shard, s)
		}
		for name, found := range c.Findings.All() {
			n.Find(id, name, found)
			flush()
		}
	}
	flush()
}

// removeStaleDrafts clears up after runs that were killed, whose names nobody uses again.
func (h *History) removeStaleDrafts(names []string) {
	for _, name := range names {
		if !strings.HasPrefix(name, factsPrefix) || !strings.Contains(name, draftSuffix) {
			continue
		}
		if info, err := os.Stat(h.notesTo + "/" + name); err == nil && time.Since(info.ModTime()) > 24*time.Hour {
			os.Remove(h.notesTo + "/" + name)
		}
	}
}
