package verify

import (
	"errors"
	"path"
	"strings"

	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
)

// A choice is which entries a check takes. It is not for concurrent use.
type choice struct {
	shard   walk.Shard
	exclude *walk.Matcher
	only    []string
	seen    map[string]bool // for each of only
}

func (k *checker) choice() *choice {
	ch := &choice{shard: walk.Shard{K: k.Shard, N: k.Shards}, exclude: k.exclude.Matcher(), only: k.Only}
	if len(k.Only) > 0 {
		ch.seen = map[string]bool{}
	}
	for _, name := range k.Only {
		ch.seen[path.Clean(name)] = false
	}
	return ch
}

// has judges an entry by its listed name, and by that below the directory.
func (ch *choice) has(listed, relative string) bool {
	return (ch.seen == nil || ch.named(listed) || ch.named(relative)) && ch.shard.Has(listed) && !ch.exclude.Excludes(relative, false)
}

// hasBelow judges a file in a delivery, which --only may name with its root or without.
func (ch *choice) hasBelow(name, shown string) bool {
	return (ch.seen == nil || ch.named(name) || ch.named(shown)) && ch.shard.Has(name) && !ch.exclude.Excludes(name, false)
}

// below returns the choice for a delivery with that root.
func (k *checker) below(ch *choice, root string) *choice {
	inner := *ch
	inner.exclude = k.exclude.Below(root).Matcher()
	return &inner
}

// named reports whether the user asked for an entry: by its name or, where that is
// from another machine, by the end of it.
func (ch *choice) named(name string) (asked bool) {
	foreign := listing.IsForeign(name)
	for _, spelling := range [...]string{path.Clean(name), path.Clean(strings.ReplaceAll(name, `\`, "/"))} {
		for more := true; more; more = more && foreign {
			if _, wanted := ch.seen[spelling]; wanted {
				ch.seen[spelling], asked = true, true
			}
			_, spelling, more = strings.Cut(spelling, "/")
		}
	}
	return asked
}

// err names the first file that was asked for and is in no list.
func (ch *choice) err() error {
	for _, name := range ch.only {
		if !ch.seen[path.Clean(name)] {
			return &listing.Error{Name: name, Err: errors.New("--only names a file that is not listed")}
		}
	}
	return nil
}
