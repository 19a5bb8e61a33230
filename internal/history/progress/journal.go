// Package progress keeps work that could be done again, so that an interrupted run goes on
// from it: finished digests in a [Journal], places inside files in its [Marks], and how far
// a scrub has come in [Places]. All three are a header and then records of one format, and
// losing any costs only time. docs/reference/files.md has the layout.
package progress

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	magic      = "kdigest journal 1\n"
	marksMagic = "kdigest marks 1\n"
	headerSize = int64(len(magic) + 2*len(ID{}) + 1)
	writeEvery = 200 * time.Millisecond
	syncEvery  = 2 * time.Second
	// writeAt is how many bytes are written without waiting for that, so that the buffers stay small.
	writeAt = 128 << 10
)

// An ID names a job.
type ID [32]byte

// A Job is what a journal is opened for.
type Job struct {
	ID ID
	// Path is the journal's, and MarksPath that of its marks.
	Path, MarksPath string
	// Restart throws away whatever else the file holds, which is otherwise an error.
	Restart bool
	// Failed is called, on another goroutine, if a write fails.
	Failed func(error)
}

// An OtherJobError means that the journal holds the work of this different job.
type OtherJobError ID

func (OtherJobError) Error() string { return "it belongs to another job" }

var (
	// ErrBusy means that another process has the journal open.
	ErrBusy    = errors.New("another kdigest is using it")
	errForeign = errors.New("it is not a kdigest journal")
)

// A Journal is a map from keys to short values that only grows, and an exclusive lock on its path.
type Journal struct {
	Marks Marks

	job      Job
	file     *os.File
	unlocked error
	earlier  int
	lost     bool
	halting  sync.Once
	stop     chan struct{}
	full     chan struct{} // writeAt is reached
	running  sync.WaitGroup

	writing sync.Mutex // keeps batches in order
	header  []byte     // until it is written
	spare   []byte
	removed bool

	mu      sync.Mutex
	offsets map[Key]int64 // of the records from earlier runs; negated once used
	pending []byte
	empty   bool // no run has put anything
}

func (id ID) header(magic string) []byte { return fmt.Appendf(nil, "%s%x\n", magic, id) }

// Open opens or creates the journal of a job.
func Open(job Job) (*Journal, error) {
	j := &Journal{job: job, stop: make(chan struct{}), full: make(chan struct{}, 1)}
	j.Marks.path, j.Marks.header = job.MarksPath, job.ID.header(marksMagic)
	if err := j.openLocked(job.Path); err != nil {
		return nil, err
	}
	resumed, err := j.load()
	if err != nil {
		err = &os.PathError{Op: "resume from", Path: job.Path, Err: err}
	} else {
		err = j.Marks.load(resumed)
	}
	if err != nil {
		j.file.Close()
		return nil, err
	}
	j.every(writeEvery, j.full, j.Flush)
	j.every(syncEvery, nil, func() error { unix.Fdatasync(int(j.file.Fd())); return nil })
	return j, nil
}

// Hold is Open for a run that wants only the lock. It keeps the work of whichever job has any.
func Hold(job Job) (*Journal, error) {
	job.Failed = func(error) {}
	kept := job
	kept.Restart = false
	j, err := Open(kept)
	if other, is := errors.AsType[OtherJobError](err); is {
		job.ID = ID(other)
	}
	if err != nil {
		return Open(job)
	}
	return j, nil
}

// flock is replaced by tests, to fail as some file systems do.
var flock = unix.Flock

// openLocked sets j.file, and j.unlocked if the file system has no locks.
func (j *Journal) openLocked(path string) error {
	for range 100 {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND|unix.O_NOFOLLOW, 0o600)
		if err != nil {
			return err
		}
		held, err := file.Stat()
		switch {
		case err != nil:
		case !held.Mode().IsRegular():
			err = errForeign
		default:
			if j.unlocked = lock(file); j.unlocked == ErrBusy {
				err = ErrBusy
			}
		}
		if err != nil {
			file.Close()
			return &os.PathError{Op: "lock", Path: path, Err: err}
		}
		// The last holder may have removed the file between the open and the lock.
		if named, err := os.Lstat(path); err == nil && os.SameFile(held, named) {
			j.file = file
			return nil
		}
		file.Close()
	}
	return &os.PathError{Op: "lock", Path: path, Err: ErrBusy}
}

func lock(file *os.File) error {
	for {
		switch err := flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err {
		case unix.EINTR:
		case unix.EWOULDBLOCK, unix.EACCES: // the second is SMB's
			return ErrBusy
		default:
			return err
		}
	}
}

// Unlocked returns why the file system would not lock the journal, or nil if it
// did. Without the lock, nothing keeps a second process out.
func (j *Journal) Unlocked() error { return j.unlocked }

// Lost reports whether the file held work that could not be used.
func (j *Journal) Lost() bool { return j.lost || j.Marks.lost }

// load indexes the records up to the first that is torn, and cuts the file there. It
// reports whether the file was the job's.
func (j *Journal) load() (resumed bool, err error) {
	header := j.job.ID.header(magic)
	found := make([]byte, len(header))
	n, err := j.file.ReadAt(found, 0)
	if err != nil && err != io.EOF {
		return false, err
	}
	var other ID
	switch {
	case bytes.Equal(found, header):
		end := j.index()
		after, _ := j.file.ReadAt(found[:1], end)
		j.lost = after > 0
		return true, j.file.Truncate(end)
	case j.job.Restart:
	case !strings.HasPrefix(magic, string(found[:min(n, len(magic))])):
		return false, errForeign
	case n == len(header):
		hex.Decode(other[:], found[len(magic):n-1]) // what is damaged is some other job's too
		return false, OtherJobError(other)
	}
	if j.header, j.empty = header, true; n == 0 {
		return false, nil
	}
	j.lost = true
	return false, j.file.Truncate(0)
}

func (j *Journal) index() (end int64) {
	j.offsets, end = map[Key]int64{}, headerSize
	for offset, record := range records(j.file, end) {
		j.offsets[Key(record)], end = offset, offset+int64(len(record))
	}
	j.earlier, j.empty = len(j.offsets), len(j.offsets) == 0
	return end
}

// rewrite leaves some of the records, under the job's header.
func (j *Journal) rewrite(keep func(Key) bool) error {
	text := j.job.ID.header(magic)
	for _, record := range records(j.file, headerSize) {
		if keep(Key(record)) {
			text = append(text, record...)
		}
	}
	j.empty = int64(len(text)) == headerSize
	if err := j.file.Truncate(0); err != nil {
		return err
	}
	_, err := j.file.Write(text)
	return err
}

// Len returns how many records earlier runs left.
func (j *Journal) Len() int { return j.earlier }

// Get returns the value of that size which an earlier run left, or nil.
func (j *Journal) Get(key Key, size int) []byte {
	j.mu.Lock()
	offset, ok := j.offsets[key]
	if offset = max(offset, -offset); ok {
		j.offsets[key] = -offset
	}
	j.mu.Unlock()
	if !ok {
		return nil
	}
	record := make([]byte, valueAt+size+crcSize)
	if _, err := j.file.ReadAt(record, offset); err != nil || Key(record) != key || !intact(record) {
		return nil
	}
	return record[valueAt:][:size]
}

// Put adds a record whose value is the parts joined. It is safe for concurrent
// use, and does not wait for the disk.
func (j *Journal) Put(key Key, parts [][]byte) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.pending, j.empty = appendRecord(j.pending, key, parts...), false
	if len(j.pending) >= writeAt {
		select {
		case j.full <- struct{}{}:
		default:
		}
	}
}

// Flush writes what has been put. That happens by itself several times a second.
func (j *Journal) Flush() error {
	j.writing.Lock()
	defer j.writing.Unlock()
	if j.removed {
		return nil
	}
	j.mu.Lock()
	j.pending, j.spare = j.spare[:0], j.pending
	j.mu.Unlock()
	if len(j.spare) == 0 && j.Marks.Len() == 0 { // an idle run writes nothing
		return j.Marks.flush()
	}
	seal(j.spare)
	var err error
	for _, b := range [...][]byte{j.header, j.spare} {
		if len(b) > 0 && err == nil {
			_, err = j.file.Write(b)
		}
	}
	j.header = nil
	return cmp.Or(err, j.Marks.flush())
}

func (j *Journal) every(period time.Duration, sooner <-chan struct{}, do func() error) {
	j.running.Go(func() {
		for ticks := time.Tick(period); ; {
			select {
			case <-j.stop:
				return
			case <-ticks:
			case <-sooner:
			}
			if err := do(); err != nil {
				j.job.Failed(err)
				return
			}
		}
	})
}

// Close releases the lock, and keeps what it can for the next run. A journal with
// nothing in it is removed.
func (j *Journal) Close() error {
	j.halt()
	if j.empty && j.Marks.Len() == 0 {
		return j.remove()
	}
	defer j.file.Close()
	defer j.Marks.close(j.Marks.Len() == 0)
	return j.Flush()
}

// Remove is Close for a job that is complete.
func (j *Journal) Remove() error {
	j.halt()
	return j.remove()
}

// CloseUnused is Close for a job that has ended without needing all that earlier runs
// left. It keeps only that, and reports whether there is any.
func (j *Journal) CloseUnused() (kept bool, err error) {
	j.halt()
	j.header, j.pending = nil, nil
	err = j.rewrite(func(key Key) bool { return j.offsets[key] > 0 })
	return !j.empty || j.Marks.Len() > 0, cmp.Or(err, j.Close())
}

func (j *Journal) halt() {
	j.halting.Do(func() { close(j.stop) })
	j.running.Wait()
}

func (j *Journal) remove() error {
	j.writing.Lock()
	defer j.writing.Unlock()
	defer j.file.Close()
	j.removed = true
	return cmp.Or(j.Marks.close(true), os.Remove(j.file.Name()))
}
