package compare

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"math"
	"os"
	"path"
	"slices"
	"sort"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/manifest"
	"golang.org/x/sys/unix"
)

// A Store holds many items in little memory: packed, with a folder's name once for
// a run of its files, and outside the Go heap, which the collector lets grow to three
// times what it holds. The zero Store is empty. Close it.
type Store struct {
	chunks     [][]byte
	places     []place
	dir        string // the last item's
	dirAt      place
	algorithms []*digest.Algorithm
	errs       []error
	rounded    []manifest.Entry // those with a rounded size, a composite digest or an optional file, which only a copy keeps
	scratch    []byte
	last       Item // the name and kind of the one that was added last
	disordered bool // one has sorted before that
}

// A place is a chunk's number, counting from 1, above an offset into it.
type place uint64

const (
	offsetBits       = 24
	chunkSize        = 4 << 20
	removed    place = 0
)

// A record is its flags, the place of its folder's name, and the rest of its name;
// then the other fields, in the order of Add.
const (
	kindMask = 3
	special  = 1 << 2
	guessed  = 1 << 3
	hasTime  = 1 << 4
	hasErr   = 1 << 5
	rounded  = 1 << 6
	hasMeta  = 1 << 7
)

// Add appends a copy of an item.
func (s *Store) Add(i *Item) error {
	s.disordered = s.disordered || len(s.places) > 0 && Compare(&s.last, i) > 0
	s.last.Name, s.last.Kind = i.Name, i.Kind
	dir, base := path.Split(i.Name)
	if dir != s.dir || s.dirAt == removed {
		at, err := s.put(appendText(s.scratch[:0], dir))
		if err != nil {
			return err
		}
		s.dir, s.dirAt = dir, at
	}
	flags := byte(i.Kind) | flagIf(i.Special, special) | flagIf(i.Guessed, guessed) | flagIf(!i.ModTime.IsZero(), hasTime) | flagIf(i.Err != nil, hasErr) |
		flagIf(i.Size < 0 && !i.Fits(math.MaxInt64/2) || i.Claim.Composite() || i.Claim != nil && i.Claim.Optional, rounded) | flagIf(i.Meta != nil, hasMeta)
	b := appendText(binary.AppendUvarint(append(s.scratch[:0], flags), uint64(s.dirAt)), base)
	if flags&rounded != 0 {
		b, s.rounded = binary.AppendUvarint(b, uint64(len(s.rounded))), append(s.rounded, i.Entry)
	}
	b = appendText(binary.AppendUvarint(binary.AppendUvarint(b, uint64(i.Size+1)), uint64(i.Line)), i.Target)
	if flags&hasTime != 0 {
		b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(i.ModTime.Unix())), uint64(i.ModTime.Nanosecond()))
	}
	if flags&hasErr != 0 {
		b, s.errs = binary.AppendUvarint(b, uint64(len(s.errs))), append(s.errs, i.Err)
	}
	b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(i.Version)), uint64(len(i.Digests)))
	for n, sum := range i.Digests {
		b = append(binary.AppendUvarint(binary.AppendUvarint(b, s.number(i.Algorithms[n])), uint64(len(sum))), sum...)
	}
	if flags&hasMeta != 0 {
		failure := 0
		if i.Meta.Err != nil {
			s.errs = append(s.errs, i.Meta.Err)
			failure = len(s.errs)
		}
		b = packMeta(binary.AppendUvarint(b, uint64(failure)), i.Meta)
	}
	s.scratch = b
	at, err := s.put(b)
	if err == nil {
		s.places = append(s.places, at)
	}
	return err
}

func flagIf(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}

func appendText(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func (s *Store) number(a *digest.Algorithm) uint64 {
	n := slices.IndexFunc(s.algorithms, func(b *digest.Algorithm) bool { return a.Name() == b.Name() })
	if n < 0 {
		n, s.algorithms = len(s.algorithms), append(s.algorithms, a)
	}
	return uint64(n)
}

func (s *Store) put(record []byte) (place, error) {
	if n := len(s.chunks); n == 0 || len(s.chunks[n-1])+len(record) > chunkSize {
		chunk, err := unix.Mmap(-1, 0, max(chunkSize, len(record)), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
		if err != nil {
			return removed, os.NewSyscallError("holding the entries in memory", err)
		}
		if n > 0 { // a page fault costs more than the records that fill the page
			unix.Madvise(chunk, unix.MADV_HUGEPAGE)
		}
		s.chunks = append(s.chunks, chunk[:0])
	}
	last := &s.chunks[len(s.chunks)-1]
	at := place(len(s.chunks))<<offsetBits | place(len(*last))
	*last = append(*last, record...)
	return at, nil
}

// A cursor reads the fields of a record.
type cursor struct {
	record []byte
	at     int
}

func (s *Store) cursor(at place) cursor {
	return cursor{s.chunks[at>>offsetBits-1], int(at & (1<<offsetBits - 1))}
}

func (c *cursor) number() (n uint64) {
	for shift := 0; ; shift += 7 {
		b := c.record[c.at]
		c.at++
		if n |= uint64(b&0x7f) << (shift & 63); b < 0x80 {
			return n
		}
	}
}

func (c *cursor) bytes() []byte {
	n := int(c.number())
	c.at += n
	return c.record[c.at-n : c.at]
}

// head reads a record as far as its name.
func (s *Store) head(at place) (flags byte, dir, base []byte, rest cursor) {
	rest = s.cursor(at)
	flags = rest.record[rest.at]
	rest.at++
	folder := s.cursor(place(rest.number()))
	dir, base = folder.bytes(), rest.bytes()
	return flags, dir, base, rest
}

// Len returns how many items have been added, removed ones too.
func (s *Store) Len() int { return len(s.places) }

// At returns a copy of an item, or nil if it has been removed.
func (s *Store) At(n int) *Item {
	if s.places[n] == removed {
		return nil
	}
	i := spareItems.Get().(*Item)
	s.unpack(n, i, true)
	return i
}

// View is At, of an item that is there, with less allocation: it overwrites i and its list of
// digests, which are the Store's own memory.
func (s *Store) View(n int, i *Item) { s.unpack(n, i, false) }

func (s *Store) unpack(n int, i *Item, copyDigests bool) {
	flags, dir, base, c := s.head(s.places[n])
	digests := i.Digests[:0]
	if *i = (Item{Special: flags&special != 0}); flags&rounded != 0 {
		i.Entry = s.rounded[c.number()]
	}
	i.Algorithms, i.Digests = nil, digests
	i.Name, i.Kind, i.Guessed = string(dir)+string(base), manifest.Kind(flags&kindMask), flags&guessed != 0
	i.Size, i.Line, i.Target = int64(c.number())-1, int(c.number()), string(c.bytes())
	if flags&hasTime != 0 {
		i.ModTime = time.Unix(int64(c.number()), int64(c.number()))
	}
	if flags&hasErr != 0 {
		i.Err = s.errs[c.number()]
	}
	i.Version = Version(c.number())
	count := c.number()
	var room []byte // for the first digest
	if copyDigests && count > 0 {
		both := new(struct {
			list [1][]byte
			sum  [32]byte
		})
		i.Digests, room = both.list[:0], both.sum[:0]
	}
	for range count {
		if a := c.number(); i.Algorithms == nil {
			i.Algorithms = s.algorithms[a : a+1 : a+1]
		} else {
			i.Algorithms = append(i.Algorithms, s.algorithms[a])
		}
		sum := c.bytes()
		if copyDigests {
			sum, room = slices.Clip(append(room, sum...)), nil
		}
		i.Digests = append(i.Digests, sum)
	}
	if flags&hasMeta != 0 {
		failure := c.number()
		if i.Meta = unpackMeta(c.record[c.at:]); failure > 0 {
			i.Meta.Err = s.errs[failure-1]
		}
	}
}

// Names yields each item's number, name and kind, at a fraction of the cost of [Store.All].
func (s *Store) Names(yield func(n int, name Name) bool) {
	for n, at := range s.places {
		if at == removed {
			continue
		}
		flags, dir, base, _ := s.head(at)
		if !yield(n, Name{string(dir) + string(base), manifest.Kind(flags & kindMask)}) {
			return
		}
	}
}

// A Name is an item's, with its kind.
type Name struct {
	Text string
	Kind manifest.Kind
}

// IsCalled reports whether an item is there, and has that name.
func (s *Store) IsCalled(n int, name string) bool {
	if s.places[n] == removed {
		return false
	}
	_, dir, base, _ := s.head(s.places[n])
	return len(name) == len(dir)+len(base) && name[:len(dir)] == string(dir) && name[len(dir):] == string(base)
}

// Remove takes an item out. The others keep their numbers.
func (s *Store) Remove(n int) { s.places[n] = removed }

// All yields the items with their numbers.
func (s *Store) All() iter.Seq2[int, *Item] {
	return func(yield func(int, *Item) bool) {
		for n := range s.places {
			if i := s.At(n); i != nil && !yield(n, i) {
				return
			}
		}
	}
}

// Items is All without the numbers.
func (s *Store) Items() iter.Seq[*Item] {
	return func(yield func(*Item) bool) {
		for _, i := range s.All() {
			if !yield(i) {
				return
			}
		}
	}
}

// Unusual yields the directories, the links and what could not be read, and is quick to pass the rest.
func (s *Store) Unusual(yield func(*Item) bool) {
	for n, at := range s.places {
		if at == removed {
			continue
		}
		if flags, _, _, _ := s.head(at); flags&(kindMask|hasErr) != 0 && !yield(s.At(n)) {
			return
		}
	}
}

// appendName appends an item's name, and returns its kind too.
func (s *Store) appendName(b []byte, at place) ([]byte, manifest.Kind) {
	flags, dir, base, _ := s.head(at)
	return append(append(b, dir...), base...), manifest.Kind(flags & kindMask)
}

// appendKey appends what an item sorts by.
func (s *Store) appendKey(b []byte, at place) []byte {
	b, kind := s.appendName(b, at)
	if kind == manifest.Dir {
		b = append(b, '/')
	}
	return b
}

// Sort puts the items in the order of [Compare], and equal ones as they came.
func (s *Store) Sort() {
	var x, y []byte
	s.places = slices.DeleteFunc(s.places, func(at place) bool { return at == removed })
	if !s.disordered {
		return
	}
	slices.SortFunc(s.places, func(a, b place) int {
		x, y = s.appendKey(x[:0], a), s.appendKey(y[:0], b)
		return cmp.Or(bytes.Compare(x, y), cmp.Compare(a, b))
	})
}

// Search returns the number of the item with a name, unless that is a directory, or else -1.
// The Store is sorted, and nothing has been removed since. It tries a likely number first.
func (s *Store) Search(name string, likely int) int {
	n := likely
	if n >= s.Len() || !s.IsCalled(n, name) {
		key := make([]byte, 0, 256)
		n = sort.Search(s.Len(), func(n int) bool { return string(s.appendKey(key, s.places[n])) >= name })
		if n == s.Len() || !s.IsCalled(n, name) {
			return -1
		}
	}
	if flags, _, _, _ := s.head(s.places[n]); manifest.Kind(flags&kindMask) == manifest.Dir {
		return -1
	}
	return n
}

// Close frees the memory, and leaves the Store empty.
func (s *Store) Close() {
	for _, chunk := range s.chunks {
		unix.Munmap(chunk[:cap(chunk)])
	}
	*s = Store{}
}
