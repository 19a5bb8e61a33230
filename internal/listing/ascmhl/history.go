// Package ascmhl merges the generations of an ASC MHL history into one list. Start at [ReadHistory].
package ascmhl

import (
	"bytes"
	"cmp"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/internal/format/listtext"
	"github.com/kdigest/kdigest/internal/format/mhl"
	"github.com/kdigest/kdigest/internal/walk"
)

// A history lies in this folder at the root of its files, and has this list of its manifests.
const (
	FolderName = "ascmhl"
	ChainName  = "ascmhl_chain.xml"
)

// RootOf returns the folder whose history a path names: by that history's own folder, its
// chain, or one of its manifests.
func RootOf(space walk.Space, name string) (root string, is bool) {
	name = path.Clean(name)
	if base := path.Base(name); base == ChainName || path.Ext(base) == ".mhl" {
		name = path.Dir(name)
	}
	if name == "." && walk.Has(space, ChainName) {
		return "..", true
	}
	return path.Dir(name), path.Base(name) == FolderName && walk.Is(space, name, walk.Dir)
}

// IsHistory reports whether a walk has come to the folder of one.
func IsHistory(space walk.Space, e walk.Entry) bool {
	if e.Kind != walk.Dir || path.Base(e.Rel) != FolderName {
		return false
	}
	names, err := space.Names(e.Path)
	return err != nil || len(names) > 0
}

// A History is what all its generations say, with the histories that are nested in it.
type History struct {
	Files []mhl.Record // by name, from the root
	// Roots has the folders of the nested histories, and ".".
	Roots []string
	// Damage is the first reason why the files may not be all, or nil.
	Damage error

	rules map[string][]rule // by the folder of their history
	space walk.Space
	root  string
	files map[string]*mhl.Record // while it is being read
	// chains has the digest of each manifest by its name, for each folder whose history has been read.
	chains map[string]map[string]string
	// ends is set in a history that is to be added to, for each folder that has one.
	ends map[string]end
}

// ReadHistory takes the folder that has one.
func ReadHistory(space walk.Space, root string) *History { return readHistory(space, root, nil) }

func readHistory(space walk.Space, root string, ends map[string]end) *History {
	h := &History{ends: ends, space: space, root: root, rules: map[string][]rule{}, files: map[string]*mhl.Record{}, chains: map[string]map[string]string{}}
	h.read(".")
	// A history that was begun after its parent's last generation is not referred to.
	for e := range space.Walk(root, walk.Options{}) {
		folder := path.Dir(e.Rel)
		if IsHistory(space, e) && h.chains[folder] == nil && !h.ignores(folder, true) {
			h.read(folder)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(h.files)) {
		switch r := h.files[name]; {
		case h.Ignores(name):
		case len(r.Sums) == 0:
			h.fail(name, errors.New("it has no digest that has not failed"))
		default:
			r.Path = name
			h.Files = append(h.Files, *r)
		}
	}
	h.files, h.chains = nil, nil
	return h
}

// Text returns the files as one manifest.
func (h *History) Text() []byte {
	out := bytes.NewBufferString("<hashlist>")
	for _, r := range h.Files {
		mhl.WriteHash(out, r)
	}
	out.WriteString("</hashlist>\n")
	return out.Bytes()
}

func (h *History) fail(name string, err error) {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	h.Damage = cmp.Or(h.Damage, fmt.Errorf("%s: %w", name, err))
}

// generations are what the manifests of one history have said so far. Names lead from its folder.
type generations struct {
	files      map[string]*mhl.Record
	renamed    map[string]bool // the names that files have had
	patterns   []string        // the latest
	references []mhl.Record
}

// read adds the history of a folder below the root.
func (h *History) read(below string) {
	h.Roots, h.chains[below] = append(h.Roots, below), map[string]string{}
	folder := path.Join(below, FolderName) + "/"
	g := generations{files: map[string]*mhl.Record{}, renamed: map[string]bool{}}
	manifests := h.readChain(folder)
	for _, manifest := range manifests {
		name := folder + manifest.Path
		h.chains[below][manifest.Path] = manifest.Sums[0].Digits
		records, digest, err := h.readFile(name)
		if digest != "" && digest != manifest.Sums[0].Digits {
			err = errors.New("it has changed: its C4 ID is not the one in the chain")
		}
		if err != nil {
			h.fail(name, err)
			continue
		}
		if at := slices.IndexFunc(records, func(r mhl.Record) bool { return r.Fault != "" }); at >= 0 {
			h.fail(name, fmt.Errorf("line %d: %s", records[at].Line, records[at].Fault))
		}
		g.add(records)
	}
	h.addPatterns(below, g.patterns)
	if h.ends != nil {
		h.ends[below] = end{manifests, g.patterns}
	}
	// A file belongs to the nearest history. One that this never knew is still the parent's.
	for name := range g.renamed {
		delete(h.files, path.Join(below, name))
	}
	for name, r := range g.files {
		h.files[path.Join(below, name)] = r
	}
	for _, r := range g.references {
		h.follow(below, r)
	}
}

// follow reads the nested history that has a manifest.
func (h *History) follow(below string, reference mhl.Record) {
	name := path.Clean(reference.Path)
	isNested := fs.ValidPath(name) && strings.HasSuffix(path.Dir(name), "/"+FolderName)
	if !isNested || len(reference.Sums) != 1 {
		h.fail(path.Join(below, FolderName), fmt.Errorf("it refers to %q, which is no manifest of a history inside its folder", reference.Path))
		return
	}
	name = path.Join(below, name)
	folder := path.Dir(path.Dir(name))
	if h.ignores(folder, true) {
		return
	}
	if h.chains[folder] == nil && !h.passesLink(folder) {
		h.read(folder)
	}
	if h.chains[folder][path.Base(name)] != reference.Sums[0].Digits {
		h.fail(name, errors.New("the history above refers to it, and its own chain does not have it with that C4 ID"))
	}
}

// passesLink reports whether the way to a folder could lead out of the root, or round in a circle.
func (h *History) passesLink(folder string) bool {
	for ; folder != "."; folder = path.Dir(folder) {
		if walk.Is(h.space, h.root+"/"+folder, walk.Link) {
			return true
		}
	}
	return false
}

// readChain returns the manifests in order.
func (h *History) readChain(folder string) (manifests []mhl.Record) {
	names, _ := h.space.Names(h.root + "/" + folder)
	records, _, err := h.readFile(folder + h.latestChain(folder, names))
	switch adding := h.ends != nil; {
	case adding && errors.Is(err, fs.ErrNotExist):
	case err != nil:
		h.fail(folder+ChainName, err)
	case len(records) == 0:
		h.fail(folder+ChainName, errors.New("it has no generation"))
	}
	slices.SortStableFunc(records, func(a, b mhl.Record) int { return a.Number - b.Number })
	chained := map[string]bool{}
	for n, r := range records {
		switch chained[r.Path] = true; {
		case r.Kind != mhl.Manifest || r.Fault != "" || len(r.Sums) != 1 || strings.Contains(r.Path, "/"):
			h.fail(folder+ChainName, fmt.Errorf("line %d is not a manifest's name and C4 ID", r.Line))
			continue
		case r.Number != n+1:
			h.fail(folder+ChainName, fmt.Errorf("it has generation %d in the place of %d", r.Number, n+1))
		}
		manifests = append(manifests, r)
	}
	for _, name := range names {
		if path.Ext(name) != ".mhl" || strings.HasPrefix(name, "._") || chained[name] {
			continue
		}
		if next, is := h.interrupted(folder, name, len(manifests)+1); is {
			manifests = append(manifests, next)
		} else {
			h.fail(folder+name, errors.New("it is not in the chain"))
		}
	}
	return manifests
}

// readFile also returns the SHA-512, if it could read all.
func (h *History) readFile(name string) (records []mhl.Record, digest string, err error) {
	file, err := h.space.Open(h.root + "/" + name)
	if err != nil {
		return nil, "", err
	}
	defer file.Close()
	hash := sha512.New()
	text, _ := listtext.Decode(io.TeeReader(file, hash), "")
	err = mhl.Read(text, false, func(r mhl.Record) bool { records = append(records, r); return true })
	if _, failed := io.Copy(hash, file); failed == nil {
		digest = hex.EncodeToString(hash.Sum(nil))
	}
	return records, digest, err
}

// add takes the next manifest.
func (g *generations) add(records []mhl.Record) {
	g.rename(records)
	var patterns []string
	for _, r := range records {
		switch name := path.Clean(r.Path); {
		case r.Fault != "":
		case r.Kind == mhl.Pattern:
			patterns = append(patterns, r.Path)
		case r.Kind == mhl.Manifest:
			g.references = append(g.references, r)
		case r.Kind == mhl.File:
			if g.files[name] == nil {
				g.files[name] = &mhl.Record{Size: -1}
			}
			addLater(g.files[name], r)
		}
	}
	if patterns != nil {
		g.patterns = patterns
	}
}

// rename gives what is known so far the names that it has in a manifest.
func (g *generations) rename(records []mhl.Record) {
	files, folders := map[string]string{}, map[string]string{}
	for _, r := range records {
		if from := path.Clean(r.From); r.From != "" && r.Kind == mhl.File {
			files[from], g.renamed[from] = path.Clean(r.Path), true
		} else if r.From != "" && r.Kind == mhl.Folder {
			folders[from] = path.Clean(r.Path)
		}
	}
	if len(files)+len(folders) == 0 {
		return
	}
	newName := func(name string) string {
		for folder := path.Dir(name); files[name] == "" && folder != "." && folder != "/"; folder = path.Dir(folder) {
			if to, renamed := folders[folder]; renamed {
				return to + name[len(folder):]
			}
		}
		return cmp.Or(files[name], name)
	}
	// Two files may have swapped names, so all leave before any arrives.
	moved := map[string]*mhl.Record{}
	for name, r := range g.files {
		if to := newName(name); to != name {
			moved[to], g.renamed[name] = r, true
			delete(g.files, name)
		}
	}
	maps.Copy(g.files, moved)
	for i, r := range g.references {
		g.references[i].Path = newName(path.Clean(r.Path))
	}
}

// addLater keeps a file's first digest by each algorithm. Those that were taken along with one that
// failed are of the damaged file.
func addLater(r *mhl.Record, later mhl.Record) {
	if r.Sums != nil && slices.ContainsFunc(later.Sums, func(s mhl.Sum) bool { return s.Failed }) {
		return
	}
	for _, sum := range later.Sums {
		if sum.Failed || slices.ContainsFunc(r.Sums, func(s mhl.Sum) bool { return s.Algorithm == sum.Algorithm }) {
			continue
		}
		if r.Sums = append(r.Sums, sum); len(r.Sums) == 1 {
			r.Size, r.ModTime = later.Size, later.ModTime
		}
	}
}
