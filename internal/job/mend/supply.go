package mend

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/job/proved"
	"github.com/kdigest/kdigest/internal/linux/longpath"
	"github.com/kdigest/kdigest/internal/linux/throttle"
	"github.com/kdigest/kdigest/meta"
	"github.com/kdigest/kdigest/queue"
	"golang.org/x/sys/unix"
)

// This file takes a donor's bytes to the files that want them. A donor may have changed since
// it was found, which the proof of the new file shows.

var errNotProved = errors.New("what was written did not read back as recorded; the donor has changed, or this disk is failing")

// A donorError is a failure to read one.
type donorError struct{ cause error }

func (e donorError) Error() string { return "its donor could not be read: " + show.Reason(e.cause) }

// isDonorsFault reports whether another donor may do better.
func isDonorsFault(err error) bool {
	_, unread := errors.AsType[donorError](err)
	return unread || errors.Is(err, proved.ErrUnproved)
}

// supply adds a want's first file to the batch. It is wanted again if the donors fail. The outcome has those.
func (m *mender) supply(w *want, from Outcome, donor *meta.Data, write func(io.Writer) error, mended func()) {
	names := w.files[0]
	w.files, m.unsupplied = w.files[1:], m.unsupplied-1
	m.batch.add(names[0], m.draftFile(names[0], donor, write), func(o Outcome) {
		if !isDonorsFault(o.Err) {
			o.From, o.Assembled = from.From, from.Assembled
			if m.settle(w, names, o); o.Err == nil {
				mended()
			}
			return
		}
		w.files, m.unsupplied = append(w.files, names), m.unsupplied+1
		if w.failure = o.Err; errors.Is(o.Err, proved.ErrMismatch) {
			w.failure = errNotProved
		}
	})
}

// supplyAll tries the donors once for each of a want's files.
func (m *mender) supplyAll(w *want, from Outcome, donor *meta.Data, write func(io.Writer) error) {
	for range len(w.files) {
		m.supply(w, from, donor, write, func() {})
	}
}

// supplyFrom is supplyAll from the file at a path.
func (m *mender) supplyFrom(w *want, path string, from Outcome, donor *meta.Data) {
	m.supplyAll(w, from, donor, func(to io.Writer) error {
		file, err := openDonor(path)
		if err != nil {
			return donorError{err}
		}
		defer file.Close()
		return m.copying(file, w.size)(to)
	})
}

// openDonor does not wait, if the name has become a FIFO's.
func openDonor(path string) (*os.File, error) {
	fd, err := longpath.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), path)
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, queue.ErrKind
	}
	return file, nil
}

// copying returns what writes a reader's first bytes, within the rate limit.
func (m *mender) copying(from io.Reader, size int64) func(io.Writer) error {
	return func(to io.Writer) error {
		buffer := make([]byte, min(size, chunkSize))
		for left := size; left > 0 && m.ctx.Err() == nil; left -= chunkSize {
			n, err := io.ReadFull(from, buffer[:min(left, chunkSize)])
			if err != nil {
				return donorError{err}
			}
			if _, err := to.Write(buffer[:n]); err != nil {
				return err
			}
			if m.Queue.Limit != nil {
				time.Sleep(time.Until(throttle.Charge(m.Queue.Limit, n)))
			}
		}
		return context.Cause(m.ctx)
	}
}
