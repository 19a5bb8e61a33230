package archive

import (
	"archive/zip"
	"cmp"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kdigest/kdigest/internal/listtext"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
	"github.com/klauspost/compress/zstd"
)

// From PKWARE's APPNOTE.
const (
	flagEncrypted    = 1 << 0
	flagUTF8         = 1 << 11
	methodBzip2      = 12
	methodZstd       = 93
	madeOnDOS        = 0
	unicodeNameField = 0x7075
	localHeaderSize  = 30
	endRecordSize    = 22
)

var little = binary.LittleEndian

type zipWalker struct {
	files    []*zip.File // those to come
	file     *zip.File
	open     io.Closer // the last content
	describe bool
	encoding string
	source   *source
}

func newZipWalker(s *source, describe bool, encoding string) (walker, error) {
	if s.info == nil {
		return nil, errors.New("a zip archive has its directory at the end, so it cannot be read as a stream; give its file's name")
	}
	r, err := zip.NewReader(s, s.info.Size())
	if err != nil && err != zip.ErrInsecurePath {
		return nil, errors.New("the zip archive is cut short, or the directory at its end is damaged")
	}
	if err := checkLayout(s, r.File); err != nil {
		return nil, err
	}
	r.RegisterDecompressor(methodBzip2, func(r io.Reader) io.ReadCloser { return io.NopCloser(bzip2.NewReader(r)) })
	r.RegisterDecompressor(methodZstd, zstd.ZipDecompressor(zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderMaxMemory(maxWindow)))
	return &zipWalker{files: r.File, describe: describe, encoding: encoding, source: s}, nil
}

// zipEndOf returns the last record of a zip that has no comment, or nil.
func zipEndOf(file io.ReaderAt, size int64) []byte {
	end := make([]byte, endRecordSize)
	if _, err := file.ReadAt(end, size-endRecordSize); err != nil || string(end[:4]) != "PK\x05\x06" {
		return nil
	}
	return end
}

// checkLayout makes sure that the directory is this archive's. The library takes the
// last that it finds, which may be that of a second archive, or of a member before a cut.
func checkLayout(s *source, files []*zip.File) error {
	room := uint64(s.info.Size())
	for _, f := range files {
		if f.CompressedSize64 > room {
			return errors.New("the zip archive's members overlap, or its directory is damaged")
		}
		room -= f.CompressedSize64
	}
	if len(s.head) < localHeaderSize && len(files) == 0 {
		return errEmpty
	}
	if !slices.ContainsFunc(files, func(f *zip.File) bool {
		offset, err := f.DataOffset()
		return err == nil && offset == localHeaderSize+int64(little.Uint16(s.head[26:]))+int64(little.Uint16(s.head[28:]))
	}) {
		return errors.New("the directory at the zip archive's end lacks its first member: it is cut short, damaged, or two archives joined")
	}
	return nil
}

func (w *zipWalker) Close() error {
	if w.open != nil {
		w.open.Close()
		w.open = nil
	}
	return nil
}

func (w *zipWalker) next(m *member) error {
	if w.Close(); w.source.err != nil || len(w.files) == 0 {
		return cmp.Or(w.source.err, io.EOF)
	}
	f := w.files[0]
	w.file, w.files = f, w.files[1:]
	if m.Name, m.Size = w.name(f), -1; w.describe {
		m.Meta = zipMeta(f)
	}
	switch isDir := strings.HasSuffix(m.Name, "/") || f.Mode().IsDir(); {
	case isDir && f.UncompressedSize64 == 0:
		m.Kind = manifest.Dir
	case strings.HasSuffix(m.Name, "/") || f.UncompressedSize64 > math.MaxInt64:
		m.Err = errors.New("its entry in the directory is damaged")
	case f.Mode()&fs.ModeSymlink != 0:
		m.Kind = manifest.Link
		m.Target, m.Err = w.target()
	default: // whatever its mode, as zip gives a pipe's to what it has read from one
		m.Size, m.ModTime = int64(f.UncompressedSize64), zipTime(f)
	}
	if f.Flags&flagEncrypted != 0 && m.Kind != manifest.Dir {
		m.Err = errors.New("it is encrypted")
	}
	return nil
}

// name takes the bytes as they are, unless the archive or the user says more.
func (w *zipWalker) name(f *zip.File) string {
	name := f.Name
	switch field := zipField(f, unicodeNameField); {
	case f.Flags&flagUTF8 != 0:
	case len(field) > 5 && field[0] == 1 && little.Uint32(field[1:]) == crc32.ChecksumIEEE([]byte(name)):
		name = string(field[5:])
	case w.encoding != "" && !utf8.ValidString(name):
		name = listtext.DecodeName(name, w.encoding)
	}
	// As unzip does, for what PowerShell writes.
	if f.CreatorVersion>>8 == madeOnDOS && !strings.Contains(name, "/") && utf8.ValidString(name) {
		name = strings.ReplaceAll(name, `\`, "/")
	}
	return name
}

// zipTime reads a time without a zone as a local one. The library gives just those in UTC.
func zipTime(f *zip.File) time.Time {
	t := f.Modified
	if t.Location() != time.UTC {
		return t
	}
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, time.Local)
}

func zipField(f *zip.File, id uint16) []byte {
	for rest := f.Extra; len(rest) >= 4; {
		end := min(4+int(little.Uint16(rest[2:])), len(rest))
		if little.Uint16(rest) == id {
			return rest[4:end]
		}
		rest = rest[end:]
	}
	return nil
}

func (w *zipWalker) target() (string, error) {
	if w.file.UncompressedSize64 > maxName {
		return "", errLongName
	}
	job, err := w.content()
	if err != nil {
		return "", err
	}
	target, err := io.ReadAll(job.Reader)
	return string(target), err
}

func (w *zipWalker) content() (queue.Job, error) {
	r, err := w.file.Open()
	if err == zip.ErrAlgorithm {
		return queue.Job{}, fmt.Errorf("it is compressed by method %d, which kdigest does not read", w.file.Method)
	} else if ofTheFile(err) {
		return queue.Job{}, err
	} else if err != nil {
		return queue.Job{}, errors.New("its header is damaged")
	}
	w.open = r
	return queue.Job{Reader: &zipContent{from: r, unchecked: w.file.CRC32 == 0}}, nil
}

// A zipContent also holds a member to a CRC of zero, which the library takes for none.
type zipContent struct {
	from      io.Reader
	unchecked bool
	crc       uint32
}

func (z *zipContent) Read(p []byte) (int, error) {
	n, err := z.from.Read(p)
	if z.unchecked {
		z.crc = crc32.Update(z.crc, crc32.IEEETable, p[:n])
	}
	switch {
	case err == zip.ErrChecksum || err == io.EOF && z.crc != 0:
		err = errors.New("it fails the archive's own checksum")
	case err == zstd.ErrWindowSizeExceeded || err == zstd.ErrDecoderSizeExceeded:
		err = errors.New("its zstd window is over the limit of 128 MiB")
	case err != nil && err != io.EOF && !ofTheFile(err):
		err = fmt.Errorf("its data is damaged (%v)", err)
	}
	return n, err
}
