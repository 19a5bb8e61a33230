package copying

import (
	"iter"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/queue"
)

// A pass reads in the order of the names, which on a hard disk is a seek for each small file.
// So the queue first brings a batch of them into the page cache, in the order of the platter.
// Its results are not used: what is copied and proved is only what the pass reads.

const (
	preloadEntries   = 4096
	preloadBytes     = 64 << 20
	largestPreloaded = 1 << 20 // which takes about as long as a seek
)

// preloads reports whether that pays. The other cache modes would throw the pages away, a rate
// limit leaves time for the seeks, and a pass that begins in the middle would fetch too much.
func (p *pass) preloads() bool {
	return p.source.disk != "" && p.Queue.Cache == queue.KeepCache && p.Queue.Limit == nil && p.after == nil
}

// preloaded yields entries, which have their sizes, each after its batch has been fetched.
func (p *pass) preloaded(entries iter.Seq[walk.Entry]) iter.Seq[walk.Entry] {
	return func(yield func(walk.Entry) bool) {
		var batch []walk.Entry
		var bytes int64
		flush := func() bool {
			p.preload(batch)
			for _, e := range batch {
				if !yield(e) {
					return false
				}
			}
			batch, bytes = batch[:0], 0
			return true
		}
		for e := range entries {
			if batch = append(batch, e); worthPreloading(e) {
				bytes += e.Size
			}
			full := len(batch) == preloadEntries || bytes >= preloadBytes
			if full && !flush() {
				return
			}
		}
		flush()
	}
}

func worthPreloading(e walk.Entry) bool {
	return e.Kind == walk.File && 0 < e.Size && e.Size <= largestPreloaded
}

func (p *pass) preload(batch []walk.Entry) {
	cheap := []*digest.Algorithm{digest.Builtin("crc32")}
	jobs := func(yield func(queue.Job) bool) {
		for _, e := range batch {
			if worthPreloading(e) && !yield(queue.Job{Path: e.Path, Algorithms: cheap, Accept: queue.RegularOnly}) {
				return
			}
		}
	}
	options := p.Queue
	options.Stats, options.Finished, options.Idle = nil, nil, nil
	for range queue.Run(p.ctx, jobs, options) { // the pass meets any failure for itself
	}
}
