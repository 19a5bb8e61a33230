package backup

import (
	"errors"
	"io/fs"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/manifest"
)

// This file is about files that would keep a pass from ever ending.

// These are variables for tests.
var (
	// hangsAfter so long without a byte, a run is not just waiting for a slow disk.
	hangsAfter = time.Minute
	// hangsAtEndAfter is that for a run that is to stop.
	hangsAtEndAfter = 4 * time.Second
)

const (
	// stopsWithin so long, a queue that does not hang has done so.
	stopsWithin = 300 * time.Millisecond
	// largestRead is the most that a rate limit may be waited for.
	largestRead = 16 << 20
	hangReason  = "reading it hangs"
)

// A hangWatch counts ticks and not time, as a process that is suspended, or is waiting for
// its output to be read, does not hang.
type hangWatch struct {
	work          int64
	idle, stopped time.Duration
}

// hangs is called at each tick.
func (l *segment) hangs(w *hangWatch) bool {
	c := l.Queue.Stats.Counts()
	if w.idle += attendEvery; c.Bytes+c.Files != w.work || l.firstInLine() == "" {
		w.work, w.idle = c.Bytes+c.Files, 0
	}
	if l.halt.Err() != nil {
		w.stopped += attendEvery
		return w.stopped >= stopsWithin && w.idle >= hangsAtEndAfter
	}
	patience := hangsAfter.Seconds()
	if l.Queue.Limit != nil {
		patience += largestRead / float64(l.Queue.Limit.Limit())
	}
	return w.idle.Seconds() >= patience
}

func hangs(f history.Finding) bool { return f.Status == compare.Unreadable && f.Detail == hangReason }

// blameHang deals with a segment that has been abandoned. The first file in line may only have
// been waiting for another, so it is given up once it has hung with no other in flight.
func (l *segment) blameHang() error {
	first := l.inLine()[0]
	name := first.old.Name
	earlier, _ := l.known.finding(first.old)
	if again := l.place.hung && l.place.waiting == name && l.narrow; !again && !hangs(earlier) {
		l.place.waiting, l.place.hung, l.place.narrow = name, true, true
		if l.late(0) {
			l.totals.Stuck = l.stuck(name, "nothing came of reading it; does a disk or a mount hang? The scrub keeps its place, and its next run tries that file by itself")
		}
		return nil
	}
	if err := l.checkPresence(); err != nil {
		return err
	}
	file := &compare.Item{Entry: manifest.Entry{Name: name}, Err: errors.New(hangReason)}
	l.keep(l.known.judge(compare.Pair{Old: first.old, New: file}))
	l.place.waiting, l.place.hung, l.place.narrow = "", false, false
	l.mu.Lock()
	defer l.mu.Unlock()
	l.leave(first, true)
	return nil
}

func (s *scrubber) stuck(name, why string) error {
	return &fs.PathError{Op: "scrub", Path: s.tree.path(name), Err: errors.New(why)}
}

// findStuck looks, when the time is up, for a file that no run of this length can get
// past. Others may well go on being read, so it goes by the first in line. Before that
// is given up, it has a run to itself: files that share one may all fall short.
func (s *scrubber) findStuck() error {
	advanced := s.advanced.Load()
	switch {
	case s.last != nil && s.last.abandoned:
		return nil
	case s.last == nil || !advanced && s.Queue.Stats.Counts().Bytes == 0:
		return ErrNothingRead
	}
	const (
		unmarked = "it was not read to its end in time, and no place inside it could be kept"
		forGood  = ", so the pass cannot end; scrub for longer, or once without --for"
	)
	waiting := s.place.waiting
	s.place.waiting, s.place.hung, s.place.narrow = "", false, false
	pending := s.last.inLine()
	if len(pending) > 0 && !pending[0].advanced {
		first := pending[0].old.Name
		again := first == waiting
		s.place.waiting, s.place.narrow = first, again || !advanced || s.last.narrow
		if s.narrow && (again || !advanced) {
			return s.stuck(first, unmarked+forGood)
		} else if !advanced {
			return s.stuck(first, unmarked+"; this run got nowhere, and the next reads that file by itself")
		}
	}
	for _, v := range pending {
		if v.restarts >= 2 {
			return s.stuck(v.old.Name, "it takes more than one run, and has to start over each time as its inode changes in between"+forGood)
		}
	}
	return nil
}
