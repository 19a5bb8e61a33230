package mend

import (
	"errors"
	"os"
	"strings"

	"github.com/kdigest/kdigest/internal/archive"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/queue"
)

// A Source is a directory or an archive that may have donors. Close it.
type Source struct {
	name    string
	archive *archive.Archive // or nil
}

var errStream = errors.New("an archive is read once to find the donors and again to take them, so it must be a file")

// OpenSource refuses what is neither.
func OpenSource(name string, cache queue.Cache) (*Source, error) {
	if name == "-" {
		return nil, &listing.Error{Name: name, Err: errStream}
	}
	switch info, err := os.Stat(name); {
	case err != nil:
		return nil, err
	case info.IsDir():
		return &Source{name: name}, nil
	case !info.Mode().IsRegular():
		return nil, &listing.Error{Name: name, Err: errStream}
	}
	a, err := archive.Open(name, cache)
	switch {
	case err != nil:
		return nil, err
	case !a.Readable():
		err = errors.New("it is no directory, and no tar or zip archive that can be read as it is")
	case !a.Rereadable():
		err = errStream
	default:
		return &Source{name: name, archive: a}, nil
	}
	a.Close()
	return nil, &listing.Error{Name: name, Err: err}
}

// Close closes an archive.
func (s *Source) Close() {
	if s.archive != nil {
		s.archive.Close()
	}
}

func (s *Source) path(name string) string { return strings.TrimSuffix(s.name, "/") + "/" + name }
