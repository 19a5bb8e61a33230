package backup

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/audit"
	"github.com/kdigest/kdigest/manifest"
)

// A list is a checksum list or a snapshot that has been found whole.
type list struct {
	*job
	name       string
	file       *os.File
	info       os.FileInfo
	rename     func(string) string // for a plain list's names
	snapshot   bool
	algorithms []*digest.Algorithm
	loaded     []*audit.Item // nil if the file is in order, and can be read again
}

// A ListError is a list that cannot be used.
type ListError struct {
	Name string
	Err  error
}

func (e *ListError) Error() string { return e.Name + ": " + e.Err.Error() }
func (e *ListError) Unwrap() error { return e.Err }

// openList reads a list through once, so that a damaged one is refused before any
// work is done.
func (j *job) openList(name string, file *os.File, rename func(string) string) (*list, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	l := &list{job: j, name: name, file: file, info: info, rename: rename}
	if l.rereadable() && manifest.IntactSnapshot(l.content()) {
		r := l.reader()
		for range r.All() {
			break
		}
		if r.Snapshot() != nil {
			l.snapshot, l.algorithms = true, []*digest.Algorithm{r.Snapshot()}
			return l, nil
		}
	}
	sorted, err := l.survey()
	if err == nil && !sorted && l.rereadable() {
		l.loaded = slices.Collect(l.parse(l.reader(), nil))
	}
	if err != nil {
		return nil, &ListError{name, err}
	}
	slices.SortStableFunc(l.loaded, audit.Compare)
	return l, nil
}

func (l *list) rereadable() bool { return l.info.Mode().IsRegular() && l.file != os.Stdin }

func (l *list) content() io.Reader {
	if l.rereadable() {
		return io.NewSectionReader(l.file, 0, math.MaxInt64)
	}
	return l.file
}

func (l *list) reader() *manifest.Reader {
	options := l.Lists
	options.Name = l.name
	return manifest.NewReader(l.content(), options)
}

// survey finds the algorithms, and keeps the items if it cannot read them again.
func (l *list) survey() (sorted bool, err error) {
	r, skipped := l.reader(), 0
	var last *audit.Item
	sorted = true
	for i := range l.parse(r, &skipped) {
		sorted, last = sorted && (last == nil || audit.Compare(last, i) <= 0), i
		l.algorithms = union(l.algorithms, i.Algorithms)
		if !l.rereadable() {
			l.loaded = append(l.loaded, i)
		}
	}
	l.snapshot = r.Snapshot() != nil
	if err := wholeness(r); err != nil {
		return false, err
	}
	if skipped > 0 {
		l.Warn(l.name, fmt.Sprintf("lines skipped, as they are not checksums: %d", skipped))
	}
	if r.Signed() {
		l.Warn(l.name, "the signature was not checked")
	}
	return sorted, nil
}

// wholeness is the reader's error, but a snapshot may be of a tree without files.
func wholeness(r *manifest.Reader) error {
	if err := r.Err(); !errors.Is(err, manifest.ErrEmpty) || r.Snapshot() == nil {
		return err
	}
	return nil
}

// parse yields the entries up to the first damaged line.
func (l *list) parse(r *manifest.Reader, skipped *int) iter.Seq[*audit.Item] {
	return func(yield func(*audit.Item) bool) {
		for e, problem := range r.All() {
			switch {
			case problem != nil && problem.Damaged:
				return
			case problem != nil:
				if skipped != nil {
					*skipped++
				}
				continue
			case e.Beside:
				e.Name = path.Base(e.Name)
			case r.Snapshot() == nil:
				e.Name = l.rename(e.Name)
			}
			if !yield(&audit.Item{Entry: e}) {
				return
			}
		}
	}
}

// items yields the entries in order, with one item for each name.
func (l *list) items() iter.Seq[*audit.Item] {
	return func(yield func(*audit.Item) bool) {
		source, whole := slices.Values(l.loaded), func() error { return nil }
		if l.loaded == nil && l.rereadable() {
			r := l.reader()
			source, whole = l.parse(r, nil), func() error { return wholeness(r) }
		}
		var held *audit.Item
		var err error
		for i := range source {
			if held != nil {
				order := audit.Compare(held, i)
				if order < 0 && !yield(held) {
					return
				}
				if order >= 0 {
					if err = join(i, held, order); err != nil {
						break
					}
				}
			}
			held = i
		}
		if err == nil {
			err = whole()
		}
		if err != nil {
			l.fail(&ListError{l.name, err})
		} else if held != nil {
			yield(held)
		}
	}
}

// join adds to an item what an earlier line said of the same name.
func join(i, earlier *audit.Item, order int) error {
	if order > 0 {
		return fmt.Errorf("line %d is out of order", i.Line)
	}
	if same, comparable := audit.SameContent(i, earlier); comparable && !same || i.Kind != earlier.Kind {
		return fmt.Errorf("lines %d and %d give %q different digests", earlier.Line, i.Line, i.Name)
	}
	for n, a := range earlier.Algorithms {
		if !has(i.Algorithms, a) {
			i.Algorithms, i.Digests = append(slices.Clip(i.Algorithms), a), append(slices.Clip(i.Digests), earlier.Digests[n])
		}
	}
	i.Size = max(i.Size, earlier.Size)
	return nil
}

func has(set []*digest.Algorithm, a *digest.Algorithm) bool {
	return slices.ContainsFunc(set, func(b *digest.Algorithm) bool { return a.Name() == b.Name() })
}

func union(set, more []*digest.Algorithm) []*digest.Algorithm {
	for _, a := range more {
		if !has(set, a) {
			set = append(set, a)
		}
	}
	return set
}

func names(set []*digest.Algorithm) string {
	all := make([]string, len(set))
	for i, a := range set {
		all[i] = a.Name()
	}
	return strings.Join(all, ", ")
}
