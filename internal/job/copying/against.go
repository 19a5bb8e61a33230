package copying

import (
	"cmp"
	"errors"
	"iter"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/listing/ascmhl"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// This file holds the source against --against's list, and the ASC MHL histories in it.

// expectations are what one list says.
type expectations struct {
	list   *listing.Sorted
	prefix string // the folder that its names lead from, with a slash; "" for the root
	// respelt has the entries whose files have other names, by those; taken, their own.
	respelt map[string]*compare.Item
	taken   map[string]bool

	mu    sync.Mutex
	guess *listing.Guess
}

// listed is a list's entry for a file.
type listed struct {
	*compare.Item
	in *expectations
}

var errComposite = errors.New("it has digests that are not of whole files, such as S3's; verify the copy with kdigest check")

func (j *Job) openAgainst() (_ *expectations, err error) {
	name := j.Against
	if walk.IsDir(name + "/" + ascmhl.FolderName) {
		name += "/" + ascmhl.FolderName
	}
	dir := new(listing.Disk).Dir(j.source.prefix)
	x := &expectations{guess: listing.NewGuess(name, j.Lists), respelt: map[string]*compare.Item{}, taken: map[string]bool{}}
	if x.list, err = listing.OpenSorted(name, j.Lists.In(dir)); err != nil {
		return nil, err
	}
	if x.list.Damage != nil {
		err = &listing.Error{Name: name, Err: x.list.Damage}
	} else if !x.list.Snapshot {
		err = j.resolve(x, dir)
	}
	if err != nil {
		x.list.Close()
		return nil, err
	}
	for _, warning := range x.list.Warnings {
		j.Warn(name, warning)
	}
	return x, nil
}

func isOfParts(c *manifest.Claim) bool {
	return c.Composite() && !c.SizeOnly || c != nil && c.Parts == manifest.AnyParts
}

// resolve finds the files that a plain list does not name literally.
func (j *Job) resolve(x *expectations, dir listing.Dir) (err error) {
	resolver := x.list.Resolver(dir, false)
	for i := range x.list.Items(func(failure error) { err = failure }) {
		if isOfParts(i.Claim) || x.list.Pieces {
			return &listing.Error{Name: x.list.Name, Err: errComposite}
		}
		var r listing.Resolution
		switch relative, inside := dir.Holds(i.Name); {
		case !i.IsFile():
		case !inside:
			r = resolver.Outside(&i.Entry)
		case !dir.Has(relative):
			r = resolver.Resolve(&i.Entry)
		case relative != i.Name:
			r = listing.Resolution{Name: relative, Found: true}
		}
		if r.Found && !r.Packed {
			x.respelt[path.Clean(r.Name)], x.taken[i.Name] = i, true
		}
		for _, note := range r.Notes {
			j.Warn(note.List, note.String())
		}
	}
	return err
}

// A cursor goes through a list beside the walk.
type cursor struct {
	*expectations
	head *compare.Item // nil at the end
	next func() (*compare.Item, bool)
	stop func()
}

func (c *cursor) advance() {
	if c.head, _ = c.next(); c.head != nil && c.prefix != "" {
		prefixed := *c.head
		prefixed.Name = c.prefix + prefixed.Name
		c.head = &prefixed
	}
}

// lists are those that one pass consults.
type lists struct {
	*pass
	against, history *cursor // or nil
	missing          func(*compare.Item)
	exclude          *walk.Matcher
	unreadable       compare.Places
	err              error
}

func (p *pass) newLists(missing func(*compare.Item)) *lists {
	l := &lists{pass: p, missing: missing, exclude: p.Exclude.Below(p.Source).Matcher(), unreadable: compare.Places{}}
	if p.against != nil {
		l.against = l.newCursor(p.against)
	}
	if p.source.only == "" {
		l.findHistory("")
	}
	return l
}

func (l *lists) newCursor(x *expectations) *cursor {
	c := &cursor{expectations: x}
	c.next, c.stop = iter.Pull(x.list.Items(func(err error) { l.err = cmp.Or(l.err, err) }))
	c.advance()
	return c
}

// findHistory opens that of a folder, which has those that are nested in it too. Damage to it
// is no reason not to copy.
func (l *lists) findHistory(prefix string) {
	name := l.source.path(prefix + ascmhl.FolderName)
	if !walk.Is(walk.Mounted{}, name, walk.Dir) || !walk.Exists(name+"/"+ascmhl.ChainName) {
		return
	}
	list, err := listing.OpenSorted(name, listing.Options{Options: manifest.Options{Prepare: l.Lists.Prepare}})
	if errors.Is(err, manifest.ErrEmpty) {
		return
	} else if err == nil {
		l.history = l.newCursor(&expectations{list: list, prefix: prefix, guess: listing.NewGuess(name, l.Lists)})
		if list.Damage != nil {
			err = &listing.Error{Name: name, Err: list.Damage}
		}
	}
	l.locked(func() { l.totals.Damage = cmp.Or(l.totals.Damage, err) })
}

// consult takes the walk's next entry.
func (l *lists) consult(e *entry) {
	if l.history != nil && !strings.HasPrefix(e.Name, l.history.prefix) {
		l.closeHistory()
	}
	for _, c := range [...]*cursor{l.against, l.history} {
		if c != nil {
			l.moveTo(c, e)
		}
	}
	switch {
	case e.Kind != manifest.Dir:
	case e.Err != nil:
		l.unreadable[cmp.Or(e.Name, ".")] = true
	case l.history == nil:
		l.findHistory(e.Name + "/")
	}
}

func (l *lists) moveTo(c *cursor, e *entry) {
	for ; c.head != nil && compare.Compare(c.head, &e.Item) < 0; c.advance() {
		l.passOver(c)
	}
	found := c.respelt[e.Name]
	if c.head != nil && compare.Compare(c.head, &e.Item) == 0 {
		found = c.head
		c.advance()
	}
	if found.IsFile() && e.IsFile() {
		own := *found
		c.guess.Apply(&own)
		e.listed = append(e.listed, listed{&own, c.expectations})
	}
}

// passOver takes an entry that the walk has not met.
func (l *lists) passOver(c *cursor) {
	i := c.head
	optional := i.Claim != nil && i.Claim.Optional
	notAskedFor := l.source.only != "" || l.exclude.Excludes(i.Name, false)
	if i.IsFile() && !c.taken[i.Name] && !optional && !notAskedFor && !l.unreadable.Cover(i.Name) && l.ctx.Err() == nil {
		l.missing(i)
	}
}

func (l *lists) finish(c *cursor) {
	for ; c.head != nil; c.advance() {
		l.passOver(c)
	}
	c.stop()
}

func (l *lists) closeHistory() {
	l.finish(l.history)
	l.history.list.Close()
	l.history = nil
}

func (l *lists) close() error {
	if l.history != nil {
		l.closeHistory()
	}
	if l.against != nil {
		l.finish(l.against)
	}
	return l.err
}

// algorithmsFor returns all that a file is to be hashed by.
func (j *Job) algorithmsFor(e *entry) compare.Algorithms {
	by := j.by
	for _, l := range e.listed {
		by = by.With(l.Algorithms...)
	}
	return by
}

func (j *Job) isAsListed(e *entry) bool {
	return !slices.ContainsFunc(e.listed, func(l listed) bool { return !j.matches(l, e.reading) })
}

func (j *Job) matches(l listed, reading compare.Item) bool {
	if l.Claim != nil && l.Claim.SizeOnly {
		return l.Fits(reading.Size)
	}
	if l.Guessed {
		j.reviewGuess(l, &reading)
	}
	digests, _ := reading.DigestsBy(l.Algorithms)
	return l.Matches(reading.Size, digests)
}

// reviewGuess is for an entry whose algorithm only the length of its digest has told. If that
// was wrong, the first few files are read again.
func (j *Job) reviewGuess(l listed, reading *compare.Item) {
	job, options := queue.Job{Path: j.source.path(reading.Name), Accept: queue.RegularFile}, j.Queue
	options.Stats = nil
	l.in.mu.Lock()
	again, notes := l.in.guess.Review(j.ctx, l.Item, reading, job, options)
	l.in.mu.Unlock()
	for _, note := range notes {
		j.warn(note.List, note.String())
	}
	if again.Algorithms == nil {
		return
	}
	again.Algorithms = compare.Algorithms(again.Algorithms).With(j.Algorithm)
	r := j.hashOne(again, options)
	second := compare.Item{Entry: manifest.Entry{Algorithms: r.Algorithms, Digests: r.Digests, Size: r.Size}}
	if same, _ := compare.SameContent(reading, &second); r.Err == nil && same {
		reading.Algorithms, reading.Digests = r.Algorithms, r.Digests
	}
}
