// Package replace writes a file so that, whatever happens, its name leads to all of
// the old content or all of the new.
package replace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// A File is new content under a temporary name.
type File struct {
	*os.File
	target string
}

// Resolve follows symbolic links to the name that should be replaced, which need
// not exist yet.
func Resolve(path string) string {
	for range 40 {
		next, err := os.Readlink(path)
		if err != nil {
			break
		}
		if dir, _ := filepath.Split(path); !filepath.IsAbs(next) {
			next = dir + next
		}
		path = next
	}
	return path
}

// Create begins to replace target. The temporary name must be free, and in the
// same directory. The new file gets the old one's mode and, if allowed, its owner.
func Create(target, temporary string) (*File, error) {
	mode := fs.FileMode(0o666)
	old, statErr := os.Stat(target)
	if statErr == nil {
		mode = old.Mode().Perm()
	}
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, err
	}
	if statErr == nil {
		owner := old.Sys().(*syscall.Stat_t)
		f.Chown(int(owner.Uid), int(owner.Gid))
		f.Chmod(mode)
	}
	return &File{File: f, target: target}, nil
}

// Commit puts the new content in place, durably.
func (f *File) Commit() error {
	if err := errors.Join(unlessUnsupported(f.Sync()), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), f.target); err != nil {
		return err
	}
	parent, _ := filepath.Split(f.target)
	dir, err := os.Open(parent + ".")
	if errors.Is(err, fs.ErrPermission) { // writable and not readable
		return nil
	}
	if err != nil {
		return err
	}
	defer dir.Close()
	return unlessUnsupported(dir.Sync())
}

func unlessUnsupported(err error) error {
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// Discard removes the new content, if it has not been committed.
func (f *File) Discard() { os.Remove(f.Name()) }
