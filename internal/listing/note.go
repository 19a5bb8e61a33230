package listing

import "github.com/kdigest/kdigest/manifest"

// A Note tells of a liberty that was taken with a list, or that could not be.
type Note struct {
	Kind   NoteKind
	List   string
	Line   int
	Listed string // the name or the algorithm, as the list seemed to have it
	Used   string // what was taken, or might have been, in its place
	Err    error  // with Unknowable
}

// A NoteKind is a sort of Note. A list gets at most one of each.
type NoteKind int

const (
	Backslashes NoteKind = iota // were taken for slashes
	WindowsRoot                 // Listed was taken off the absolute Windows paths
	BuildFolder                 // Listed, which is not there, was taken off all the names
	Blanks                      // at the end of a name were left off
	Spelling                    // the file's name has another letter case or normal form
	Sidecar                     // the file is the one that the list is named after
	Algorithm                   // the digests are of another algorithm than their length suggests

	Ambiguous  // several files fit
	Claimed    // the file that fits is another entry's
	TooLoose   // a file fits, but not strictly
	NoOneRoot  // a file is in sight, but by no root that all the Windows paths have
	Elsewhere  // the name leads to a file from Used, and not from beside the list
	Unpacked   // the digest is of what Used holds
	Unrelated  // the file looks like a list, and names nothing that is there
	Unknowable // a file fits, but the list could not be read again

	noteKinds
)

// note adds one for an entry, unless the list has had one of its kind.
func (r *Resolver) note(all []Note, n Note, e *manifest.Entry) []Note {
	if r.said[n.Kind] {
		return all
	}
	r.said[n.Kind], n.List, n.Line = true, r.list.Name, e.Line
	return append(all, n)
}
