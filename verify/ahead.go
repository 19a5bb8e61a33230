package verify

import (
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// No file of a delivery is hashed until all its lists are read, so this file reads several at once.

const (
	listsAhead = 8
	// mostHeld is about how many bytes of one list wait in memory, with heldForLine for each
	// entry besides its name.
	mostHeld, heldForLine = 1 << 20, 256
)

// An openList is one of a delivery's, ready to be gathered.
type openList struct {
	*List
	folder  string           // that its names lead from, below the root
	reading *listing.Reading // nil if it could not be opened
	held    []manifest.Entry // all its entries, if they have been read
}

// openList may run on any goroutine, unless the delivery is an archive.
func (d *delivery) openList(l *List, folder string, options listing.Options) *openList {
	o := &openList{List: l, folder: folder}
	options.Composites = options.Composites && d.packed == nil
	if kind, _, err := d.Disk().Space().Look(l.Name, true); err == nil && kind == walk.Other {
		l.Err = queue.ErrKind
	} else {
		o.reading, _ = d.open(l, d.Disk().Dir(d.Path(folder)), options)
	}
	return o
}

func (d *delivery) openPlain(name, folder string) *openList {
	return d.openList(&List{Name: d.Path(name)}, folder, d.listOptions)
}

// hold reads a list, and may reuse spare for that. One that turns out to be long, or to have
// other lines than entries, is read again in its turn.
func (o *openList) hold(spare []manifest.Entry) *openList {
	if o.reading == nil || o.source.Info() == nil {
		return o
	}
	o.held = slices.Grow(spare[:0], 128)
	bytes := 0
	for e, problem := range o.reading.All() {
		bytes += heldForLine + len(e.Name)
		if bytes > mostHeld || problem != nil {
			o.reading, o.held = o.source.Read(), nil
			break
		}
		e.Name = strings.Clone(e.Name) // its line may be far longer
		o.held = append(o.held, e)
	}
	return o
}

func (o *openList) lines(yield func(manifest.Entry, *manifest.Problem) bool) {
	if o.held == nil {
		o.reading.All()(yield)
	}
	for _, e := range o.held {
		if !yield(e, nil) {
			return
		}
	}
}

// openInTurn yields the lists of some names, each of which leads from its own folder, and lasts
// until the next.
func (d *delivery) openInTurn(names []string) iter.Seq[*openList] {
	return func(yield func(*openList) bool) {
		options := d.walkOptions(d.Path("."))
		if d.packed != nil || d.ReadList != nil || len(names) < 2 || !options.SeveralHelp(d.Path(".")) {
			for _, name := range names {
				if !yield(d.openPlain(name, path.Dir(name))) {
					return
				}
			}
			return
		}
		var begun []chan *openList
		var last []manifest.Entry
		defer func() {
			for _, opened := range begun {
				if o := <-opened; o.source != nil {
					o.source.Close()
				}
			}
		}()
		for len(names)+len(begun) > 0 {
			for ; len(names) > 0 && len(begun) < listsAhead; names = names[1:] {
				name, spare, opened := names[0], last, make(chan *openList, 1)
				begun, last = append(begun, opened), nil
				go func() { opened <- d.openPlain(name, path.Dir(name)).hold(spare) }()
			}
			next := <-begun[0]
			begun, last = begun[1:], next.held
			if !yield(next) {
				return
			}
		}
	}
}
