package backup

import (
	"errors"
	"iter"
	"strings"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/linux/attrs"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/meta"
)

// This file decides whether an audit compares metadata, and has what it then does besides.

// A MetadataChoice says whether an audit compares metadata.
type MetadataChoice int

const (
	RecordedMetadata MetadataChoice = iota // if a side is a snapshot that has it
	AlwaysMetadata
	NoMetadata
)

// A metadataSide is a side that may have metadata.
type metadataSide interface {
	// rootMeta returns that of its root, which is no item, or nil.
	rootMeta() *meta.Data
}

// rootName is what findings call the root.
const rootName = "."

func rootPair(old, new *meta.Data) compare.Pair {
	root := func(d *meta.Data) *compare.Item {
		return &compare.Item{Entry: manifest.Entry{Name: rootName, Kind: manifest.Dir, Meta: d}}
	}
	return compare.Pair{Old: root(old), New: root(new)}
}

func givesMetadata(s side) bool {
	if l, isList := s.(*list); isList {
		return l.Root != nil
	}
	_, gives := s.(metadataSide)
	return gives
}

func (a *auditor) chooseMetadata(request Audit) error {
	wanted := request.Metadata == AlwaysMetadata
	for _, l := range a.lists {
		wanted = wanted || l.Root != nil
	}
	if !wanted || request.Metadata == NoMetadata || request.Contained {
		return nil
	}
	for n, s := range [...]side{a.old, a.new} {
		switch name := [...]string{request.Old, request.New}[n]; {
		case givesMetadata(s):
		case request.Metadata == AlwaysMetadata:
			return &listing.Error{Name: name, Err: errors.New("it has no metadata to compare; snapshot --metadata records that")}
		default:
			a.Warn(name, "it has no metadata, so the other side's is not compared")
			return nil
		}
	}
	a.metadata = true
	for _, t := range a.trees {
		t.meta = &attrs.Reader{AsShown: a.new == side(t)}
	}
	return nil
}

// pairs merges the sides, with their metadata or without.
func (a *auditor) pairs(shard walk.Shard) iter.Seq[compare.Pair] {
	all := inShard(shard, compare.Merge(a.itemsOf(a.old), a.itemsOf(a.new)))
	if !a.metadata || shard.N > 1 && !shard.Has(rootName) {
		return all
	}
	roots := rootPair(a.old.(metadataSide).rootMeta(), a.new.(metadataSide).rootMeta())
	return func(yield func(compare.Pair) bool) {
		if yield(roots) {
			all(yield)
		}
	}
}

func (a *auditor) itemsOf(s side) iter.Seq[*compare.Item] {
	if a.metadata {
		return s.items()
	}
	return func(yield func(*compare.Item) bool) {
		for i := range s.items() {
			if i.Meta = nil; !yield(i) {
				return
			}
		}
	}
}

// noteUncompared counts a pair whose new side cannot tell what the old one has.
func (a *auditor) noteUncompared(p compare.Pair, status compare.Status) {
	if status != compare.OK && status != compare.Metadata && status != compare.Moved {
		return
	}
	if fields := meta.Uncompared(p.Old.Meta, p.New.Meta); fields != 0 {
		a.totals.Uncompared++
		a.totals.UncomparedFields |= fields
	}
}

func (l *list) rootMeta() *meta.Data {
	if l.below == "" {
		return l.Root
	}
	for i := range l.Items(l.job.fail) {
		if i.Kind == manifest.Dir && i.Name+"/" == l.below {
			return i.Meta
		}
	}
	return nil
}

// A relinker names the hard links among a part of a snapshot as a walk of that part would.
type relinker struct {
	below   string // the part's folder, with a slash
	exclude *walk.Matcher
	standIn map[string]string // for first names that are not in the part
}

func (r *relinker) relink(i *compare.Item) {
	if i.Meta == nil || i.Meta.HardLink == "" {
		return
	}
	recorded := i.Meta.HardLink
	if first, inside := strings.CutPrefix(recorded, r.below); inside && !r.exclude.Excludes(first, false) {
		i.Meta.HardLink = first
	} else if i.Meta.HardLink = r.standIn[recorded]; i.Meta.HardLink == "" {
		r.standIn[recorded] = i.Name
	}
}
