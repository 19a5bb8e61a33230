package archive

import (
	"errors"
	"io"
	"strings"

	"github.com/kdigest/kdigest/internal/audit"
	"github.com/kdigest/kdigest/queue"
)

// maxName bounds a name and a link's target, and with them the directories that one
// member can imply.
const maxName = 16 << 10

var errLongName = errors.New("a member's name or link is longer than the limit of 16 KiB")

// A member is what a header says. Its name is as the archive spells it.
type member struct {
	audit.Item
	hardLink bool // to the member that Target names
	sparse   bool

	// These come of the caller's options.
	path             string // after extraction, and without the prefix
	stripped, wanted bool
}

// A walker goes through an archive of one format.
type walker interface {
	// next fills in the next member, or returns io.EOF if the archive has ended as it should.
	next(*member) error
	// content returns where the bytes of that member are: in a reader, which fails
	// unless they are all there, or in a range of the archive's file.
	content() (queue.Job, error)
	io.Closer
}

// clean gives the name that a member has after extraction, or "" for the root. A ".."
// stays, as tar does not let such a member replace another.
func clean(name string) string {
	name = strings.Trim(strings.TrimPrefix(name, "./"), "/")
	if name != "." && !strings.HasPrefix(name, "./") && !strings.HasSuffix(name, "/.") && !strings.Contains(name, "//") && !strings.Contains(name, "/./") {
		return name
	}
	var parts []string
	for part := range strings.SplitSeq(name, "/") {
		if part != "" && part != "." {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, "/")
}
