package backup

import (
	"cmp"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/internal/archive"
	"github.com/kdigest/kdigest/internal/audit"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/meta"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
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
		if by = (audit.Algorithms{algorithm}); err != nil {
			return err
		}
	}
	for _, p := range a.archives {
		if err := p.read(by, request.Shard, a.quick); err != nil {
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

func (p *packed) read(by audit.Algorithms, shard walk.Shard, lazy bool) error {
	exclude := p.job.Walk.Exclude.Matcher()
	contents, err := p.Read(p.job.ctx, archive.Options{
		Queue: p.job.Queue, Algorithms: by, Prefix: p.job.Lists.Prefix, Encoding: p.job.Lists.Encoding, Metadata: true, Lazy: lazy,
		Wanted: func(name string) bool {
			name, inside := strings.CutPrefix(name, p.below)
			return inside && shard.Has(name) && !exclude.Excludes(name, false)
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
	for i := range p.contents.Items(func(i *audit.Item) bool { return i.Kind == manifest.Dir && i.Name+"/" == p.below }) {
		p.root = i.Meta
		return nil
	}
	return cmp.Or(contents.Damage(), noFolder(strings.TrimSuffix(p.below, "/")))
}

// untrusted yields the members that a quick audit will have to compare by content.
func (a *auditor) untrusted(p *packed) iter.Seq[*audit.Item] {
	return func(yield func(*audit.Item) bool) {
		for pair := range audit.Merge(a.old.items(), a.new.items()) {
			own := pair.New
			if a.old == side(p) {
				own = pair.Old
			}
			if pair.Old.IsFile() && pair.New.IsFile() {
				a.old.measure(pair.Old)
				if a.new.measure(pair.New); audit.LooksUnchanged(pair) {
					continue
				}
			}
			if own != nil && !yield(own) {
				return
			}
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
	for pair := range audit.Merge(l.items(), p.items()) {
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

func (p *packed) items() iter.Seq[*audit.Item] {
	return func(yield func(*audit.Item) bool) {
		exclude := p.job.Walk.Exclude.Matcher()
		p.contents.Items(func(i *audit.Item) (inside bool) {
			i.Name, inside = strings.CutPrefix(i.Name, p.below)
			return inside && !exclude.Excludes(i.Name, i.Kind == manifest.Dir)
		})(yield)
	}
}

func (p *packed) close() {
	if p.Close(); p.contents != nil {
		p.contents.Close()
	}
}

func (*packed) plain() bool                                     { return false }
func (p *packed) recorded() audit.Algorithms                    { return p.contents.Algorithms }
func (p *packed) rootMeta() *meta.Data                          { return p.root }
func (*packed) measure(*audit.Item)                             {}
func (*packed) request(*audit.Item, audit.Algorithms) queue.Job { return queue.Job{} }
func (*packed) receive(*audit.Item, *queue.Result)              {}
func (*packed) own(*audit.Item) bool                            { return false }
func (p *packed) identity() string                              { return p.Name }
