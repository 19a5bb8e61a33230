package compare

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/meta"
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
	Metadata   Status = "metadata" // nothing else differs

	// A snapshot's update has these for the differences that it takes in.
	Added   Status = "added"
	Changed Status = "changed"
	Dropped Status = "dropped"
	// An update and a scrub have this for a difference that has a [Doubt].
	Suspect Status = "suspect"
	// A history has this for an entry of which only the mtime has changed.
	Touched Status = "touched"
	// A mend has these for what it has put back, and has not.
	Mended   Status = "mended"
	Unmended Status = "unmended"
	// A check has this in place of Missing, where the user allows it.
	Ignored Status = "ignored"

	// A copy has these, and OK, for an entry at a destination.
	Copied   Status = "copied"
	Conflict Status = "conflict"
	Failed   Status = "failed"
)

// Statuses returns them all.
func Statuses() []Status {
	return []Status{OK, Corrupt, Suspect, Modified, Missing, New, Moved, Unreadable, Metadata, Added, Changed, Dropped, Touched, Mended, Unmended, Ignored, Copied, Conflict, Failed}
}

// A Finding is what there is to say of one path.
type Finding struct {
	Status  Status
	Name    string
	Kind    manifest.Kind
	From    string      // its old name, if that was another
	Err     error       // with Unreadable
	Node    meta.Node   // if Kind is Special
	Fields  meta.Fields // the metadata that differs, with Metadata and Moved
	Doubt   Doubt       // with Modified, Missing and Suspect
	Allowed bool        // it is a difference that the user lets pass
	Files   int         // how many it stands for, if it is a whole folder's
}

// Found returns a finding about an item.
func Found(status Status, i *Item) Finding {
	return Finding{Status: status, Name: i.Name, Kind: i.recordedKind(), Node: i.Meta.Special(), Err: i.Err}
}

// Judge gives the verdict on a pair, with what else is known, or nil. It fails if they
// are files that may be of one size, and have no algorithm in common.
func Judge(p Pair, known Known) (Finding, error) {
	f, err := judgeContent(p, known)
	if differs := f.Status == Modified || f.Status == Missing; differs && known != nil && p.Old.IsFile() {
		f.Doubt = doubt(p, known)
	}
	if f.Status != OK && f.Status != Moved {
		return f, err
	}
	if f.Status == Moved {
		f.Fields = MovedFields(p.Old, p.New)
	} else if f.Fields = meta.Differences(p.Old.Meta, p.New.Meta); f.Fields != 0 {
		f.Status = Metadata
	}
	if f.Err = cmp.Or(p.New.Meta.Failure(), p.Old.Meta.Failure()); f.Err != nil {
		f.Status, f.Fields = Unreadable, 0
	}
	return f, nil
}

// MovedFields returns the metadata that differs after a move. A hard link's first name may
// have moved along.
func MovedFields(old, new *Item) meta.Fields {
	return meta.Differences(old.Meta, new.Meta) &^ meta.HardLink
}

// judgeContent leaves out modes, owners and attributes.
func judgeContent(p Pair, known Known) (Finding, error) {
	f := Found(OK, p.Either())
	if p.Old != nil && p.New != nil {
		f.Err = cmp.Or(p.New.Err, p.Old.Err)
		if p.Old.Name != p.New.Name {
			f.Status, f.From = Moved, p.Old.Name
		}
	}
	switch {
	case f.Err != nil:
		f.Status = Unreadable
	case known != nil && p.New.IsFile() && known.Damaged(p):
		f.Status = Corrupt
	case p.Old == nil:
		f.Status = New
	case p.New == nil:
		f.Status = Missing
	case p.Old.Kind != p.New.Kind || p.Old.Special != p.New.Special || p.Old.Meta.Special() != p.New.Meta.Special() || p.Old.Target != p.New.Target:
		f.Status = Modified
	case p.New.IsFile():
		same, comparable := SameContent(p.Old, p.New)
		if p.Trusted {
			same, comparable = LooksUnchanged(p), true
		}
		switch {
		case !comparable && SizesAgree(p.Old, p.New):
			return Finding{}, fmt.Errorf("the two sides have no algorithm in common for %q", f.Name)
		case same:
		case SameTime(p.Old.ModTime, p.New.ModTime):
			f.Status = Corrupt
		case known != nil && (!p.Trusted || p.Old.Size != p.New.Size) && known.Retimed(p):
			f.Status = Corrupt
		default:
			f.Status = Modified
		}
	}
	return f, nil
}

// LooksUnchanged reports whether two files have the same size and time.
func LooksUnchanged(p Pair) bool {
	return p.Old.Size == p.New.Size && SameTime(p.Old.ModTime, p.New.ModTime)
}

// SizesAgree reports whether two files may be of one size, as far as each is known.
func SizesAgree(a, b *Item) bool {
	return (b.Size < 0 || a.Fits(b.Size)) && (a.Size < 0 || b.Fits(a.Size))
}

// SameContent compares two files by every algorithm that both have, and by size.
func SameContent(a, b *Item) (same, comparable bool) {
	same = SizesAgree(a, b)
	for i, x := range a.Digests {
		// A list may give two digests by one algorithm, and both must hold.
		for j, y := range b.Digests {
			if a.Algorithms[i].Name() == b.Algorithms[j].Name() {
				same, comparable = same && bytes.Equal(x, y), true
			}
		}
	}
	return same && comparable, comparable
}
