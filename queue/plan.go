package queue

import (
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/queue/internal/sysio"
	"golang.org/x/sys/unix"
)

// A plan is how one attempt at a file reads and hashes it. It is made after the stat, and
// from then on it only narrows, by the methods in this file. It says what is allowed; whether
// that pays just now, with these cores free and these bytes left, is for the scheduler.
type plan struct {
	source  sourceKind
	large   bool  // it takes one of its worker's places for streaming
	cache   Cache // the run's, unless there is nothing to keep out of it
	writers writerCheck
	allowed technique
}

type sourceKind uint8

const (
	fromReader   sourceKind = iota + 1 // the job's own
	fromPipe                           // or a socket or a terminal: each byte can be read only once
	fromPosition                       // a stored file, one read after another
	fromOffsets                        // several reads at a time
	fromMapping                        // in place while it is cached, and otherwise at offsets
)

// A writerCheck is what to do before reading a file that was written lately.
type writerCheck uint8

const (
	ignoreWriters writerCheck = iota
	awaitWrite                // wait for a write whose mtime the stat has already seen
	flushWriters              // also start write-back, so that a store through a mapping changes the mtime
)

// A technique is a set of ways to save work or to share it out.
type technique uint8

const (
	shareLinks  technique = 1 << iota // one reading serves all its hard links
	moveWorker                        // another worker takes it over
	splitTree                         // idle workers hash stretches of it
	spreadSinks                       // idle cores take some of its algorithms
	resumeMark                        // it goes on from the job's mark
	saveMarks                         // it gives marks
)

// facts are all that a plan depends on.
type facts struct {
	options  *Options
	job      *Job
	span     span
	stat     *sysio.FileStat
	policy   *disk.Policy
	setbacks setback
}

func (x *facts) plan() plan {
	p := plan{source: x.source()}
	p.allow(spreadSinks, len(x.job.Algorithms) > 1)
	if !p.stored() {
		return p
	}
	amount := x.span.in(x.stat.Size)
	p.large = amount > largeFile
	if x.stat.Size > 0 || !x.policy.ExactSizes {
		p.cache = x.options.Cache
	}
	if !p.seekable() {
		return p
	}

	regular := x.stat.Kind == unix.S_IFREG
	switch {
	case !regular || x.stat.Size == 0 || x.policy.LatencyBound:
	case x.options.Stable || x.setbacks.has(overwritten):
		p.writers = flushWriters
	case p.large:
		p.writers = awaitWrite
	}
	// The message is the file: all of it, and nothing else.
	entire := x.span == wholeFile && x.job.Prefix == nil
	linked := x.stat.Links > 1 && x.policy.UniqueInodes
	p.allow(shareLinks, x.options.ShareLinks && linked && entire)
	if !p.large {
		return p
	}

	// One lane takes the bytes, and nothing has to pace or steer the reads.
	unhindered := len(x.job.Algorithms) == 1 && x.options.Cache == KeepCache && x.options.Limit == nil
	mappable := canMap && x.policy.Mappable && !x.setbacks.has(barsMapping)
	if mappable && unhindered && amount >= longFile {
		p.source = fromMapping
	}
	p.allow(moveWorker, true)
	p.allow(splitTree, entire && unhindered)
	p.allow(resumeMark, regular && entire && x.job.Resume != nil)
	p.allow(saveMarks, regular && entire && x.options.Checkpoint != nil)
	return p
}

func (x *facts) source() sourceKind {
	// Files in /proc and /sys have no blocks, and make up their sizes.
	hasBlocks := x.stat.Allocated && x.stat.Size > 0
	switch {
	case x.job.Reader != nil:
		return fromReader
	case !isStored(x.stat.Kind):
		return fromPipe
	case x.job.File != nil, x.setbacks.has(seekRefused):
		return fromPosition
	case x.policy.ExactSizes, hasBlocks, x.stat.Size > smallChunk, x.stat.Kind == unix.S_IFBLK:
		return fromOffsets
	}
	return fromPosition
}

func isStored(kind uint32) bool { return kind == unix.S_IFREG || kind == unix.S_IFBLK }

func (p *plan) stored() bool   { return p.source >= fromPosition }
func (p *plan) seekable() bool { return p.source >= fromOffsets }
func (p *plan) mapped() bool   { return p.source == fromMapping }
func (p *plan) piped() bool    { return p.source == fromPipe }

// may reports whether a technique is allowed. A mark needs every state on one core, so
// saving them goes before spreading.
func (p *plan) may(t technique) bool {
	if t == spreadSinks && p.allowed&saveMarks != 0 {
		return false
	}
	return p.allowed&t != 0
}

func (p *plan) allow(t technique, allowed bool) {
	if allowed {
		p.allowed |= t
	}
}

func (p *plan) forbid(t technique) { p.allowed &^= t }

// onHardDisk narrows a plan to one run of reads, on the worker that has the disk.
func (p *plan) onHardDisk() {
	p.source = min(p.source, fromOffsets)
	p.forbid(moveWorker | splitTree)
}

// hashedElsewhere narrows it for a sink on another thread, whose state the worker cannot
// have, and where a fault in a mapping could not be caught.
func (p *plan) hashedElsewhere() {
	p.source = min(p.source, fromOffsets)
	p.forbid(moveWorker | splitTree | spreadSinks | resumeMark | saveMarks)
}

// withoutOffsets narrows it for a file that has refused a read at one.
func (p *plan) withoutOffsets() {
	p.source = fromPosition
	p.forbid(moveWorker | splitTree | saveMarks)
}

// forSubtree returns the plan for a stretch that is split off.
func (p *plan) forSubtree() plan { return plan{source: p.source, large: true, allowed: moveWorker} }
