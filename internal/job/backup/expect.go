package backup

import (
	"sync"

	"github.com/kdigest/kdigest/internal/compare"
)

// expect tells how much an audit of a tree against a list will read, if the list has sizes.
func (a *auditor) expect(request Audit) {
	if a.Total == nil || len(a.lists) != 1 || len(a.trees) != 1 || a.quick || request.Contained {
		return
	}
	l, exclude := a.lists[0], a.Walk.Exclude
	listed := sync.OnceValues(func() (bytes int64, known bool) {
		a.listsInUse.Lock()
		defer a.listsInUse.Unlock()
		if a.ctx.Err() != nil {
			return 0, false
		}
		for i := range l.chosen(exclude, func(error) {}) {
			if i.IsFile() && i.Size < 0 || a.ctx.Err() != nil {
				return 0, false
			}
			if i.IsFile() && request.Shard.Has(i.Name) {
				bytes += i.Size
			}
		}
		return bytes, true
	})
	a.Total(func() (int64, bool) {
		bytes, known := listed()
		return bytes - a.spared.Load(), known
	})
}

// spare takes a listed file that the tree lacks out of that.
func (a *auditor) spare(lone compare.Pair) {
	if i := lone.Either(); i.Digests != nil {
		a.spared.Add(max(i.Size, 0))
	}
}
