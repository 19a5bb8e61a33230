package history

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/walk"
)

// Facts are all that runs have learnt, with what has been superseded left out.
type Facts struct {
	Tree   Tree
	Update Update
	// Damage is by the bytes of the bad digest, and then of the good one.
	Damage map[string]map[string]Damage
	// Accepted has the digests that the user has taken as good, likewise.
	Accepted map[string]bool
	// Copies is by ID. It has the tree that updates read, whether or not that is scrubbed.
	Copies map[string]*Copy
}

func newFacts() Facts {
	return Facts{Damage: map[string]map[string]Damage{}, Accepted: map[string]bool{}, Copies: map[string]*Copy{}}
}

// A Tree is what the last update read.
type Tree struct {
	Copy     string   // its ID
	Key      string   // a fingerprint, if there is a key
	Root     string   // as it was spelt, which a pattern may begin with
	Mounts   []string // the directories on which a disk was mounted
	Excludes []string
}

// Equal reports whether two are alike.
func (t Tree) Equal(other Tree) bool {
	return t.Copy == other.Copy && t.Key == other.Key && t.Root == other.Root &&
		slices.Equal(t.Mounts, other.Mounts) && slices.Equal(t.Excludes, other.Excludes)
}

// An Update is the last that got to its end.
type Update struct {
	Time         time.Time // zero if none has
	Exit         int
	Seal         string // of the snapshot that it left
	Files, Bytes int64
	Unread       []Unread
	// Failed is when a later one could not do its job, or zero.
	Failed time.Time
}

// Unread is a file or a folder that an update could not read.
type Unread struct{ Name, Reason string }

// A Damage says that a digest is another, damaged.
type Damage struct {
	Bad     []byte
	BadSize int64 // or -1
	// The rest is the entry that the file had.
	Good    []byte
	Size    int64
	ModTime time.Time
	Name    string
}

// A Copy is one tree on one file system.
type Copy struct {
	ID       string
	Path     string // where it was last mounted; "" for one that an earlier release knew
	Scrubs   map[walk.Shard]Scrub
	Findings Findings
}

// A Scrub is how the scrubbing of a copy stands, or of a shard of it.
type Scrub struct {
	Time     time.Time // when the last run ended
	Exit     int
	Done     float64   // the share of the pass
	Finished time.Time // the last whole pass, or zero
	Medium   bool      // that pass reached the medium for certain
}

// Copy returns the one with an ID, which it adds if need be.
func (f *Facts) Copy(id string) *Copy {
	if f.Copies[id] == nil {
		id = strings.Clone(id)
		f.Copies[id] = &Copy{ID: id, Scrubs: map[walk.Shard]Scrub{}}
	}
	return f.Copies[id]
}

func (f *Facts) readFile(path string) error {
	return readLines(path, func(line []byte, _ int64) bool { return f.apply(string(line)) })
}

// apply takes a line that [Notes] wrote, and reports whether it is one.
func (f *Facts) apply(line string) bool {
	in := fields{rest: line}
	switch in.word() {
	case "tree":
		f.Tree = Tree{Copy: in.word(), Key: in.word(), Root: in.text()}
	case "mount":
		f.Tree.Mounts = append(f.Tree.Mounts, in.text())
	case "exclude":
		f.Tree.Excludes = append(f.Tree.Excludes, in.text())
	case "updated":
		f.Update = Update{Time: in.time(), Exit: int(in.number()), Seal: in.word(), Files: in.number(), Bytes: in.number()}
	case "unread":
		f.Update.Unread = append(f.Update.Unread, Unread{in.text(), in.text()})
	case "failed":
		f.Update.Failed = in.time()
	case "damage":
		f.addDamage(Damage{Bad: in.digest(), BadSize: in.number(), Good: in.digest(), Size: in.number(), ModTime: in.mtime(), Name: in.text()})
	case "accepted":
		bad := string(in.digest())
		delete(f.Damage, bad)
		f.Accepted[bad] = true
	case "copy":
		c := f.Copy(in.word())
		c.Path = in.text()
	case "forgotten":
		delete(f.Copies, in.word())
	case "scrubbed":
		c, shard := f.Copy(in.word()), walk.Shard{K: uint64(in.number()), N: uint64(in.number())}
		s := Scrub{Time: in.time(), Exit: int(in.number()), Done: in.share()}
		if in.rest != "" {
			s.Finished, s.Medium = in.time(), in.word() == "medium"
		}
		c.Scrubs[shard] = s
	case "found":
		f.applyFinding(&in)
	case "cleared":
		if c, name := f.Copies[in.word()], in.text(); c != nil {
			c.Findings.Set(name, Finding{})
		}
	default:
		return false
	}
	return in.done()
}

func (f *Facts) addDamage(d Damage) {
	bad := string(d.Bad)
	delete(f.Accepted, bad)
	if f.Damage[bad] == nil {
		f.Damage[bad] = map[string]Damage{}
	}
	f.Damage[bad][string(d.Good)] = d
}

func (f *Facts) applyFinding(in *fields) {
	c := f.Copy(in.word())
	status := compare.Status(in.word())
	doubt, count, _ := strings.Cut(in.word(), "=")
	if in.expect(status != "" && slices.Contains(statuses, status) && slices.Contains(doubts, compare.Doubt(doubt))); in.bad {
		return
	}
	found := Finding{Status: status, Doubt: compare.Doubt(doubt), Good: Tag(in.hexNumber()), Version: compare.Version(in.hexNumber())}
	if count != "" {
		among, err := strconv.ParseInt(count, 10, 32)
		found.Among = int32(among)
		in.expect(err == nil)
	}
	name := in.text()
	if found.Status == compare.Unreadable {
		found.Detail = in.text()
	} else if in.rest != "" {
		found.Detail = string(in.digest())
	}
	c.Findings.Set(name, found)
}
