package queue

import (
	"cmp"
	"slices"
	"time"

	"github.com/kdigest/kdigest/internal/linux/disk"
)

// This file has the uncached files of a hard disk read in the order of its platter.
//
// Such a file is opened twice. The first time, in its turn, fetches its directory and its
// inode; the file is asked where its data lies, closed, and set aside. When the disk's
// elevator gives it out, it begins again as any other file, so nothing that was learnt the
// first time can reach its result.

const (
	// openAhead is how many files of a sweep are open at a time.
	openAhead = 8
	// largeAtOnce keep the head busy from one to the next, and leave places and buffers for other disks.
	largeAtOnce = 2
	// The next job is waited for, as a walk needs the head for a directory and its inodes: for
	// half a seek for each file that would take the head away from it, up to a limit.
	pauseForEach, longestPause = 4 * time.Millisecond, time.Second
	// impatientPause is the limit for a caller with [Options.Idle], whose jobs may depend on the results.
	impatientPause = 50 * time.Millisecond
	// longestGathering keeps a disk from idling while jobs trickle in.
	longestGathering = 10 * time.Second
	// fewWaiting files are not held up for that, as the caller may be waiting for their results.
	fewWaiting = 16
)

// A hardDisk is read by one worker, whose reads reach it in the order in which they are made.
type hardDisk struct {
	// The run's lock guards these.
	elevator disk.Elevator
	station  *station

	open []*file // given out and unfinished, in that order; only the station's worker looks
}

// hardDisks are those of a run that files have been set aside for. Its lock guards them.
type hardDisks struct {
	all []*hardDisk
	// full is set when the backlog reaches its limit, and until some disk has worked off its
	// share. Look-ups then come in runs, and do not call the head away after each file.
	full bool

	tail  uint64    // the run's, as last seen
	grown time.Time // when that had changed
	swept time.Time // when a sweep was last under way, or few files waited
}

// backlog is how many files are set aside.
func (h *hardDisks) backlog() (files int) {
	for _, d := range h.all {
		files += d.elevator.Waiting()
	}
	return files
}

// A diskUse is what a file has to do with a hard disk, in all its attempts.
type diskUse struct {
	need diskNeed
	disk *hardDisk // set while it is among that one's open files
}

type diskNeed uint8

const (
	undecided diskNeed = iota
	noSeeks            // it is cached, or lies on something else
	seeks
)

// An asideFile is on its way from a worker to an elevator.
type asideFile struct {
	disk    *hardDisk
	request disk.Request
}

// awaitDisk sets a file aside if it needs a hard disk. One that has come back goes on once
// those before it have asked for all their bytes.
func (f *file) awaitDisk() {
	if f.need == undecided {
		f.need = noSeeks
		if f.needsHardDisk() {
			f.need = seeks
		}
		if f.need == seeks && !f.borrowed {
			f.setAside()
			return
		}
	}
	if f.disk != nil && !f.disk.isNext(f) {
		return
	}
	if f.need == seeks {
		f.plan.onHardDisk()
		if f.plan.large {
			f.w.kernel.AdviseSequential(f.fd)
		}
	}
	f.phase = awaitingLink
}

func (f *file) needsHardDisk() bool {
	w, v := f.w, f.volume
	// A job of one small file should not pay for a look at the hardware.
	maybeOnlyFile := f.seq == 0 && !f.plan.large
	if w.Depth > 0 || f.stat.Size == 0 || maybeOnlyFile {
		return false
	}
	v.judged.Do(func() { v.hardDisk = w.shared.hardDisk(w.kernel.HardDisk(disk.Kind(w.Disk), f.fd, v.dev)) })
	switch {
	case v.hardDisk == nil:
		return false
	case f.plan.may(shareLinks) && w.shared.hasLink(f.stat.ID):
		return false
	}
	return w.Cache.bypasses() || len(disk.Uncached(f.fd, f.scope())) > 0
}

func (f *file) setAside() {
	address, known := f.w.kernel.Address(f.fd, f.span.from)
	if !known { // file systems tend to give out inodes and blocks in the same order
		address = f.stat.ID.Ino
	}
	request := disk.Request{Turn: f.seq, At: disk.Position{Volume: f.volume.dev, Address: address}, Size: f.amount()}
	f.w.aside = append(f.w.aside, asideFile{f.volume.hardDisk, request})
	f.leave(setAside)
}

func (d *hardDisk) isNext(f *file) bool {
	large := 0
	for _, earlier := range d.open[:slices.Index(d.open, f)] {
		if earlier.hasReadsToMake() {
			return false
		}
		if earlier.plan.large {
			large++
		}
	}
	return large < largeAtOnce
}

func (f *file) hasReadsToMake() bool {
	return f.phase < reading || f.phase == reading && !f.extent.requestedAll()
}

// leaveDisk lets the rest of a sweep go on without a file: it has finished, or is to wait
// for something that they may hold up.
func (f *file) leaveDisk() {
	if d := f.disk; d != nil {
		i := slices.Index(d.open, f)
		d.open, f.disk = slices.Delete(d.open, i, i+1), nil
	}
}

// serveDisks hands in the files that the worker has set aside, begins the sweeps that are
// due, and takes the next files of its own disks. The lock is held.
func (w *worker) serveDisks() {
	w.station.lookingUp = w.census.lookingUp > 0 || len(w.closer.inFlight) > 0 || w.hasRoom()
	if len(w.aside)+len(w.disks.all) == 0 {
		return
	}
	w.handInAside()
	moreComing := w.moreComing(w.now)
	for _, d := range w.disks.all {
		begun := d.elevator.Begin(moreComing)
		if d.elevator.Sweeping() {
			w.disks.swept = w.now
		}
		if d.station == w.station {
			w.takeFrom(d)
		} else if begun {
			w.wake(d.station)
		}
	}
}

// moreComing reports whether directories or inodes are still being read, for files that could
// join the next sweep.
func (r *run) moreComing(now time.Time) bool {
	h := &r.disks
	if h.tail != r.tail {
		h.tail, h.grown = r.tail, now
	}
	waiting := h.backlog()
	if waiting <= fewWaiting || h.swept.IsZero() {
		h.swept = now
	}
	switch {
	case h.full:
		return false
	case r.claimed < r.tail:
		return slices.ContainsFunc(r.stations, func(s *station) bool { return s.lookingUp })
	case r.fed, waiting <= fewWaiting, now.Sub(h.swept) >= longestGathering:
		return false
	case r.Idle != nil:
		return now.Sub(h.grown) < impatientPause
	}
	return now.Sub(h.grown) < min(time.Duration(waiting)*pauseForEach, longestPause)
}

func (w *worker) handInAside() {
	if len(w.aside) == 0 {
		return
	}
	for _, a := range w.aside {
		if a.disk.station == nil {
			w.assign(a.disk)
		}
		a.disk.elevator.Add(a.request)
	}
	w.aside = w.aside[:0]
	w.disks.full = w.disks.full || w.disks.backlog() >= cmp.Or(max(w.Backlog, 0), windowSize)
}

// assign gives disks to the workers in turn, as a plain read of one would hold up another.
func (w *worker) assign(d *hardDisk) {
	d.station = w.stations[len(w.disks.all)%len(w.stations)]
	if w.alone {
		d.station = w.station
	}
	w.disks.all = append(w.disks.all, d)
}

func (w *worker) takeFrom(d *hardDisk) {
	for d.elevator.Sweeping() && len(d.open) < openAhead && w.hasRoomForEarlier() {
		seq := d.elevator.Next()
		f := w.newFile(w.tasks.at(seq), seq)
		f.diskUse = diskUse{seeks, d}
		w.files, d.open = append(w.files, f), append(d.open, f)
		if w.disks.full && d.elevator.Waiting() == 0 {
			w.disks.full = false
			w.wakeAll()
		}
	}
}

// hasRoomForEarlier lets one file pass the worker's depth if all that it has are streams,
// which wait for the earlier jobs.
func (w *worker) hasRoomForEarlier() bool { return w.belowDepth() || w.census.queued == len(w.files) }
