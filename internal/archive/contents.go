package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"iter"
	"strings"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/meta"
	"github.com/kdigest/kdigest/queue"
)

// Options say how to read an archive.
type Options struct {
	Queue      queue.Options
	Algorithms compare.Algorithms
	Prefix     *listing.Prefix // to take off the names, or nil
	Encoding   string          // of a zip's names that are not UTF-8, or ""
	Metadata   bool
	// Wanted, if set, says which files matter, by their names after extraction. It is
	// called from one goroutine at a time.
	Wanted func(name string) bool
	// Lazy leaves files for [Contents.Hash]: all where the archive can be skipped through,
	// the sparse ones of a compressed file, and none of a stream.
	Lazy bool
	// Keep, if set, sees each file's name and start, and chooses those whose content
	// [Unpacked.Open] is to have. It is called from one goroutine at a time.
	Keep func(name string, head []byte) bool
}

// Contents are what extracting an archive would leave. Close them.
type Contents struct {
	Options
	// Root is the metadata of the member "./", if there is one.
	Root *meta.Data

	archive *Archive
	damage  error
	records compare.Store
	members []slot

	kept      map[int][]byte // by member; nil if it was too large
	keptBytes int64

	// latest has the last member of each name, but for the newest members. They wait in
	// recent, as a table that is filled between reads never stays in the cache.
	latest map[nameKey]uint32
	recent []nameKey
	seeds  [2]maphash.Seed
}

// A nameKey is a hash of a name, too long to collide.
type nameKey [2]uint64

// A slot is a member's place among the records. Members are numbered as they come.
type slot struct {
	record uint32
	origin uint32 // the member with its content, which is another for a hard link
	flags  uint8
}

const (
	gone     = 1 << iota // replaced, or no part of the tree
	wanted               // by the caller
	stripped             // of the prefix
	unread               // a file that could have digests, and has none
	faulty
	linked // the origin of another
)

// Read goes through the archive, which must stay open while its Contents are. Its error
// means that no member can be relied on; see also [Contents.Damage].
func (a *Archive) Read(ctx context.Context, options Options) (*Contents, error) {
	c := &Contents{Options: options, archive: a, kept: map[int][]byte{}, seeds: [...]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}}
	if err := c.read(ctx); err != nil {
		c.Close()
		return nil, c.named(err)
	}
	return c, nil
}

func (c *Contents) named(err error) error {
	if err == nil {
		return nil
	}
	return &listing.Error{Name: c.archive.Name, Err: err}
}

func (c *Contents) read(ctx context.Context) (err error) {
	if !c.archive.Readable() {
		return c.archive.refusal()
	}
	// Any file may turn out to be the content of a hard link that is wanted. Where that
	// would cost a second decompression, it is cheaper to hash them all.
	eager := !c.archive.skippable()
	c.Lazy = c.Lazy && c.archive.info != nil
	c.damage, err = c.pass(ctx, func(_ int, m *member) bool { return eager && !m.sparse || m.wanted && !c.Lazy }, c.add)
	c.Keep = nil
	if err == nil {
		err = c.index()
	}
	if c.latest, c.recent = nil, nil; err != nil || len(c.members) == 0 {
		return cmp.Or(err, c.damage, errEmpty)
	}
	if c.Lazy {
		return nil
	}
	return c.hash(ctx, func(int) bool { return true })
}

// Close frees the memory.
func (c *Contents) Close() { c.records.Close() }

// place works out a member's names, and whether it is wanted.
func (c *Contents) place(m *member) {
	m.path, m.stripped = c.pathOf(m.Name, m.Kind == manifest.Dir)
	m.wanted = c.Wanted == nil || c.Wanted(m.path)
}

// pathOf returns a name after extraction, without the prefix. That may be absolute,
// although tar has taken the first slash off.
func (c *Contents) pathOf(name string, isDir bool) (path string, stripped bool) {
	path = clean(name)
	if c.Prefix == nil || strings.Contains("/"+path+"/", "/../") {
		return path, false
	}
	return c.Prefix.StripMember(path, isDir)
}

func (c *Contents) key(path string) nameKey {
	return nameKey{maphash.String(c.seeds[0], path), maphash.String(c.seeds[1], path)}
}

// add takes the next member of the first pass.
func (c *Contents) add(n int, m *member) error {
	s := slot{record: uint32(c.records.Len()), origin: uint32(n), flags: flagIf(m.wanted, wanted) | flagIf(m.stripped, stripped)}
	if m.stripped {
		m.Name = m.path
	}
	switch {
	case m.path == "" && m.Kind == manifest.Dir:
		if s.flags |= gone; c.Prefix == nil || m.stripped {
			c.Root = m.Meta
		}
	case m.path == "":
		m.Name, m.Err, s.flags = ".", errors.New("it has no name"), s.flags|wanted
	case m.hardLink && m.Err == nil:
		if err := c.index(); err != nil {
			return err
		}
		s.origin, m.Err = c.follow(m.Target, s.origin)
		m.Target = ""
	}
	s.flags |= flagIf(m.Err != nil, faulty) | flagIf(m.IsFile() && !m.hardLink && m.Err == nil && m.Digests == nil, unread)
	c.members, c.recent = append(c.members, s), append(c.recent, c.key(m.path))
	return c.records.Add(&m.Item)
}

// index brings latest up to date, and so finds the members that have been replaced.
func (c *Contents) index() error {
	if c.latest == nil {
		c.latest = make(map[nameKey]uint32, len(c.recent))
	}
	first := len(c.members) - len(c.recent)
	for i, key := range c.recent {
		s := c.members[first+i]
		if s.flags&gone != 0 {
			continue
		}
		if earlier, has := c.latest[key]; has {
			if c.members[earlier].flags&stripped != s.flags&stripped {
				return fmt.Errorf("--strip-prefix gives two members the name %s", show.Name(clean(c.records.At(int(s.record)).Name)))
			}
			c.members[earlier].flags |= gone
		}
		c.latest[key] = uint32(first + i)
	}
	c.recent = c.recent[:0]
	return nil
}

func flagIf(set bool, flag uint8) uint8 {
	if set {
		return flag
	}
	return 0
}

// follow returns the member whose content a hard link shares: the one that has the
// target's name at this point, whatever replaces it later.
func (c *Contents) follow(target string, self uint32) (origin uint32, err error) {
	path, cut := c.pathOf(target, false)
	n, has := c.latest[c.key(path)]
	if !has || c.members[n].flags&stripped != flagIf(cut, stripped) || c.records.At(int(c.members[n].record)).Kind == manifest.Dir {
		return self, fmt.Errorf("it is a hard link to %s, which no earlier member is", show.Name(target))
	}
	origin = c.members[n].origin
	c.members[origin].flags |= linked
	return origin, nil
}

// Hash gives digests to the wanted files that lack them and are among some items of
// [Contents.Sorted], by going through the archive again.
func (c *Contents) Hash(ctx context.Context, items iter.Seq[*compare.Item]) error {
	needed := make([]bool, len(c.members))
	for i := range items {
		if i.IsFile() {
			needed[i.Line] = true
		}
	}
	return c.named(c.hash(ctx, func(n int) bool { return needed[n] }))
}

// Rehash replaces the digests by those of other algorithms. It reports false for a stream.
func (c *Contents) Rehash(ctx context.Context, by compare.Algorithms) (bool, error) {
	if c.archive.info == nil {
		return false, nil
	}
	c.Algorithms = by
	for n, s := range c.members {
		c.members[n].flags |= flagIf(c.records.At(int(s.record)).Digests != nil, unread)
	}
	return true, c.named(c.hash(ctx, func(int) bool { return true }))
}

func (c *Contents) hash(ctx context.Context, needed func(n int) bool) error {
	var due []bool
	for n, s := range c.members {
		if s.flags&(wanted|gone) == wanted && c.members[s.origin].flags&unread != 0 && needed(n) {
			if due == nil {
				due = make([]bool, len(c.members))
			}
			due[s.origin] = true
		}
	}
	if due == nil {
		return nil
	}
	isDue := func(n int, _ *member) bool { return n < len(due) && due[n] }
	update := func(n int, m *member) error {
		if !isDue(n, m) {
			return nil
		}
		s := &c.members[n]
		i := c.records.At(int(s.record))
		i.Algorithms, i.Digests, i.Err = m.Algorithms, m.Digests, m.Err
		s.record, s.flags = uint32(c.records.Len()), s.flags&^unread|flagIf(m.Err != nil, faulty)
		return c.records.Add(i)
	}
	damage := errors.New("it is a sparse file that was left out, and a stream cannot be read again for its hard link")
	if c.archive.info != nil {
		var err error
		if damage, err = c.pass(ctx, isDue, update); err != nil {
			return err
		}
		c.damage = cmp.Or(c.damage, damage)
	}
	for n := range due {
		if due[n] && c.members[n].flags&unread != 0 {
			if err := update(n, &member{Item: compare.Item{Err: cmp.Or(damage, errChanged)}}); err != nil {
				return err
			}
		}
	}
	return nil
}

// ErrUnreached is for a name that a [Contents.Partial] archive does not seem to have.
var ErrUnreached = errors.New("it may be in the part of the archive that cannot be read")

// Partial reports whether the archive may have members that are not among the Contents.
func (c *Contents) Partial() bool { return c.damage != nil }

// Damage says why the members are not all that the archive should have, or is nil.
func (c *Contents) Damage() error {
	if c.damage != nil {
		return c.named(c.damage)
	}
	count, first := 0, 0
	for n, s := range c.members {
		if s.flags&wanted != 0 && c.members[s.origin].flags&faulty != 0 {
			if count++; count == 1 {
				first = n
			}
		}
	}
	if count == 0 {
		return nil
	}
	i := c.item(first)
	return c.named(fmt.Errorf("%s cannot be read, first %s: %s", show.Count(count, "member"), show.Name(i.Name), show.Reason(i.Err)))
}

// item returns a member, with its number for a line.
func (c *Contents) item(n int) *compare.Item {
	s := c.members[n]
	i := c.records.At(int(s.record))
	if int(s.origin) != n {
		name := i.Name
		i = c.records.At(int(c.members[s.origin].record))
		i.Name = name
	}
	i.Line = n
	return i
}

// Files yields the wanted regular files, and the members that could not be read, in the
// archive's order and with its spelling. Each lasts only until the next.
func (c *Contents) Files() iter.Seq[*compare.Item] {
	return func(yield func(*compare.Item) bool) {
		view := new(compare.Item)
		for n, s := range c.members {
			if s.flags&(wanted|gone) != wanted {
				continue
			}
			i := view
			if int(s.origin) == n {
				c.records.View(int(s.record), view)
			} else {
				i = c.item(n)
			}
			if (i.IsFile() || i.Err != nil) && !yield(i) {
				return
			}
		}
	}
}
