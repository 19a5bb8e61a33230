package listing

import (
	"bufio"
	"bytes"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/format/listname"
	"github.com/kdigest/kdigest/internal/listing/ascmhl"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
)

// A Delivery is a tree that carries its own lists. Its names are below the root.
type Delivery struct {
	Dir
	// Files has, in order, all but the directories that could be read.
	Files compare.Store
	Lists []string // those that are no part of a bag
	Bags  []*Bag
	// Histories are the folders of ASC MHL, each before those that are nested in its root.
	Histories []string

	next int // the number after the last that was found, as most lists are in order
}

// Survey walks a delivery. Unless recursive, all that it looks for is a bag or a history at the root.
func (d *Disk) Survey(root string, options walk.Options, recursive bool) (*Delivery, error) {
	delivery := &Delivery{Dir: d.Dir(root)}
	bags := map[string]*Bag{}
	var lists []string
	for e := range d.Space().Walk(root, options) {
		dir, base := path.Split(e.Rel)
		switch {
		case e.Rel == "":
			delivery.Close()
			return nil, &Error{root, e.Err}
		case e.Kind == walk.Dir && e.Err == nil:
			if (recursive || dir == "") && ascmhl.IsHistory(d.Space(), e) {
				delivery.Histories = append(delivery.Histories, e.Rel)
			}
			continue
		case path.Base(dir) == ascmhl.FolderName:
		case e.Kind != walk.File && e.Kind != walk.Link || !recursive && dir != "":
		case base == declarationName:
			bags[dir] = &Bag{Prefix: dir, dir: d.Dir(delivery.Path(dir))}
			delivery.Bags = append(delivery.Bags, bags[dir])
		case listname.IsBagManifest(base) || recursive && listname.IsList(base) && !delivery.isDetachedSignature(e.Rel):
			lists = append(lists, e.Rel)
		}
		i := &compare.Item{Entry: manifest.Entry{Name: e.Rel, Size: -1}, Special: e.Kind == walk.Other, Err: e.Err}
		switch e.Kind {
		case walk.Dir:
			i.Kind = manifest.Dir
		case walk.Link:
			i.Kind = manifest.Link
		}
		if err := delivery.Files.Add(i); err != nil {
			delivery.Close()
			return nil, err
		}
	}
	// A bag answers for all that is in it, lists and other bags too.
	inBag := func(dir string) bool {
		for ; dir != "" && bags[dir] == nil; dir, _ = path.Split(dir[:len(dir)-1]) {
		}
		return bags[dir] != nil
	}
	delivery.Bags = slices.DeleteFunc(delivery.Bags, func(b *Bag) bool {
		above, _ := path.Split(strings.TrimSuffix(b.Prefix, "/"))
		return b.Prefix != "" && inBag(above)
	})
	for _, name := range lists {
		if dir, base := path.Split(name); bags[dir] != nil && listname.IsBagManifest(base) {
			bags[dir].manifests = append(bags[dir].manifests, base)
		} else if recursive && !inBag(dir) {
			delivery.Lists = append(delivery.Lists, name)
		}
	}
	delivery.Histories = slices.DeleteFunc(delivery.Histories, func(name string) bool { return inBag(strings.TrimSuffix(name, ascmhl.FolderName)) })
	slices.SortStableFunc(delivery.Histories, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	delivery.Files.Sort() // a huge directory that fails part of the way through comes late
	return delivery, nil
}

// IsDelivery reports whether a path is that of a bag, or of a folder with a history.
func IsDelivery(dir string) bool {
	return walk.Exists(dir+"/"+declarationName) || walk.IsDir(dir+"/"+ascmhl.FolderName)
}

// Close frees the memory.
func (d *Delivery) Close() { d.Files.Close() }

// Number returns a file's among Files, or -1.
func (d *Delivery) Number(name string) int {
	n := d.Files.Search(name, d.next)
	if n >= 0 {
		d.next = n + 1
	}
	return n
}

// Exists reports whether a name may lead to something, mostly without asking the disk.
func (d *Delivery) Exists(name string) bool { return d.Number(name) >= 0 || d.exists(name) }

// signatures are the extensions that a list's detached signature adds to its name.
var signatures = []string{".asc", ".gpg", ".minisig", ".sig", ".sign"}

// IsApparatus reports whether a file is one of the lists, the signature of one, or a part of
// a snapshot's history.
func (d *Delivery) IsApparatus(name string) bool {
	if slices.Contains(signatures, path.Ext(name)) {
		if _, found := slices.BinarySearch(d.Lists, strings.TrimSuffix(name, path.Ext(name))); found {
			return true
		}
	}
	if snapshot, _, inHistory := strings.Cut(name, ".kdigest/"); inHistory {
		name = snapshot
	}
	_, found := slices.BinarySearch(d.Lists, name)
	return found
}

// isDetachedSignature tells SHA256SUMS.asc that signs a list from one that is the list.
func (d *Delivery) isDetachedSignature(name string) bool {
	if !strings.EqualFold(path.Ext(name), ".asc") {
		return false
	}
	file, err := d.open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	first, _ := bufio.NewReader(io.LimitReader(file, 64)).ReadBytes('\n')
	return bytes.HasPrefix(first, []byte("-----BEGIN PGP SIGNATURE-----"))
}
