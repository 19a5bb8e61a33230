package queue

import (
	"fmt"
	"time"
)

// This file saves a file's place now and then, and goes on from one.

// markEvery is a variable for tests.
var markEvery = 500 * time.Millisecond

// epoch makes a reading of the clock one call, where time.Now makes two.
var epoch = time.Now()

// marking is a file's share in that.
type marking struct {
	markedAt int64         // the offset of the last mark
	markDue  time.Duration // since epoch
}

// identity names one version of the file, as hashed by the job's algorithms.
func (f *file) identity() []byte {
	st := f.stat
	id := fmt.Appendf(nil, "%d %d.%d", st.Size, st.Mtime.Sec, st.Mtime.Nsec)
	if !f.volume.ForgetsInodes {
		id = fmt.Appendf(id, " %d.%d %d", st.Ctime.Sec, st.Ctime.Nsec, st.ID.Ino)
	}
	for _, a := range f.Algorithms {
		id = append(append(id, ' '), a.Name()...)
	}
	return id
}

// takeUpMarks readies a file whose sinks are empty for what its job asks of marks.
func (f *file) takeUpMarks() {
	if f.plan.may(resumeMark) {
		if m := f.Resume; m.Offset() <= f.stat.Size && f.restore(m.states(f.identity())) {
			f.at = m.Offset()
			f.extent.skipTo(f.at)
		}
	}
	if f.plan.may(saveMarks) {
		f.marking = marking{f.at, time.Since(epoch) + markEvery}
	}
}

// restore gives each sink its state, or leaves them all empty.
func (f *file) restore(states [][]byte) bool {
	if len(states) != len(f.feed.sinks) {
		return false
	}
	for i, s := range f.feed.sinks {
		if laneOf(s).stream.UnmarshalBinary(states[i]) != nil {
			for _, earlier := range f.feed.sinks[:i] {
				laneOf(earlier).stream.Reset()
			}
			return false
		}
	}
	return true
}

// mark saves the file's place, if it has moved since the last time. The sinks are idle.
func (f *file) mark() {
	if f.at == f.markedAt {
		return
	}
	states := make([][]byte, len(f.feed.sinks))
	for i, s := range f.feed.sinks {
		var err error
		if states[i], err = laneOf(s).stream.MarshalBinary(); err != nil {
			f.plan.forbid(saveMarks)
			return
		}
	}
	f.markedAt, f.markDue = f.at, time.Since(epoch)+markEvery
	f.w.Checkpoint(f.Path, time.Unix(f.stat.Mtime.Unix()), newMark(f.at, f.identity(), states))
}

// markAll saves the places of a worker whose run has stopped.
func (w *worker) markAll() {
	for _, f := range w.files {
		for f.plan.may(saveMarks) && f.phase == reading && w.stopped.Load() { // and not a panic
			if idle, _ := f.feed.settle(); idle {
				f.mark()
				break
			}
			w.hash(true)
		}
	}
}
