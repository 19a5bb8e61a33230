package archive

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/kdigest/kdigest/internal/filetype"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

const (
	// maxSparse is ext4's largest file. Holes cost nothing to claim, and hours to hash.
	maxSparse = 16 << 40
	// inPlaceFrom is the size from which a member repays another core for opening the archive.
	inPlaceFrom = 128 << 10
)

// GNU's types that the library has no names for.
const (
	typeDumpDir   = 'D'
	typeContinued = 'M'
	typeLabel     = 'V'
)

var errContinued = errors.New("it begins on an earlier volume")

type tarWalker struct {
	in       tarInput
	close    func()
	describe bool
	begun    bool

	block  header
	plain  tar.Header
	body   body
	sparse *tar.Reader // in place of body; only the library knows where such a member ends
}

func newTarWalker(s *source, describe bool) (walker, error) {
	w := &tarWalker{in: tarInput{from: s}, close: func() {}, describe: describe}
	if s.format != filetype.Tar {
		d, err := newDecompressor(s)
		if err != nil {
			return nil, err
		}
		// The library's small reads would each wake the decoder.
		w.in.from, w.close = bufio.NewReaderSize(d, 4<<10), d.close
	} else if w.in.plain = s; s.info != nil {
		w.in.file = s
	}
	w.body.in = &w.in
	return w, nil
}

func (w *tarWalker) Close() error {
	w.close()
	return nil
}

func (w *tarWalker) next(m *member) error {
	continued := false // pax says so in a global header, and makes a name up for the rest
	for {
		h, library, err := w.header()
		if err != nil && err != tar.ErrInsecurePath {
			return w.end(err)
		}
		w.begun, w.sparse = true, nil
		switch w.body.left = h.Size; h.Typeflag {
		case tar.TypeXGlobalHeader, typeLabel:
			continued = continued || h.PAXRecords["GNU.volume.filename"] != ""
			continue
		case tar.TypeLink, tar.TypeSymlink, tar.TypeChar, tar.TypeBlock, tar.TypeDir, tar.TypeFifo:
			w.body.left = 0
		}
		if w.fill(m, h); m.sparse {
			w.sparse = library
		}
		if continued {
			m.Err = errContinued
		}
		return nil
	}
}

// header passes over what is left of a member. It also returns the library's reader, if
// that was needed.
func (w *tarWalker) header() (*tar.Header, *tar.Reader, error) {
	library := w.sparse
	if library == nil {
		if err := w.in.skip(w.body.left); err != nil {
			return nil, nil, err
		}
		if err := w.in.skip(-w.in.offset & (blockSize - 1)); err != nil {
			return nil, nil, err
		}
		n, err := io.ReadFull(&w.in, w.block[:])
		if err == nil && w.block.plainFile(&w.plain) {
			return &w.plain, nil, nil
		}
		w.in.putBack(w.block[:n]) // an error will come again
		library = tar.NewReader(&w.in)
	}
	h, err := library.Next()
	return h, library, err
}

// end says why there is no further header.
func (w *tarWalker) end(err error) error {
	switch {
	case !w.begun && w.in.offset <= blockSize && (err == tar.ErrHeader || w.in.ended):
		return errors.New("what is compressed in it is not a tar archive")
	case err == io.EOF && w.in.ended:
		return fmt.Errorf("%w: it has no end marker", errCut)
	case err == io.ErrUnexpectedEOF:
		return errCut
	case err == tar.ErrHeader:
		return fmt.Errorf("a header is damaged, before byte %d of the tar stream", w.in.offset)
	case err == tar.ErrFieldTooLong || strings.Contains(err.Error(), "sparse map too long"):
		return errors.New("a header or a sparse file's map is over the limit of 1 MiB")
	case err != io.EOF:
		return err
	}
	if err := onlyZeros(&w.in); err != nil {
		return err
	}
	return io.EOF
}

func (w *tarWalker) fill(m *member, h *tar.Header) {
	sparse, unusable := isSparse(h)
	m.Name, m.Size, m.sparse = h.Name, -1, sparse
	switch h.Typeflag {
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		if strings.HasSuffix(h.Name, "/") {
			m.Kind = manifest.Dir
			break
		}
		m.Size, m.ModTime = h.Size, h.ModTime
		m.Err = unusable
	case tar.TypeLink:
		m.hardLink, m.Target = true, h.Linkname
	case tar.TypeSymlink:
		m.Kind, m.Target = manifest.Link, h.Linkname
	case tar.TypeDir, typeDumpDir:
		m.Kind = manifest.Dir
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		m.Special = true
	case typeContinued:
		m.Err = errContinued
	default:
		m.Err = fmt.Errorf("it is of the unknown type %q", h.Typeflag)
	}
	if w.describe {
		m.Meta = tarMeta(h)
	}
}

// isSparse fails for a layout that the library would pass on as if it were the content.
func isSparse(h *tar.Header) (sparse bool, err error) {
	sparse = h.Typeflag == tar.TypeGNUSparse
	if !sparse && len(h.PAXRecords) > 0 {
		for key := range h.PAXRecords {
			sparse = sparse || strings.HasPrefix(key, "GNU.sparse.") || key == "SUN.holesdata" || key == "SCHILY.realsize"
		}
		switch version := h.PAXRecords["GNU.sparse.major"] + "." + h.PAXRecords["GNU.sparse.minor"]; {
		case !sparse, version == "0.0", version == "0.1", version == "1.0", version == "." && h.PAXRecords["GNU.sparse.map"] != "":
		default:
			return true, errors.New("it is a sparse file in an unknown layout")
		}
	}
	if sparse && h.Size > maxSparse {
		return true, errors.New("it is a sparse file over the limit of 16 TiB")
	}
	return sparse, nil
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
