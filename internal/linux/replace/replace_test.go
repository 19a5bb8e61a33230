package replace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/kdigest/kdigest/internal/kerneltest"
	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func content(name string) string {
	text, _ := os.ReadFile(name)
	return string(text)
}

func oldFile(t *testing.T) (target, draft string) {
	target = filepath.Join(t.TempDir(), "list")
	must(t, os.WriteFile(target, []byte("old"), 0o644))
	return target, target + ".new"
}

// Each bit of a plan fails one rename, with or without removing its target first.
func TestNoFailedRenameLosesBothVersions(t *testing.T) {
	t.Cleanup(func() { rename = os.Rename })
	for plan := range 1 << 6 {
		target, draft := oldFile(t)
		destructive, failures := plan&1 != 0, plan
		rename = func(from, to string) error {
			if failures >>= 1; failures&1 == 0 {
				return os.Rename(from, to)
			}
			if destructive {
				os.Remove(to)
			}
			return &os.LinkError{Op: "rename", Old: from, New: to, Err: syscall.EACCES}
		}
		err := WriteFile(target, draft, []byte("new"))
		holder := target
		if kept, ok := errors.AsType[*KeptError](err); ok {
			holder = kept.Kept
		}
		if content(holder) != "new" {
			t.Fatalf("plan %b: %v, and %s holds %q", plan, err, holder, content(holder))
		}
		if all, _ := filepath.Glob(target + "*"); err == nil && len(all) != 1 {
			t.Errorf("plan %b leaves %q", plan, all)
		}

		rename = os.Rename
		lost := content(target) == ""
		restored, err := Recover(target, draft, nil)
		if got := content(target); err != nil || restored != lost || got != "old" && got != "new" {
			t.Fatalf("plan %b: the next run finds %q; restored %t, %v", plan, got, restored, err)
		}
		must(t, WriteFile(target, draft, []byte("newer")))
		if content(target) != "newer" || content(draft+readySuffix) != "" {
			t.Errorf("plan %b: the next run did not finish", plan)
		}
	}
}

func TestASecondWritersDraftIsNotCommitted(t *testing.T) {
	target, draft := oldFile(t)
	first, err := Create(target, draft, nil)
	must(t, err)
	first.WriteString("whole")
	Recover(target, draft, nil)
	second, err := Create(target, draft, nil)
	must(t, err)
	defer second.Close()
	if err := first.Commit(); !errors.Is(err, errTakenOver) || content(target) != "old" {
		t.Errorf("%v, and the target holds %q", err, content(target))
	}
}

func TestAnInterruptAtAnyMomentLeavesNoDraft(t *testing.T) {
	target, draft := oldFile(t)
	cleaned := make(chan struct{})
	f, err := Create(target, draft, func(cleanup func()) {
		if isRegular(draft) {
			t.Error("the draft is there before its clean-up is known")
		}
		go func() {
			cleanup()
			close(cleaned)
		}()
		select {
		case <-cleaned: // too early to have removed anything
		case <-time.After(50 * time.Millisecond):
		}
	})
	must(t, err)
	defer f.Close()
	if <-cleaned; isRegular(draft) || content(target) != "old" {
		t.Errorf("the draft is left: %t, and the target holds %q", isRegular(draft), content(target))
	}
}

func TestAnInterruptSparesKeptAndForeignDrafts(t *testing.T) {
	target, draft := oldFile(t)
	var cleanups []func()
	onInterrupt := func(cleanup func()) { cleanups = append(cleanups, cleanup) }
	f, err := Create(target, draft, onInterrupt)
	must(t, err)
	defer f.Close()
	f.Keep()
	_, err = Create(target, draft, onInterrupt)
	for _, cleanup := range cleanups {
		cleanup()
	}
	if !errors.Is(err, os.ErrExist) || len(cleanups) != 2 || !isRegular(draft) {
		t.Errorf("%v; after %d clean-ups the draft is there: %t", err, len(cleanups), isRegular(draft))
	}
}

// aclOf gives the owner and user 1234 read and write access.
func aclOf(group, other uint16) []byte {
	acl := binary.LittleEndian.AppendUint32(nil, 2)
	for _, e := range [][4]uint16{{1, 6, 0xffff, 0xffff}, {2, 6, 1234, 0}, {tagOwningGroup, group, 0xffff, 0xffff}, {tagMask, 6, 0xffff, 0xffff}, {tagOther, other, 0xffff, 0xffff}} {
		acl, _ = binary.Append(acl, binary.LittleEndian, e)
	}
	return acl
}

// asUser runs do on a thread that has a user's rights to files, and then ends.
func asUser(id int, groups []int, do func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		result <- errors.Join(unix.Setgroups(groups), unix.Setfsgid(id), unix.Setfsuid(id), do())
	}()
	return <-result
}

func TestAccessIsKeptAndNeverWidened(t *testing.T) {
	kerneltest.NeedRoot(t)
	const owner, team, user = 1000, 4321, 65534
	for name, c := range map[string]struct {
		as                 int
		groups             []int
		mode               os.FileMode
		acl, inherited     []byte
		uid, gid, wantMode uint32
		wantACL            []byte
	}{
		"root":                  {mode: 0o640, uid: owner, gid: team, wantMode: 0o640},
		"a member":              {as: user, groups: []int{team}, mode: 0o660, uid: user, gid: team, wantMode: 0o660},
		"a stranger":            {as: user, mode: 0o664, uid: user, gid: user, wantMode: 0o644},
		"a group shut out":      {as: user, mode: 0o604, uid: user, gid: user, wantMode: 0o600},
		"an ACL":                {acl: aclOf(0, 0), uid: owner, gid: team, wantMode: 0o660, wantACL: aclOf(0, 0)},
		"a stranger and an ACL": {as: user, acl: aclOf(6, 4), uid: user, gid: user, wantMode: 0o664, wantACL: aclOf(4, 4)},
		"a default ACL":         {mode: 0o640, inherited: aclOf(6, 0), uid: owner, gid: team, wantMode: 0o640},
	} {
		t.Run(name, func(t *testing.T) {
			target, draft := oldFile(t)
			dir := filepath.Dir(target)
			must(t, errors.Join(os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, 0o777), os.Chown(target, owner, team), os.Chmod(target, c.mode)))
			if c.acl != nil {
				kerneltest.Need(t, "ACLs", unix.Setxattr(target, posixACL, c.acl, 0))
			}
			if c.inherited != nil {
				kerneltest.Need(t, "ACLs", unix.Setxattr(dir, "system.posix_acl_default", c.inherited, 0))
			}
			must(t, asUser(c.as, c.groups, func() error { return WriteFile(target, draft, []byte("new")) }))
			var st unix.Stat_t
			must(t, unix.Stat(target, &st))
			acl, _ := attribute(target, posixACL)
			if got := []uint32{st.Uid, st.Gid, st.Mode & 0o777}; !slices.Equal(got, []uint32{c.uid, c.gid, c.wantMode}) || !bytes.Equal(acl, c.wantACL) {
				t.Errorf("owner %d:%d, mode %o, ACL %x", st.Uid, st.Gid, st.Mode, acl)
			}
		})
	}
}

func TestALoneDraftIsRestoredOnlyIfWhole(t *testing.T) {
	for draftHolds, want := range map[string]string{"whole": "whole", "who": ""} {
		target, draft := oldFile(t)
		must(t, errors.Join(os.Remove(target), os.WriteFile(draft, []byte(draftHolds), 0o644)))
		_, err := Recover(target, draft, func(name string) bool { return content(name) == "whole" })
		if err != nil || content(target) != want || isRegular(draft) {
			t.Errorf("%q became %q: %v", draftHolds, content(target), err)
		}
	}
}
