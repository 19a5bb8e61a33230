package listing

import (
	"hash/maphash"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/kdigest/kdigest/internal/format/listname"
	"github.com/kdigest/kdigest/manifest"
	"golang.org/x/text/unicode/norm"
)

// A Resolver finds the file that a name in a plain list means, where none has the
// literal name. It reads the list again once it has a file in sight, as two entries
// must never come to mean one file.
type Resolver struct {
	list       *List
	namedAfter func() string // the path of the file that the list's name points to, or ""
	files      Files
	strict     bool // allow for Windows paths, and nothing else
	said       [noteKinds]bool

	whole *overview         // nil until it is needed
	taken map[uint64]uint64 // for each file given out, the name that got it
}

// Resolver returns one that looks among the files.
func (l *List) Resolver(files Files, strict bool) *Resolver {
	namedAfter := sync.OnceValue(func() string { return listname.Sidecar(l.Name) })
	return &Resolver{list: l, namedAfter: namedAfter, files: files, strict: strict}
}

// A Resolution is what a name comes to.
type Resolution struct {
	Name string // the file's; or, if none is Found, the listed name in this system's form
	// Found is set if there is such a file. Doubt is set if there is none, yet the
	// file may well be there, so that it must not be passed over as absent.
	Found, Doubt bool
	// Packed is set if the file may be the listed one, compressed.
	Packed bool
	Notes  []Note
}

// Resolve is for an entry whose literal name leads nowhere.
func (r *Resolver) Resolve(e *manifest.Entry) Resolution {
	result := Resolution{Name: e.Name}
	refuse := func(kind NoteKind, used string, err error) Resolution {
		result.Doubt = kind != Claimed || !r.whole.lists(used)
		result.Notes = r.note(nil, Note{Kind: kind, Listed: e.Name, Used: used, Err: err}, e)
		return result
	}
	var how []Note
	switch {
	case rootedOnWindows(e.Name):
		whole := r.overview()
		switch {
		case whole.err != nil:
			return refuse(Unknowable, "", whole.err)
		case whole.rootless && len(whole.names) > 1 && r.endInSight(e.Name):
			return refuse(NoOneRoot, "", nil)
		}
		parts := windowsParts(e.Name)
		cut := min(whole.root, len(parts))
		result.Name = strings.Join(parts[cut:], "/")
		how = append(how, Note{Kind: WindowsRoot, Listed: e.Name[:len(e.Name)-len(strings.TrimLeft(e.Name, `\`))] + strings.Join(parts[:cut], `\`)})
	case strings.Contains(e.Name, `\`):
		result.Name = strings.ReplaceAll(e.Name, `\`, "/")
		how = append(how, Note{Kind: Backslashes})
	}
	result.Name = path.Clean(result.Name)

	fits := r.closest(result.Name)
	if len(fits) == 0 && !rootedOnWindows(e.Name) {
		if folder := r.buildFolder(result.Name); folder != "" {
			result.Name, how = result.Name[len(folder):], append(how, Note{Kind: BuildFolder, Listed: folder})
			fits = r.closest(result.Name)
		}
	}
	switch {
	case len(fits) > 1:
		return refuse(Ambiguous, fits[0], nil)
	case len(fits) == 0:
		result.Doubt = r.files.MayHaveRecoded(result.Name)
		if at := slices.IndexFunc(packings, func(ext string) bool { return r.files.Has(result.Name + ext) }); at >= 0 {
			result.Notes = r.note(nil, Note{Kind: Unpacked, Listed: e.Name, Used: result.Name + packings[at]}, e)
		}
		return r.Sidecar(e, result)
	case fits[0] == path.Clean(e.Name): // it has come or gone just now, or cannot be opened
		return result
	case fits[0] != result.Name && r.strict:
		// A strict check of a pipe answers each line without waiting for the rest.
		if r.list.spool == nil && r.overview().lists(fits[0]) {
			return refuse(Claimed, fits[0], nil)
		}
		return refuse(TooLoose, fits[0], nil)
	case fits[0] == trimBlanks(result.Name) && fits[0] != result.Name:
		how = append(how, Note{Kind: Blanks})
	case fits[0] != result.Name:
		how = append(how, Note{Kind: Spelling, Listed: e.Name, Used: fits[0]})
	}
	if err := r.overview().err; err != nil {
		return refuse(Unknowable, fits[0], err)
	}
	if !r.claim(fits[0], e.Name) {
		return refuse(Claimed, fits[0], nil)
	}
	result.Name, result.Found = fits[0], true
	for _, note := range how {
		result.Notes = r.note(result.Notes, note, e)
	}
	return result
}

// packings are the extensions that compression adds to a name.
var packings = []string{".gz", ".xz", ".bz2", ".zst", ".lz4", ".lzma", ".zip", ".7z"}

// buildFolder returns what is to come off a name, with its slash, or "". That is a folder which
// all names begin with and is not there, as when dist/a.whl is published beside its list.
func (r *Resolver) buildFolder(name string) string {
	known := r.whole != nil && r.whole.build != ""
	if !known && (!strings.Contains(name, "/") || r.files.HasFolder(path.Dir(name)) || !r.endInSight(name)) {
		return ""
	}
	if folder := r.overview().build; strings.HasPrefix(name, folder) {
		return folder
	}
	return ""
}

// Outside is [Resolver.Resolve] for an absolute name that leads out of the directory.
func (r *Resolver) Outside(e *manifest.Entry) Resolution {
	if r.buildFolder(path.Clean(e.Name)) != "" {
		return r.Resolve(e)
	}
	return r.Sidecar(e, Resolution{})
}

// endInSight reports whether some file is called as a path ends.
func (r *Resolver) endInSight(name string) bool {
	for parts := windowsParts(name); len(parts) > 0; parts = parts[1:] {
		if len(r.files.Like(strings.Join(parts, "/"))) > 0 {
			return true
		}
	}
	return false
}

func trimBlanks(name string) string { return strings.TrimRight(name, " \t") }

// closest returns the files that differ least from a name: by blanks at its end,
// by normal form, or by letter case.
func (r *Resolver) closest(name string) []string {
	for _, spelling := range slices.Compact([]string{name, trimBlanks(name)}) {
		if r.files.Has(spelling) {
			return []string{spelling}
		}
		like := r.files.Like(spelling)
		if same := sameForm(like, spelling); len(same) > 0 {
			return same
		}
		if len(like) > 0 {
			return like
		}
	}
	return nil
}

// sameForm returns the files that differ from a name only in normal form.
func sameForm(files []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool { return norm.NFD.String(file) != norm.NFD.String(name) })
}

// Sidecar takes the one entry of a list that is named after a file for that file,
// whatever the entry calls it. Otherwise it returns the fallback.
func (r *Resolver) Sidecar(e *manifest.Entry, fallback Resolution) Resolution {
	name := r.namedAfter()
	if name == "" || !r.files.Has(path.Base(name)) {
		return fallback
	}
	name = path.Base(name)
	switch whole := r.overview(); {
	case whole.err != nil || len(whole.names) != 1:
		return fallback
	case r.strict:
		return Resolution{Name: fallback.Name, Doubt: true, Notes: r.note(nil, Note{Kind: TooLoose, Listed: e.Name, Used: name}, e)}
	}
	if slices.Contains(packings, strings.TrimPrefix(name, path.Base(e.Name))) { // the digest may be of either
		return Resolution{Name: name, Found: true, Packed: true}
	}
	return Resolution{Name: name, Found: true, Notes: r.note(nil, Note{Kind: Sidecar, Listed: e.Name, Used: name}, e)}
}

var seed = maphash.MakeSeed()

func keyOf(name string) uint64 { return maphash.String(seed, path.Clean(name)) }

// claim gives a file to a name, unless another name has it.
func (r *Resolver) claim(file, name string) bool {
	owner, taken := r.taken[keyOf(file)]
	if r.whole.lists(file) || taken && owner != keyOf(name) {
		return false
	}
	if r.taken == nil {
		r.taken = map[uint64]uint64{}
	}
	r.taken[keyOf(file)] = keyOf(name)
	return true
}

// An overview is what resolving one name needs to know of all the others.
type overview struct {
	err      error
	names    []uint64 // sorted, and each once
	root     int      // how many parts come off each rooted Windows path
	rootless bool     // none leaves a file in sight
	build    string   // see buildFolder
}

func (o *overview) lists(name string) bool {
	_, found := slices.BinarySearch(o.names, keyOf(name))
	return found
}

func (r *Resolver) overview() *overview {
	if r.whole != nil {
		return r.whole
	}
	o := new(overview)
	r.whole = o
	var common []string // the folders that all rooted paths begin with
	rooted, shared := false, ""
	o.err = r.eachName(func(name string) {
		if name := slashed(name); len(o.names) == 0 {
			shared, _ = path.Split(name)
		} else {
			for !strings.HasPrefix(name, shared) {
				shared, _ = path.Split(shared[:len(shared)-1])
			}
		}
		o.names = append(o.names, keyOf(name))
		if parts := windowsParts(name); rootedOnWindows(name) && len(parts) > 0 {
			if !rooted {
				common, rooted = parts, true
			}
			common = common[:commonParts(common, parts[:len(parts)-1])]
		}
	})
	slices.Sort(o.names)
	o.names = slices.Clone(slices.Compact(o.names))
	if !rooted && o.err == nil {
		o.build = r.findBuildFolder(shared)
	}
	if o.root, o.rootless = len(common), true; !rooted || o.err != nil {
		return o
	}
	// The root is the shortest that leaves a file in sight, as that keeps the most
	// folders: sub\a is never taken for a while there is a sub/a, or any sub/b.
	o.err = r.eachName(func(name string) {
		if rootedOnWindows(name) {
			parts := windowsParts(name)
			for cut := 0; cut < len(parts) && (cut < o.root || cut == o.root && o.rootless); cut++ {
				if len(r.closest(strings.Join(parts[cut:], "/"))) > 0 {
					o.root, o.rootless = cut, false
				}
			}
		}
	})
	return o
}

func slashed(name string) string { return path.Clean(strings.ReplaceAll(name, `\`, "/")) }

// findBuildFolder takes what all names begin with. Of the folders in that which are not there,
// it returns the shortest that leaves a file in sight.
func (r *Resolver) findBuildFolder(shared string) (folder string) {
	var ends []int
	for end := len(shared); end > 1 && !r.files.HasFolder(shared[:end-1]); end = strings.LastIndexByte(shared[:end-1], '/') + 1 {
		ends = append(ends, end)
	}
	if len(ends) == 0 {
		return ""
	}
	r.whole.err = r.eachName(func(name string) {
		for _, end := range ends {
			if (folder == "" || end < len(folder)) && r.files.Has(slashed(name)[end:]) {
				folder = shared[:end]
			}
		}
	})
	return folder
}

// eachName fails only if the list cannot be had again. Its damage is told elsewhere.
func (r *Resolver) eachName(do func(string)) error {
	reading, names := r.list.Read(), 0
	for e, problem := range reading.All() {
		if problem == nil && e.Kind == manifest.File {
			names++
			do(e.Name)
		}
	}
	if names == 0 {
		return reading.Err()
	}
	return nil
}
