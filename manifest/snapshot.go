package manifest

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/kdigest/kdigest/digest"
)

const (
	snapshotMagic   = "# kdigest snapshot "
	snapshotVersion = 1
	snapshotEnd     = "# kdigest end sha256:"
)

// A SnapshotWriter writes a snapshot: a GNU list whose comment lines carry sizes,
// times, links and directories, and a checksum of the whole.
type SnapshotWriter struct {
	to   io.Writer
	out  *bufio.Writer
	sum  hash.Hash
	line []byte
}

// NewSnapshotWriter begins a snapshot whose digests are all of one algorithm.
func NewSnapshotWriter(w io.Writer, algorithm *digest.Algorithm) *SnapshotWriter {
	s := &SnapshotWriter{to: w, sum: sha256.New()}
	s.out = bufio.NewWriterSize(io.MultiWriter(w, s.sum), bufferSize)
	fmt.Fprintf(s.out, "%s%d\n# algorithm %s\n", snapshotMagic, snapshotVersion, algorithm.Name())
	return s
}

// Write adds an entry. Names are relative to the tree's root, and come in byte
// order, with a directory where its name and a slash would sort.
func (s *SnapshotWriter) Write(e Entry) error {
	b := s.line[:0]
	switch e.Kind {
	case Dir:
		b = append(append(append(b, "# dir "...), escape(e.Name)...), '\n')
	case Link:
		b = fmt.Appendf(b, "# link %s\n# to %s\n", escape(e.Name), escape(e.Target))
	case File:
		b = append(strconv.AppendInt(append(b, "# file "...), e.Size, 10), ' ')
		b = strconv.AppendInt(b, e.ModTime.Unix(), 10)
		dot := len(b)
		b = append(strconv.AppendInt(b, 1e9+int64(e.ModTime.Nanosecond()), 10), '\n')
		b[dot] = '.'
		if e.Name == "-" { // which sha256sum would take for standard input
			e.Name = "./-"
		}
		b = AppendLine(b, Style{}, e.Algorithms[0], e.Digests[0], e.Name)
	}
	s.line = b
	_, err := s.out.Write(b)
	return err
}

// Close writes the closing line, without which no reader accepts the snapshot. It
// does not close the underlying writer.
func (s *SnapshotWriter) Close() error {
	if err := s.out.Flush(); err != nil {
		return err
	}
	_, err := io.WriteString(s.to, closingLine(s.sum))
	return err
}

// BeginsSnapshot reports whether r begins as a snapshot does, of any version.
func BeginsSnapshot(r io.Reader) bool {
	head := make([]byte, len(snapshotMagic))
	_, err := io.ReadFull(r, head)
	return err == nil && string(head) == snapshotMagic
}

// IntactSnapshot reports whether r holds a snapshot that matches its closing line.
// It is much faster than reading the entries, which says what is wrong.
func IntactSnapshot(r io.Reader) bool {
	const closing = len(snapshotEnd) + 2*sha256.Size + 1
	in, sum := bufio.NewReaderSize(r, bufferSize), sha256.New()
	if head, _ := in.Peek(len(snapshotMagic)); string(head) != snapshotMagic {
		return false
	}
	for {
		data, err := in.Peek(bufferSize)
		body := max(len(data)-closing, 0)
		if sum.Write(data[:body]); err != nil {
			return err == io.EOF && string(data[body:]) == closingLine(sum)
		}
		in.Discard(body)
	}
}

func closingLine(sum hash.Hash) string { return snapshotEnd + hex.EncodeToString(sum.Sum(nil)) + "\n" }

// readSnapshot takes nothing but what a SnapshotWriter writes.
func (r *Reader) readSnapshot(yield func(Entry, *Problem) bool) error {
	sum := sha256.New()
	body := bufio.NewWriterSize(sum, 8<<10)
	next := func() string {
		line, ok := r.lines.next()
		if ok && !strings.HasPrefix(line, snapshotEnd) {
			body.WriteString(line)
			body.WriteByte('\n')
		}
		return line
	}
	broken := func() error {
		if r.lines.err != nil {
			return errors.New("the snapshot is truncated: its closing line is missing or cut short")
		}
		return fmt.Errorf("the snapshot is damaged at line %d", r.lines.number)
	}
	r.lines.terminator = '\n'
	version, err := strconv.Atoi(next()[len(snapshotMagic):])
	if err == nil && version > snapshotVersion {
		return fmt.Errorf("the snapshot has format version %d, and this kdigest reads up to %d; use a newer kdigest", version, snapshotVersion)
	}
	if version != snapshotVersion {
		return broken()
	}
	name, ok := strings.CutPrefix(next(), "# algorithm ")
	if !ok || r.lines.unfinished {
		return broken()
	}
	algorithms, err := r.snapshotAlgorithm(name)
	if err != nil {
		return err
	}
	for r.snapshot = algorithms[0]; ; {
		line := next()
		if strings.HasPrefix(line, snapshotEnd) && !r.lines.unfinished {
			body.Flush()
			if line+"\n" != closingLine(sum) {
				return errors.New("the snapshot is damaged: it does not match the checksum in its closing line")
			}
			if _, more := r.lines.next(); more {
				return fmt.Errorf("the snapshot is damaged: line %d follows its closing line", r.lines.number)
			}
			return nil
		}
		e, ok := snapshotEntry(line, next, algorithms)
		if !ok || r.lines.unfinished {
			return broken()
		}
		if e.Line = r.lines.number; e.Kind == File {
			r.entries++
		}
		if !yield(e, nil) {
			return nil
		}
	}
}

func (r *Reader) snapshotAlgorithm(name string) ([]*digest.Algorithm, error) {
	a, err := r.algorithms.lookup(name)
	if err != nil {
		return nil, err
	}
	if r.algorithms.Key != nil && !a.NeedsKey() {
		return nil, fmt.Errorf("a key was given, but the snapshot's digests are plain %s", a.Name())
	}
	return r.algorithms.prepare(a)
}

// snapshotEntry reads the entry that begins with line.
func snapshotEntry(line string, next func() string, algorithms []*digest.Algorithm) (e Entry, ok bool) {
	e.Size = -1
	if name, isDir := strings.CutPrefix(line, "# dir "); isDir {
		e.Kind = Dir
		e.Name, ok = Unescape(name)
		return e, ok
	}
	if name, isLink := strings.CutPrefix(line, "# link "); isLink {
		target, hasTarget := strings.CutPrefix(next(), "# to ")
		e.Kind = Link
		if e.Name, ok = Unescape(name); ok {
			e.Target, ok = Unescape(target)
		}
		return e, ok && hasTarget
	}
	numbers, isFile := strings.CutPrefix(line, "# file ")
	if !isFile {
		return e, false
	}
	sizeText, stamp, _ := strings.Cut(numbers, " ")
	secondsText, nanosText, _ := strings.Cut(stamp, ".")
	size, err1 := strconv.ParseUint(sizeText, 10, 63)
	seconds, err2 := strconv.ParseInt(secondsText, 10, 64)
	nanos, err3 := strconv.ParseUint(nanosText, 10, 30)
	line, escaped := strings.CutPrefix(next(), `\`)
	digits, name, ok := strings.Cut(line, "  ")
	sum, err4 := hex.DecodeString(digits)
	if ok && escaped {
		name, ok = Unescape(name)
	}
	if name == "./-" && !escaped {
		name = "-"
	}
	e = Entry{Name: name, Algorithms: algorithms, Digests: [][]byte{sum}, Size: int64(size), ModTime: time.Unix(seconds, int64(nanos))}
	return e, ok && name != "" && len(sum) == algorithms[0].Size() && errors.Join(err1, err2, err3, err4) == nil
}
