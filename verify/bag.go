package verify

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/manifest"
)

// A bag is a BagIt bag that is being validated.
type bag struct {
	*listing.Bag
	name    string
	fetch   *List // stands for fetch.txt, whose entries have no digests
	payload listing.Oxum
	// incomplete is set once the payload that was read is known not to be all of it.
	incomplete atomic.Bool
}

func (b *bag) skipped() {
	if b != nil {
		b.incomplete.Store(true)
	}
}

func (d *delivery) gatherBag(found *listing.Bag) {
	b := &bag{Bag: found, name: d.whole.Name}
	if b.Prefix != "" {
		b.name = d.Path(b.Prefix[:len(b.Prefix)-1])
	}
	d.bags[b.Prefix] = b
	about := &List{Name: b.name, partial: true, Err: b.Open()}
	about.warnings = b.Warnings
	d.emit(step{list: about, kind: endOfList})

	for _, m := range b.Manifests {
		options := listing.Options{Options: d.listOptions.Options}
		options.Encoding, options.Algorithm, options.Composites = b.Encoding, m.Algorithm, false
		options.Format, options.LiteralPercent = "", !b.Final
		l, listed := &List{Name: d.Path(b.Prefix + m.Name), bag: b, payload: m.Payload}, map[string]bool{}
		if b.Escapes(m.Name) {
			d.emit(step{list: l, kind: badLine, problem: &manifest.Problem{Line: 1, Damaged: true, Reason: "it is a link that leaves the bag, so it is not read"}})
			continue
		}
		d.gather(d.openList(l, b.Prefix, options), func(s *step) bool {
			e := &s.listed
			name, err := b.Admit(e.Name, m.Payload)
			if err == nil && (len(e.Algorithms) != 1 || e.Algorithms[0].Name() != m.Algorithm.Name()) {
				err = fmt.Errorf("expected one digest, of %s", m.Algorithm.Name())
			}
			if err != nil {
				s.problem = &manifest.Problem{Line: e.Line, Damaged: true, Reason: err.Error()}
				return false
			}
			if !d.Exists(b.Prefix + name) {
				name, _ = b.Respell(name)
			}
			if e.Name = b.Prefix + name; !m.Payload {
				listed[name] = true
			}
			return true
		})
		for _, other := range b.Manifests {
			if b.Final && !m.Payload && other.Payload && !listed[other.Name] && l.Err == nil {
				d.emit(step{list: d.whole, kind: bagFlaw, flaw: l.Name + " does not list " + other.Name + ", as a tag manifest must"})
			}
		}
	}
	b.fetch = &List{Name: b.name, firstLine: d.lines}
	d.lists, d.lines = append(d.lists, b.fetch), d.lines+1
	for _, name := range b.Fetched {
		if err := d.entries.Add(&compare.Item{Entry: manifest.Entry{Name: b.Prefix + name, Size: -1, Line: d.lines}}); err != nil {
			d.fail(err)
		}
	}
}

// vetForBag holds a name in a bag to the bag's rules, and returns the claims that
// are to be verified.
func (d *delivery) vetForBag(b *bag, name string, file *compare.Item, claims []claim) []claim {
	inBag, shown := name[len(b.Prefix):], compare.Item{Entry: manifest.Entry{Name: d.Path(name)}}
	refuse := func(c claim, damaged bool, why string) {
		d.emit(step{list: c.list, kind: badLine, problem: &manifest.Problem{Line: c.listed.Line, Damaged: damaged, Reason: inBag + why}})
	}
	claims = slices.DeleteFunc(claims, func(c claim) bool { return c.listed.Digests == nil })
	manifests := 0
	for n, c := range claims {
		switch {
		case c.list.bag == nil: // a list outside may name a file in it
		case n > 0 && claims[n-1].list == c.list:
			refuse(c, b.Final, " is listed twice")
		case c.list.payload:
			manifests++
		}
	}
	switch {
	case len(claims) > 0 && (file == nil || file.Kind == manifest.Link) && b.Escapes(inBag):
		b.skipped()
		refuse(claims[0], true, " is reached by a link that leaves the bag, so it is not read")
		return nil
	case !listing.IsPayload(inBag) || b.PayloadManifests() == 0:
	case file == nil && len(claims) == 0: // only fetch.txt has it
		b.skipped()
		d.emit(step{list: b.fetch, listed: shown, literal: true, file: compare.Item{Err: errNotFetched}})
	case manifests == 0 && file != nil:
		b.skipped()
		d.emit(step{list: d.whole, file: shown, kind: unlistedFile})
	case b.Final && manifests < b.PayloadManifests():
		d.emit(step{list: d.whole, kind: bagFlaw, flaw: shown.Name + " is not in each of the bag's payload manifests"})
	}
	return claims
}

func (b *bag) count(file *compare.Item) {
	b.payload.Bytes += file.Size
	b.payload.Files++
	if file.Err != nil {
		b.skipped()
	}
}

// weigh compares a payload that has been read with what the bag says of its size.
func (b *bag) weigh() (flaw string) {
	if b.Oxum == nil || b.incomplete.Load() || *b.Oxum == b.payload || b.PayloadManifests() == 0 {
		return ""
	}
	return fmt.Sprintf("%s has %d bytes in %d payload files, and its Payload-Oxum says %d in %d", b.name, b.payload.Bytes, b.payload.Files, b.Oxum.Bytes, b.Oxum.Files)
}
