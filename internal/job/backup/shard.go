package backup

import (
	"iter"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
)

// inShard yields the pairs of one shard. Every shard hears of a directory that cannot
// be read, and none of one whose contents tell its story.
func inShard(shard walk.Shard, pairs iter.Seq[compare.Pair]) iter.Seq[compare.Pair] {
	if shard.N <= 1 {
		return pairs
	}
	return func(yield func(compare.Pair) bool) {
		var dir compare.Pair // until it turns out to be empty
		for p := range pairs {
			i := p.Either()
			if held := dir.Either(); held != nil && compare.Parent(i.Name) != held.Name && !yield(dir) {
				return
			}
			dir = compare.Pair{}
			unreadable := i.Err != nil || p.Old != nil && p.Old.Err != nil
			switch isDir := i.Kind == manifest.Dir; {
			case !(isDir && unreadable) && !shard.Has(i.Name):
			case isDir && !unreadable && (p.Old == nil || p.New == nil):
				dir = p
			case !yield(p):
				return
			}
		}
		if dir.Either() != nil {
			yield(dir)
		}
	}
}
