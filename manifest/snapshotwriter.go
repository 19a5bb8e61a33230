package manifest

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/meta"
)

// A SnapshotWriter writes a snapshot: a GNU list whose comment lines carry sizes,
// times, links and directories, and a checksum of the whole.
type SnapshotWriter struct {
	to        io.Writer
	out       *bufio.Writer
	sum       hash.Hash
	algorithm *digest.Algorithm
	version   int
	order     treeOrder
	line      []byte
	err       error // the first, after which nothing is written
}

// NewSnapshotWriter begins a snapshot whose digests are all of one algorithm.
func NewSnapshotWriter(w io.Writer, algorithm *digest.Algorithm) *SnapshotWriter {
	return newSnapshotWriter(w, algorithm, plainVersion)
}

// NewMetadataWriter begins a snapshot of format 2, which also has each entry's Meta, and
// entries that are Special.
func NewMetadataWriter(w io.Writer, algorithm *digest.Algorithm, root *meta.Data) *SnapshotWriter {
	s := newSnapshotWriter(w, algorithm, metadataVersion)
	s.line, s.err = appendMeta(nil, root)
	fmt.Fprintf(s.out, "%s%s\n", s.line, rootLine)
	return s
}

func newSnapshotWriter(w io.Writer, algorithm *digest.Algorithm, version int) *SnapshotWriter {
	s := &SnapshotWriter{to: w, sum: sha256.New(), algorithm: algorithm, version: version}
	s.out = bufio.NewWriterSize(io.MultiWriter(w, s.sum), bufferSize)
	fmt.Fprintf(s.out, "%s%d\n%s%s\n", snapshotMagic, version, algorithmLine, algorithm.Name())
	return s
}

// Write adds an entry. Names are clean and relative to the tree's root, and come in
// byte order, with a directory where its name and a slash would sort. That is not
// the order of [path/filepath.WalkDir]. A file needs its size, and a digest of the
// snapshot's algorithm. A zero ModTime is read back as zero.
//
// Any other entry is an error, which every later Write and Close returns too.
func (s *SnapshotWriter) Write(e Entry) error {
	if s.err != nil {
		return s.err
	}
	if err := s.render(&e); err != nil {
		s.err = fmt.Errorf("%.200q cannot go in a snapshot: %w", e.Name, err)
		return s.err
	}
	_, s.err = s.out.Write(s.line)
	return s.err
}

// render leaves an entry's lines in s.line.
func (s *SnapshotWriter) render(e *Entry) error {
	if !isCleanName(e.Name) {
		return errors.New("the name is not a clean relative path")
	}
	if err := s.order.add(e.Name, e.Kind == Dir); err != nil {
		return err
	}
	b := s.line[:0]
	if s.version == metadataVersion {
		var err error
		if b, err = appendMeta(b, e.Meta); err != nil {
			return err
		}
	}
	first, second := len(b), len(b) // where its own lines begin
	switch e.Kind {
	case Special:
		if s.version != metadataVersion || e.Meta.Special() == meta.NoNode {
			return errors.New("it is no file, directory or link")
		}
		b = append(append(append(b, specialLine(e.Meta.Node)...), escape(e.Name)...), '\n')
	case Dir:
		b = append(append(append(b, dirLine...), escape(e.Name)...), '\n')
	case Link:
		if strings.IndexByte(e.Target, 0) >= 0 {
			return errors.New("the link's target has a NUL byte")
		}
		b = append(append(append(b, linkLine...), escape(e.Name)...), '\n')
		second = len(b)
		b = append(append(append(b, targetLine...), escape(e.Target)...), '\n')
	case File:
		sum, err := s.digestOf(e)
		if err != nil {
			return err
		}
		if e.Size < 0 {
			return errors.New("its size is unknown")
		}
		b = append(strconv.AppendInt(append(b, fileLine...), e.Size, 10), ' ')
		b = strconv.AppendInt(b, e.ModTime.Unix(), 10)
		dot := len(b)
		b = append(strconv.AppendInt(b, 1e9+int64(e.ModTime.Nanosecond()), 10), '\n')
		b[dot], second = '.', len(b)
		name := e.Name
		if name == "-" { // which sha256sum would take for standard input
			name = "./-"
		}
		b = AppendLine(b, Style{}, s.algorithm, sum, name)
	default:
		return errors.New("it is no file, directory or link")
	}
	if max(second-first, len(b)-second)-1 > MaxLine {
		return errors.New("its line is longer than the limit of 1 MiB")
	}
	s.line = b
	return nil
}

func (s *SnapshotWriter) digestOf(e *Entry) ([]byte, error) {
	name := s.algorithm.Name()
	i := slices.IndexFunc(e.Algorithms, func(a *digest.Algorithm) bool { return a != nil && a.Name() == name })
	if i < 0 || i >= len(e.Digests) {
		return nil, fmt.Errorf("it has no %s digest", name)
	}
	if got, want := len(e.Digests[i]), e.Algorithms[i].Size(); got != want || got == 0 {
		return nil, fmt.Errorf("its digest has %d bytes, and %s has %d", got, name, want)
	}
	return e.Digests[i], nil
}

// Close writes the closing line, without which no reader accepts the snapshot. It
// does not close the underlying writer.
func (s *SnapshotWriter) Close() error {
	if s.err == errClosed {
		return nil
	}
	if s.err == nil {
		s.err = s.out.Flush()
	}
	if s.err == nil {
		_, s.err = io.WriteString(s.to, closingLine(s.sum))
	}
	if s.err != nil {
		return s.err
	}
	s.err = errClosed
	return nil
}

var errClosed = errors.New("the snapshot is closed")

// isCleanName is [io/fs.ValidPath] for names that need not be UTF-8.
func isCleanName(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part == "." || part == ".." {
			return false
		}
	}
	return strings.IndexByte(name, 0) < 0
}

// A treeOrder checks that names come as a walk of one tree would give them.
type treeOrder struct {
	last string // with a slash, if it is a directory
	// leaves are the lengths of the prefixes of last that were files or links. Only
	// those can still turn up as directories.
	leaves []int
}

func (o *treeOrder) add(name string, isDir bool) error {
	if isDir {
		name += "/"
	}
	switch {
	case name == o.last:
		return errors.New("it is there already")
	case name < o.last:
		return fmt.Errorf("it is out of order, and belongs before %.200q", o.last)
	}
	for len(o.leaves) > 0 {
		leaf := o.last[:o.leaves[len(o.leaves)-1]]
		if rest, ok := strings.CutPrefix(name, leaf); ok {
			if rest[0] == '/' {
				return fmt.Errorf("%.200q is there already, and is no directory", leaf)
			}
			break
		}
		o.leaves = o.leaves[:len(o.leaves)-1]
	}
	if !isDir {
		o.leaves = append(o.leaves, len(name))
	}
	o.last = name
	return nil
}
