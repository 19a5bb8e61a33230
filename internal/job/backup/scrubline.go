package backup

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/queue"
)

// This file keeps a scrub's line: which files are in it, and how far each has come.

// A visit is a file that is to be read, or is being.
type visit struct {
	old *compare.Item
	fileProgress
	order    int
	next     bool // it came in its turn in the pass
	kept     bool // an earlier run left it open
	owed     bool // it counts towards the pass
	advanced bool // it has a new mark
}

func (l *segment) lineUp(v *visit) {
	l.arrivals++
	v.order, l.pending[v.old.Name] = l.arrivals, v
}

func (l *segment) keepMark(path string, _ time.Time, m queue.Mark) {
	l.mu.Lock()
	defer l.mu.Unlock()
	v := l.pending[strings.TrimPrefix(path, l.tree.prefix)]
	switch {
	case l.abandoned:
		return
	case v.advanced || v.mark == nil:
	case m.Follows(v.mark) && m.Offset() >= v.mark.Offset():
		v.restarts = 0
	default:
		v.restarts++
	}
	v.mark, v.advanced = m, true
	l.advanced.Store(true)
	l.reach(v)
}

func (l *segment) reach(v *visit) {
	if v.next {
		l.place.reached = max(l.place.reached, v.old.Name)
	}
}

// record brings the place up to date, and returns a copy.
func (l *segment) record() *place {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.place.open = map[string]fileProgress{}
	paid := l.paid
	for name, v := range l.pending {
		if v.kept || v.mark != nil || v.owed && name <= l.place.reached {
			l.place.open[name] = v.fileProgress
		}
		if v.owed {
			paid += min(v.mark.Offset(), v.old.Size)
		}
	}
	if found := l.measured.Load(); found != nil && !l.totals.Ended {
		l.place.done = min(float64(found.total-found.owed+paid)/float64(max(found.total, 1)), 1)
	}
	return new(*l.place)
}

// inLine returns the files that are left, in the order in which they were queued.
func (l *segment) inLine() []*visit {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.SortedFunc(maps.Values(l.pending), func(a, b *visit) int { return cmp.Compare(a.order, b.order) })
}

// firstInLine returns "" if no file is left.
func (l *segment) firstInLine() (name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	order := math.MaxInt
	for _, v := range l.pending {
		if v.order < order {
			name, order = v.old.Name, v.order
		}
	}
	return name
}
