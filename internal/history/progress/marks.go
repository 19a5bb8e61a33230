package progress

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Marks are the places inside unfinished files. Each is soon out of date, so they have a
// file of their own that is overwritten, which keeps the journal from growing with time.
// A torn write loses some, and may leave older ones, which are still true.
type Marks struct {
	path   string
	header []byte
	file   *os.File
	count  atomic.Int32
	lost   bool // an earlier run left some that cannot be used

	mu      sync.Mutex
	values  map[Key][]byte
	changed bool
}

// load takes up an earlier run's marks, if it may, and otherwise throws them away. It
// makes the file at once, so that a walk can be told to leave it out.
func (m *Marks) load(resumed bool) (err error) {
	flags := os.O_RDWR | os.O_CREATE | unix.O_NOFOLLOW
	if !resumed {
		flags |= os.O_TRUNC
	}
	m.file, err = os.OpenFile(m.path, flags, 0o600)
	if m.lost = errors.Is(err, fs.ErrPermission) && os.Remove(m.path) == nil; m.lost { // another user's
		m.file, err = os.OpenFile(m.path, flags, 0o600)
	}
	if err != nil {
		return err
	}
	m.values = map[Key][]byte{}
	found := make([]byte, len(m.header))
	if n, _ := m.file.ReadAt(found, 0); !bytes.Equal(found, m.header) {
		m.lost = m.lost || n > 0
	} else {
		for _, record := range records(m.file, int64(len(found))) {
			if _, seen := m.values[Key(record)]; !seen {
				m.values[Key(record)] = bytes.Clone(record[valueAt : len(record)-crcSize])
			}
		}
	}
	m.count.Store(int32(len(m.values)))
	return nil
}

// Len returns how many marks there are.
func (m *Marks) Len() int { return int(m.count.Load()) }

// Get returns a mark, or nil.
func (m *Marks) Get(key Key) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.values[key]
}

// Set replaces a mark, or with nil removes it. It does not wait for the disk.
func (m *Marks) Set(key Key, value []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if value != nil && len(value) <= mostValue {
		m.values[key], m.changed = value, true
	} else if m.values[key] != nil {
		delete(m.values, key)
		m.changed = true
	}
	m.count.Store(int32(len(m.values)))
}

// flush is called by one goroutine at a time.
func (m *Marks) flush() error {
	m.mu.Lock()
	changed, text := m.changed, bytes.Clone(m.header)
	if m.changed = false; changed {
		for key, value := range m.values {
			text = appendRecord(text, key, value)
		}
	}
	m.mu.Unlock()
	if !changed {
		return nil
	}
	seal(text[len(m.header):])
	if _, err := m.file.WriteAt(text, 0); err != nil {
		return err
	}
	return m.file.Truncate(int64(len(text)))
}

func (m *Marks) close(remove bool) error {
	if m.file.Close(); remove {
		if err := os.Remove(m.path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
