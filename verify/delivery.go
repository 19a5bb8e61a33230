package verify

import (
	"cmp"
	"errors"
	"iter"
	"path"
	"slices"
	"sort"
	"strings"

	"github.com/kdigest/kdigest/internal/archive"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/listing/ascmhl"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

var (
	errNoList          = errors.New("no checksum list was found in it")
	errNoListInArchive = errors.New("this is an archive, and no checksum list was found in it; to hold it to a list, use 'kdigest audit LIST ARCHIVE'")
)

// A delivery is a tree whose lists are checked together, so that each file is read
// once, and those that no list covers come to light.
type delivery struct {
	*checker
	*listing.Delivery
	packed *archive.Unpacked // if it is an archive
	whole  *List             // stands for the tree itself
	choice *choice
	yield  func(queue.Job, ticket) bool
	going  bool

	// entries has those of all lists, named from the root, and with their lines counted
	// on from list to list.
	entries compare.Store
	lists   []*List
	lines   int
	bags    map[string]*bag // by prefix
	trees   map[string]bool // the directories that a list has a digest of
	// histories has those of ASC MHL by their roots, and rooted the roots of all that are nested in them too.
	histories map[string]*ascmhl.History
	rooted    compare.Places
}

// deliver takes a directory, or else the archive of that name. It reports whether the run goes on.
func (k *checker) deliver(root string, a *archive.Archive, choice *choice, yield func(queue.Job, ticket) bool) bool {
	d := &delivery{
		checker: k, whole: &List{Name: root, partial: true}, choice: k.below(choice, root), yield: yield, going: true,
		bags: map[string]*bag{}, trees: map[string]bool{}, histories: map[string]*ascmhl.History{}, rooted: compare.Places{},
	}
	d.whole.Err = d.survey(root, a)
	d.emit(step{kind: endOfList, list: d.whole})
	return d.going
}

func (d *delivery) survey(root string, a *archive.Archive) (err error) {
	disk := new(listing.Disk)
	if a != nil {
		if d.packed, err = d.unpack(a); err != nil {
			return err
		}
		defer d.packed.Close()
		root, disk.Unpacked = a.Name, d.packed
	}
	if d.Delivery, err = disk.Survey(root, d.walkOptions(root), d.seeksLists()); err != nil {
		return err
	}
	defer d.Delivery.Close()
	defer d.entries.Close()
	if err = d.check(); a != nil {
		err = cmp.Or(d.packed.Damage(), err)
	}
	return err
}

// seeksLists reports whether any list counts, and not only a bag or a history at the root.
func (d *delivery) seeksLists() bool { return d.Recursive || d.packed != nil }

func (d *delivery) emit(s step) { d.going = d.going && d.yield(queue.Job{}, ticket{step: &s}) }

func (d *delivery) check() error {
	if len(d.Bags) > 0 && (d.Options.Dir != "" || d.listOptions.Key != nil) {
		return errors.New("a bag is validated where it lies, and has no keyed digests, so neither -C nor --key-file applies")
	}
	for l := range d.openInTurn(d.Delivery.Lists) {
		d.gatherPlain(l)
		if !d.going {
			break
		}
	}
	for _, name := range d.Histories {
		if d.going && !d.rooted[path.Dir(name)] {
			d.gatherPlain(d.openPlain(name, path.Dir(name)))
		}
	}
	for _, b := range d.Bags {
		if d.going {
			d.gatherBag(b)
		}
	}
	d.entries.Sort()
	if d.seeksLists() && d.hasUncovered() {
		d.gatherByContent()
	}
	if len(d.lists) == 0 && d.packed != nil {
		return errNoListInArchive
	} else if len(d.lists) == 0 {
		return errNoList
	}
	if d.packed != nil {
		if err := d.hashMembers(); err != nil {
			return err
		}
	}
	for file, claims := range d.pairs() {
		if d.visit(file, claims); !d.going {
			return nil
		}
	}
	for _, b := range d.Bags {
		d.emit(step{kind: endOfPayload, list: d.whole, payloadOf: d.bags[b.Prefix]})
	}
	return nil
}

// isUncovered reports whether it is to be said of a file without an entry that no list has it.
func (d *delivery) isUncovered(file *compare.Item) bool {
	return file.IsFile() && d.bagOf(file.Name) == nil && !d.IsApparatus(file.Name) && !d.inListedTree(file.Name) && !d.isIgnored(file.Name)
}

// isIgnored asks the histories that a file lies in.
func (d *delivery) isIgnored(name string) bool {
	for root := name; len(d.histories) > 0 && root != "."; {
		root = path.Dir(root)
		if h := d.histories[root]; h != nil && h.Ignores(strings.TrimPrefix(name, root+"/")) {
			return true
		}
	}
	return false
}

// hasUncovered reports whether a file that needs an entry has none.
func (d *delivery) hasUncovered() bool {
	covered := make([]bool, d.Files.Len())
	for _, name := range d.entries.Names {
		if n := d.Number(name.Text); n >= 0 {
			covered[n] = true
		}
	}
	for n, has := range covered {
		if !has && d.isUncovered(d.Files.At(n)) {
			return true
		}
	}
	return false
}

// gatherByContent looks into the files whose names do not say that they are lists.
func (d *delivery) gatherByContent() {
	var found []string
	for file := range d.Files.Items() {
		if !d.going || d.ctx.Err() != nil {
			return
		}
		if !d.isUncovered(file) {
			continue
		}
		switch r := d.Recognise(file.Name, d.listOptions); {
		case r.IsList:
			d.gatherPlain(d.openPlain(file.Name, r.Home))
			found = append(found, file.Name)
		case r.Unrelated:
			d.emit(step{list: d.whole, kind: onlyNotes, notes: []listing.Note{{Kind: listing.Unrelated, List: d.Path(file.Name)}}})
		}
	}
	d.Delivery.Lists = append(d.Delivery.Lists, found...)
	slices.Sort(d.Delivery.Lists)
	d.entries.Sort()
}

// gather reads a list. place gives an entry its name from the root, or refuses it.
func (d *delivery) gather(o *openList, place func(*step) (ok bool)) {
	l, dir := o.List, o.folder
	l.partial, l.firstLine = true, d.lines
	d.lists = append(d.lists, l)
	if r := o.reading; r != nil {
		if h := l.source.History(); h != nil {
			d.histories[dir] = h
			for _, root := range h.Roots {
				d.rooted[path.Join(dir, root)] = true
			}
		}
		var s step
		for e, problem := range o.lines {
			s = step{list: l, problem: problem, listed: compare.Item{Entry: e}, literal: r.IsSnapshot()}
			if problem == nil && e.Kind == manifest.File && place(&s) {
				s.listed.Line += l.firstLine
				d.lines = max(d.lines, s.listed.Line)
				if err := d.entries.Add(&s.listed); err != nil {
					d.fail(err)
				}
			}
			if s.problem != nil {
				d.emit(step{kind: badLine, list: l, problem: s.problem, notes: s.notes})
			} else if s.notes != nil {
				d.emit(step{kind: onlyNotes, list: l, notes: s.notes})
			}
			if !d.going {
				return
			}
		}
		l.finish(r)
	}
	if l.bag != nil && errors.Is(l.Err, manifest.ErrEmpty) { // as its payload may be
		l.Err = nil
	}
	l.resolver = nil
	d.emit(step{list: l, kind: endOfList})
}

func (d *delivery) gatherPlain(o *openList) {
	l, dir := o.List, o.folder
	d.gather(o, func(s *step) bool {
		e := &s.listed
		if e.Beside {
			e.Name = path.Base(e.Name)
		}
		name, inside := l.dir.Holds(e.Name)
		if e.Claim.Composite() && e.Claim.Tree && inside {
			if name = path.Join(dir, name); d.choice.hasBelow(name, d.Path(name)) {
				d.trees[name] = true
				d.emitComposite(name, claim{l, *e})
			}
			return false
		}
		fromRoot := path.Join(dir, name)
		if !inside || !s.literal && !d.Exists(fromRoot) {
			found := l.resolve(&e.Entry, inside)
			if s.notes = found.Notes; !found.Found && !inside {
				s.problem = l.outside(e)
				return false
			}
			if from := d.above(dir, found.Name); !found.Found && from != "" {
				found.Doubt = true
				if l.doubts == nil {
					s.notes = append(s.notes, listing.Note{Kind: listing.Elsewhere, List: l.Name, Line: e.Line, Listed: e.Name, Used: d.Path(from)})
				}
			}
			if fromRoot = path.Join(dir, found.Name); found.Doubt {
				l.doubt(fromRoot)
			}
		}
		e.Name = fromRoot
		return true
	})
}

// above returns the folder over a list's from which a name with folders leads to a
// file, or "". Lists are often written from there.
func (d *delivery) above(dir, name string) string {
	for dir != "." && strings.Contains(name, "/") {
		if dir = path.Dir(dir); d.Has(path.Join(dir, name)) {
			return dir
		}
	}
	return ""
}

// pairs yields each file with the entries for it, and each entry that has no file.
// They last until the next.
func (d *delivery) pairs() iter.Seq2[*compare.Item, []claim] {
	return func(yield func(*compare.Item, []claim) bool) {
		var claims []claim
		var file *compare.Item
		for p := range compare.Merge(d.entries.Items(), d.Files.Items()) {
			if len(claims) > 0 && (p.Old == nil || p.Old.Name != claims[0].listed.Name) {
				if !yield(file, claims) {
					return
				}
				claims = claims[:0]
				file.Release()
			}
			switch {
			case p.Old == nil:
				if !yield(p.New, nil) {
					return
				}
				continue
			case len(claims) == 0:
				file = p.New
			}
			l := d.lists[sort.Search(len(d.lists), func(n int) bool { return d.lists[n].firstLine >= p.Old.Line })-1]
			p.Old.Line -= l.firstLine
			claims = append(claims, claim{l, *p.Old})
			p.Old.Release()
		}
		if len(claims) > 0 {
			yield(file, claims)
		}
	}
}

// visit makes the steps for one name. The file is nil if the walk did not meet it.
func (d *delivery) visit(file *compare.Item, claims []claim) {
	var name string
	if file != nil {
		name = file.Name
	} else {
		name = claims[0].listed.Name
	}
	b, shown := d.bagOf(name), d.Path(name)
	if file != nil && file.Kind == manifest.Dir {
		d.emit(step{list: d.whole, file: compare.Item{Entry: manifest.Entry{Name: shown, Kind: file.Kind}, Err: file.Err}, kind: unlistedFile})
		return
	}
	if !d.choice.hasBelow(name, shown) {
		b.skipped()
		return
	}
	if b != nil {
		claims = d.vetForBag(b, name, file, claims)
	} else if len(claims) == 0 && d.isUncovered(file) {
		// A history, like a bag, claims to have all that is in its folder.
		kind := toleratedFile
		if d.Strict || d.rooted.Cover(name) {
			kind = unlistedFile
		}
		d.emit(step{kind: kind, list: d.whole, file: compare.Item{Entry: manifest.Entry{Name: shown}}})
	}
	claims = slices.DeleteFunc(claims, func(c claim) bool {
		if c.listed.Claim.Composite() {
			d.emitComposite(name, c)
		}
		return c.listed.Claim.Composite()
	})
	if len(claims) == 0 {
		return
	}
	job, doubt := queue.Job{Path: shown, Accept: queue.StoredFile}, false
	for n := range claims {
		c := &claims[n]
		c.list.guess.Apply(&c.listed)
		c.listed.Name, doubt = shown, doubt || c.list.doubts[name]
		job.Algorithms = compare.Algorithms(job.Algorithms).With(c.listed.Algorithms...)
	}
	if isUsual := len(claims) == 1 && claims[0].listed.Claim == nil && !doubt && b == nil && d.packed == nil; isUsual {
		d.going = d.going && d.yield(job, ticket{list: claims[0].list, entry: claims[0].listed.Entry, literal: true})
		return
	}
	s := &step{list: claims[0].list, listed: claims[0].listed, literal: true, doubt: doubt}
	s.others = append([]claim{}, claims[1:]...)
	if b != nil && listing.IsPayload(name[len(b.Prefix):]) {
		s.payloadOf = b
	}
	d.read(s, job)
}

// bagOf returns the bag that a name lies in, or nil.
func (d *delivery) bagOf(name string) *bag {
	for end := 0; len(d.bags) > 0; {
		if b := d.bags[name[:end]]; b != nil {
			return b
		}
		slash := strings.IndexByte(name[end:], '/')
		if slash < 0 {
			break
		}
		end += slash + 1
	}
	return nil
}
