package listing

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"golang.org/x/text/unicode/norm"
)

// Files are what listed names may stand for. Directories are not among them.
type Files interface {
	Has(name string) bool
	HasFolder(name string) bool
	// Like returns those whose names differ at most in letter case and normal form.
	Like(name string) []string
	// MayHaveRecoded reports whether a name that is not UTF-8 may be a file's that is.
	MayHaveRecoded(name string) bool
}

// fold removes letter case and normal form. Bytes that are no text stay as they are.
func fold(name string) string {
	if !strings.ContainsFunc(name, func(c rune) bool { return c >= utf8.RuneSelf }) {
		return strings.ToLower(name)
	}
	if !utf8.ValidString(name) {
		return name
	}
	return strings.Map(func(c rune) rune { return unicode.ToLower(unicode.ToUpper(c)) }, norm.NFD.String(name))
}

// A Disk is the file system, with a memory of the directories that it has searched.
// The zero Disk is ready.
type Disk struct {
	Unpacked walk.Space // if set, an archive's files stand in for the mounted ones

	folders map[string]*folder
	names   int // in all of them
	recount walk.Recount
}

// Space returns where its paths lead.
func (d *Disk) Space() walk.Space {
	if d.Unpacked != nil {
		return d.Unpacked
	}
	return walk.Mounted{}
}

// maxNames is how many a Disk holds before it forgets them all.
const maxNames = 1 << 18

type folder struct {
	names  []string
	index  compare.Index // by folded name, and by outline
	closed bool          // it may have entries, but does not list them
}

// A Dir is the Files below a directory on a Disk.
type Dir struct {
	disk *Disk
	path string
}

// Dir returns a directory, which for "" is the current one.
func (d *Disk) Dir(path string) Dir { return Dir{d, path} }

// Disk returns the one that the directory is on.
func (d Dir) Disk() *Disk { return d.disk }

func (d Dir) exists(name string) bool { return walk.Has(d.disk.Space(), d.Path(name)) }
func (d Dir) isDir(name string) bool  { return walk.Is(d.disk.Space(), d.Path(name), walk.Dir) }

func (d Dir) open(name string) (io.ReadCloser, error) { return d.disk.Space().Open(d.Path(name)) }

// sizeOf returns that of a regular file.
func (d Dir) sizeOf(name string) (size int64, found bool) {
	kind, size, err := d.disk.Space().Look(d.Path(name), true)
	return size, err == nil && kind == walk.File
}

// Path returns where a name leads.
func (d Dir) Path(name string) string {
	if d.path == "" || strings.HasPrefix(name, "/") {
		return name
	}
	return strings.TrimSuffix(d.path, "/") + "/" + name
}

// Holds reports whether a name stays with the directory. Only an absolute one can
// fail to, and only if a directory was named.
func (d Dir) Holds(name string) (relative string, ok bool) {
	if d.path == "" || !strings.HasPrefix(name, "/") {
		return name, true
	}
	if relative, inside := walk.Inside(d.path, name); inside {
		return relative, true
	}
	return name, false
}

// In returns the options for a list whose names lead from a directory.
func (o Options) In(d Dir) Options {
	o.dir = &d
	o.SizeOf = func(name string) (int64, bool) {
		name = o.Prefix.strip(name)
		for _, spelling := range slices.Compact([]string{name, strings.ReplaceAll(name, `\`, "/")}) {
			if size, found := d.sizeOf(spelling); found {
				return size, true
			}
		}
		return 0, false
	}
	return o
}

// Has implements [Files].
func (d Dir) Has(name string) bool { return d.exists(name) && !d.isDir(name) }

// HasFolder implements [Files].
func (d Dir) HasFolder(name string) bool { return d.exists(name) }

// Like implements [Files].
func (d Dir) Like(name string) []string {
	found := []string{""}
	if strings.HasPrefix(name, "/") {
		found[0] = "/"
	}
	for part := range strings.SplitSeq(strings.TrimLeft(path.Clean(name), "/"), "/") {
		var next []string
		for _, above := range found {
			f := d.disk.folder(d.Path(above + "."))
			if (f.closed || part == "..") && d.exists(above+part) {
				next = append(next, above+part+"/")
			}
			folded := fold(part)
			for n := range f.index.Find(folded) {
				if fold(f.names[n]) == folded {
					next = append(next, above+f.names[n]+"/")
				}
			}
		}
		found = next
	}
	for i := range found {
		found[i] = strings.TrimSuffix(found[i], "/")
	}
	slices.Sort(found)
	return slices.DeleteFunc(found, func(name string) bool { return d.isDir(name) })
}

// MayHaveRecoded implements [Files]. It goes by the first part of the name that is not UTF-8.
func (d Dir) MayHaveRecoded(name string) bool {
	above := ""
	for part := range strings.SplitSeq(name, "/") {
		if !utf8.ValidString(part) {
			f := d.disk.folder(d.Path(above + "."))
			for n := range f.index.Find(outline(part)) {
				if outline(f.names[n]) == outline(part) {
					return true
				}
			}
			break
		}
		above += part + "/"
	}
	return false
}

// outline returns what character sets leave alone of a name, which is its ASCII beginning
// and extension, or "" if it is all ASCII. Its slash keeps it apart from folded names.
func outline(name string) string {
	foreign := func(c rune) bool { return c >= utf8.RuneSelf }
	start, extension := strings.IndexFunc(name, foreign), path.Ext(name)
	if start < 0 {
		return ""
	}
	if strings.ContainsFunc(extension, foreign) {
		extension = ""
	}
	// A decomposed letter begins with an ASCII one.
	if composed := norm.NFC.String(name); composed != name {
		return outline(composed)
	}
	return strings.ToLower(name[:start] + "/" + extension)
}

// Unopenable reports whether a directory lists a name that leads nowhere, as a
// damaged one may.
func (d Dir) Unopenable(name string) bool {
	return slices.Contains(d.Like(name), path.Clean(name)) && !d.exists(name) && !d.disk.recount.Removed(d.Path(name))
}

var absent = new(folder)

func (d *Disk) folder(path string) *folder {
	if f := d.folders[path]; f != nil {
		return f
	}
	names, err := d.Space().Names(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return absent
	}
	// Forgetting one huge directory to make room for its subdirectory would have it
	// read again and again, so it counts as no more than a large one.
	if d.names += min(len(names), maxNames/8) + 1; d.names > maxNames || d.folders == nil {
		d.folders, d.names = map[string]*folder{}, 0
	}
	f := &folder{names: names, closed: err != nil}
	for n, name := range names {
		f.index.Add(fold(name), n)
		if key := outline(name); key != "" && utf8.ValidString(name) {
			f.index.Add(key, n)
		}
	}
	d.folders[path] = f
	return f
}

// Stored is the Files among some items.
type Stored struct {
	items   *compare.Store
	index   compare.Index // by folded name
	folders compare.Places
}

// Among returns the Files that a Store holds.
func Among(items *compare.Store) *Stored {
	s := &Stored{items: items, folders: compare.Places{}}
	for n, name := range items.Names {
		if name.Kind != manifest.Dir {
			s.index.Add(fold(name.Text), n)
		} else {
			s.folders[name.Text] = true
		}
	}
	return s
}

// Number returns that of the item with a name, or -1.
func (s *Stored) Number(name string) int {
	for n := range s.index.Find(fold(name)) {
		if s.items.IsCalled(n, name) {
			return n
		}
	}
	return -1
}

// Has implements [Files].
func (s *Stored) Has(name string) bool { return s.Number(name) >= 0 }

// HasFolder implements [Files].
func (s *Stored) HasFolder(name string) bool { return s.folders[name] }

// MayHaveRecoded implements [Files]. An audit passes over no name, so it need not know.
func (*Stored) MayHaveRecoded(string) bool { return false }

// Like implements [Files].
func (s *Stored) Like(name string) (like []string) {
	folded := fold(name)
	for n := range s.index.Find(folded) {
		if i := s.items.At(n); i != nil && fold(i.Name) == folded {
			like = append(like, i.Name)
		}
	}
	return like
}
