package archive

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/meta"
)

// A Sorted is an archive's Contents in the order of a walk.
type Sorted struct {
	*Contents
	order []uint32
}

// Sorted puts the members in order.
func (c *Contents) Sorted() (*Sorted, error) {
	var names compare.Store
	defer names.Close()
	for n, s := range c.members {
		if s.flags&gone != 0 {
			continue
		}
		i := c.records.At(int(s.record))
		if err := names.Add(&compare.Item{Entry: manifest.Entry{Name: cmp.Or(clean(i.Name), "."), Kind: i.Kind, Line: n}}); err != nil {
			return nil, err
		}
	}
	names.Sort()
	sorted := &Sorted{Contents: c, order: slices.Grow([]uint32(nil), names.Len())}
	for i := range names.Items() {
		sorted.order = append(sorted.order, uint32(i.Line))
	}
	return sorted, nil
}

// Items yields what a walk would find after extraction, with the directories that
// names only imply. The caller may rename an item, and rule it out, in keep.
func (s *Sorted) Items(keep func(*compare.Item) bool) iter.Seq[*compare.Item] {
	return func(yield func(*compare.Item) bool) {
		last := ""                       // with a slash, if it is a directory's
		firstName := map[uint32]string{} // of each file with hard links
		var files nonDirectories
		for _, n := range s.order {
			i := s.item(int(n))
			i.Name = cmp.Or(clean(i.Name), ".")
			if blocker := files.above(i); blocker != "" && i.Err == nil {
				i.Err, i.Digests = fmt.Errorf("it lies in %s, which the archive makes no directory", show.Name(blocker)), nil
			}
			for end := range len(i.Name) {
				if i.Name[end] == '/' && !strings.HasPrefix(last, i.Name[:end+1]) {
					if dir := (&compare.Item{Entry: manifest.Entry{Name: i.Name[:end], Kind: manifest.Dir, Size: -1}}); keep(dir) && !yield(dir) {
						return
					}
				}
			}
			if last = i.Name; i.Kind == manifest.Dir {
				last += "/"
			}
			if !keep(i) {
				continue
			}
			if origin := s.members[n].origin; s.members[origin].flags&linked != 0 && i.Meta != nil && i.Meta.Known&meta.HardLink != 0 {
				i.Meta.HardLink = firstName[origin]
				firstName[origin] = cmp.Or(i.Meta.HardLink, i.Name)
			}
			if !yield(i) {
				return
			}
		}
	}
}

// nonDirectories are the files and links with whose names the next in order may begin.
type nonDirectories []string

// above takes each item in turn, and returns the one that is in the place of its directory,
// or "". No extractor restores a/b as it is named, if a is a file or a link.
func (names *nonDirectories) above(i *compare.Item) string {
	for n := len(*names) - 1; n >= 0; n-- {
		name := (*names)[n]
		if rest, begins := strings.CutPrefix(i.Name, name); !begins {
			*names = (*names)[:n]
		} else if strings.HasPrefix(rest, "/") {
			return name
		}
	}
	if i.Kind != manifest.Dir {
		*names = append(*names, i.Name)
	}
	return ""
}
