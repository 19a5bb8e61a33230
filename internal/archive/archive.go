// Package archive hashes the members of tar and zip archives. It writes nothing, and
// never takes a member's name for a path.
//
// [Open] tells what a file is, and [Archive.Read] gives its [Contents]: what extracting
// it would leave. That is known only at the end, as a later member replaces an earlier
// one of its name.
package archive

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"github.com/kdigest/kdigest/internal/format/filetype"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/queue"
	"golang.org/x/sys/unix"
)

var (
	errCut     = errors.New("the archive is cut short")
	errEmpty   = errors.New("the archive has no members, or the file is all zeros")
	errChanged = errors.New("the archive changed while it was being read")
)

// An Archive is an open file or stream, which may turn out to be something else.
type Archive struct {
	Name   string // "-" for standard input
	file   *os.File
	info   os.FileInfo // of a regular file; nil for a stream
	head   []byte
	format filetype.Format
	// zipEnd is the record that ends a zip, if the file has one and yet does not begin as a zip.
	zipEnd []byte
}

// Open opens a file, and reads enough to tell what it is.
func Open(name string, cache queue.Cache) (_ *Archive, err error) {
	a := &Archive{Name: name, file: os.Stdin}
	if name != "-" {
		if a.file, err = os.Open(name); err != nil {
			return nil, err
		}
	}
	if err := a.readHead(cache); err != nil {
		a.Close()
		return nil, err
	}
	if a.format = formatOf(a.head); a.format == filetype.Gzip && gzipsNoTar(a.head) {
		a.format = filetype.Other
	}
	if a.format == filetype.Other && a.info != nil {
		a.zipEnd = zipEndOf(a.file, a.info.Size())
	} else if a.format != filetype.Zip && a.info != nil {
		if _, err := a.file.Seek(0, io.SeekCurrent); errors.Is(err, unix.ESPIPE) { // as FUSE allows
			a.info = nil
		}
	}
	return a, nil
}

func (a *Archive) readHead(cache queue.Cache) error {
	info, err := a.file.Stat()
	if err != nil {
		return err
	}
	size := windowSize // a tape gives a whole record or none
	if a.Name != "-" && info.Mode().IsRegular() {
		a.info, size = info, filetype.HeadSize
		fd := int(a.file.Fd())
		disk.SetFlag(fd, unix.O_NOATIME, true) // refused unless the file is the user's own
		if cache != queue.KeepCache {
			unix.Fadvise(fd, 0, 0, unix.FADV_RANDOM) // or it reads further than is evicted
			head := disk.Scope{Range: disk.Range{End: min(info.Size(), filetype.HeadSize)}, Size: info.Size()}
			defer disk.Evict(fd, disk.Uncached(fd, head), math.MaxInt64)
		}
	}
	a.head = make([]byte, size)
	n, err := io.ReadAtLeast(a.file, a.head, filetype.HeadSize)
	if a.head = a.head[:n]; err == io.EOF || err == io.ErrUnexpectedEOF {
		return nil
	}
	return err
}

// skippable reports whether a member can be passed over at little cost.
func (a *Archive) skippable() bool {
	return a.info != nil && (a.format == filetype.Tar || a.format == filetype.Zip)
}

// Close closes the file, unless that is standard input.
func (a *Archive) Close() error {
	if a.file == os.Stdin {
		return nil
	}
	return a.file.Close()
}

// formatOf takes nothing for an archive that could be a list.
func formatOf(head []byte) filetype.Format {
	const record = 20 * blockSize
	if len(head) >= blockSize {
		first := (*header)(head)
		intact := first.valid() && bytes.IndexByte(first[:], 0) >= 0
		empty := len(head) >= 2*blockSize && len(head) <= record && allZero(head)
		if intact || empty || first.recognisable() {
			return filetype.Tar
		}
	}
	switch format := filetype.Of(head).Format; {
	case format == filetype.Tar:
	case format == filetype.Bzip2 && !bytes.HasPrefix(head[min(4, len(head)):], []byte("1AY&SY")):
	default:
		return format
	}
	return filetype.Other
}

// gzipsNoTar reports whether what is compressed begins as something else, such as a list.
func gzipsNoTar(head []byte) bool {
	unpacked, err := gzip.NewReader(bytes.NewReader(head))
	if err != nil {
		return false
	}
	start, err := io.ReadAll(io.LimitReader(unpacked, 2*blockSize))
	return err == nil && formatOf(start) != filetype.Tar
}

func allZero(b []byte) bool { return bytes.Count(b, []byte{0}) == len(b) }

// Readable reports whether the file begins as an archive that [Archive.Read] takes.
func (a *Archive) Readable() bool { return a.format != filetype.Other }

// Stream returns all the bytes of what can be read only once, or nil for a regular
// file. Closing it closes the Archive.
func (a *Archive) Stream() io.ReadCloser {
	if a.info != nil {
		return nil
	}
	rest := io.Reader(a.file)
	if len(a.head) < filetype.HeadSize { // a terminal would wait for a second end
		rest = strings.NewReader("")
	}
	return struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(a.head), rest), a}
}

// Advice says what to do about an archive that is not readable as it is. It is nil for
// a file that seems to be no archive.
func (a *Archive) Advice() error {
	switch kind := filetype.Of(a.head); {
	case kind.Format == filetype.Tar:
		return errors.New("this is a tar archive whose first header is damaged or cut short")
	case kind.Unpack != "":
		return fmt.Errorf("this is %s, which kdigest does not unpack; %s", kind.What, a.pipe(kind.Unpack))
	case a.zipEnd != nil && little.Uint16(a.zipEnd[4:]) > 0: // its disk's number
		return errLastPart
	case a.zipEnd != nil:
		return errors.New("this is a zip archive that is damaged at its start, or has a program there; " + a.pipe("bsdtar -cf - @"))
	}
	return nil
}

func (a *Archive) pipe(command string) string {
	name := show.Name(a.Name)
	if a.Name != "-" && strings.HasPrefix(name, "-") {
		name = "./" + name
	}
	return "give - in its place, and pipe a tar stream in: " + command + name + " | kdigest ..."
}

func (a *Archive) refusal() error {
	switch kind, advice := filetype.Of(a.head), a.Advice(); {
	case advice != nil:
		return advice
	case len(a.head) == 0:
		return errors.New("it is empty, and so no archive")
	case kind.Format == filetype.Gzip:
		return errNotTar
	case kind.What != "":
		return fmt.Errorf("this is %s, which kdigest does not read as an archive", kind.What)
	}
	return errors.New("this is not a tar or zip archive; if it is encrypted or compressed, " + a.pipe("COMMAND "))
}

// unchanged fails if a file has been written since it was opened.
func (a *Archive) unchanged() error {
	if a.info == nil {
		return nil
	}
	now, err := a.file.Stat()
	if err == nil && (queue.VersionOf(now) != queue.VersionOf(a.info) || now.Size() != a.info.Size()) {
		return errChanged
	}
	return err
}
