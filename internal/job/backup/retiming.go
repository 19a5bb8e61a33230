package backup

import (
	"cmp"
	"slices"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/queue"
)

// A retiming is what has happened to the mtimes of a whole tree, as its intact files show.
// After a clock change, FAT shows 11:00 for every 10:00. After cp -r, all files have the
// time of the copy. Neither is a sign of an edit. The zero value is a tree that kept its times.
type retiming struct {
	shift time.Duration // by which most have moved, if they have moved alike
	// lost is set unless that is a time zone's. They have then moved in this direction,
	// to no later than until.
	lost      bool
	direction int
	until     time.Time
	// madeUp is set if all had one whole second, and all have another, as two versions of a
	// package do. A file of another size is then a new version.
	madeUp bool
}

const (
	// A tree of which half of the first few files have their times needs no sample.
	firstFiles = 8
	timeSample = 256
	// Among so many of the sample's smallest files, so many must be intact.
	timeWitnesses, intactWitnesses = 8, 3
	coarsestTime                   = 2 * time.Second
)

// explains reports whether a file's mtime has moved as the intact files' have.
func (r retiming) explains(p compare.Pair) bool {
	old, new := p.Old.ModTime, p.New.ModTime
	if old.IsZero() || new.IsZero() || r.madeUp && p.Old.Size != p.New.Size {
		return false
	}
	alike := r.shift != 0 && (new.Sub(old)-r.shift).Abs() <= coarsestTime
	return alike || r.lost && new.Compare(old) == r.direction && !new.After(r.until)
}

func (k *knowledge) findRetiming() retiming {
	if k.tree == nil || k.by == nil {
		return retiming{}
	}
	var first []*compare.Item
	for i := range k.recorded {
		if i.IsFile() {
			if first = append(first, i); len(first) == firstFiles {
				break
			}
		}
	}
	if _, kept := k.retimedAmong(first); 2*kept >= len(first) {
		return retiming{}
	}
	files := newSample[*compare.Item](timeSample)
	for i := range k.recorded {
		if i.IsFile() {
			files.offer(i)
		}
	}
	retimed, kept := k.retimedAmong(files.chosen)
	if 9*kept >= len(retimed) || !k.areIntact(retimed) {
		return retiming{}
	}
	return retimingOf(retimed)
}

// retimedAmong returns the files that have their size and another mtime, and how many have their mtime.
func (k *knowledge) retimedAmong(recorded []*compare.Item) (retimed []compare.Pair, kept int) {
	for _, old := range recorded {
		switch now := k.tree.look(old.Name); {
		case compare.SameTime(old.ModTime, now.ModTime):
			kept++
		case now.Size == old.Size && old.Size > 0:
			retimed = append(retimed, compare.Pair{Old: old, New: now})
		}
	}
	return retimed, kept
}

// areIntact tells a copy from a tree in which all has been rewritten.
func (k *knowledge) areIntact(pairs []compare.Pair) bool {
	slices.SortFunc(pairs, func(a, b compare.Pair) int { return cmp.Compare(a.Old.Size, b.Old.Size) })
	intact := 0
	for _, p := range pairs[:min(len(pairs), timeWitnesses)] {
		for r, err := range queue.Run(k.job.ctx, slices.Values([]queue.Job{k.tree.jobFor(p.Old.Name, k.by)}), k.job.Queue) {
			if k.job.must(err); err == nil && r.Err == nil && slices.Equal(r.Digests[0], p.Old.Digests[0]) {
				intact++
			}
		}
		if intact == intactWitnesses {
			return true
		}
	}
	return false
}

func retimingOf(pairs []compare.Pair) (r retiming) {
	var moves []time.Duration
	var stamps []time.Time
	for _, p := range pairs {
		moves, stamps = append(moves, p.New.ModTime.Sub(p.Old.ModTime)), append(stamps, p.New.ModTime)
	}
	slices.Sort(moves)
	median := moves[len(moves)/2]
	others := slices.DeleteFunc(moves, func(d time.Duration) bool { return (d - median).Abs() <= coarsestTime })
	if 2*len(others) < len(pairs) {
		r.shift = median
	}
	const zoneStep, furthestZone = 15 * time.Minute, 26 * time.Hour
	if zone := r.shift.Round(zoneStep); zone != 0 && zone.Abs() <= furthestZone && (r.shift-zone).Abs() <= coarsestTime {
		r.shift = zone
		return r
	}
	r.madeUp = pairs[0].New.ModTime.Nanosecond() == 0 && !slices.ContainsFunc(pairs, func(p compare.Pair) bool {
		return !p.Old.ModTime.Equal(pairs[0].Old.ModTime) || !p.New.ModTime.Equal(pairs[0].New.ModTime)
	})
	// The latest tenth may be edits, so the copy is given as long again, and at least an hour.
	slices.SortFunc(stamps, time.Time.Compare)
	early, late := stamps[len(stamps)/10], stamps[(len(stamps)-1)*9/10]
	r.lost, r.direction, r.until = true, cmp.Compare(median, 0), late.Add(max(time.Hour, late.Sub(early)))
	return r
}
