package archive

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// maxKept bounds the lists of one archive, which are held in memory.
const maxKept = 1 << 30

var errNotKept = errors.New("the archive's lists are larger than the limit of 1 GiB; unpack it, and check the folder")

// An Unpacked is the [walk.Space] that extracting an archive would make, if the archive's name
// were that of the folder. It has the content of only the files that [Options.Keep] chose.
type Unpacked struct {
	*Contents
	root  string
	nodes map[string]*node // by their names below the root, which is ""
	order []string
}

type node struct {
	kind   walk.Kind
	member int
	size   int64
	target string
	names  []string // of a directory
}

// keep looks at the start of a member, and returns a job that still has all its bytes.
func (c *Contents) keep(n int, m *member, content queue.Job) (queue.Job, error) {
	from := content.Reader
	if from == nil {
		from = io.NewSectionReader(c.archive.file, content.Range.Offset, content.Range.Length)
	}
	start, ended, err := listing.ReadHead(from)
	if err != nil {
		return content, err
	}
	rest := from
	if ended {
		rest = strings.NewReader("")
	}
	switch {
	case !c.Keep(m.path, start):
	case m.Size > maxKept-c.keptBytes:
		c.kept[n] = nil
	default:
		all := bytes.NewBuffer(start)
		if _, err := all.ReadFrom(rest); err != nil {
			return content, err
		}
		c.kept[n], c.keptBytes = all.Bytes(), c.keptBytes+int64(all.Len())
		return queue.Job{Reader: bytes.NewReader(all.Bytes())}, nil
	}
	if content.Reader != nil {
		content.Reader = io.MultiReader(bytes.NewReader(start), rest)
	}
	return content, nil
}

// Unpacked lays the members out.
func (c *Contents) Unpacked() (*Unpacked, error) {
	sorted, err := c.Sorted()
	if err != nil {
		return nil, err
	}
	u := &Unpacked{Contents: c, root: path.Clean(c.archive.Name), nodes: map[string]*node{"": {kind: walk.Dir}}}
	for i := range sorted.Items(func(*compare.Item) bool { return true }) {
		dir, base := path.Split(i.Name)
		parent := u.nodes[strings.TrimSuffix(dir, "/")]
		if parent == nil || parent.kind != walk.Dir || base == ".." || base == "." {
			continue // no extractor puts it in the folder
		}
		n := &node{kind: walk.Other, member: i.Line, size: i.Size, target: i.Target}
		switch {
		case i.Kind == manifest.Dir:
			n.kind = walk.Dir
		case i.Kind == manifest.Link:
			n.kind = walk.Link
		case !i.Special:
			n.kind = walk.File
		}
		if u.nodes[i.Name] == nil {
			u.nodes[i.Name], u.order, parent.names = n, append(u.order, i.Name), append(parent.names, base)
		}
	}
	return u, nil
}

// find returns the name that a path has below the root. What leads out of that is absent.
func (u *Unpacked) find(whole string, follow bool) (name string, n *node, err error) {
	const mostLinks = 40
	rest, inside := strings.CutPrefix(whole+"/", u.root+"/")
	if !inside {
		return "", nil, syscall.ENOENT
	}
	for links := 0; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		if u.nodes[name].kind != walk.Dir {
			return "", nil, syscall.ENOTDIR
		}
		next := strings.TrimPrefix(path.Clean("/"+name+"/"+part), "/")
		n := u.nodes[next]
		switch {
		case n == nil, part == ".." && name == "":
			return "", nil, syscall.ENOENT
		case n.kind != walk.Link || rest == "" && !follow:
			name = next
		case links == mostLinks:
			return "", nil, syscall.ELOOP
		case path.IsAbs(n.target):
			return "", nil, syscall.ENOENT
		default:
			links, rest = links+1, n.target+"/"+rest
		}
	}
	return name, u.nodes[name], nil
}

// Walk implements [walk.Space]. Of the options, it heeds only Exclude.
func (u *Unpacked) Walk(root string, options walk.Options) iter.Seq[walk.Entry] {
	return func(yield func(walk.Entry) bool) {
		top, _, err := u.find(root, true)
		if err != nil {
			yield(walk.Entry{Path: root, Kind: walk.Dir, Err: err})
			return
		}
		exclude := options.Exclude.Matcher()
		for _, name := range u.order {
			rel, below := strings.CutPrefix(name, strings.TrimPrefix(top+"/", "/"))
			kind := u.nodes[name].kind
			wanted := below && !exclude.Excludes(rel, kind == walk.Dir) && !walk.IsLeftOut(rel, kind == walk.Dir)
			if wanted && !yield(walk.Entry{Path: root + "/" + rel, Rel: rel, Kind: kind, Size: -1}) {
				return
			}
		}
	}
}

// Names implements [walk.Space].
func (u *Unpacked) Names(dir string) ([]string, error) {
	_, n, err := u.find(dir, true)
	if err != nil {
		return nil, err
	}
	return n.names, nil
}

// Look implements [walk.Space].
func (u *Unpacked) Look(path string, follow bool) (walk.Kind, int64, error) {
	_, n, err := u.find(path, follow)
	if err != nil {
		return 0, 0, err
	}
	return n.kind, n.size, nil
}

// Canonical implements [walk.Space].
func (u *Unpacked) Canonical(whole string) string {
	if name, _, err := u.find(whole, true); err == nil {
		return path.Join(u.root, name)
	}
	return path.Clean(whole)
}

// Open implements [walk.Space]. A file that was not kept seems empty.
func (u *Unpacked) Open(path string) (io.ReadCloser, error) {
	file := u.File(path)
	if file.Err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: file.Err}
	}
	content, chosen := u.kept[int(u.members[file.Line].origin)]
	if chosen && content == nil {
		return nil, errNotKept
	}
	return io.NopCloser(bytes.NewReader(content)), nil
}

// File returns the member that a path leads to, with its digests or why it has none.
func (u *Unpacked) File(path string) *compare.Item {
	_, n, err := u.find(path, true)
	switch {
	case err != nil && u.Partial():
		err = ErrUnreached
	case err != nil:
	case n.kind == walk.Dir:
		err = syscall.EISDIR
	case n.kind != walk.File:
		err = walk.ErrNotRegular
	default:
		return u.item(n.member)
	}
	return &compare.Item{Err: err}
}

// HashBy gives every file digests by these algorithms, among others.
func (u *Unpacked) HashBy(ctx context.Context, by compare.Algorithms) error {
	if slices.ContainsFunc(by, func(a *digest.Algorithm) bool { return !u.Algorithms.Has(a) }) {
		_, err := u.Rehash(ctx, by)
		return err
	}
	return u.named(u.hash(ctx, func(int) bool { return true }))
}
