package walk

import (
	"errors"
	"io"
	"iter"
	"os"
	"syscall"

	"github.com/kdigest/kdigest/internal/linux/longpath"
	"golang.org/x/sys/unix"
)

// A Space is where paths lead: the [Mounted] file systems, or what an archive would unpack to.
// It has what is needed to find lists, and the files that they name.
type Space interface {
	Walk(root string, options Options) iter.Seq[Entry]
	Names(dir string) ([]string, error)
	// Look describes a path, or with follow what it leads to. Its error is a bare errno.
	Look(path string, follow bool) (kind Kind, size int64, err error)
	// Open refuses all but a regular file, so it never waits for a writer.
	Open(path string) (io.ReadCloser, error)
	Canonical(path string) string
}

// ErrNotRegular is that refusal.
var ErrNotRegular = errors.New("it is not a regular file")

// Is reports whether a path leads to something of a kind or, for a Link, is one.
func Is(s Space, path string, kind Kind) bool {
	found, _, err := s.Look(path, kind != Link)
	return err == nil && found == kind
}

// Has reports whether a path may name something: it is false only if it does not.
func Has(s Space, path string) bool {
	_, _, err := s.Look(path, false)
	return err != unix.ENOENT && err != unix.ENOTDIR && err != unix.ENAMETOOLONG
}

// Mounted is the Space of this process.
type Mounted struct{}

func (Mounted) Walk(root string, options Options) iter.Seq[Entry] { return Walk(root, options) }
func (Mounted) Names(dir string) ([]string, error)                { return Names(dir) }
func (Mounted) Canonical(path string) string                      { return Canonical(path) }

func (Mounted) Look(path string, follow bool) (Kind, int64, error) {
	var st unix.Stat_t
	err := longpath.Stat(path, follow, &st)
	return KindOf(st.Mode), st.Size, err
}

func (m Mounted) Open(path string) (io.ReadCloser, error) {
	if kind, _, err := m.Look(path, true); err == nil && kind != File {
		return nil, ErrNotRegular
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return file, nil
}
