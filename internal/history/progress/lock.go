package progress

import "os"

// A Lock keeps other processes from a job, as a journal does, and holds nothing.
type Lock struct{ held Journal }

// TakeLock creates a file and locks it, or fails with [ErrBusy].
func TakeLock(path string) (*Lock, error) {
	l := new(Lock)
	return l, l.held.openLocked(path)
}

// Unlocked is as [Journal.Unlocked].
func (l *Lock) Unlocked() error { return l.held.unlocked }

// Release removes the file.
func (l *Lock) Release() {
	os.Remove(l.held.file.Name())
	l.held.file.Close()
}
