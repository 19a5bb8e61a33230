package manifest

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/meta"
	"pgregory.net/rapid"
)

// version2 must be readable for good. Never write that file anew.
func version2(t testing.TB) []byte {
	text, err := os.ReadFile("../testdata/snapshot-v2")
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func writeWithMeta(root *meta.Data, entries []Entry) ([]byte, error) {
	var b bytes.Buffer
	w := NewMetadataWriter(&b, digest.Builtin("sha256"), root)
	for _, e := range entries {
		w.Write(e) // Close has its error too
	}
	err := w.Close()
	return b.Bytes(), err
}

func TestVersion2(t *testing.T) {
	const all = meta.Mode | meta.Owner | meta.Group | (meta.Flags | meta.HardLink | meta.ACL | meta.Xattrs | meta.Trusted)
	want := map[string]*meta.Data{
		"bin":         {Known: all, Mode: 0o755, Xattrs: []meta.Xattr{{Name: "trusted.mark", Value: "\x00\xff"}}},
		"bin/tool":    {Known: all, Mode: 0o4755},
		"dev":         {Known: all, Mode: 0o755},
		"dev/null":    {Known: all | meta.Device, Mode: 0o644, Node: meta.CharDevice, Major: 1, Minor: 3},
		"dev/pipe":    {Known: all, Mode: 0o644, Node: meta.FIFO},
		"link":        {Known: all &^ meta.Mode},
		"shared":      {Known: all, Mode: 0o3775, Default: "user::rwx,group::rwx,group:8:rwx,mask::rwx,other::r-x"},
		"shared/tool": {Known: all, Mode: 0o4755, HardLink: "bin/tool"},
		"shared/notes": {Known: all, Mode: 0o664, Owner: 7, Group: 8, Access: "user::rw-,user:9:rw-,group::r--,mask::rw-,other::r--",
			Xattrs: []meta.Xattr{{Name: "user.origin", Value: "camera"}}},
	}
	entries, err := readAll(version2(t))
	if err != nil || len(entries) != len(want) {
		t.Fatalf("got %d entries and %v", len(entries), err)
	}
	for _, e := range entries {
		if !meta.Equal(e.Meta, want[e.Name]) || (e.Kind == Special) != (e.Meta.Node != meta.NoNode) {
			t.Errorf("%s is of kind %d, and has %+v", e.Name, e.Kind, e.Meta)
		}
	}
	r := NewReader(bytes.NewReader(version2(t)), Options{})
	if files := slices.Collect(r.Entries()); len(files) != 3 || !meta.Equal(r.Root(), want["dev"]) {
		t.Errorf("got %d files, and the root %+v", len(files), r.Root())
	}
	if text, err := writeWithMeta(r.Root(), entries); err != nil || !bytes.Equal(text, version2(t)) {
		t.Error("the same entries give other bytes")
	}
}

// A line that is lost or spoilt costs no file but its own, and gives none another's metadata.
func TestDamagedMetadataStaysWithItsEntry(t *testing.T) {
	whole, _ := readAll(version2(t))
	lines := slices.Collect(bytes.Lines(version2(t)))
	for n := 1; n < len(lines); n++ { // without its first line it is no snapshot
		got, err := readAll(bytes.Join(slices.Replace(slices.Clone(lines), n, n+1, []byte("#?\n")), nil))
		if err == nil || len(got) < len(whole)-1 {
			t.Errorf("line %d: got %d entries and %v", n+1, len(got), err)
		}
		for _, e := range got {
			was := whole[slices.IndexFunc(whole, func(w Entry) bool { return w.Name == e.Name })]
			if fields := meta.Differences(e.Meta, was.Meta); fields != 0 {
				t.Errorf("line %d: %s has another %s", n+1, e.Name, fields)
			}
		}
	}
}

func TestSnapshotsKeepAnyMetadata(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := &meta.Data{Known: meta.Fields(rapid.IntRange(0, int(meta.Trusted)*2-1).Draw(t, "known")), Node: meta.Node(rapid.IntRange(1, 4).Draw(t, "node"))}
		number := func(field meta.Fields, mask uint32) uint32 {
			if d.Known&field == 0 {
				return 0
			}
			return rapid.Uint32().Draw(t, field.Name()) & mask
		}
		d.Mode, d.Flags = number(meta.Mode, 0o7777), number(meta.Flags, meta.Immutable|meta.AppendOnly|meta.NoDump)
		d.Owner, d.Group, d.Major, d.Minor = number(meta.Owner, 1<<32-1), number(meta.Group, 1<<32-1), number(meta.Device, 1<<32-1), number(meta.Device, 1<<32-1)
		name := anyName.Filter(isCleanName)
		d.HardLink = name.Draw(t, "first name")
		for range rapid.IntRange(0, 3).Draw(t, "attributes") {
			d.SetXattr("user."+name.Draw(t, "attribute"), string(rapid.SliceOf(rapid.Byte()).Draw(t, "value")))
		}
		want := Entry{Name: name.Draw(t, "name"), Kind: Special, Meta: d}
		text, _ := writeWithMeta(nil, []Entry{want})
		if got, err := readAll(text); err != ErrEmpty || len(got) != 1 || !sameEntry(got[0], want) || !meta.Equal(got[0].Meta, d) {
			t.Fatalf("got %+v and %v from\n%s", got, err, text)
		}
	})
}
