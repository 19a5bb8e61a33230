package history

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
)

// This file migrates state 1 and scrub state 1, which lie beside the snapshot. Any command
// reads them as facts, and the first that may write puts them in the history.

const (
	stateSuffix, stateMagic = ".kdigest-state", "kdigest state 1\n"
	scrubInfix, scrubMagic  = ".kdigest-scrub-", "kdigest scrub 1\n"
	// UnknownTree is the ID of the tree that state 1 is about, which it does not name.
	UnknownTree = "tree"
)

// released is what those files hold.
type released struct {
	notes  Notes
	state  string            // its path, if there is one
	scrubs map[string]string // for the path of each, its name in the folder
	// lost has the scrub states that are damaged, whose work is done again.
	lost []string
}

// ReleasedID returns the ID of a copy whose scrub state 1 knew it only by its real path.
func ReleasedID(realPath string) string {
	return fmt.Sprintf("%08x", uint32(xxhash.Sum64String(realPath)))
}

// PlaceFile returns the name, in the folder, of the file that has a scrub's place.
func PlaceFile(id string, shard walk.Shard) string {
	if shard.N > 1 {
		id += fmt.Sprintf("-%dof%d", shard.K, shard.N)
	}
	return "progress-" + id
}

// lastRecord returns the lines of the last record that is whole, after its first.
func lastRecord(text []byte, magic string) (lines []string, ok bool) {
	for start, at := 0, 0; bytes.HasPrefix(text[start:], []byte(magic)); start = at {
		n := bytes.Index(text[start:], []byte("\nend "))
		if n < 0 {
			break
		}
		record := text[start : start+n+1]
		end := lastLine(crc32.ChecksumIEEE(record))
		if at = start + len(record) + len(end); !bytes.HasPrefix(text[start+len(record):], []byte(end)) {
			break
		}
		lines, ok = strings.Split(string(record), "\n")[1:], true
	}
	return lines, ok
}

// A ScrubState is scrub state 1.
type ScrubState struct {
	About    string
	Finished time.Time
	Reached  string
	Done     float64
	Open     map[string][]byte // with each file's mark, if it has one
	damage   map[string]releasedDamage
}

type releasedDamage struct {
	Finding
	good   string // in hexadecimal, or "" for whatever the snapshot has
	reason string
}

// ParseScrubState returns nil for anything but a whole one. It also reports whether it was meant to be.
func ParseScrubState(text []byte) (s *ScrubState, meant bool) {
	lines, ok := lastRecord(text, scrubMagic)
	if !ok {
		return nil, bytes.HasPrefix(text, []byte(scrubMagic))
	}
	s = &ScrubState{Open: map[string][]byte{}, damage: map[string]releasedDamage{}}
	for _, line := range lines {
		switch in := (fields{rest: line}); in.word() {
		case "about":
			s.About = in.text()
		case "finished":
			s.Finished, _ = time.Parse(time.RFC3339, in.text())
		case "reached":
			s.Reached, s.Done = in.text(), in.share()
		case "open":
			name, _ := in.text(), in.number()
			s.Open[name], _ = hex.DecodeString(in.text())
		case "damaged":
			name, status, reason, good, bad, version := in.text(), compare.Status(in.word()), in.text(), in.text(), in.text(), in.text()
			s.damage[name] = releasedFinding(status, reason, good, bad, version)
		}
	}
	return s, true
}

func releasedFinding(status compare.Status, reason, good, bad, version string) releasedDamage {
	digest, _ := hex.DecodeString(bad)
	d := releasedDamage{Finding{Status: status, Detail: string(digest)}, good, reason}
	if status == compare.Corrupt || bad != "" {
		d.Doubt = compare.Corrupted
	}
	var modified, changed int64
	var inode uint64
	if _, err := fmt.Sscan(version, &modified, &changed, &inode); err == nil {
		d.Version = compare.VersionOf(time.Unix(0, modified), time.Unix(0, changed), inode)
	} else if version == "absent" {
		d.Version = compare.Absent
	}
	return d
}

func (h *History) readReleased() error {
	dir, base := path.Split(h.snapshot)
	names, _ := walk.Names(dir + ".")
	damage := map[string]map[string]releasedDamage{} // by copy
	for _, name := range names {
		rest, isScrub := strings.CutPrefix(name, base+scrubInfix)
		if name != base+stateSuffix && (!isScrub || len(rest) < 8 || strings.Contains(rest, ".")) {
			continue
		}
		text, err := os.ReadFile(dir + name)
		if errors.Is(err, fs.ErrNotExist) { // another command has just migrated it
			continue
		} else if err != nil {
			return &listing.Error{Name: dir + name, Err: errors.New("it may tell of damage, and cannot be read; its owner's next scrub or update moves it into the snapshot's history")}
		}
		if isScrub {
			h.released.takeScrub(dir+name, rest, text, damage)
		} else if damage[UnknownTree], err = h.takeState(text); err != nil {
			return &listing.Error{Name: dir + name, Err: err}
		}
	}
	h.noteReleased(&h.released.notes, damage)
	h.Facts.take(&h.released.notes)
	return nil
}

// take applies notes that are not saved yet.
func (f *Facts) take(n *Notes) {
	for line := range strings.Lines(string(n.text)) {
		f.apply(strings.TrimSuffix(line, "\n"))
	}
}

func (h *History) takeState(text []byte) (map[string]releasedDamage, error) {
	lines, ok := lastRecord(text, stateMagic)
	if !ok {
		return nil, errDamaged
	}
	h.released.state = h.snapshot + stateSuffix
	tree, damage := Tree{Copy: UnknownTree}, map[string]releasedDamage{}
	for _, line := range lines {
		switch in := (fields{rest: line}); in.word() {
		case "key":
			tree.Key = in.text()
		case "mount":
			tree.Mounts = append(tree.Mounts, in.text())
		case "damaged":
			bad, name, _ := strings.Cut(in.text(), " ")
			damage[name] = releasedFinding(compare.Corrupt, "", "", bad, "")
		}
	}
	h.released.notes.Tree(tree)
	return damage, nil
}

func (r *released) takeScrub(path, rest string, text []byte, damage map[string]map[string]releasedDamage) {
	s, _ := ParseScrubState(text)
	if s == nil {
		r.lost = append(r.lost, path)
		return
	}
	id, shard := rest[:8], walk.Shard{K: 1, N: 1}
	fmt.Sscanf(rest[8:], "-%dof%d", &shard.K, &shard.N)
	if r.scrubs == nil {
		r.scrubs = map[string]string{}
	}
	r.scrubs[path] = PlaceFile(id, shard)
	r.notes.Scrub(id, shard, s.scrub())
	if damage[id] == nil {
		damage[id] = map[string]releasedDamage{}
	}
	for name, d := range s.damage {
		damage[id][name] = d
	}
}

func (s *ScrubState) scrub() Scrub {
	return Scrub{Time: s.Finished, Done: s.Done, Finished: s.Finished}
}

// noteReleased notes the damage that still stands, which takes the snapshot to tell.
func (h *History) noteReleased(n *Notes, damage map[string]map[string]releasedDamage) {
	total := 0
	for _, names := range damage {
		total += len(names)
	}
	if total == 0 {
		return
	}
	s, err := OpenSnapshot(h.snapshot)
	if err != nil { // so the files must stay
		h.released.state, h.released.scrubs = "", nil
		return
	}
	defer s.Close()
	for i := range s.entries() {
		for id, names := range damage {
			d, damaged := names[i.Name]
			if !damaged || !i.IsFile() || d.good != "" && d.good != hex.EncodeToString(i.Digests[0]) {
				continue
			}
			if d.Good = TagOf(i); d.Detail != "" {
				n.Damage(Damage{Bad: []byte(d.Detail), BadSize: -1, Good: i.Digests[0], Size: i.Size, ModTime: i.ModTime, Name: i.Name})
			}
			if d.Status == compare.Unreadable {
				d.Detail = d.reason
			}
			n.Find(id, i.Name, d.Finding)
		}
	}
	if s.err != nil {
		h.released.state, h.released.scrubs = "", nil
	}
}

// Import saves the facts in a scrub state 1 that the user named, as those of a copy.
func (h *History) Import(s *ScrubState, id string, shard walk.Shard) error {
	var n Notes
	n.Scrub(id, shard, s.scrub())
	h.noteReleased(&n, map[string]map[string]releasedDamage{id: s.damage})
	h.Facts.take(&n)
	return h.Save(&n, id)
}

// ReleasedFiles returns the paths of those that have not been migrated.
func (h *History) ReleasedFiles() []string {
	return slices.Concat(slices.Collect(maps.Keys(h.released.scrubs)), h.released.lost, []string{h.released.state})
}

// Migrate saves the facts in the files beside the snapshot, and then removes those. A
// scrub's goes into the folder, as it has the place. It warns of one that is damaged.
func (h *History) Migrate(warn func(name, message string)) error {
	r := h.released
	if h.released = (released{}); h.notesTo != h.folder {
		return nil
	}
	if err := h.Save(&r.notes, ""); err != nil {
		return err
	}
	for path, name := range r.scrubs {
		os.Rename(path, h.folder+"/"+name) // if not, it is read again
	}
	for _, path := range r.lost {
		warn(path, "warning: it is damaged, so its scrub begins a fresh pass and finds again what it knew")
		os.Remove(path)
	}
	if r.state != "" {
		os.Remove(r.state)
	}
	return nil
}
