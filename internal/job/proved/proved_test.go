package proved

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/linux/attrs"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/meta"
	"golang.org/x/sys/unix"
)

func open(t *testing.T, before func(Step, string) error) *Dir {
	d, err := OpenDir(t.TempDir(), Options{Before: before})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if d.Close(); d.holders.Load() != 0 {
			t.Errorf("%d holders are left", d.holders.Load())
		}
	})
	return d
}

func wanted(content []byte) Want {
	sum := sha256.Sum256(content)
	return Want{Algorithm: digest.Builtin("sha256"), Digest: sum[:]}
}

func write(t *testing.T, d *Dir, name, content string, makeRoom func() error) error {
	_, err := d.WriteFile(t.Context(), name, strings.NewReader(content), wanted([]byte(content)), makeRoom)
	return err
}

func names(d *Dir) (all []string) {
	entries, _ := os.ReadDir(d.path)
	for _, e := range entries {
		all = append(all, e.Name())
	}
	return all
}

func TestKeepsHolesAndMetadata(t *testing.T) {
	d, name := open(t, nil), strings.Repeat("n", 255)
	content := slices.Concat([]byte("head"), make([]byte, 4<<20), []byte("middle"), make([]byte, 4<<20))
	want := wanted(content)
	want.ModTime = time.Unix(1e9, 123)
	want.Meta = &meta.Data{Known: meta.Mode | meta.ACL | meta.Xattrs, Mode: 0o040, Xattrs: []meta.Xattr{{Name: "user.a", Value: "b"}},
		Access: "user::---,user:7:r--,group::r--,mask::r--,other::---"}
	draft, err := d.WriteFile(t.Context(), name, bytes.NewReader(content), want, nil)
	var st unix.Stat_t
	if err != nil || unix.Stat(d.Path(name), &st) != nil {
		t.Fatal(err)
	}
	if st.Size != int64(len(content)) || st.Blocks*512 > 1<<20 || !time.Unix(st.Mtim.Unix()).Equal(want.ModTime) {
		t.Errorf("it has %+v", st)
	}
	var got meta.Data
	new(attrs.Reader).ReadPath(&got, d.Path(name), false)
	if differing := meta.Differences(want.Meta, &got); differing != 0 && draft.Lost.Fields == 0 {
		t.Errorf("these differ: %v", differing)
	}
}

func TestOrderAndFailureOfEachStep(t *testing.T) {
	order := []Step{StepCreate, StepWrite, StepMetadata, StepSync, StepClose, StepReadBack, StepRename, StepSyncDir}
	for n, failing := range order {
		var seen []Step
		d := open(t, func(step Step, _ string) error {
			if seen = append(seen, step); step == failing {
				return unix.EIO
			}
			return nil
		})
		if err := write(t, d, "a", "content", nil); !errors.Is(err, unix.EIO) || !slices.Equal(seen[:n+1], order[:n+1]) {
			t.Errorf("%s: %v after %v", failing, err, seen)
		}
		if left := names(d); (len(left) > 0) != (failing == StepSyncDir) {
			t.Errorf("%s: it leaves %v", failing, left)
		}
	}
}

func TestDamagedDraftTakesNoName(t *testing.T) {
	d := open(t, func(step Step, path string) error {
		if drafts, _ := filepath.Glob(filepath.Dir(path) + "/.kdigest-partial-*"); step == StepReadBack {
			return os.WriteFile(drafts[0], []byte("cOntent"), 0)
		}
		return nil
	})
	err := write(t, d, "a", "content", func() error { t.Error("room was made"); return nil })
	if !errors.Is(err, ErrMismatch) || !errors.Is(err, ErrUnproved) || names(d) != nil {
		t.Errorf("%v, and it leaves %v", err, names(d))
	}
}

func TestNeverReplaces(t *testing.T) {
	d := open(t, nil)
	write(t, d, "a", "old", nil)
	if err := write(t, d, "a", "new", nil); err != unix.EEXIST {
		t.Error(err)
	}
	if err := write(t, d, "a", "new", func() error { return d.Move("a", d, "b") }); err != nil {
		t.Error(err)
	}
	if err := d.moveByLink("a", d, "b"); err != unix.EEXIST {
		t.Error(err)
	}
	if old, _ := os.ReadFile(d.Path("b")); string(old) != "old" || len(names(d)) != 2 {
		t.Errorf("%q, among %v", old, names(d))
	}
}

func TestStaysInside(t *testing.T) {
	d := open(t, nil)
	os.Symlink(t.TempDir(), d.Path("link"))
	for _, name := range []string{"link", "..", "link/."} {
		if _, err := d.Open(name); err == nil {
			t.Errorf("%s was opened", name)
		}
	}
	if write(t, d, "link/a", "content", nil) == nil {
		t.Error("it wrote through a link")
	}
}

func TestSweepRemovesOnlyDeadDrafts(t *testing.T) {
	d := open(t, nil)
	dead, live, users := walk.PartialName(processNumber()+1, 1), walk.PartialName(processNumber()+2, 1), ".kdigest-partial-"+strings.Repeat("0", 24)
	for _, name := range []string{dead, live, users} {
		os.WriteFile(d.Path(name), nil, 0o600)
	}
	other, _ := os.Open(d.path)
	defer other.Close()
	unix.FcntlFlock(other.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Start: int64(processNumber() + 2), Len: 1})
	if err := d.Sweep(); err != nil || !slices.Equal(names(d), []string{users, live}) {
		t.Errorf("%v, and it leaves %v", err, names(d))
	}
}
