package listing

import (
	"fmt"

	"github.com/kdigest/kdigest/internal/format/show"
)

// String puts the note into words, without the name of its list.
func (n Note) String() string {
	listed, used := show.Name(n.Listed), show.Name(n.Used)
	text := "no file has this name, so "
	switch n.Kind {
	case Backslashes:
		text += "backslashes in names are taken for slashes"
	case WindowsRoot:
		text += listed + " is taken off the list's Windows paths"
	case BuildFolder:
		text += listed + ", which all the names begin with and is not there, is taken off them"
	case Blanks:
		text += "blanks at the end of names are left off"
	case Spelling:
		text += "names may differ in letter case and Unicode form: " + listed + " is taken for " + used
	case Sidecar:
		text = listed + " is taken for " + used + ", after which the list is named"
	case Algorithm:
		text = "this digest is " + used + ", and not " + listed + " as its length suggests, so " + used + " is used for the list"
	case Ambiguous:
		text = "several files could be " + listed + ", such as " + used + ", so none is taken"
	case Claimed:
		text = listed + " is not taken for " + used + ", which is another entry's file"
	case TooLoose:
		text = "without --strict, " + listed + " would be taken for " + used
	case NoOneRoot:
		text = "the list's Windows paths have no one root that leads to its files; name one with --strip-prefix"
	case Elsewhere:
		text = listed + " is not beside the list, but is found from " + used + "; check this list apart, with -C"
	case Unpacked:
		text = "the digest is for " + listed + ", which is not there; if " + used + " holds it, unpack that first"
	case Unrelated:
		text = "it has checksums, but names no file here, so it is not taken for a list"
	case Unknowable:
		text = "no file is called " + listed + ", and to look further the list must be read again: " + show.Reason(n.Err)
	}
	if n.Line == 0 {
		return text
	}
	return fmt.Sprintf("line %d: %s", n.Line, text)
}
