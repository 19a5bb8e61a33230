package cli

import (
	"fmt"

	"github.com/kdigest/kdigest/internal/console"
	"github.com/kdigest/kdigest/internal/listing"
)

// describeNote puts a liberty taken with a list into words, for every command.
func describeNote(n listing.Note) string {
	listed, used := console.Name(n.Listed), console.Name(n.Used)
	text := "no file has this name, so "
	switch n.Kind {
	case listing.Backslashes:
		text += "backslashes in names are taken for slashes"
	case listing.WindowsRoot:
		text += listed + " is taken off the list's Windows paths"
	case listing.BuildFolder:
		text += listed + ", which all the names begin with and is not there, is taken off them"
	case listing.Blanks:
		text += "blanks at the end of names are left off"
	case listing.Spelling:
		text += "names may differ in letter case and Unicode form: " + listed + " is taken for " + used
	case listing.Sidecar:
		text = listed + " is taken for " + used + ", after which the list is named"
	case listing.Algorithm:
		text = "this digest is " + used + ", and not " + listed + " as its length suggests, so " + used + " is used for the list"
	case listing.Ambiguous:
		text = "several files could be " + listed + ", such as " + used + ", so none is taken"
	case listing.Claimed:
		text = listed + " is not taken for " + used + ", which is another entry's file"
	case listing.TooLoose:
		text = "without --strict, " + listed + " would be taken for " + used
	case listing.NoOneRoot:
		text = "the list's Windows paths have no one root that leads to its files; name one with --strip-prefix"
	case listing.Elsewhere:
		text = listed + " is not beside the list, but is found from " + used + "; check this list apart, with -C"
	case listing.Unpacked:
		text = "the digest is for " + listed + ", which is not there; if " + used + " holds it, unpack that first"
	case listing.Unrelated:
		text = "it has checksums, but names no file here, so it is not taken for a list"
	case listing.Unknowable:
		text = "no file is called " + listed + ", and to look further the list must be read again: " + console.Reason(n.Err)
	}
	if n.Line == 0 {
		return text
	}
	return fmt.Sprintf("line %d: %s", n.Line, text)
}
