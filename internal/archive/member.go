package archive

import (
	"errors"
	"io"
	"strings"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/queue"
)

// maxName bounds a name and a link's target, and with them the directories that one
// member can imply.
const maxName = 16 << 10

var errLongName = errors.New("its name or link is longer than the limit of 16 KiB")

// A member is what a header says. Its name is as the archive spells it.
type member struct {
	compare.Item
	hardLink bool // to the member that Target names
	sparse   bool
	misnamed bool // Err casts doubt on the name too, so this may be any file

	// These come of the caller's options.
	path             string // after extraction, and without the prefix
	stripped, wanted bool
}

// limitNames fails a member whose name or target is too long, and keeps the start of it.
func (m *member) limitNames() {
	if len(m.Name) > maxName {
		m.Name, m.Err, m.misnamed = m.Name[:nameSize]+"...", errLongName, true
	}
	if len(m.Target) > maxName {
		m.Target, m.Err = "", errLongName
	}
}

// A walker goes through an archive of one format.
type walker interface {
	// next fills in the next member, or returns io.EOF if the archive has ended as it should.
	// Damage that it can get past, it returns at the end.
	next(*member) error
	// content returns where the bytes of that member are: in a reader, which fails
	// unless they are all there, or in a range of the archive's file.
	content() (queue.Job, error)
	// skip is called in place of content. It checks what it can without reading that.
	skip() error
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
