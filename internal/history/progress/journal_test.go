package progress

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func open(t *testing.T, path string) *Journal {
	j, err := Open(Job{ID: ID{1}, Path: path, MarksPath: path + ".marks", Failed: func(err error) { t.Error(err) }})
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func TestTornAtEveryByte(t *testing.T) {
	const records, size = 3, valueAt + 4 + crcSize
	path := filepath.Join(t.TempDir(), "journal")
	j := open(t, path)
	for i := range byte(records) {
		j.Put(Key{i}, [][]byte{{i, i}, {i, i}})
	}
	j.Close()
	whole, _ := os.ReadFile(path)
	header := len(whole) - records*size
	for at := range whole {
		damaged := [][]byte{whole[:at]}
		if at >= header {
			flipped := slices.Clone(whole)
			flipped[at] ^= 4
			damaged = append(damaged, flipped)
		}
		for _, text := range damaged {
			os.WriteFile(path, text, 0o600)
			j := open(t, path)
			j.Put(Key{9}, [][]byte{{9}})
			j.Close()
			j = open(t, path)
			for i := range byte(records) {
				if got, survives := j.Get(Key{i}, 4), header+int(i+1)*size <= at; survives != (got != nil) || survives && !slices.Equal(got, []byte{i, i, i, i}) {
					t.Fatalf("torn at %d: record %d is %v", at, i, got)
				}
			}
			if j.Get(Key{9}, 1) == nil {
				t.Fatalf("torn at %d: a later record is lost", at)
			}
			j.Remove()
		}
	}
}

func TestOnlyItsOwnJobMayOpenIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	j := open(t, path)
	j.Put(Key{}, nil)
	if _, err := Open(Job{ID: ID{1}, Path: path, Restart: true}); !errors.Is(err, ErrBusy) {
		t.Errorf("while open: %v", err)
	}
	j.Close()
	if _, err := Open(Job{ID: ID{2}, Path: path}); !errors.Is(err, OtherJobError{1}) {
		t.Errorf("for another job: %v", err)
	}
	os.WriteFile(path, []byte("precious"), 0o600)
	_, err := Open(Job{ID: ID{1}, Path: path})
	if text, _ := os.ReadFile(path); err == nil || string(text) != "precious" {
		t.Errorf("another file became %q, with %v", text, err)
	}
}

func TestWhatFlockMaySay(t *testing.T) {
	t.Cleanup(func() { flock = unix.Flock })
	for said, want := range map[error]struct{ open, unlocked error }{
		unix.EINTR:  {},
		unix.EACCES: {open: ErrBusy},
		unix.ENOLCK: {unlocked: unix.ENOLCK},
		unix.ENOSYS: {unlocked: unix.ENOSYS},
	} {
		flock = func(int, int) error {
			flock = unix.Flock
			return said
		}
		dir := t.TempDir()
		j, err := Open(Job{Path: dir + "/journal", MarksPath: dir + "/marks"})
		if !errors.Is(err, want.open) {
			t.Errorf("%v: opening gave %v", said, err)
		}
		if err == nil {
			if j.Unlocked() != want.unlocked {
				t.Errorf("%v: unlocked because of %v", said, j.Unlocked())
			}
			j.Remove()
		}
	}
}

func TestMarksLastOnlyAsLongAsTheirJournal(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	j := open(t, path)
	for i := range byte(200) {
		j.Marks.Set(Key{i % 2}, []byte{i})
		j.Flush()
	}
	j.Marks.Set(Key{0}, nil)
	j.Close()
	if text, _ := os.ReadFile(path + ".marks"); len(text) != len(ID{}.header(marksMagic))+valueAt+1+crcSize {
		t.Errorf("one mark takes %d bytes", len(text))
	}
	j = open(t, path)
	if j.Marks.Get(Key{0}) != nil || !slices.Equal(j.Marks.Get(Key{1}), []byte{199}) {
		t.Errorf("got %v", j.Marks.values)
	}
	j.Close()
	os.Remove(path)
	if j = open(t, path); j.Marks.Len() != 0 {
		t.Error("a mark outlasted its journal")
	}
	j.Close()
	if left, _ := filepath.Glob(path + "*"); left != nil {
		t.Errorf("left %q", left)
	}
}

func TestOnlyUnusedRecordsAreKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	j, err := Open(Job{ID: ID{1}, Path: path, MarksPath: path + ".marks"})
	if err != nil {
		t.Fatal(err)
	}
	j.Put(Key{1}, [][]byte{{1}})
	j.Put(Key{2}, [][]byte{{2}})
	j.Close()
	j = open(t, path)
	j.Put(Key{3}, [][]byte{{3}})
	if j.Flush(); j.Get(Key{1}, 1) == nil || !slices.Equal(j.Get(Key{1}, 1), []byte{1}) {
		t.Fatal("a record is lost")
	}
	if kept, err := j.CloseUnused(); !kept || err != nil {
		t.Fatal(kept, err)
	}
	if j, err = Open(Job{ID: ID{1}, Path: path, MarksPath: path + ".marks"}); err != nil || j.Len() != 1 || j.Get(Key{2}, 1) == nil {
		t.Fatalf("got %v and %v", j, err)
	}
	if kept, err := j.CloseUnused(); kept || err != nil {
		t.Error(kept, err)
	}
}
