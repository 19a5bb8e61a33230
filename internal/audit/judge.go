package audit

import (
	"bytes"
	"cmp"
	"fmt"
	"time"

	"github.com/kdigest/kdigest/manifest"
)

// A Status is a verdict on one path, in the word that users see.
type Status string

const (
	OK         Status = "ok"
	Corrupt    Status = "corrupt"
	Modified   Status = "modified"
	Missing    Status = "missing"
	New        Status = "new"
	Moved      Status = "moved"
	Unreadable Status = "unreadable"

	// A snapshot's update has these in place of New, Modified and Missing.
	Added   Status = "added"
	Changed Status = "changed"
	Dropped Status = "dropped"
)

// A Finding is what there is to say of one path.
type Finding struct {
	Status Status
	Name   string
	Kind   manifest.Kind
	From   string // with Moved
	Err    error  // with Unreadable
}

// Found returns a finding about an item.
func Found(status Status, i *Item) Finding {
	return Finding{Status: status, Name: i.Name, Kind: i.Kind, Err: i.Err}
}

// Judge compares the two items of a pair. It fails if they are files that have no
// algorithm in common.
func Judge(p Pair) (Finding, error) {
	f := Found(OK, p.New)
	switch f.Err = cmp.Or(p.New.Err, p.Old.Err); {
	case f.Err != nil:
		f.Status = Unreadable
	case p.Old.Kind != p.New.Kind || p.Old.Special != p.New.Special || p.Old.Target != p.New.Target:
		f.Status = Modified
	case p.New.IsFile():
		same, comparable := SameContent(p.Old, p.New)
		switch {
		case !comparable:
			return f, fmt.Errorf("the two sides have no algorithm in common for %q", f.Name)
		case same:
		case SameTime(p.Old.ModTime, p.New.ModTime):
			f.Status = Corrupt
		default:
			f.Status = Modified
		}
	}
	return f, nil
}

// SameContent compares two files by every algorithm that both have, and by size.
func SameContent(a, b *Item) (same, comparable bool) {
	same = a.Size < 0 || b.Size < 0 || a.Size == b.Size
	for i, x := range a.Digests {
		for j, y := range b.Digests {
			if a.Algorithms[i].Name() == b.Algorithms[j].Name() {
				same, comparable = same && bytes.Equal(x, y), true
			}
		}
	}
	return same && comparable, comparable
}

// resolutions are those of FAT, of tar and ext3, of exFAT, of two network
// protocols, and of NTFS.
var resolutions = [...]time.Duration{2 * time.Second, time.Second, 10 * time.Millisecond, time.Millisecond, time.Microsecond, 100}

// SameTime reports whether two known times are equal, or one is what a file system
// with coarser timestamps would make of the other.
func SameTime(old, new time.Time) bool {
	if old.IsZero() || new.IsZero() {
		return false
	}
	// An odd second is a likelier edit than the original of a copy on FAT.
	if old.Nanosecond() == 0 && new.Nanosecond() == 0 && new.Unix()%2 != 0 {
		return old.Equal(new)
	}
	for _, unit := range resolutions {
		if old.Truncate(unit).Equal(old) || new.Truncate(unit).Equal(new) {
			return old.Sub(new).Abs() < unit
		}
	}
	return old.Equal(new)
}
