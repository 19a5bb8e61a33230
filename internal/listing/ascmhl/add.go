package ascmhl

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/format/mhl"
	"github.com/kdigest/kdigest/internal/walk"
)

// An Addition is a request for the next generation of a folder's history, or its first, and of
// each history that is nested in it. A folder that has anything which the generation does not
// cover gets no directory hash.
type Addition struct {
	Root      string
	Algorithm *digest.Algorithm
	Created   time.Time
	Version   string // kdigest's
	// Transferred is asked about the files in the order of a walk. It returns nil for one that is
	// no part of the transfer, and otherwise an item with digests by Algorithm and by those named.
	Transferred func(name string, alsoBy []string) (*compare.Item, error)
	// Failed are the files that were found damaged, and so are not there under their names.
	Failed []*compare.Item
	// Store puts a manifest and then its chain into the history of a folder below the root.
	Store func(folder, name string, manifest io.Reader, sha512, chain []byte) error
	// Refused is told of a file that cannot be recorded as sound.
	Refused func(name string, why error)
}

var (
	errName    = errors.New("ASC MHL cannot hold its name")
	errDiffers = errors.New("it is not what the history of this folder has under its name")
)

// An adder is an Addition under way.
type adder struct {
	Addition
	history *History
	hash    hash.Hash
	open    []*folder // from the root down
}

// A folder is one that the walk is in.
type folder struct {
	name string // from the root, which is "."
	children
	partial  bool      // it has something that is not covered
	manifest *manifest // of the nearest history
}

// A manifest is one that is being written. Its hashes wait in a file, as the root's comes first.
type manifest struct {
	mhl.Generation
	folder   string
	spool    *os.File
	hashes   *bufio.Writer
	hasFiles bool
}

func (m *manifest) relative(name string) string { return strings.TrimPrefix(name, m.folder+"/") }

// Add writes the generations, those of nested histories first.
func (request Addition) Add() (err error) {
	a := &adder{Addition: request, history: readHistory(walk.Mounted{}, request.Root, map[string]end{})}
	if a.history.Damage != nil {
		return a.history.Damage
	}
	if a.hash, err = a.Algorithm.New(); err != nil {
		return err
	}
	defer func() {
		for _, f := range a.open {
			f.manifest.spool.Close()
		}
	}()
	if err := a.enter("."); err != nil {
		return err
	}
	for e := range walk.Walk(a.Root, walk.Options{}) {
		if err := a.take(e); err != nil {
			return err
		}
	}
	for len(a.open) > 0 && err == nil {
		err = a.leave()
	}
	return err
}

func (a *adder) current() *folder { return a.open[len(a.open)-1] }

func (a *adder) take(e walk.Entry) error {
	if e.Rel == "" {
		return e.Err
	}
	if a.history.ignores(e.Rel, e.Kind == walk.Dir) {
		return nil
	}
	for len(a.open) > 1 && !strings.HasPrefix(e.Rel, a.current().name+"/") {
		if err := a.leave(); err != nil {
			return err
		}
	}
	switch {
	case e.Kind == walk.File:
		return a.file(e.Rel)
	case e.Kind == walk.Dir && e.Err == nil && mhl.CanHold(e.Rel):
		return a.enter(e.Rel)
	}
	a.current().partial = true
	return nil
}

func (a *adder) enter(name string) error {
	f := &folder{name: name}
	end, hasHistory := a.history.ends[name]
	if !hasHistory {
		f.manifest = a.current().manifest
		a.open = append(a.open, f)
		return nil
	}
	spool, err := os.CreateTemp("", "kdigest-")
	if err != nil {
		return err
	}
	os.Remove(spool.Name())
	if end.patterns == nil {
		end.patterns = []string{".DS_Store", FolderName, FolderName + "/"}
	}
	host, _ := os.Hostname()
	f.manifest = &manifest{folder: name, spool: spool, hashes: bufio.NewWriter(spool),
		Generation: mhl.Generation{Created: a.Created, Host: host, ToolVersion: a.Version, Patterns: end.patterns}}
	a.open = append(a.open, f)
	return nil
}

// earlier returns the digests that the history has of a file.
func (a *adder) earlier(name string) []mhl.Sum {
	at, has := slices.BinarySearchFunc(a.history.Files, name, func(r mhl.Record, name string) int { return strings.Compare(r.Path, name) })
	if !has {
		return nil
	}
	return a.history.Files[at].Sums
}

func (a *adder) file(name string) error {
	var alsoBy []string
	for _, sum := range a.earlier(name) {
		alsoBy = append(alsoBy, sum.Algorithm)
	}
	in := a.current()
	i, err := a.Transferred(name, alsoBy)
	if i == nil || !mhl.CanHold(name) {
		if in.partial = true; i != nil {
			a.Refused(name, errName)
		}
		return err
	}
	if failed := a.record(in.manifest, i); failed {
		a.Refused(name, errDiffers)
	}
	own, _ := i.DigestsBy(compare.Algorithms{a.Algorithm})
	in.add(a.hash, path.Base(name), own[0], own[0])
	return nil
}

// record writes a file's digests by the new algorithm and by the history's.
func (a *adder) record(m *manifest, i *compare.Item) (failed bool) {
	r, earlier := mhl.Record{Path: m.relative(i.Name), Size: i.Size, ModTime: i.ModTime}, a.earlier(i.Name)
	for n, by := range i.Algorithms {
		sum := sumOf(by.Name(), i.Digests[n])
		at := slices.IndexFunc(earlier, func(s mhl.Sum) bool { return s.Algorithm == sum.Algorithm })
		failed = failed || at >= 0 && earlier[at].Digits != sum.Digits
		if by.Name() == a.Algorithm.Name() || at >= 0 && mhl.HasAlgorithm(by.Name()) {
			r.Sums = append(r.Sums, sum)
		}
	}
	for n := range r.Sums {
		r.Sums[n].Failed, r.Sums[n].Verified = failed, earlier != nil
	}
	m.WriteFile(m.hashes, r)
	m.hasFiles = true
	return failed
}

// recordFailed takes those of a folder's damaged files that the history can tell to be so.
func (a *adder) recordFailed(f *folder) {
	for _, i := range a.Failed {
		if path.Dir(i.Name) != f.name {
			continue
		}
		f.partial = true
		contradicted := func(earlier mhl.Sum) bool {
			now, has := i.DigestsBy(compare.Algorithms{digest.Builtin(earlier.Algorithm)})
			return has && hex.EncodeToString(now[0]) != earlier.Digits
		}
		if slices.ContainsFunc(a.earlier(i.Name), contradicted) {
			a.record(f.manifest, i)
		}
	}
}

func (a *adder) leave() error {
	f := a.current()
	a.open = a.open[:len(a.open)-1]
	a.recordFailed(f)
	content, structure := f.sums(a.hash)
	sums := mhl.FolderSums{Content: sumOf(a.Algorithm.Name(), content), Structure: sumOf(a.Algorithm.Name(), structure)}
	if f.manifest.folder == f.name {
		if !f.partial {
			f.manifest.Root = &sums
		}
		if err := a.finish(f.manifest); err != nil || f.name == "." {
			return err
		}
	}
	parent := a.current()
	if parent.partial = parent.partial || f.partial; f.partial {
		return nil
	}
	var modified time.Time
	if info, err := os.Lstat(a.Root + "/" + f.name); err == nil {
		modified = info.ModTime()
	}
	parent.add(a.hash, path.Base(f.name), content, structure)
	parent.manifest.WriteFolder(parent.manifest.hashes, parent.manifest.relative(f.name), modified, sums)
	return nil
}

// finish stores a manifest, and has the history above refer to it.
func (a *adder) finish(m *manifest) error {
	defer m.spool.Close()
	isNested := m.folder != "."
	if isNested && !m.hasFiles && m.References == nil { // the transfer has brought nothing to it
		return nil
	}
	err := m.hashes.Flush()
	size, errSeek := m.spool.Seek(0, io.SeekCurrent)
	head, tail := m.Around(size > 0)
	text := func() io.Reader {
		return io.MultiReader(bytes.NewReader(head), io.NewSectionReader(m.spool, 0, size), bytes.NewReader(tail))
	}
	id := sha512.New()
	if _, errRead := io.Copy(id, text()); cmp.Or(err, errSeek, errRead) != nil {
		return cmp.Or(err, errSeek, errRead)
	}
	chain := a.history.ends[m.folder].manifests
	next := link(len(chain)+1, a.manifestName(m.folder, len(chain)+1), hex.EncodeToString(id.Sum(nil)))
	if err := a.Store(m.folder, next.Path, text(), id.Sum(nil), mhl.Chain(append(chain, next))); err != nil {
		return err
	}
	if isNested {
		above := a.current().manifest
		next.Path = above.relative(path.Join(m.folder, FolderName, next.Path))
		above.References = append(above.References, next)
	}
	return nil
}

// manifestName has the folder's own name in it, if XML and a file's name have room for that.
func (a *adder) manifestName(folder string, number int) string {
	name := path.Base(walk.Canonical(a.Root + "/" + folder))
	if !mhl.CanHold(name) || len(name) > 200 || name == "/" {
		name = "folder"
	}
	return fmt.Sprintf("%04d_%s_%s.mhl", number, name, a.Created.UTC().Format("2006-01-02_150405Z"))
}
