package history

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/kdigest/kdigest/internal/linux/replace"
	"github.com/kdigest/kdigest/internal/listing"
)

// This file reads and writes the frame of a history's file: a version, lines, a checksum.

const (
	magic       = "kdigest history "
	firstLine   = magic + "1\n"
	draftSuffix = ".new"
	longestLine = 64 << 20
	bufferSize  = 64 << 10
)

var (
	errDamaged = errors.New("this file of the snapshot's history is damaged; put it back from a backup, or remove it to go on without what it held")
	errNewer   = errors.New("this file of the snapshot's history is from a newer kdigest; use that")
)

func lastLine(sum uint32) string { return fmt.Sprintf("end %08x\n", sum) }

// newScanner yields lines with their ends.
func newScanner(r io.Reader, size int64) *bufio.Scanner {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, min(size+1, bufferSize)), longestLine)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		n := bytes.IndexByte(data, '\n') + 1
		if n == 0 && atEOF {
			n = len(data)
		}
		if n == 0 {
			return 0, nil, nil
		}
		return n, data[:n], nil
	})
	return lines
}

// readLines gives take each line between the first and the last, with its offset. That
// reports whether it could read the line.
func readLines(path string, take func(line []byte, offset int64) bool) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) {
		return &listing.Error{Name: path, Err: errors.New("this file of the snapshot's history cannot be read; give it the snapshot's owner and mode")}
	} else if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	end, sum := info.Size()-int64(len(lastLine(0))), crc32.NewIEEE()
	lines := newScanner(io.TeeReader(io.LimitReader(file, end), sum), max(end, 0))
	first, whole := "", true
	for offset := int64(0); lines.Scan(); offset += int64(len(lines.Bytes())) {
		if offset == 0 {
			first = lines.Text()
		} else if first == firstLine && whole {
			whole = take(bytes.TrimSuffix(lines.Bytes(), []byte("\n")), offset)
		}
	}
	if err := lines.Err(); err != nil && err != bufio.ErrTooLong {
		return &listing.Error{Name: path, Err: fmt.Errorf("%w (%w)", errDamaged, errors.Unwrap(err))}
	}
	last := make([]byte, len(lastLine(0)))
	file.ReadAt(last, end) // what it cannot read does not match
	switch intact := string(last) == lastLine(sum.Sum32()); {
	case intact && first != firstLine && strings.HasPrefix(first, magic):
		return &listing.Error{Name: path, Err: errNewer}
	case !intact || !whole || first != firstLine:
		return &listing.Error{Name: path, Err: errDamaged}
	}
	return nil
}

// A draft is a file on its way into the history. Errors wait for commit.
type draft struct {
	*bufio.Writer
	file *replace.File
	sum  hash.Hash32
}

// create begins a file that has the snapshot's readers.
func (h *History) create(folder, name string) (*draft, error) {
	if err := replace.MakeFolder(folder, h.snapshot); err != nil {
		return nil, err
	}
	path := folder + "/" + name
	os.Remove(path + draftSuffix)
	file, err := replace.CreateLike(h.snapshot, path, path+draftSuffix, nil)
	if err != nil {
		return nil, err
	}
	d := &draft{file: file, sum: crc32.NewIEEE()}
	d.Writer = bufio.NewWriterSize(io.MultiWriter(file, d.sum), bufferSize)
	d.WriteString(firstLine)
	return d, nil
}

// commit makes the file durable, and then gives it its name.
func (d *draft) commit() error {
	defer d.discard()
	if err := d.Flush(); err != nil {
		return err
	}
	if _, err := d.file.WriteString(lastLine(d.sum.Sum32())); err != nil {
		return err
	}
	return d.file.Commit()
}

func (d *draft) discard() {
	d.file.Close()
	d.file.Discard()
}

// remove takes files away in their order, and stops at one that stays: what is left must
// have no gap, or a fact could outlive the later one that ended it.
func remove(paths []string) {
	for _, path := range paths {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return
		}
	}
}
