// Package listing owns what lies between a list's lines and the files that they mean:
// opening a list and its limits, which file a name stands for, and which algorithm a
// digest of some length is of. Every command reads lists through it.
package listing

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path"
	"strings"

	"github.com/kdigest/kdigest/internal/format/filetype"
	"github.com/kdigest/kdigest/internal/format/listtext"
	"github.com/kdigest/kdigest/internal/listing/ascmhl"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
)

// maxPreamble is how many lines may come before the first entry.
const maxPreamble = 10_000

var (
	errNoEntryInSight = fmt.Errorf("%w in its first 10,000 lines", manifest.ErrEmpty)
	errReplaced       = errors.New("it changed while it was being read")
)

// An Error is a file that cannot be used, and why.
type Error struct {
	Name string
	Err  error
}

func (e *Error) Error() string { return e.Name + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Options say how to read lists.
type Options struct {
	manifest.Options
	Prefix *Prefix // to take off the names in a plain list, or nil
	dir    *Dir    // where the names lead from, if that is known
	// Instead, if set, gives the bytes that are read in place of a list's own.
	Instead func(name string) ([]byte, error)
}

// A List can be read any number of times, also at once. It holds a file open only
// while it reads it.
type List struct {
	Name    string // "-" for standard input
	base    string // of Name
	options Options
	info    os.FileInfo // of a regular file
	unread  *os.File    // until the first reading
	spool   *spool      // for anything else
	instead []byte
	history *ascmhl.History // in place of a file
}

// Open opens a list.
func Open(name string, options Options) (*List, error) {
	options.Name = name
	l := &List{Name: name, base: path.Base(name), options: options}
	if options.Instead != nil {
		var err error
		if l.instead, err = options.Instead(name); err == nil {
			l.info, err = os.Stat(name)
		}
		return l, err
	}
	if name == "-" {
		l.spool = newSpool(os.Stdin)
		return l, nil
	}
	disk := new(Disk)
	if options.dir != nil {
		disk = options.dir.disk
	}
	if root, isHistory := ascmhl.RootOf(disk.Space(), name); isHistory && walk.Has(disk.Space(), name) {
		l.history = ascmhl.ReadHistory(disk.Space(), root)
		l.instead = l.history.Text()
		return l, nil
	}
	if disk.Unpacked != nil {
		member, err := disk.Unpacked.Open(name)
		if err == nil {
			l.instead, err = io.ReadAll(member)
		}
		return l, err
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	switch info, err := file.Stat(); {
	case err != nil:
		file.Close()
		return nil, err
	case info.Mode().IsRegular():
		l.info, l.unread = info, file
	default:
		l.spool = newSpool(file)
	}
	return l, nil
}

// Home returns the directory that a list's names lead from wherever it is read, or "" if its
// format does not say.
func Home(name string) string {
	root, isHistory := ascmhl.RootOf(walk.Mounted{}, name)
	if !isHistory && strings.EqualFold(path.Ext(name), ".mhl") {
		root, isHistory = path.Dir(name), true
	}
	if !isHistory || root == "." {
		return ""
	}
	return root
}

// History returns the ASC MHL history that the list is, or nil.
func (l *List) History() *ascmhl.History { return l.history }

// Close frees what the list holds.
func (l *List) Close() {
	if l.unread != nil {
		l.unread.Close()
	}
	if l.spool != nil {
		l.spool.close()
	}
}

// Info describes the list's file, and is nil for a stream.
func (l *List) Info() os.FileInfo { return l.info }

// Content returns the list's bytes from the start.
func (l *List) Content() (io.ReadCloser, error) {
	if l.instead != nil {
		return io.NopCloser(bytes.NewReader(l.instead)), nil
	}
	if l.spool != nil {
		return io.NopCloser(l.spool.reader()), nil
	}
	if file := l.unread; file != nil {
		l.unread = nil
		return file, nil
	}
	file, err := os.Open(l.Name)
	if err != nil {
		return nil, err
	}
	// Its mtime is no guide: on SMB, a new file's is first the client's and then the server's.
	if now, err := file.Stat(); err != nil || now.Size() != l.info.Size() {
		file.Close()
		return nil, errReplaced
	}
	return file, nil
}

// A Reading is one pass over a list.
type Reading struct {
	reader *manifest.Reader // once All has begun, unless the list could not be opened again
	list   *List
	err    error
}

// Read begins a pass.
func (l *List) Read() *Reading { return &Reading{list: l} }

// All is [manifest.Reader.All], within the limits and without the prefix.
func (r *Reading) All() iter.Seq2[manifest.Entry, *manifest.Problem] {
	return func(yield func(manifest.Entry, *manifest.Problem) bool) {
		content, err := r.list.Content()
		if r.err = err; err != nil {
			return
		}
		defer content.Close()
		in := listtext.Buffer(content)
		defer listtext.Release(in)
		start := &preamble{Reader: unpacked(in), reading: r}
		options := r.list.options.Options
		if r.list.history != nil {
			options.Format, options.Encoding, r.err = "mhl", "", r.list.history.Damage
		}
		r.reader = manifest.NewReader(start, options)
		hasGiven := false
		for e, problem := range r.reader.All() {
			line := e.Line
			if problem != nil {
				line = problem.Line
			}
			inPreamble := !hasGiven && (problem == nil || !r.reader.Begun())
			if inPreamble && line > maxPreamble+1 {
				r.err = errNoEntryInSight
				return
			}
			if problem == nil {
				hasGiven = true
				if !e.Beside && !r.IsSnapshot() {
					e.Name = r.list.options.Prefix.strip(e.Name)
				}
				if !r.IsSnapshot() && r.list.isCalled(e.Name) {
					e, problem = manifest.Entry{}, &manifest.Problem{Line: e.Line, Reason: "the list names itself, and no list can hold its own digest"}
				}
			}
			if !yield(e, problem) {
				return
			}
		}
	}
}

// unpacked reads through gzip, if that is what the content begins with.
func unpacked(in *bufio.Reader) io.Reader {
	if start, err := in.Peek(2); err != nil && err != io.EOF {
		return io.MultiReader(bytes.NewReader(start), failing{err})
	} else if filetype.Of(start).Format != filetype.Gzip {
		return in
	}
	text, err := listtext.Gunzip(in)
	if err != nil {
		return failing{err}
	}
	return text
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

// isCalled reports whether a listed name leads to the list itself, or to a copy of it.
func (l *List) isCalled(name string) bool {
	if l.spool != nil || l.history != nil || l.options.dir == nil || !strings.HasSuffix(name, l.base) {
		return false
	}
	own := int64(len(l.instead))
	if l.info != nil {
		own = l.info.Size()
	}
	if size, found := l.options.dir.sizeOf(name); !found || size != own {
		return false
	}
	file, err := l.options.dir.open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	return l.HasContent(file)
}

// HasContent reports whether the list's bytes are a reader's.
func (l *List) HasContent(r io.Reader) bool {
	content, err := l.Content()
	if err != nil {
		return false
	}
	defer content.Close()
	own, other := sha256.New(), sha256.New()
	_, err = io.Copy(own, content)
	_, otherErr := io.Copy(other, r)
	return err == nil && otherErr == nil && bytes.Equal(own.Sum(nil), other.Sum(nil))
}

// Err is [manifest.Reader.Err].
func (r *Reading) Err() error {
	if r.err != nil {
		return r.err
	}
	return r.reader.Err()
}

// IsSnapshot reports whether the list is one, once it has given an entry or ended.
func (r *Reading) IsSnapshot() bool { return r.reader != nil && r.reader.Snapshot() != nil }

// Signed reports whether the list came with a signature, which is not checked.
func (r *Reading) Signed() bool { return r.reader != nil && r.reader.Signed() }

// Warnings is [manifest.Reader.Warnings].
func (r *Reading) Warnings() []string {
	if r.reader == nil {
		return nil
	}
	return r.reader.Warnings()
}

// A preamble refuses to go on through lines that give nothing, not even a Problem.
type preamble struct {
	io.Reader
	feeds, returns int
	reading        *Reading
}

func (p *preamble) Read(b []byte) (int, error) {
	if p.reading.reader.Begun() {
		return p.Reader.Read(b)
	}
	if max(p.feeds, p.returns) > maxPreamble+bufferedLines {
		return 0, errNoEntryInSight
	}
	n, err := p.Reader.Read(b)
	p.feeds += bytes.Count(b[:n], []byte{'\n'})
	p.returns += bytes.Count(b[:n], []byte{'\r'})
	return n, err
}

// bufferedLines allows for a reader that looks ahead before it gives its first entry.
const bufferedLines = 10_000
