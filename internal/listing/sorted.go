package listing

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"path"
	"slices"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/meta"
)

// A Sorted is a list whose entries come in the order of a walk, one for each name.
type Sorted struct {
	*List
	Snapshot   bool
	Root       *meta.Data // of a snapshot that has metadata; otherwise nil
	Algorithms compare.Algorithms
	Guessed    bool // some of them from a digest's length
	Signed     bool
	Pieces     bool // some names are hashdeep's for pieces of files
	Skipped    int  // lines of prose
	Warnings   []string
	// Damage is why the entries are not all that the list should have, or nil.
	Damage error

	held *compare.Store // nil if the list is in order itself
}

// OpenSorted opens a list and reads it through. It fails if it finds no entry.
func OpenSorted(name string, options Options) (*Sorted, error) {
	l, err := Open(name, options)
	if err != nil {
		return nil, err
	}
	return l.sorted()
}

// OpenSortedStream is [OpenSorted] for a stream that is open already, which it takes over.
func OpenSortedStream(name string, stream io.ReadCloser, options Options) (*Sorted, error) {
	options.Name = name
	return (&List{Name: name, options: options, spool: newSpool(stream)}).sorted()
}

func (l *List) sorted() (_ *Sorted, err error) {
	if l.spool != nil {
		l.spool.keepAll()
	}
	s := &Sorted{List: l}
	if !s.skimSnapshot() {
		err = s.survey()
	}
	if err != nil {
		s.Close()
		return nil, &Error{l.Name, err}
	}
	return s, nil
}

// skimSnapshot saves parsing an intact snapshot twice.
func (s *Sorted) skimSnapshot() bool {
	content, err := s.Content()
	if err != nil {
		return false
	}
	defer content.Close()
	if !manifest.IntactSnapshot(content) {
		return false
	}
	r := s.Read()
	for range r.All() {
		break
	}
	if s.Snapshot = r.IsSnapshot(); s.Snapshot {
		s.Algorithms, s.Root = compare.Algorithms{r.reader.Snapshot()}, r.reader.Root()
	}
	return s.Snapshot
}

func (s *Sorted) survey() error {
	r, inOrder := s.Read(), true
	var last *compare.Item
	for i := range items(r, &s.Skipped) {
		inOrder, last = inOrder && (last == nil || compare.Compare(last, i) <= 0), i
		s.Algorithms, s.Guessed = s.Algorithms.With(i.Algorithms...), s.Guessed || i.Guessed
	}
	s.Snapshot, s.Signed, s.Warnings, s.Damage = r.IsSnapshot(), r.Signed(), r.Warnings(), wholeness(r)
	if s.Snapshot {
		s.Root = r.reader.Root()
	}
	s.Pieces = r.reader != nil && r.reader.Piecewise()
	if last == nil {
		return s.Damage
	}
	if inOrder {
		return nil
	}
	s.held, r = new(compare.Store), s.Read()
	for i := range items(r, new(int)) {
		if err := s.held.Add(i); err != nil {
			return err
		}
	}
	s.Damage = cmp.Or(s.Damage, wholeness(r))
	s.held.Sort()
	return nil
}

// wholeness is the reading's error, but a snapshot may be of a tree without files.
func wholeness(r *Reading) error {
	if err := r.Err(); !errors.Is(err, manifest.ErrEmpty) || !r.IsSnapshot() {
		return err
	}
	return nil
}

func items(r *Reading, skipped *int) iter.Seq[*compare.Item] {
	return func(yield func(*compare.Item) bool) {
		for e, problem := range r.All() {
			switch {
			case problem != nil:
				if !problem.Damaged {
					*skipped++
				}
				continue
			case e.Beside:
				e.Name = path.Base(e.Name)
			case !r.IsSnapshot():
				e.Name = path.Clean(e.Name)
			}
			if !yield(compare.ItemOf(e)) {
				return
			}
		}
	}
}

// Close frees what the list holds.
func (s *Sorted) Close() {
	if s.List.Close(); s.held != nil {
		s.held.Close()
	}
}

// Items yields the entries. If it finds the list unusable, it tells fail and stops.
func (s *Sorted) Items(fail func(error)) iter.Seq[*compare.Item] {
	return func(yield func(*compare.Item) bool) {
		r := s.Read()
		source := items(r, new(int))
		if s.held != nil {
			source = s.held.Items()
		}
		var pending *compare.Item
		for i := range source {
			switch {
			case pending == nil:
			case compare.Compare(pending, i) < 0:
				if !yield(pending) {
					return
				}
			default:
				// A damaged name may have become another's.
				if err := join(i, pending); err != nil && s.Damage == nil {
					fail(&Error{s.Name, err})
					return
				}
			}
			pending = i
		}
		if s.held == nil && s.Damage == nil && wholeness(r) != nil {
			fail(&Error{s.Name, r.Err()})
		} else if pending != nil {
			yield(pending)
		}
	}
}

// join adds to an item what an earlier line said of the same name.
func join(i, earlier *compare.Item) error {
	if compare.Compare(earlier, i) > 0 {
		return fmt.Errorf("line %d is out of order", i.Line)
	}
	if same, comparable := compare.SameContent(i, earlier); comparable && !same || !compare.SizesAgree(i, earlier) || i.Kind != earlier.Kind {
		return fmt.Errorf("lines %d and %d give %q different digests", earlier.Line, i.Line, i.Name)
	}
	for n, a := range earlier.Algorithms {
		if !compare.Algorithms(i.Algorithms).Has(a) {
			i.Algorithms, i.Digests = append(slices.Clip(i.Algorithms), a), append(slices.Clip(i.Digests), earlier.Digests[n])
		}
	}
	i.Size = max(i.Size, earlier.Size)
	return nil
}
