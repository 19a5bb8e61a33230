// Package replace writes a file so that, whatever happens, all of the old content
// or all of the new survives.
//
// A rename is not atomic everywhere: SMB and some FUSE file systems remove the
// target first, and can then fail. So the new content passes through two names. As
// a draft it may be incomplete, and anyone may remove it. Once whole it gets its
// ready name, which nothing here removes, and only then is the target touched.
// Every working name begins with the draft's, and is at most four bytes longer.
package replace

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const readySuffix = ".ok"

// rename is replaced by tests, to fail as some file systems do.
var rename = os.Rename

var errTakenOver = errors.New("another process has taken it over")

// A KeptError says that the new content is whole, but not in its place.
type KeptError struct {
	Target, Kept string
	Err          error
}

func (e *KeptError) Error() string {
	return fmt.Sprintf("%s could not be replaced (%v); the new version is in %s", e.Target, e.Err, e.Kept)
}

func (e *KeptError) Unwrap() error { return e.Err }

func kept(target, name string, err error) error {
	if link, ok := errors.AsType[*os.LinkError](err); ok {
		err = link.Err
	}
	return &KeptError{target, name, err}
}

// A File is new content under a temporary name.
type File struct {
	*os.File
	target string

	naming sync.Mutex // held while the draft's name comes or goes
	stays  bool       // so no longer to be discarded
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

// Recover clears up after an earlier run that used the same names: it removes the
// draft and, if there is no target, puts that run's new version there. isWhole may
// be nil, or vouch for a draft that could not even be given its ready name. Call
// Recover before reading the target, and not while another process replaces it.
func Recover(target, draft string, isWhole func(name string) bool) (restored bool, err error) {
	info, err := os.Lstat(target)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	lost := err != nil || info.Mode().IsRegular() && info.Size() == 0
	if lost && isWhole != nil && isRegular(draft) && isWhole(draft) {
		if err := rename(draft, draft+readySuffix); err != nil {
			return false, kept(target, draft, err)
		}
	}
	os.Remove(draft) // Create reports one that stays
	if !lost || !isRegular(draft+readySuffix) {
		return false, nil
	}
	err = install(target, draft)
	return err == nil, err
}

// Finish puts in place the draft of an earlier run, if there is one that is wanted.
func Finish(target, draft string, wanted func(name string) bool) error {
	if isRegular(draft) && wanted(draft) {
		if err := rename(draft, draft+readySuffix); err != nil {
			return kept(target, draft, err)
		}
	}
	if isRegular(draft+readySuffix) && wanted(draft+readySuffix) {
		return install(target, draft)
	}
	return nil
}

func isRegular(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.Mode().IsRegular()
}

// Create begins to replace target. The draft's name must be free, and in the same
// directory. The new file gets the old one's owner, group, mode and ACL, or, where
// that is not allowed, narrower access.
//
// onInterrupt, unless nil, is given [File.Discard] before the draft exists, so that
// there is no moment at which a signal would leave it behind.
func Create(target, draft string, onInterrupt func(cleanup func())) (*File, error) {
	return CreateLike(target, target, draft, onInterrupt)
}

// CreateLike is [Create] with the access of another file, or with "" only its owner's.
func CreateLike(model, target, draft string, onInterrupt func(cleanup func())) (*File, error) {
	mode := fs.FileMode(0o600)
	old, err := os.Stat(model)
	switch {
	case model == "":
	case errors.Is(err, fs.ErrNotExist):
		mode = 0o666
	case err != nil:
		return nil, err
	}
	f := &File{target: target}
	f.naming.Lock()
	defer f.naming.Unlock()
	if onInterrupt != nil {
		onInterrupt(f.Discard)
	}
	if f.File, err = os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err != nil {
		return nil, err
	}
	if old != nil {
		copyAccess(f.File, model, old, unchanged)
	}
	return f, nil
}

// Commit puts the new content in place, durably. After a [*KeptError] it is under
// another name; after any other error the target is as it was, or already new.
func (f *File) Commit() error { return f.CommitAfter(func() error { return nil }) }

// CommitAfter is [File.Commit] with a step between making the draft durable and renaming
// it. Once that has succeeded nothing removes the draft, and [Finish] can complete the job.
func (f *File) CommitAfter(step func() error) error {
	synced := unlessUnsupported(f.Sync())
	if err := errors.Join(synced, f.checkName(), f.Close()); err != nil {
		return err
	}
	f.naming.Lock()
	defer f.naming.Unlock()
	if err := step(); err != nil {
		return err
	}
	f.stays = true
	if err := rename(f.Name(), f.Name()+readySuffix); errors.Is(err, fs.ErrNotExist) {
		return err
	} else if err != nil {
		return kept(f.target, f.Name(), err)
	}
	return install(f.target, f.Name())
}

// checkName notices a second writer, which a file system without locks lets in.
// The inode number alone would not do, as some file systems make it up.
func (f *File) checkName() error {
	ours, err := f.Stat()
	if err != nil {
		return err
	}
	named, err := os.Lstat(f.Name())
	if err == nil && !os.SameFile(ours, named) && ours.Size() != named.Size() {
		return &fs.PathError{Op: "rename", Path: f.Name(), Err: errTakenOver}
	}
	return err
}

// install moves a draft's ready file to the target.
func install(target, draft string) error {
	ready := draft + readySuffix
	parent, _ := filepath.Split(target)
	parent += "."
	// If the target is open anywhere, SMB marks it for deletion and fails, and the
	// name is then of no use until it is closed.
	if isSMB(parent) || rename(ready, target) != nil {
		if _, err := os.Lstat(ready); err != nil {
			return err
		}
		if err := renameAround(ready, target, fmt.Sprintf("%s.%03d", draft, rand.IntN(1000))); err != nil {
			return kept(target, ready, err)
		}
	}
	return syncDirectory(parent)
}

// renameAround replaces target without renaming over it.
func renameAround(ready, target, aside string) error {
	if !isRegular(target) {
		return rename(ready, target)
	}
	if err := rename(target, aside); err != nil {
		return err
	}
	if err := rename(ready, target); err != nil {
		rename(aside, target)
		return err
	}
	os.Remove(aside)
	return nil
}

func isSMB(dir string) bool {
	var st unix.Statfs_t
	return unix.Statfs(dir, &st) == nil && (uint32(st.Type) == unix.CIFS_SUPER_MAGIC || uint32(st.Type) == unix.SMB2_SUPER_MAGIC)
}

func syncDirectory(name string) error {
	dir, err := os.Open(name)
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

// Keep leaves the draft to the user, whole or not.
func (f *File) Keep() {
	f.naming.Lock()
	defer f.naming.Unlock()
	f.stays = true
}

// Discard removes the draft, unless it is kept or Commit has found it whole. Any
// goroutine may call it, and it waits for a creation or renames that are under way.
func (f *File) Discard() {
	f.naming.Lock()
	defer f.naming.Unlock()
	if f.File != nil && !f.stays {
		os.Remove(f.Name())
	}
}

// WriteFile is [Recover], [Create] and [File.Commit] for content that is at hand.
func WriteFile(target, draft string, content []byte) error {
	if _, err := Recover(target, draft, nil); err != nil {
		return err
	}
	f, err := Create(target, draft, nil)
	if err != nil {
		return err
	}
	defer f.Discard()
	defer f.Close()
	if _, err := f.Write(content); err != nil {
		return err
	}
	return f.Commit()
}
