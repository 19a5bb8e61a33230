package backup

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/meta"
)

// An updater maps each verdict to keeping or replacing an entry. Whether a new name is an
// old file, and whether too much has changed, is known only at the end. So it first gathers
// the differences, and then writes the old snapshot out again with them.
type updater struct {
	*snapshotter
	strays   *compare.Strays
	previous *list
	key      keyEvidence
	newest   time.Time // of the recorded mtimes, but for those set in the future

	entries compare.Store   // new ones for old names
	told    compare.Store   // old names that there is something to say of; Line is a place in said
	said    []said          // of each of those
	held    []compare.Doubt // for each old stray, why it stays recorded
	holding compare.Places  // the folders above those
	blocked compare.Places  // new names that cannot be recorded beside them
	away    compare.Places  // where the snapshot stays as it is
	hiding  compare.Places  // new directories that cannot be read, if anything has gone
	carried map[string]bool // old names whose entries go on under new ones
}

// said is what a stored item lacks of a finding.
type said struct {
	status compare.Status
	fields meta.Fields
	doubt  compare.Doubt
	from   string
}

func (s *snapshotter) update(previous *list) error {
	c := &comparison{known: s.known}
	u := &updater{snapshotter: s, strays: &c.strays, previous: previous, holding: compare.Places{}, blocked: compare.Places{}, carried: map[string]bool{}}
	defer u.close()
	if err := s.known.history.Adopt(s.target, s.Clock.Now(), !s.request.DryRun); err != nil {
		return err
	}
	s.Walk.Stat = true
	s.totals.Upgraded = previous.Root == nil && s.root != nil
	u.inherit(rootPair(previous.Root, s.root))
	for next := range s.tree.readPastTick(u.plan(compare.Merge(previous.Items(s.fail), s.tree.items()))) {
		for _, p := range u.reread(next) {
			u.consider(c, p)
		}
	}
	if err := context.Cause(s.ctx); err != nil {
		return err
	}
	if err := u.weigh(c); err != nil {
		return err
	}
	if err := cmp.Or(u.checkKey(), context.Cause(s.ctx)); err != nil {
		return err
	}
	if u.changesSnapshot() {
		return u.rewrite()
	}
	if u.tellAll(); !s.request.DryRun {
		os.Chtimes(s.target, time.Time{}, s.started) // for those who watch that the job runs
	}
	return context.Cause(s.ctx)
}

func (u *updater) close() {
	u.strays.Close()
	u.entries.Close()
	u.told.Close()
}

// plan says which files must be hashed, and leaves out what stands as it is.
func (u *updater) plan(pairs iter.Seq[compare.Pair]) iter.Seq[step] {
	written := time.Unix(u.previous.Info().Sys().(*syscall.Stat_t).Ctim.Unix())
	return func(yield func(step) bool) {
		for p := range pairs {
			if p.Old != nil {
				u.totals.count(p.Old)
				if stamp := p.Old.ModTime; stamp.After(u.newest) && stamp.Before(written) {
					u.newest = stamp
				}
			} else if u.tree.own(p.New) {
				continue
			}
			s := step{Pair: p}
			f, hasFinding := u.known.finding(p.Old)
			if p.New != nil {
				u.planPair(&s, f)
				u.inherit(p)
			}
			stands := s.by == nil && !hasFinding && p.Old != nil && p.New != nil && statusAlone(s.Pair) == compare.OK && meta.Equal(p.Old.Meta, p.New.Meta)
			if stands {
				p.Release()
			} else if !yield(s) {
				return
			}
		}
	}
}

// inherit keeps the recorded metadata that this run cannot tell, unless the user has
// accepted the entry as it is.
func (u *updater) inherit(p compare.Pair) {
	if p.Old != nil && p.Old.Kind == p.New.Kind && (!u.known.accepted.Cover(p.New.Name) || p.New.Meta.Failure() != nil) {
		p.New.Meta.Inherit(p.Old.Meta)
	}
}

// planPair takes the finding that stands against the file, or an empty one.
func (u *updater) planPair(s *step, f history.Finding) {
	if u.tree.measure(s.New); !s.New.IsFile() || s.New.Err != nil {
		return
	}
	// A time that is only nearly the same may be a copy's, which may be a bad one.
	unchanged := s.Old.IsFile() && s.New.ModTime.Equal(s.Old.ModTime) && s.Old.Size == s.New.Size
	switch {
	case u.known.accepted.Cover(s.New.Name):
	case f.Status == "":
		s.Trusted = unchanged && u.known.original(s.Old) == nil
	case f.Status == compare.Unreadable && (f.Version != 0 || hangs(f)): // which is the scrub's to try again
		s.Trusted = unchanged
	default:
		if file := u.known.recall(f, u.tree.look(s.New.Name)); file != nil {
			file.Meta = s.New.Meta
			*s.New = *file
			return
		}
	}
	if !s.Trusted {
		s.by = u.by
	} else if u.Lists.Key != nil {
		u.key.offer(s.Old)
	}
}

// reread returns a step's pair, which is read again if it only looked corrupt.
func (u *updater) reread(s *step) (pairs []compare.Pair) {
	if s.by == nil || s.Old == nil || s.New == nil || statusAlone(s.Pair) != compare.Corrupt || !u.tree.lookAgain(s.New, s.Old) {
		return []compare.Pair{s.Pair}
	}
	s.New.Digests, s.New.Size = nil, -1
	for again := range u.tree.readPastTick(slices.Values([]step{*s})) {
		pairs = append(pairs, again.Pair)
	}
	return pairs
}

// consider notes what is to be done about a name, unless that must wait.
func (u *updater) consider(c *comparison, p compare.Pair) {
	switch {
	case p.New != nil && p.New.Unwatched():
		if p.New = nil; p.Old == nil {
			return
		}
	case p.Old != nil && p.New != nil && u.dangles(p.New) && p.Old.Kind != manifest.Link:
		c.waits(compare.Pair{Old: p.Old}, nil)
		p.Old = nil
	}
	if c.waits(p, nil) {
		return
	}
	o := outcome{verdict: u.known.judge(p)}
	if same, _ := compare.SameContent(p.Old, p.New); same {
		u.key.proved = true
	}
	switch o.Status {
	case compare.Modified:
		u.takeEdit(o.verdict)
		return
	case compare.Corrupt:
		// The recorded digest may itself have turned out to be damage, and the file be mended.
		if good := u.known.original(p.Old); good != nil {
			if o = carried(o.verdict, good); statusAlone(compare.Pair{Old: o.record, New: p.New}) == compare.OK {
				u.takeEdit(o.verdict)
				return
			}
		}
	default:
		o.record = refreshed(p)
		if p.Trusted {
			u.standing[o.Name] = u.hasFinding(o.Name)
		}
	}
	u.decide(o)
}

func (u *updater) hasFinding(name string) bool {
	_, has := u.known.findingOn(name)
	return has
}

// refreshed returns the entry for a file whose content is as recorded, or nil if its time and
// metadata are too, or it could not be read.
func refreshed(p compare.Pair) *compare.Item {
	if p.New.Err != nil || p.New.ModTime.Equal(p.Old.ModTime) && meta.Equal(p.Old.Meta, p.New.Meta) {
		return nil
	}
	entry := *p.Old
	entry.ModTime, entry.Meta = p.New.ModTime, p.New.Meta
	return &entry
}

func (u *updater) takeEdit(v verdict) {
	v.Status, v.Doubt = compare.Changed, ""
	if u.decide(outcome{v, v.New}); v.New.Meta.Failure() != nil {
		v.Status, v.Err = compare.Unreadable, v.New.Meta.Err
		u.tell(v.Finding)
	}
}

// decide keeps the outcome for a name that both sides have.
func (u *updater) decide(o outcome) {
	if u.remember(o); o.record != nil {
		u.must(u.entries.Add(o.record))
	}
	if o.Status != compare.OK {
		u.tell(o.Finding)
	}
}

func (u *updater) tell(f compare.Finding) {
	i := compare.ItemOf(manifest.Entry{Name: f.Name, Kind: f.Kind, Line: len(u.said)})
	if i.Err = f.Err; i.Special {
		i.Meta = &meta.Data{Node: f.Node}
	}
	u.said = append(u.said, said{f.Status, f.Fields, f.Doubt, f.From})
	u.must(u.told.Add(i))
}

// checkLosses tells a tidied tree from one whose disk is not there.
func (u *updater) checkLosses() error {
	gone := 0
	for _, i := range u.lost() {
		if i.IsFile() && !u.isAcceptedAsGone(i.Name) {
			gone++
		}
	}
	if isMost(gone, u.totals.Files) && !u.request.Force {
		return &listing.Error{Name: u.request.Dir, Err: fmt.Errorf("%d of the snapshot's %d files have gone; is the disk mounted? If they should go, use --force", gone, u.totals.Files)}
	}
	return nil
}

func isMost(some, all int) bool { return 2*some > all }

// isAcceptedAsGone leaves out accepting the whole tree, which an absent disk would also pass for.
func (u *updater) isAcceptedAsGone(name string) bool {
	return !u.known.accepted[rootName] && u.known.accepted.Cover(name)
}

// lost yields the old strays that have gone, other than by a move or an exclusion.
func (u *updater) lost() iter.Seq2[int, *compare.Item] {
	return func(yield func(int, *compare.Item) bool) {
		exclude := u.Walk.Exclude.Matcher()
		for n := range u.strays.Old.Len() {
			if u.strays.Moved(n) {
				continue
			}
			if i := u.strays.Old.At(n); !exclude.Excludes(i.Name, i.Kind == manifest.Dir) && !yield(n, i) {
				return
			}
		}
	}
}
