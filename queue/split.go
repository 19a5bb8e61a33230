package queue

import (
	"sync/atomic"

	"github.com/kdigest/kdigest/digest"
)

// This file lets idle workers help with one file, if its hash is a tree. Each gets
// a subtree, which goes through the state machine as a file of its own. A subtree that
// fails is ignored: the owner reads that stretch itself, and meets the cause.

// leastSubtree is how long a subtree must be to repay waking a worker.
const leastSubtree = 8 * digest.PartSize

// A subtree is a stretch of another worker's file.
type subtree struct {
	end    int64
	stream *digest.Stream // nil if it fell short
	done   atomic.Bool
}

// splitting is a file's share in that.
type splitting struct {
	subtree  *subtree   // set if the file is only that
	subtrees []*subtree // that follow its extent's limit
}

// split shares what is left of a file with the workers that have no long one.
func (f *file) split() {
	w, e := f.w, &f.extent
	if w.spareCores == 0 || !f.plan.may(splitTree) {
		return
	}
	begun := e.pos >= bigChunk // the wait for the first chunks lets other long files show themselves
	if !begun || e.limit != 0 || e.size-e.ahead < 3*leastSubtree {
		return
	}
	tree := laneOf(f.feed.sinks[0])
	if tree.stream.Part(0) == nil { // its hash is no tree
		f.plan.forbid(splitTree)
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	var idle []*station
	for _, s := range w.stations {
		if s != w.station && s.long == 0 && int64(len(idle)+3)*leastSubtree <= e.size-e.ahead && !w.stopped.Load() {
			idle = append(idle, s)
		}
	}
	length := (e.size - e.ahead - 1) / int64(len(idle)+1) &^ (digest.PartSize - 1)
	start := (e.ahead + length) &^ (digest.PartSize - 1)
	for _, s := range idle {
		fd, err := w.kernel.Dup(f.fd)
		if err != nil {
			f.plan.forbid(splitTree)
			return
		}
		if e.limit == 0 {
			e.limit = start
		}
		p := w.newFile(&task{Result: Result{Job: f.Job}}, f.seq)
		p.descriptor, p.stat, p.plan, p.streaming = f.descriptor, f.stat, f.plan.forSubtree(), true
		p.fd, p.phase, p.subtree = fd, reading, &subtree{end: start + length}
		p.extent = extent{d: &p.descriptor, reads: &p.reads, size: e.size, pos: start, ahead: start, limit: p.subtree.end}
		p.source = p.newSource()
		p.feed.sinks = append(p.feed.sinks, &laneSink{algorithm: tree.algorithm, stream: tree.stream.Part(start)})
		f.subtrees, start = append(f.subtrees, p.subtree), p.subtree.end
		w.send(p, s)
	}
	w.spareCores = 0
}

// atLimit deals with a file that has hashed all up to its limit. It reports whether
// the file moved on.
func (f *file) atLimit() bool {
	tree, e := laneOf(f.feed.sinks[0]).stream, &f.extent
	if f.subtree != nil {
		f.subtree.stream = tree
		f.leave(finished)
		return true
	}
	p := f.subtrees[0]
	if !p.done.Load() {
		return false
	}
	if p.stream == nil {
		f.subtrees = nil
		f.plan.forbid(splitTree)
	} else {
		tree.Join(p.stream)
		e.skipTo(p.end)
		f.at, e.limit, f.subtrees = p.end, p.end, f.subtrees[1:]
	}
	if len(f.subtrees) == 0 {
		e.limit = 0
	}
	return true
}

// endSubtree lets a subtree's owner go on. The subtree's stream is not one for reuse.
func (f *file) endSubtree() {
	if f.subtree != nil {
		f.feed.sinks, f.w.unblocked = f.feed.sinks[:0], true
		f.subtree.done.Store(true)
	}
}
