package mhl

import (
	"cmp"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/kdigest/kdigest/internal/listtext"
	"github.com/kdigest/kdigest/internal/walk"
)

// A history lies in this folder at the root of its files, and has this list of its manifests.
const (
	FolderName = "ascmhl"
	chainName  = "ascmhl_chain.xml"
)

// RootOf returns the folder whose history a path names: by that history's own folder, its
// chain, or one of its manifests.
func RootOf(name string) (root string, is bool) {
	name = path.Clean(name)
	if base := path.Base(name); base == chainName || path.Ext(base) == ".mhl" {
		name = path.Dir(name)
	}
	if name == "." && walk.Exists(chainName) {
		return "..", true
	}
	return path.Dir(name), path.Base(name) == FolderName && walk.IsDir(name)
}

// A History is what all its generations say, with the histories that they refer to.
type History struct {
	Files []Record // by name, from the root
	// Roots has the folders of the nested histories, and ".".
	Roots []string
	// Damage is the first reason why the files may not be all, or nil.
	Damage error

	ignored []rule
}

// A rule is a pattern of one history, which like gitignore's may bring back what another ignores.
type rule struct {
	below   string // with a slash, unless it is the root
	matcher *walk.Matcher
	negated bool
}

// Ignores reports whether a file is to be left out. It is not for concurrent use.
func (h *History) Ignores(name string) (ignored bool) {
	for _, r := range h.ignored {
		if rest, inside := strings.CutPrefix(name, r.below); inside && r.matcher.Excludes(rest, false) {
			ignored = !r.negated
		}
	}
	return ignored
}

// ReadHistory takes the folder that has one.
func ReadHistory(root string) *History {
	h, files := new(History), map[string]*Record{}
	h.read(root, "", files)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if r := files[name]; !h.Ignores(name) {
			r.Path = name
			h.Files = append(h.Files, *r)
		}
	}
	return h
}

func (h *History) fail(name string, err error) {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	h.Damage = cmp.Or(h.Damage, fmt.Errorf("%s: %w", name, err))
}

// read adds the history that lies below the root, and returns the digests of its manifests.
func (h *History) read(root, below string, all map[string]*Record) (digests map[string]string) {
	h.Roots = append(h.Roots, path.Clean(below))
	folder := below + FolderName + "/"
	digests = map[string]string{}
	files, patterns, references := map[string]*Record{}, []string{".DS_Store", FolderName}, []Record{}
	for _, manifest := range h.readChain(root, folder) {
		name := folder + manifest.Path
		digests[name] = manifest.Sums[0].Digits
		records, digest, err := readFile(root + "/" + name)
		if digest != "" && digest != digests[name] {
			err = errors.New("it has changed: its C4 ID is not the one in the chain")
		}
		if err != nil {
			h.fail(name, err)
			continue
		}
		for _, r := range records {
			switch {
			case r.Fault != "":
				h.fail(name, fmt.Errorf("line %d: %s", r.Line, r.Fault))
			case r.Kind == Pattern && !slices.Contains(patterns, r.Path):
				patterns = append(patterns, r.Path)
			case r.Kind == Manifest:
				references = append(references, r)
			}
		}
		addGeneration(files, records)
	}
	h.addPatterns(folder, below, patterns)
	nested := h.readNested(root, below, references, all)
	for name, r := range files {
		if !slices.ContainsFunc(nested, func(folder string) bool { return strings.HasPrefix(below+name, folder) }) { // a file belongs to the nearest
			all[below+name] = r
		}
	}
	return digests
}

// readChain returns the manifests in order.
func (h *History) readChain(root, folder string) (manifests []Record) {
	records, _, err := readFile(root + "/" + folder + chainName)
	if err != nil {
		h.fail(folder+chainName, err)
	}
	slices.SortStableFunc(records, func(a, b Record) int { return a.Number - b.Number })
	chained := map[string]bool{}
	for n, r := range records {
		switch chained[r.Path] = true; {
		case r.Kind != Manifest || r.Fault != "" || len(r.Sums) != 1 || strings.Contains(r.Path, "/"):
			h.fail(folder+chainName, fmt.Errorf("line %d is not a manifest's name and C4 ID", r.Line))
			continue
		case r.Number != n+1:
			h.fail(folder+chainName, fmt.Errorf("it has generation %d in the place of %d", r.Number, n+1))
		}
		manifests = append(manifests, r)
	}
	names, _ := walk.Names(root + "/" + folder)
	for _, name := range names {
		if path.Ext(name) == ".mhl" && !strings.HasPrefix(name, "._") && !chained[name] {
			h.fail(folder+name, errors.New("it is not in the chain"))
		}
	}
	return manifests
}

// readFile also returns the SHA-512, if it could read all.
func readFile(name string) (records []Record, digest string, err error) {
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, "", cmp.Or(err, errors.New("it is not a regular file"))
	}
	hash := sha512.New()
	text, _ := listtext.Decode(io.TeeReader(file, hash), "")
	err = Read(text, false, func(r Record) bool { records = append(records, r); return true })
	if _, failed := io.Copy(hash, file); failed == nil {
		digest = hex.EncodeToString(hash.Sum(nil))
	}
	return records, digest, err
}

// addGeneration keeps a file's first digest by each algorithm that has not failed.
func addGeneration(files map[string]*Record, records []Record) {
	// Two files may have swapped names, so all leave before any arrives.
	moved := map[string]*Record{}
	for _, r := range records {
		if from := path.Clean(r.From); r.From != "" && r.Kind == File && files[from] != nil {
			moved[path.Clean(r.Path)] = files[from]
			delete(files, from)
		}
	}
	folders := map[string]string{}
	for _, r := range records {
		if r.From != "" && r.Kind == Folder {
			folders[path.Clean(r.From)] = path.Clean(r.Path)
		}
	}
	if len(folders) > 0 {
		moveFolders(files, moved, folders)
	}
	maps.Copy(files, moved)
	for _, r := range records {
		if r.Kind != File || r.Fault != "" {
			continue
		}
		name := path.Clean(r.Path)
		if files[name] == nil {
			files[name] = &Record{Size: -1}
		}
		files[name].add(r)
	}
}

func moveFolders(files, moved map[string]*Record, folders map[string]string) {
	for name, r := range files {
		for folder := path.Dir(name); folder != "." && folder != "/"; folder = path.Dir(folder) {
			if to, renamed := folders[folder]; renamed {
				moved[to+name[len(folder):]] = r
				delete(files, name)
				break
			}
		}
	}
}

func (r *Record) add(later Record) {
	for _, sum := range later.Sums {
		if sum.Failed || slices.ContainsFunc(r.Sums, func(s Sum) bool { return s.Algorithm == sum.Algorithm }) {
			continue
		}
		if r.Sums = append(r.Sums, sum); len(r.Sums) == 1 {
			r.Size, r.ModTime = later.Size, later.ModTime
		}
	}
}

func (h *History) addPatterns(folder, below string, patterns []string) {
	for _, pattern := range patterns {
		text, negated := strings.CutPrefix(pattern, "!")
		if text == "" || pattern[0] == '#' {
			continue
		}
		if filter, err := walk.NewFilter([]string{text}); err != nil {
			h.fail(folder, err)
		} else {
			h.ignored = append(h.ignored, rule{below, filter.Matcher(), negated})
		}
	}
}

// readNested reads the histories that some manifests belong to, and returns their folders.
func (h *History) readNested(root, below string, references []Record, all map[string]*Record) (folders []string) {
	digests := map[string]string{}
	for _, r := range references {
		name := below + path.Clean(r.Path)
		folder := path.Dir(path.Dir(name)) + "/"
		if !fs.ValidPath(path.Clean(r.Path)) || strings.Count(path.Clean(r.Path), "/") < 2 || len(r.Sums) != 1 {
			h.fail(below+FolderName, fmt.Errorf("it refers to %q, which is no manifest of a history inside its folder", r.Path))
			continue
		}
		if !slices.Contains(folders, folder) {
			if folders = append(folders, folder); !slices.Contains(h.Roots, path.Clean(folder)) && !walk.IsLink(root+"/"+path.Clean(folder)) {
				maps.Copy(digests, h.read(root, folder, all))
			}
		}
		if digests[name] != r.Sums[0].Digits {
			h.fail(name, errors.New("the history above refers to it, and its own chain does not have it with that C4 ID"))
		}
	}
	return folders
}
