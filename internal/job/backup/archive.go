package backup

import (
	"cmp"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/internal/archive"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/meta"
	"github.com/kdigest/kdigest/queue"
)

// A packed side is an archive. Its members come in any order, so it is read through
// before the comparison, and is then much like a snapshot.
type packed struct {
	*archive.Archive
	job      *job
	contents *archive.Sorted // nil until it has been read
	below    string          // the folder that it stands for, with a slash, if not its root
	root     *meta.Data      // that folder's
}

// openFile opens a side that is no directory.
func (a *auditor) openFile(name string) (side, error) {
	if a.Lists.Instead != nil {
		return a.openListSide(name, nil)
	}
	file, err := archive.Open(name, a.Queue.Cache)
	if err != nil {
		return nil, err
	}
	if file.Readable() {
		p := &packed{Archive: file, job: a.job}
		a.archives = append(a.archives, p)
		return p, nil
	}
	stream := file.Stream()
	if stream == nil {
		file.Close()
	}
	l, err := a.openListSide(name, stream)
	if err != nil {
		if advice := file.Advice(); advice != nil {
			err = &listing.Error{Name: name, Err: advice}
		}
	}
	return l, err
}

func (a *auditor) openListSide(name string, stream io.ReadCloser) (side, error) {
	l, err := a.openListOn(name, stream)
	if err != nil {
		return nil, err
	}
	a.lists = append(a.lists, l)
	if l.warn(); l.Damage != nil && a.totals.Damage == nil {
		a.totals.Damage = &listing.Error{Name: name, Err: l.Damage}
	}
	return l, nil
}

// readArchives gives their members the digests that the other side calls for.
func (a *auditor) readArchives(request Audit) (err error) {
	if len(a.archives) == 0 {
		return nil
	}
	if request.Resume != "" {
		return errors.New("--resume does not go with an archive, which is always read from its start")
	}
	by := a.fallback
	for _, l := range a.lists {
		by = l.Algorithms
	}
	if len(by) == 0 { // of a snapshot without files
		algorithm, err := a.algorithm()
		if by = (compare.Algorithms{algorithm}); err != nil {
			return err
		}
	}
	for _, p := range a.archives {
		if err := p.read(by, request.Shard, a.quick, a.metadata); err != nil {
			return err
		}
	}
	for _, p := range a.archives {
		if p.contents.Lazy {
			err = p.contents.Hash(a.ctx, a.untrusted(p))
		} else if len(a.lists) == 1 {
			err = a.settleGuess(a.lists[0], p)
		}
		if err != nil {
			return err
		}
		a.totals.Damage = cmp.Or(a.totals.Damage, p.contents.Damage())
	}
	return nil
}

func (p *packed) read(by compare.Algorithms, shard walk.Shard, lazy, metadata bool) error {
	exclude := p.job.Walk.Exclude.Matcher()
	contents, err := p.Read(p.job.ctx, archive.Options{
		Queue: p.job.Queue, Algorithms: by, Prefix: p.job.Lists.Prefix, Encoding: p.job.Lists.Encoding, Metadata: metadata, Lazy: lazy,
		Wanted: func(name string) bool {
			name, inside := strings.CutPrefix(name, p.below)
			return inside && shard.Has(name) && !exclude.Excludes(name, false) && !walk.IsLeftOut(name, false)
		},
	})
	if err != nil {
		return err
	}
	if p.contents, err = contents.Sorted(); err != nil {
		contents.Close()
		return err
	}
	if p.root = contents.Root; p.below == "" {
		return nil
	}
	for i := range p.contents.Items(func(i *compare.Item) bool { return i.Kind == manifest.Dir && i.Name+"/" == p.below }) {
		p.root = i.Meta
		return nil
	}
	return cmp.Or(contents.Damage(), noFolder(strings.TrimSuffix(p.below, "/")))
}

// untrusted yields the members that a quick audit will have to compare by content: those
// that look changed, and those of a size that a moved file or known damage has.
func (a *auditor) untrusted(p *packed) iter.Seq[*compare.Item] {
	other := a.old
	if other == side(p) {
		other = a.new
	}
	return func(yield func(*compare.Item) bool) {
		var lone compare.Store
		defer lone.Close()
		var unmatched sizes // of the other side's files
		for pair := range compare.Merge(other.items(), p.items()) {
			theirs, own := pair.Old, pair.New
			if theirs.IsFile() {
				other.measure(theirs)
			}
			if other == a.new {
				pair.Old, pair.New = own, theirs
			}
			bothFiles := theirs.IsFile() && own.IsFile()
			if bothFiles && compare.LooksUnchanged(pair) {
				continue
			}
			if theirs.IsFile() {
				unmatched = append(unmatched, theirs.Size)
			}
			if bothFiles && !yield(own) {
				return
			}
			if !bothFiles && own.IsFile() {
				a.must(lone.Add(own))
			}
		}
		wanted := unmatched.with(a.known.badSizes())
		for i := range lone.Items() {
			if wanted.mayHave(i.Size) && !yield(i) {
				return
			}
		}
	}
}

// withUnreached stands an unreadable item in for one that a damaged archive seems to lack.
func (a *auditor) withUnreached(p compare.Pair) compare.Pair {
	standIn := func(s side, own, other *compare.Item) *compare.Item {
		if side, is := s.(*packed); own == nil && is && side.contents.Partial() {
			return &compare.Item{Entry: manifest.Entry{Name: other.Name, Kind: other.Kind}, Err: archive.ErrUnreached}
		}
		return own
	}
	return compare.Pair{Old: standIn(a.old, p.Old, p.New), New: standIn(a.new, p.New, p.Old)}
}

// skipNestedFolders leaves out the middle of each chain of folders that only one side has:
// a/b and a/b/c, of a/b/c/file. Nothing is said of them, and as one name in an archive
// implies them all, keeping them would take memory by the square of its depth.
func (a *auditor) skipNestedFolders(pairs iter.Seq[compare.Pair]) iter.Seq[compare.Pair] {
	if len(a.archives) == 0 {
		return pairs
	}
	return func(yield func(compare.Pair) bool) {
		var folder *compare.Item // the last item, if it is such a folder
		var held *compare.Pair   // its pair, if the one before was its parent's
		for p := range pairs {
			i, lone := p.Either(), p.Old == nil || p.New == nil
			inFolder := lone && folder != nil && compare.Parent(i.Name) == folder.Name && !i.Unwatched()
			if held != nil && !inFolder && !yield(*held) {
				return
			}
			folder, held = nil, nil
			if lone && i.Kind == manifest.Dir && i.Err == nil {
				folder = i
			}
			if folder != nil && inFolder {
				held = &compare.Pair{Old: p.Old, New: p.New}
			} else if !yield(p) {
				return
			}
		}
		if held != nil {
			yield(*held)
		}
	}
}

// settleGuess reads an archive again by the other algorithms of a length, if no member
// bears out a list's first guess.
func (a *auditor) settleGuess(l *list, p *packed) error {
	if !l.Guessed || a.learn(l, p) {
		return nil
	}
	by, inDoubt := slices.Clone(l.Algorithms), false
	for pair := range compare.Merge(l.items(), p.items()) {
		if pair.Old != nil && pair.Old.Guessed && pair.New != nil && pair.New.Digests != nil {
			by, inDoubt = by.With(l.guess.Rivals(pair.Old.Algorithms[0])...), true
			break
		}
	}
	if !inDoubt || len(by) == len(l.Algorithms) {
		return nil
	}
	again, err := p.contents.Rehash(a.ctx, by)
	if again {
		a.learn(l, p)
	} else {
		a.Warn(l.Name, "no digest fits, and a stream cannot be read again by other algorithms; if the list's is not "+l.Algorithms.String()+", give it with -a")
	}
	return err
}

func (p *packed) items() iter.Seq[*compare.Item] {
	return func(yield func(*compare.Item) bool) {
		exclude := p.job.Walk.Exclude.Matcher()
		p.contents.Items(func(i *compare.Item) (inside bool) {
			i.Name, inside = strings.CutPrefix(i.Name, p.below)
			isDir := i.Kind == manifest.Dir
			return inside && !exclude.Excludes(i.Name, isDir) && !walk.IsLeftOut(i.Name, isDir)
		})(yield)
	}
}

func (p *packed) close() {
	if p.Close(); p.contents != nil {
		p.contents.Close()
	}
}

func (*packed) plain() bool                                         { return false }
func (p *packed) recorded() compare.Algorithms                      { return p.contents.Algorithms }
func (p *packed) rootMeta() *meta.Data                              { return p.root }
func (*packed) measure(*compare.Item)                               {}
func (*packed) request(*compare.Item, compare.Algorithms) queue.Job { return queue.Job{} }
func (*packed) receive(*compare.Item, *queue.Result)                {}
func (*packed) own(*compare.Item) bool                              { return false }
func (p *packed) identity() string                                  { return p.Name }
