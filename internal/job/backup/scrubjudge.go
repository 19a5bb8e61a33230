package backup

import (
	"errors"
	"io/fs"
	"math"
	"strings"
	"sync"
	"syscall"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// This file maps the verdicts on a scrub's files to what it reports and remembers.

// settle judges the files that have finished. A failure is no damage if the snapshot has
// been updated meanwhile, or the disk has gone: its file then stays open.
func (l *segment) settle() {
	l.mu.Lock()
	results := l.results
	l.results, l.spare = l.spare[:0], results
	visits := make([]*visit, len(results))
	for n := range results {
		visits[n] = l.pending[strings.TrimPrefix(results[n].Path, l.tree.prefix)]
	}
	l.mu.Unlock()
	objection := sync.OnceValue(func() error {
		if l.outdated() {
			return errNextSegment
		}
		return l.checkPresence()
	})
	matched, cached := false, l.Queue.Cache != queue.BypassCache
	for n, visit := range visits {
		v := l.judge(visit.old, &results[n])
		if v.Status != compare.OK && (l.ctx.Err() != nil || objection() != nil) {
			l.stop(objection())
			visits[n] = nil
			continue
		}
		l.keep(v)
		matched, cached = matched || v.Status == compare.OK, cached || results[n].Cached
	}
	l.applyLimit()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.place.matched, l.place.cached = l.place.matched || matched, l.place.cached || cached && len(results) > 0
	for n, v := range visits {
		if v != nil {
			l.leave(v, results[n].Err == nil)
		}
	}
}

// leave takes a file that has been dealt with out of the line.
func (l *segment) leave(v *visit, read bool) {
	if delete(l.pending, v.old.Name); v.owed {
		l.paid += v.old.Size
	}
	if v.next || v.kept || read {
		l.advanced.Store(true)
	}
	if l.reach(v); l.place.hung && l.place.waiting == v.old.Name {
		l.place.hung = false
	}
}

func (l *segment) judge(old *compare.Item, r *visited) verdict {
	now := &compare.Item{Entry: manifest.Entry{Name: old.Name}}
	p := compare.Pair{Old: old, New: now, Trusted: r.unread}
	l.tree.receive(now, &r.Result)
	failed, _ := errors.AsType[*fs.PathError](r.Err)
	switch {
	case now.Err == errRemoved, errors.Is(now.Err, syscall.ENOTDIR), errors.Is(now.Err, syscall.EISDIR):
		p.New = nil
	case errors.Is(now.Err, queue.ErrChanged):
		if written := l.tree.look(old.Name); written.Size >= 0 && !compare.SameTime(old.ModTime, written.ModTime) {
			p.New, p.Trusted, written.Version = written, true, 0
		}
	case failed != nil && failed.Op == "read": // a failed open costs little to try again, and may depend on who tries
		now.Version = l.tree.versionOf(&r.Result)
	case now.Digests != nil && statusAlone(p) == compare.Corrupt:
		l.tree.lookAgain(now, old)
	}
	return l.known.judge(p)
}

// keep reports a verdict, or adds it to the findings, which are reported in their order.
func (l *segment) keep(v verdict) {
	k := l.known
	if v.Status == compare.Corrupt {
		k.learnDamage(v.Pair, v.Name)
	} else if v.Status == compare.Missing && v.Doubt == "" && k.isVolatile(v.Old) {
		v.Status = compare.Modified
	}
	counts := v.Status == compare.Modified && k.counts(v.Old) && k.guards.Exceeded(math.MaxInt32, 0)
	if v.Status == compare.OK || v.Status == compare.Modified && v.Doubt == "" && !counts {
		k.clear(v.Name)
		delete(l.counted, v.Name)
		l.Report(v.Finding)
		return
	}
	f := k.findingOf(v)
	if v.Status == compare.Unreadable {
		f.Detail = l.request.Reason(v.Err)
	}
	if counts {
		l.counted[v.Name], l.uncounted = true, append(l.uncounted, v.Name)
	}
	k.set(v.Name, f)
	l.backlog.add(v.Name)
	l.hasFindings = true
}

// applyLimit makes the settled files that have changed suspect, once they are too many.
func (l *segment) applyLimit() {
	if len(l.uncounted) == 0 || !l.known.tooMany(len(l.counted)) {
		return
	}
	for _, name := range l.uncounted {
		if f, _ := l.known.findingOn(name); f.Status == compare.Modified {
			f.Status, f.Doubt, f.Among = compare.Suspect, compare.TooMany, int32(len(l.counted))
			l.known.set(name, f)
			l.backlog.add(name)
		}
	}
	l.uncounted = nil
}
