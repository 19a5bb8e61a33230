package history

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/manifest"
)

// This file joins the generations to the snapshot, which has all that they do not mention.

// ErrNoSnapshot is why a file cannot have a history.
var ErrNoSnapshot = errors.New("it is not a snapshot; 'kdigest snapshot' writes one")

// Seal returns the digest in a snapshot's closing line, or "". It checks nothing.
func Seal(path string) string {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return ""
	}
	return sealOf(file, info.Size())
}

func sealOf(r io.ReaderAt, size int64) string {
	var digits [64]byte
	if _, err := r.ReadAt(digits[:], size-int64(len(digits))-1); err != nil {
		return ""
	}
	return string(digits[:])
}

// A Snapshot is a whole one, open for reading. Close it.
type Snapshot struct {
	Head
	list *listing.Sorted
	err  error // of the last reading
}

// OpenSnapshot needs no key, as nothing is hashed.
func OpenSnapshot(path string) (*Snapshot, error) {
	if is, err := listing.IsSnapshot(path); !is {
		return nil, cmp.Or[error](err, &listing.Error{Name: path, Err: ErrNoSnapshot})
	}
	seal := Seal(path)
	l, err := listing.OpenSorted(path, listing.Options{})
	if err != nil {
		if l, _ = listing.OpenSorted(path, listing.Options{Options: manifest.Options{Key: []byte("any key will do here")}}); l == nil {
			return nil, err
		}
	}
	if l.Damage != nil {
		l.Close()
		return nil, &listing.Error{Name: path, Err: l.Damage}
	}
	return &Snapshot{Head: Head{seal, l.Algorithms.String(), l.Root}, list: l}, nil
}

// Close frees what it holds.
func (s *Snapshot) Close() { s.list.Close() }

func (s *Snapshot) entries() iter.Seq[*compare.Item] {
	return s.list.Items(func(err error) { s.err = err })
}

// First records a snapshot of so many entries as generation 1.
func (h *History) First(head Head, entries int, at time.Time) error {
	return h.add(Generation{Time: at, Head: head, Begins: true, Counts: map[compare.Status]int{compare.Added: entries}})
}

// Adopt makes a snapshot the next generation, unless it is the last. It may have been put
// back from a backup, taken afresh, or written by a release that kept no history.
func (h *History) Adopt(path string, now time.Time, durably bool) error {
	if Seal(path) == h.Last().Seal {
		return nil
	}
	s, err := OpenSnapshot(path)
	if err != nil {
		return err
	}
	defer s.Close()
	if !durably {
		return h.Include(s, now)
	}
	g, err := h.generationOf(s, now)
	if err != nil {
		return err
	}
	return h.add(g)
}

// Include is [History.Adopt] for a snapshot that is open. It writes nothing.
func (h *History) Include(s *Snapshot, now time.Time) error {
	if s.Seal == h.Last().Seal {
		return nil
	}
	g, err := h.generationOf(s, now)
	h.Generations = append(h.Generations, g)
	return err
}

func (h *History) add(g Generation) error {
	next, err := h.Next()
	if err != nil {
		return err
	}
	next.draft.Write(g.text)
	return h.commit(next.draft, g)
}

// generationOf compares a snapshot with the last that is known of each name. For one that
// was put back, those are all the names in which it differs from the snapshot that it replaced.
func (h *History) generationOf(s *Snapshot, now time.Time) (Generation, error) {
	g := Generation{Number: h.Last().Number + 1, Time: now, Head: s.Head, Counts: map[compare.Status]int{}}
	if written := s.list.Info().ModTime(); g.Number == 1 && written.Before(now) {
		g.Time = written
	}
	g.Begins = true
	newestFirst := slices.Clone(h.Generations)
	slices.Reverse(newestFirst)
	for _, earlier := range newestFirst {
		if g.Begins = earlier.Seal != s.Seal; !g.Begins || earlier.Begins {
			break
		}
	}
	known, err := firstEntries(newestFirst, s.list.Algorithms, func(c change) string { return c.after })
	if err != nil {
		return g, err
	}
	defer known.Close()
	entries := 0
	for p := range compare.Merge(known.entries, s.entries()) {
		if p.New != nil && p.New.Kind != manifest.Dir {
			entries++
		}
		if p.Old == nil {
			continue
		}
		before := present(p.Old)
		if c := (change{name: p.Old.Name, before: entryText(before), after: entryText(p.New)}); c.before != c.after {
			c.status = statusOf(before, p.New, false)
			g.text = c.append(g.text)
			c.count(g.Counts)
		}
	}
	if g.Begins {
		g.Counts = map[compare.Status]int{compare.Added: entries}
	}
	return g, s.err
}

// versions has entries and absences by name, of which the first that was added counts.
type versions struct{ compare.Store }

// absence is the Line of an item that stands for a name without an entry.
const absence = 1

func present(i *compare.Item) *compare.Item {
	if i.Line == absence {
		return nil
	}
	return i
}

// firstEntries gathers one side of the changes in some generations.
func firstEntries(generations []Generation, by compare.Algorithms, side func(change) string) (*versions, error) {
	v, r := new(versions), new(reader)
	for n := range generations {
		for c := range r.changes(&generations[n]) {
			i := entryOf(c.name, side(c), by)
			if i == nil {
				if i = (&compare.Item{Entry: manifest.Entry{Name: c.name, Line: absence}}); c.isDir() {
					i.Kind = manifest.Dir
				}
			}
			r.err = cmp.Or(r.err, v.Add(i))
		}
	}
	if err := r.close(); err != nil {
		v.Close()
		return nil, err
	}
	v.Sort()
	return v, nil
}

func (v *versions) entries(yield func(*compare.Item) bool) {
	var last *compare.Item
	for i := range v.Items() {
		if (last == nil || compare.Compare(last, i) != 0) && !yield(i) {
			return
		}
		last = i
	}
}

// A When is a generation's number or, if that is 0, the last one before a time.
type When struct {
	Number int
	Before time.Time
}

// Find returns the number of a generation, or 0 if there is no such.
func (h *History) Find(when When) int {
	for _, g := range slices.Backward(h.Generations) {
		if g.Number == when.Number || when.Number == 0 && g.Time.Before(when.Before) {
			return g.Number
		}
	}
	return 0
}

// NoSuchGeneration is the error for a [When] that [History.Find] does not.
func (h *History) NoSuchGeneration() error {
	first := h.Generations[0]
	return &listing.Error{Name: h.snapshot, Err: fmt.Errorf("its history has no such generation: they go from %d, of %s, to %d; see 'kdigest log'",
		first.Number, first.Time.Local().Format("2006-01-02 15:04:05"), h.Last().Number)}
}

// AsOf returns the bytes that a snapshot had, which it proves by their closing line.
func AsOf(path string, when When, now time.Time) ([]byte, error) {
	s, err := OpenSnapshot(path)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	h, err := Open(path)
	if err != nil {
		return nil, err
	}
	if err := h.Include(s, now); err != nil {
		return nil, err
	}
	at, found := h.find(h.Find(when))
	if !found {
		return nil, h.NoSuchGeneration()
	}
	g := h.Generations[at]
	replaced, err := firstEntries(h.Generations[at+1:], s.list.Algorithms, func(c change) string { return c.before })
	if err != nil {
		return nil, err
	}
	defer replaced.Close()
	text := bytes.NewBuffer(make([]byte, 0, s.list.Info().Size()))
	out := listing.NewSnapshotWriter(text, s.list.Algorithms[0], g.Root)
	for p := range compare.Merge(replaced.entries, s.entries()) {
		i := p.New
		if p.Old != nil {
			i = present(p.Old)
		}
		if i != nil {
			out.Write(i.Record()) // Close repeats an error
		}
	}
	if out.Close() != nil || sealOf(bytes.NewReader(text.Bytes()), int64(text.Len())) != g.Seal {
		return nil, cmp.Or[error](s.err, &listing.Error{Name: path, Err: fmt.Errorf("generation %d cannot be put together, as a later snapshot was taken afresh or part of the history is gone; 'kdigest log' still has its changed files", g.Number)})
	}
	return text.Bytes(), nil
}
