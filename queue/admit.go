package queue

import (
	"sync"

	"github.com/kdigest/kdigest/internal/linux/disk"
	"golang.org/x/sys/unix"
)

// This file decides when an open file may be read, and how eagerly.

const (
	largeFile = 256 << 10
	// hugeFile is the size that repays touching big buffers and starting threads.
	hugeFile = 8 << 20
)

// A volume is a file system or a block device, as a run knows it.
type volume struct {
	disk.Policy
	dev uint64

	judged   sync.Once
	hardDisk *hardDisk // if it lies on one
}

// noVolume is where pipes, sockets and terminals lie.
var noVolume = volume{Policy: disk.Policy{Ring: true}}

func (v *volume) remote() bool { return v.LatencyBound || v.Stacked }

// A volumeID tells a block device from a FUSE mount of it, which has the same number.
type volumeID struct {
	dev  uint64
	kind uint32
}

func (w *worker) volumeOf(f *file) *volume {
	id := volumeID{f.stat.ID.Dev, f.stat.Kind}
	if w.forecast.volume == nil || id != w.volumeID {
		w.volumeID, w.forecast.volume = id, w.shared.volume(id, func() disk.Policy {
			if id.kind == unix.S_IFBLK {
				return disk.DevicePolicy()
			}
			return w.kernel.Policy(f.fd)
		})
	}
	return w.forecast.volume
}

// An admission is the places that a file holds.
type admission struct {
	link      *link // set if it reads for its other names too
	streaming bool  // it is among its worker's streaming files
}

func (f *file) withdraw() {
	if f.link != nil {
		f.w.shared.publish(f.link, &f.Result)
		f.w.unblocked = true
	}
	f.admission = admission{}
}

// shareLink gives a file the digests of another of its names, or has it read.
func (f *file) shareLink() {
	if f.plan.may(shareLinks) {
		var wait bool
		if f.link, wait = f.w.shared.consult(f.stat, &f.Result); wait {
			return
		}
	}
	switch {
	case f.Digests != nil:
		f.leave(finished)
	case f.plan.large:
		f.phase = awaitingRoom
	default:
		f.phase = starting
	}
}

// admitLongest gives the free places to the longest files, which would otherwise be
// left to run alone at the end. It reports whether it admitted any.
func (w *worker) admitLongest() (admitted bool) {
	for c := &w.census; c.crowded > 0 && c.streaming < w.maxStreaming; c.crowded, c.streaming = c.crowded-1, c.streaming+1 {
		var longest *file
		for _, f := range w.files {
			if f.phase == awaitingRoom && (longest == nil || f.amount() > longest.amount()) {
				longest = f
			}
		}
		longest.streaming, longest.phase, admitted = true, starting, true
	}
	return admitted
}

func (f *file) readAhead() readAhead {
	w, huge, direct := f.w, f.amount() >= hugeFile, f.cache.Direct
	a := readAhead{blocks: 2 + f.feed.lag, lent: len(f.feed.lent), files: w.census.streaming}
	switch {
	case !w.reader.pace.allowsBig():
	case f.plan.piped(), (direct || f.need == seeks) && f.amount() > smallChunk:
		a.big = true
	case f.plan.large:
		a.big = f.feed.elsewhere || huge && w.census.streaming <= 2
	}
	a.async = huge && w.spareCores > 0 && !direct && f.worthMoving()
	if a.async || direct {
		a.blocks = max(a.blocks, maxAhead)
	}
	a.blocks -= a.lent
	return a
}
