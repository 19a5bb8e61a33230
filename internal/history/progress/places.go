package progress

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/kdigest/kdigest/internal/linux/replace"
)

const (
	placesMagic = "kdigest places 1\n"
	draftSuffix = ".new"
	// syncAfter so many saves. A sync at each would have a hard disk seek all night, and
	// replacing the file without one could lose a whole pass to a power cut.
	syncAfter = 20
)

var (
	// ErrForeign means that a file does not begin as one of [Places] does.
	ErrForeign     = errors.New("it is damaged or no scrub's state")
	errOtherPlaces = errors.New("it belongs to another snapshot or key")
	errNoPlace     = errors.New("it is damaged")
)

// Places is a file with one value for each of a few keys, for one process at a time. A value
// is records of its key, ended by an empty one, and the last that is whole counts. Since
// values may hold bytes of the files that were read, only its owner can read it.
type Places struct {
	path   string
	header []byte
	values map[Key][]byte
	saves  int // since this process wrote it anew, or 0
}

// OpenPlaces always returns Places. With an error they are empty, and saving replaces the file.
func OpenPlaces(path string, id ID) (*Places, error) {
	p := &Places{path: path, header: id.header(placesMagic), values: map[Key][]byte{}}
	text, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && len(text) == 0:
		return p, nil
	case err != nil:
		return p, err
	case !bytes.HasPrefix(text, []byte(placesMagic)):
		return p, ErrForeign
	case !bytes.HasPrefix(text, p.header):
		return p, errOtherPlaces
	}
	var value []byte
	for _, record := range records(bytes.NewReader(text), int64(len(p.header))) {
		if part := record[valueAt : len(record)-crcSize]; len(part) > 0 {
			value = append(value, part...)
		} else {
			p.values[Key(record)], value = value, nil
		}
	}
	if len(p.values) == 0 {
		return p, errNoPlace
	}
	return p, nil
}

// Get returns a value, or nil.
func (p *Places) Get(key Key) []byte { return p.values[key] }

func appendValue(b []byte, key Key, value []byte) []byte {
	start := len(b)
	for part := range slices.Chunk(value, mostValue) {
		b = appendRecord(b, key, part)
	}
	b = appendRecord(b, key)
	seal(b[start:])
	return b
}

// Save sets a value. It mostly appends, but never to what an earlier run may have torn.
func (p *Places) Save(key Key, value []byte) error {
	if p.values[key] = value; p.saves == 0 || p.saves >= syncAfter {
		return p.rewrite()
	}
	file, err := os.OpenFile(p.path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return p.rewrite()
	}
	_, err = file.Write(appendValue(nil, key, value))
	if p.saves++; errors.Join(err, file.Close()) != nil {
		return p.rewrite()
	}
	return nil
}

// Durable reports whether all that has been saved would outlast a power cut.
func (p *Places) Durable() bool { return p.saves <= 1 }

// Sync makes it so.
func (p *Places) Sync() error {
	if p.Durable() {
		return nil
	}
	return p.rewrite()
}

func (p *Places) rewrite() error {
	text := slices.Clone(p.header)
	for key, value := range p.values {
		text = appendValue(text, key, value)
	}
	os.Remove(p.path + draftSuffix)
	draft, err := replace.CreateLike("", p.path, p.path+draftSuffix, nil)
	if err != nil {
		return err
	}
	defer draft.Discard()
	defer draft.Close()
	if _, err := draft.Write(text); err != nil {
		return err
	}
	p.saves = 1
	return draft.Commit()
}
