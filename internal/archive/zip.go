package archive

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/kdigest/kdigest/internal/format/listtext"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

var (
	errLocalName  = errors.New("its header and the archive's directory disagree on its name")
	errDescriptor = errors.New("the record after its data and the archive's directory disagree")
	errEntry      = errors.New("its entry in the directory is damaged")
)

// A zipWalker holds each member's local header to the directory, since extractors go by
// either: unzip takes the name from one and the method from the other, and whatever reads
// a stream sees no directory at all.
type zipWalker struct {
	*zipDirectory // with the entries to come
	source        *source
	describe      bool
	encoding      string
	unpacker      unpacker

	entry   *zipEntry
	local   zipHeader
	scratch []byte // which local's name and fields are in
	data    uint64 // where the entry's begins
	pending bool   // its header was sound, and its end has not been looked at
	reached uint64 // the end of the last sound member
}

func newZipWalker(s *source, describe bool, encoding string) (walker, error) {
	if s.info == nil {
		return nil, errors.New("a zip archive has its directory at the end, so it cannot be read as a stream; give its file's name")
	}
	d, err := readZipDirectory(s)
	if err != nil {
		return nil, err
	}
	return &zipWalker{zipDirectory: d, source: s, describe: describe, encoding: encoding, reached: d.first}, nil
}

func (w *zipWalker) Close() error {
	w.unpacker.close()
	return nil
}

func (w *zipWalker) next(m *member) error {
	w.skip() // if reading has failed, the member has its error already
	if w.source.err != nil {
		return w.source.err
	}
	if len(w.entries) == 0 {
		w.checkGap(w.last)
		return cmp.Or(w.damage, io.EOF)
	}
	e := &w.entries[0]
	w.checkGap(e.offset)
	w.entry, w.entries, w.local = e, w.entries[1:], zipHeader{}
	m.Name, m.Size, m.Err = w.name(), -1, w.readLocal()
	w.pending = m.Err == nil
	m.misnamed = m.Err == errLocalName
	if w.describe {
		m.Meta = zipMeta(e, w.local.extra)
	}
	switch hasSlash := strings.HasSuffix(m.Name, "/"); {
	case (hasSlash || e.isDir()) && e.size == 0:
		m.Kind = manifest.Dir
	case hasSlash || e.size > math.MaxInt64:
		m.Err = cmp.Or(m.Err, errEntry)
	case e.isSymlink():
		m.Kind = manifest.Link
	default:
		m.Size, m.ModTime = int64(e.size), e.modified()
	}
	if m.Err == nil {
		m.Err = e.extractable(m.Kind)
	}
	if m.Err == nil && m.Kind == manifest.Link {
		m.Target, m.Err = w.target()
	}
	return nil
}

// checkGap looks for a member where the directory has none. Other bytes may lie there, as
// an Android package's signature does.
func (w *zipWalker) checkGap(next uint64) {
	if w.reached >= next || w.entry != nil && w.reached <= w.entry.offset {
		return // nothing is between them, or the last member's end is not known
	}
	var b [magicSize]byte
	if _, err := w.source.ReadAt(b[:], int64(w.reached)); err == nil && string(b[:]) == localMagic {
		w.damage = cmp.Or(w.damage, fmt.Errorf("the zip archive has a member at byte %d that its directory lacks", w.reached))
	}
}

// name takes the bytes as they are, unless the archive or the user says more.
func (w *zipWalker) name() string {
	e := w.entry
	name := string(e.name)
	if unicode := e.unicodeName(); unicode != nil {
		name = string(unicode)
	} else if e.flags&flagUTF8 == 0 && w.encoding != "" && !utf8.ValidString(name) {
		name = listtext.DecodeName(name, w.encoding)
	}
	// As unzip does, for what PowerShell writes.
	if e.system == madeOnDOS && !strings.Contains(name, "/") && utf8.ValidString(name) {
		name = strings.ReplaceAll(name, `\`, "/")
	}
	return name
}

// readLocal fails unless the entry's local header is there, and agrees with it.
func (w *zipWalker) readLocal() error {
	e := w.entry
	var b [localHeaderSize]byte
	if !w.readBefore(b[:], e.offset) || !hasMagic(b[:], localMagic) {
		return cmp.Or(w.source.err, errors.New("its header is damaged, or is not where the archive's directory says"))
	}
	nameSize, extraSize := zipLengths(b[4:])
	w.scratch = append(w.scratch[:0], make([]byte, nameSize+extraSize)...)
	if !w.readBefore(w.scratch, e.offset+localHeaderSize) {
		return cmp.Or(w.source.err, errors.New("its header is damaged"))
	}
	w.local, w.data = zipHeaderOf(b[4:], w.scratch), e.offset+localHeaderSize+uint64(len(w.scratch))
	w.local.extra.widen(&w.local.size, &w.local.packed)
	if err := e.agreesWith(&w.local); err != nil {
		return err
	}
	if e.offset < w.reached || e.packed > w.last-w.data {
		return errors.New("it overlaps another member, or the archive's directory")
	}
	return nil
}

// readBefore reports whether some bytes are there, and before the directory.
func (w *zipWalker) readBefore(b []byte, offset uint64) bool {
	if offset > w.last || uint64(len(b)) > w.last-offset {
		return false
	}
	_, err := w.source.ReadAt(b, int64(offset))
	return err == nil
}

func (e *zipEntry) agreesWith(local *zipHeader) error {
	// With a descriptor to come, a header may leave a number open.
	agrees := func(there, here uint64) bool {
		return there == here || local.flags&flagDescriptor != 0 && (there == 0 || there == inZip64)
	}
	unicode, differing := local.unicodeName(), local.flags^e.flags
	encrypted := e.flags&flagEncrypted != 0 // which may put the time in place of the CRC
	var what string
	switch {
	case !bytes.Equal(local.name, e.name), unicode != nil && !bytes.Equal(unicode, e.unicodeName()) && !bytes.Equal(unicode, e.name):
		return errLocalName
	case local.method != e.method:
		what = "method of compression"
	case differing&flagEncrypted != 0:
		what = "encryption"
	case differing&flagUTF8 != 0:
		what = "name's encoding"
	case !encrypted && !agrees(uint64(local.crc), uint64(e.crc)):
		what = "checksum"
	case !encrypted && (!agrees(local.size, e.size) || !agrees(local.packed, e.packed)):
		what = "size"
	case !local.extra.whole():
		return errors.New("its header is damaged")
	case !e.extra.whole():
		return errEntry
	default:
		return nil
	}
	return errors.New("its header and the archive's directory disagree on its " + what)
}

// extractable says what would keep a member from being restored.
func (e *zipEntry) extractable(kind manifest.Kind) error {
	newest, known := newestVersion(e.method)
	switch {
	case known && e.version > newest, e.needs == madeOnVMS:
		return errors.New("its entry asks for a version of the format that unzip would skip")
	case kind == manifest.Dir:
	case e.flags&flagEncrypted != 0:
		return errors.New("it is encrypted")
	case !known:
		return fmt.Errorf("it is compressed by method %d, which kdigest does not read", e.method)
	case e.dosAttributes()&dosLabel != 0:
		return errors.New("its entry marks it as a volume's label, so unzip would skip it")
	case !e.mayHaveContent():
		return errors.New("its entry gives it a type that has no content, so bsdtar would not restore it")
	case e.method == methodStore && e.packed != e.size:
		return errEntry
	case e.ambiguous:
		return errors.New("its name comes twice, and extractors differ on which is the last")
	}
	return nil
}

// skip checks the descriptor, if the member has one. That waits until the data has been
// read or passed over, so that the archive is read in order.
func (w *zipWalker) skip() error {
	if !w.pending {
		return nil
	}
	w.pending = false
	end := w.data + w.entry.packed
	if w.local.flags&flagDescriptor != 0 {
		var b [24]byte
		descriptor := b[:min(uint64(len(b)), w.last-end)]
		if !w.readBefore(descriptor, end) {
			return cmp.Or(w.source.err, errDescriptor)
		}
		size := w.entry.measureDescriptor(descriptor)
		if size == 0 {
			return errDescriptor
		}
		end += size
	}
	w.reached = end
	return nil
}

// measureDescriptor returns the size of the entry's descriptor, or 0 if some bytes do not
// begin with it. Writers differ on whether it has a magic number, and on when it is wide.
func (e *zipEntry) measureDescriptor(b []byte) uint64 {
	var space [24]byte
	start := little.AppendUint32(append(space[:0], descriptorMagic...), e.crc)
	measure := func(want []byte) uint64 {
		for _, form := range [...][]byte{want, want[magicSize:]} {
			if bytes.HasPrefix(b, form) {
				return uint64(len(form))
			}
		}
		return 0
	}
	if size := measure(little.AppendUint64(little.AppendUint64(start, e.packed), e.size)); size > 0 {
		return size
	}
	return measure(little.AppendUint32(little.AppendUint32(start, uint32(e.packed)), uint32(e.size)))
}

func (w *zipWalker) target() (string, error) {
	if w.entry.size > maxName {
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
	e := w.entry
	r, err := w.unpacker.open(e.method, io.NewSectionReader(w.source, int64(w.data), int64(e.packed)))
	if err != nil {
		return queue.Job{}, err
	}
	return queue.Job{Reader: &zipContent{from: r, left: e.size, want: e.crc, finish: w.skip}}, nil
}
