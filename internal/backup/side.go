package backup

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/kdigest/kdigest/internal/audit"
	"github.com/kdigest/kdigest/internal/replace"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// A side is one of the two things that an audit compares.
type side struct {
	job  *job
	name string
	list *list // nil for a directory
}

func (j *job) openSides(request Audit) (old, new *side, err error) {
	old, new = &side{job: j, name: request.Old}, &side{job: j, name: request.New}
	var lists []*side
	for _, s := range [...]*side{old, new} {
		if info, err := os.Stat(s.name); err == nil && info.IsDir() && s.name != "-" {
			j.roots = append(j.roots, s.name)
		} else {
			lists = append(lists, s)
		}
	}
	prefix, stripped := "", false
	if request.StripPrefix != "" {
		prefix = strings.TrimSuffix(path.Clean(request.StripPrefix), "/") + "/"
	}
	strip := func(name string) string {
		name, cut := strings.CutPrefix(path.Clean(name), prefix)
		stripped = stripped || cut
		return name
	}
	rename := func(listed string) string {
		name, local := strip(listed), walk.FromWindows(listed)
		if local != listed && len(j.roots) > 0 && !walk.Exists(j.roots[0]+"/"+name) && walk.Exists(j.roots[0]+"/"+strip(local)) {
			return strip(local)
		}
		return name
	}
	for _, s := range lists {
		if err == nil {
			err = s.open(rename)
		}
	}
	if err == nil && prefix != "" && prefix != "./" && !stripped {
		err = &ListError{request.StripPrefix, errors.New("no name in a plain list begins with this --strip-prefix")}
	}
	if err != nil {
		old.close()
		new.close()
	}
	return old, new, err
}

func (s *side) open(rename func(string) string) (err error) {
	file := os.Stdin
	if s.name != "-" {
		if file, err = os.Open(s.name); err != nil {
			return err
		}
	}
	if s.list, err = s.job.openList(s.name, file, rename); err != nil {
		file.Close()
		return err
	}
	s.job.Walk.Skip.AddOpen(int(file.Fd()))
	return nil
}

func (s *side) close() {
	if s.list != nil {
		s.list.file.Close()
	}
}

func (s *side) plain() bool { return s.list != nil && !s.list.snapshot }

// identity ties a journal to the side.
func (s *side) identity() string {
	switch {
	case s.list == nil:
		return canonical(s.name)
	case !s.list.rereadable():
		return "a stream"
	}
	return fmt.Sprint(canonical(s.name), "\x00", s.list.info.Size(), s.list.info.ModTime().UnixNano())
}

func (s *side) items() iter.Seq[*audit.Item] {
	if s.list == nil {
		return s.job.tree(s.name)
	}
	return func(yield func(*audit.Item) bool) {
		for i := range s.list.items() {
			if !s.job.Walk.Exclude.Excludes(i.Name, i.Kind == manifest.Dir) && !yield(i) {
				return
			}
		}
	}
}

// isOwnCopy reports whether a file that this side's list lacks is that list itself,
// copied along with the tree, or one of its working files.
func (s *side) isOwnCopy(i *audit.Item) bool {
	if s.list == nil || !s.list.rereadable() || !i.IsFile() || i.Path == "" || i.Err != nil {
		return false
	}
	own, name := path.Base(replace.Resolve(s.name)), path.Base(i.Name)
	if s.list.snapshot && (name == own+journalSuffix || name == own+draftSuffix) {
		return true
	}
	now, err := s.job.stat(i)
	if err != nil || now.Size != s.list.info.Size() && name != own {
		return false
	}
	file, err := os.OpenFile(i.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	if s.list.snapshot && name == own { // perhaps from before the last update
		return manifest.BeginsSnapshot(file)
	}
	return sameBytes(file, s.list.content())
}

func sameBytes(a, b io.Reader) bool {
	x, y := make([]byte, 32<<10), make([]byte, 32<<10)
	for {
		n, errA := io.ReadFull(a, x)
		m, errB := io.ReadFull(b, y)
		if !bytes.Equal(x[:n], y[:m]) || errA != nil || errB != nil {
			return bytes.Equal(x[:n], y[:m]) && errA == errB && (errA == io.EOF || errA == io.ErrUnexpectedEOF)
		}
	}
}

// settle applies what reading showed of a pair's items: that one has just gone, or
// what a link leads to.
func settle(p audit.Pair) audit.Pair {
	for _, slot := range [...]**audit.Item{&p.Old, &p.New} {
		switch i := *slot; {
		case i == nil || i.Path == "":
		case i.Kind != manifest.Link || i.Algorithms == nil:
			if errors.Is(i.Err, fs.ErrNotExist) {
				*slot = nil
			}
		case errors.Is(i.Err, fs.ErrNotExist) || errors.Is(i.Err, queue.ErrKind) || errors.Is(i.Err, syscall.EISDIR):
			i.Err = nil
		default:
			i.Kind, i.Target = manifest.File, ""
		}
	}
	return p
}
