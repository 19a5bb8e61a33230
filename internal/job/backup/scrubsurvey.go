package backup

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/queue"
)

// This file is what a scrub learns of the snapshot and the tree without reading files.

const (
	// sampleSize is how many names stand for the tree, when asking if its disk is away.
	sampleSize = 1024
	// decisiveLead is by how many the present must outnumber the absent among those.
	decisiveLead = 32
)

// A survey is what one reading of the snapshot shows.
type survey struct {
	total, owed, toRead int64 // the bytes of the pass, of its rest, and of this run
	sample              *sample[string]
	first               []*visit        // problems whose files have changed, and then the open files
	problems            []string        // that still stand
	changed             map[string]bool // those among them
	goneFolder, folder  string          // the last that was found to have gone, and not to have
}

// survey looks at the findings and the open files only if there are any to line up.
func (l *segment) survey(lined bool) (*survey, error) {
	ctx, stop := context.WithCancelCause(l.ctx)
	defer stop(nil)
	s := &survey{sample: newSample[string](sampleSize), changed: map[string]bool{}}
	var unfinished []*visit
	shared, mustFinish := 0, lined && l.hasFindings
	for i := range l.list.Items(stop) {
		if !i.IsFile() {
			continue
		}
		if s.sample.offer(i.Name); s.sample.offered%64 == 1 {
			if l.request.Working(); !mustFinish && l.late(surveyGrace) {
				stop(errTimeUp)
			}
			if ctx.Err() != nil {
				break
			}
		}
		if !l.shard.Has(i.Name) {
			l.countOthers(lined, i)
			continue
		}
		shared++
		v, changed := visit{old: i}, false
		if lined {
			v.fileProgress, v.kept = l.place.open[i.Name]
			changed = l.review(s, i)
		}
		if s.total, v.owed = s.total+i.Size, v.kept || i.Name > l.from; v.owed {
			s.owed += i.Size
		}
		if v.owed || changed {
			s.toRead += i.Size - v.mark.Offset()
		}
		if changed {
			s.first = append(s.first, new(v))
		} else if v.kept {
			unfinished = append(unfinished, new(v))
		}
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if shared == 0 {
		return nil, &listing.Error{Name: l.request.Snapshot, Err: errors.New("there is nothing to scrub: it lists no file, or none in this shard")}
	}
	s.first = append(s.first, unfinished...)
	if at := slices.IndexFunc(s.first, func(v *visit) bool { return l.place.hung && v.old.Name == l.place.waiting }); at > 0 {
		s.first[0], s.first[at] = s.first[at], s.first[0]
	}
	return s, nil
}

// countOthers counts a changed file of another shard, since the limit is for the whole copy.
func (l *segment) countOthers(lined bool, i *compare.Item) {
	if !lined {
		return
	}
	if f, _ := l.known.finding(i); f.Status == compare.Modified || f.Doubt == compare.TooMany {
		l.counted[i.Name] = true
	}
}

// review judges again a file that has a finding, as the guards or the history may have
// changed. It reports whether the file has changed, and so must be read to tell.
func (l *segment) review(s *survey, i *compare.Item) (changed bool) {
	f, stands := l.known.finding(i)
	if !stands {
		return false
	}
	i.Name = strings.Clone(i.Name)                             // it is kept, and the rest of its line need not be
	if hangs(f) || l.place.hung && l.place.waiting == i.Name { // a look may hang too
		s.problems = append(s.problems, i.Name)
		return false
	}
	p := compare.Pair{Old: i, New: s.look(l.tree, i.Name)}
	switch recalled := l.known.recall(f, p.New); {
	case f.Version == 0 || f.Version != p.New.Version:
		// Where versions cannot be told, a change stays counted until its file is read again.
		if changed = f.IsProblem(); !changed && f.Version != 0 {
			return false
		}
	case f.Version == compare.Absent:
		f = l.known.findingOf(l.known.judge(compare.Pair{Old: i}))
	case recalled != nil:
		f = l.known.findingOf(l.known.judge(compare.Pair{Old: i, New: recalled}))
	}
	if f.Status == compare.OK {
		l.known.clear(i.Name)
		return false
	}
	if l.known.set(i.Name, f); f.IsProblem() {
		s.problems = append(s.problems, i.Name)
	}
	if changed {
		s.changed[i.Name] = true
	} else if f.Version != compare.Absent && (f.Status == compare.Modified || f.Doubt == compare.TooMany) && l.known.Settled(i) {
		l.counted[i.Name], l.uncounted = true, append(l.uncounted, i.Name)
	}
	return changed
}

// look spares asking for each file of a folder that has gone.
func (s *survey) look(t *tree, name string) *compare.Item {
	folder := compare.Parent(name)
	if folder != "" && folder == s.goneFolder {
		return &compare.Item{Version: compare.Absent}
	}
	now := t.look(name)
	if now.Version == compare.Absent && folder != s.folder {
		if s.folder = folder; !walk.Exists(t.path(folder) + "/") {
			s.goneFolder = folder
		}
	}
	return now
}

// checkPresence fails if most files have gone. It soon knows where few have.
func (l *segment) checkPresence() error {
	found, err := l.surveyed()
	if err != nil {
		return err
	}
	lead := 0
	for _, name := range found.sample.chosen {
		if f, _ := l.known.findingOn(name); hangs(f) || l.place.hung && l.place.waiting == name {
			continue
		}
		if _, err := stat(l.tree.jobFor(name, nil)); err == nil || errors.Is(err, fs.ErrPermission) || err == queue.ErrKind {
			lead++
		} else {
			lead--
		}
		if lead == decisiveLead || lead == -decisiveLead {
			break
		}
	}
	if lead < 0 {
		return &listing.Error{Name: l.request.Dir, Err: errors.New("most of the snapshot's files have gone; is the disk mounted? The scrub keeps its place")}
	}
	return nil
}

// outdated reports whether an update has replaced the snapshot that the segment reads.
func (l *segment) outdated() bool { return history.Seal(l.request.Snapshot) != l.seal }

func (l *segment) open(h *history.History) (err error) {
	if l.list, err = l.openList(l.request.Snapshot); err != nil {
		return err
	}
	if l.list.Damage != nil || !l.list.Snapshot {
		l.list.Close()
		return &listing.Error{Name: l.request.Snapshot, Err: cmp.Or(l.list.Damage, errors.New("it is not a snapshot"))}
	}
	l.known = l.newKnowledge(h, l.list.Items(l.stop), l.list.Algorithms, l.tree)
	l.known.guards = &l.request.Guards
	l.familiar = l.familiar || h.Copies[l.copyID] != nil && len(h.Copies[l.copyID].Scrubs) > 0
	l.known.enterCopy(l.copyID, false)
	l.hasFindings = !l.known.copy.Findings.Empty()
	if l.last == nil {
		l.standAt(l.known.copy, l.known.copy.Path)
	}
	return nil
}
