package archive

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/kdigest/kdigest/internal/format/filetype"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// inPlaceFrom is the size from which a member repays another core for opening the archive.
const inPlaceFrom = 128 << 10

var (
	errContinued = errors.New("it begins on an earlier volume")
	errNotTar    = errors.New("what is compressed in it is not a tar archive")
)

// A tarWalker reads the headers itself. The standard library's reader ignores global
// values, and cannot go on after a header that is damaged or over 1 MiB.
type tarWalker struct {
	in       tarInput
	close    func()
	describe bool
	damage   error // the first that it has got past

	block       header
	body        body
	text        *bufio.Reader // over body, for a pax header
	pax, global paxHeader
	sparse      *sparseFile // in place of body
}

// A preamble is what has come before a member's own header, apart from pax values.
type preamble struct {
	begun        bool // so a member must follow
	name, target string
	paxErr       error
	continued    bool // pax says so in a global header, and makes a name up for the rest
	afterDamage  bool // which may have had any of these
	lost         bool // and did
}

func newTarWalker(s *source, describe bool) (walker, error) {
	w := &tarWalker{in: tarInput{from: s}, close: func() {}, describe: describe}
	if s.format != filetype.Tar {
		d, err := newDecompressor(s)
		if err != nil {
			return nil, err
		}
		// The small reads of headers would each wake the decoder.
		w.in.from, w.close = bufio.NewReaderSize(d, 4<<10), d.close
	} else if w.in.plain = s; s.info != nil {
		w.in.file = s
	}
	w.body.in, w.text = &w.in, bufio.NewReader(nil)
	return w, nil
}

func (w *tarWalker) Close() error {
	w.close()
	return nil
}

func (w *tarWalker) skip() error { return nil }

func (w *tarWalker) next(m *member) error {
	var before preamble
	w.pax.reset()
	for {
		err := w.header(&before)
		if err == io.EOF && before.begun {
			err = errors.New("the archive's last header is for a member that does not follow")
		}
		if err == io.EOF || err == errTrailing || errors.Is(err, errCut) {
			return cmp.Or(w.damage, err)
		} else if err != nil {
			return err
		}
		before.begun = before.begun || w.block.describesNext()
		switch w.block.kind() {
		case typePax, typeSolarisPax:
			w.pax.reset()
			before.paxErr = w.readPax(&w.pax, maxAttributes)
		case typeGlobal:
			if w.readPax(&w.global, maxGlobalAttributes) != nil {
				w.noteDamage(w.in.offset)
			}
			before.continued = before.continued || w.global.take(keyContinued) != ""
		case typeLongName:
			before.name = w.longName()
		case typeLongTarget:
			before.target = w.longName()
		case typeLabel:
		default:
			w.fill(m, &before)
			return nil
		}
	}
}

func (w *tarWalker) readPax(p *paxHeader, room int64) error {
	if !w.describe {
		room = 0
	}
	w.text.Reset(&w.body)
	return p.read(w.text, room)
}

// longName reads no more than it takes to see that a name is too long.
func (w *tarWalker) longName() string {
	name := make([]byte, min(w.body.left, maxName+1))
	io.ReadFull(&w.body, name) // an error will come again
	return text(name)
}

// header passes over what is left of a member, and reads the next valid header. After
// damage it searches for one, as tar does.
func (w *tarWalker) header(before *preamble) error {
	if err := w.body.finish(); err != nil {
		return err
	}
	start := w.in.offset
	if err := w.readBlock(); err != nil {
		return err
	}
	if w.beginBody() {
		return nil
	}
	switch {
	case allZero(w.block[:]):
		if err := w.readBlock(); err != nil {
			return err
		}
		if allZero(w.block[:]) {
			return cmp.Or(onlyZeros(&w.in), io.EOF)
		}
	case start == 0 && !w.block.recognisable():
		return errNotTar
	}
	w.noteDamage(start + blockSize)
	w.pax.reset()
	*before = preamble{afterDamage: true, lost: w.block.describesNext() && !w.block.valid()}
	if err := w.skipDamagedBody(); err != nil {
		return err
	}
	for !w.beginBody() {
		if err := w.readBlock(); err != nil {
			return err
		}
	}
	return nil
}

func (w *tarWalker) noteDamage(before int64) {
	w.damage = cmp.Or(w.damage, fmt.Errorf("a header is damaged, before byte %d of the tar stream", before))
}

func (w *tarWalker) readBlock() error {
	switch _, err := io.ReadFull(&w.in, w.block[:]); {
	case err != io.EOF && err != io.ErrUnexpectedEOF:
		return err
	case w.in.offset < blockSize:
		return errNotTar
	case err == io.EOF:
		return fmt.Errorf("%w: it has no end marker", errCut)
	}
	return errCut
}

// beginBody reports false if the block is no header.
func (w *tarWalker) beginBody() bool {
	size, ok := w.block.size()
	if ok = ok && w.block.valid(); ok {
		w.body.left = size
	}
	return ok
}

// skipDamagedBody trusts a damaged header's size if a file has a header where that leads.
// A search would take the members of a tar within for this one's.
func (w *tarWalker) skipDamagedBody() error {
	size, ok := w.block.size()
	if !ok || w.in.file == nil || w.block.valid() || size > w.in.file.info.Size() {
		return nil
	}
	size += -size & (blockSize - 1)
	var later header
	if _, err := w.in.file.ReadAt(later[:], w.in.offset+size); err != nil || !later.valid() {
		return nil
	}
	return w.in.skip(size)
}

func (w *tarWalker) fill(m *member, before *preamble) {
	e, numeric := w.block.entry()
	// Such is the header of a member whose size or name does not fit into it.
	mayNeedMore := e.size == 0 && e.kind == typeFile || w.block[nameSize-1] != 0
	e.name, e.target = cmp.Or(before.name, e.name), cmp.Or(before.target, e.target)
	w.pax.inherit(&w.global)
	w.pax.apply(&e)
	w.classify(m, &e)
	switch {
	case before.paxErr != nil:
		m.Err, m.misnamed = before.paxErr, true
	case before.afterDamage && !before.begun && (before.lost || mayNeedMore):
		m.Err = errors.New("it follows a damaged header, which may have had its name or size")
	case before.continued:
		m.Err = errContinued
	case !numeric:
		m.Err = errors.New("its header has a field that is no number")
	}
	if w.describe {
		m.Meta = tarMeta(&e, &w.pax)
	}
}

// classify says what kind of member an entry is, and how much of the archive is its body.
func (w *tarWalker) classify(m *member, e *tarEntry) {
	m.Name, m.Size, w.sparse = e.name, -1, nil
	hasSlash := strings.HasSuffix(e.name, "/")
	if e.kind == typeOldFile && hasSlash {
		e.kind = typeDir
	}
	w.body.left = 0
	switch e.kind {
	case typeHardLink:
		m.hardLink, m.Target = true, e.target
		return
	case typeSymlink:
		m.Kind, m.Target = manifest.Link, e.target
		return
	case typeDir:
		m.Kind = manifest.Dir
		return
	case typeChar, typeBlock, typeFIFO:
		m.Special = true
		return
	}
	w.body.left = e.size
	switch e.kind {
	case typeOldFile, typeFile, typeContiguous, typeSparse:
		if hasSlash && e.size == 0 {
			m.Kind = manifest.Dir
			break
		}
		m.Size, m.ModTime = e.size, e.modified
		if m.sparse = e.kind == typeSparse || w.pax.sparse; m.sparse {
			w.sparse, m.Err = openSparse(&w.block, &w.pax, &w.body)
			m.Size = w.sparse.size
		}
		if hasSlash {
			m.Err = errors.New("it has a directory's name and a file's content")
		}
	case typeDumpDir:
		m.Kind = manifest.Dir
	case typeContinued:
		m.Err = errContinued
	default:
		m.Err = fmt.Errorf("it is of the unknown type %q", e.kind)
	}
}

func (w *tarWalker) content() (queue.Job, error) {
	switch file, size := w.in.file, w.body.left; {
	case w.sparse != nil:
		return queue.Job{Reader: w.sparse}, nil
	case w.in.plain == nil:
		return queue.Job{Reader: &w.body}, nil
	case file == nil || size < inPlaceFrom:
		return queue.Job{Reader: plainBody{&w.body}}, nil
	case size > file.info.Size()-w.in.offset:
		return queue.Job{}, errCut
	}
	return queue.Job{Range: &queue.Range{Offset: w.in.offset, Length: w.body.left}}, nil
}
