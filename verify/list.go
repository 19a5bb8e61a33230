package verify

import (
	"path"
	"strings"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
)

// A List is one that is being checked, or a delivery as a whole. Name is there from the
// start; read the other fields only from [Options.ListDone] on.
type List struct {
	Name     string // "-" for standard input
	Err      error  // why it cannot be relied on, which has also been yielded
	Snapshot bool

	signed   bool
	warnings []string
	guess    *listing.Guess
	source   *listing.List
	dir      listing.Dir
	resolver *listing.Resolver
	tally    compare.Tally
	damaged  bool          // a line of it has been reported
	packed   *listing.Note // what to say if its one file does not match, as that is compressed

	// These are for a list in a delivery, whose end comes before its files.
	partial   bool
	firstLine int             // how many lines the lists before it have
	doubts    map[string]bool // names that must not be passed over as absent
	bag       *bag
	payload   bool // it is one of that bag's payload manifests
}

// FolderWith returns a folder from which a missing name would be found, or "". It tries the
// list's own, and the one that the list is named after, as photos.sum is after photos.
func (l *List) FolderWith(name string) string {
	if l.partial || l.source == nil {
		return ""
	}
	for _, dir := range [...]string{path.Dir(l.Name), strings.TrimSuffix(l.Name, path.Ext(l.Name))} {
		if walk.IsDir(dir) && !walk.SameFile(dir, l.dir.Path(".")) && listing.MayLieIn(dir, name) {
			return dir
		}
	}
	return ""
}

// UnfoundedGuess returns the algorithm that the digests' length suggests, if no file has matched
// by that or by any other of its length. Otherwise it returns nil.
func (l *List) UnfoundedGuess() *digest.Algorithm {
	if l.guess == nil {
		return nil
	}
	return l.guess.Unfounded()
}

func (l *List) doubt(name string) {
	if l.doubts == nil {
		l.doubts = map[string]bool{}
	}
	l.doubts[name] = true
}

func (l *List) finish(r *listing.Reading) {
	l.Err, l.signed, l.Snapshot, l.warnings = r.Err(), r.Signed(), r.IsSnapshot(), r.Warnings()
}
