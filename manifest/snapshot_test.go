package manifest

import (
	"bytes"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdigest/kdigest/digest"
	"pgregory.net/rapid"
)

func init() {
	flag.Set("rapid.seed", "1")
	flag.Set("rapid.checks", "3000")
	flag.Set("rapid.nofailfile", "true")
}

// version1 must be readable for good. Never write that file anew.
func version1(t testing.TB) []byte {
	text, err := os.ReadFile("../testdata/snapshot-v1")
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func readAll(text []byte) (entries []Entry, err error) {
	r := NewReader(bytes.NewReader(text), Options{})
	for e := range r.All() {
		entries = append(entries, e)
	}
	return entries, r.Err()
}

func writeAll(entries []Entry) []byte {
	var b bytes.Buffer
	w := NewSnapshotWriter(&b, digest.Builtin("sha256"))
	for _, e := range entries {
		w.Write(e)
	}
	w.Close()
	return b.Bytes()
}

func sameEntry(a, b Entry) bool {
	return a.Name == b.Name && a.Kind == b.Kind && a.Target == b.Target &&
		(a.Kind != File || a.ModTime.Equal(b.ModTime) && a.Matches(b.Size, b.Digests))
}

func TestVersion1(t *testing.T) {
	abc, _ := ParseDigest(digests.Replace("<sha256>"), Options{})
	file := func(name string, modified time.Time) Entry {
		return Entry{Name: name, Size: 3, ModTime: modified, Algorithms: abc.Algorithms, Digests: abc.Digests}
	}
	usual := time.Unix(1700000000, 123456789)
	want := []Entry{
		file("-", usual), file("a.txt", usual), {Name: "a", Kind: Dir}, file("a/line\nbreak\\", usual),
		{Name: "empty", Kind: Dir}, {Name: "link", Kind: Link, Target: "a.txt"}, file("old", time.Unix(-2, 500_000_000)),
	}
	got, err := readAll(version1(t))
	if err != nil || !slices.EqualFunc(got, want, sameEntry) {
		t.Errorf("got %+v and %v", got, err)
	}
	if !bytes.Equal(writeAll(want), version1(t)) {
		t.Error("the same entries give other bytes")
	}
}

func TestAnyDamageIsRefused(t *testing.T) {
	whole := version1(t)
	refuse := func(text []byte) {
		if _, err := readAll(text); err == nil || IntactSnapshot(bytes.NewReader(text)) {
			t.Fatalf("accepted %q", text)
		}
	}
	for i := range whole {
		refuse(whole[:i])
		refuse(slices.Delete(slices.Clone(whole), i, i+1))
		for bit := range 8 {
			flipped := slices.Clone(whole)
			flipped[i] ^= 1 << bit
			refuse(flipped)
		}
	}
	refuse(slices.Concat(whole, whole))
	if _, err := readAll(bytes.Replace(whole, []byte("snapshot 1"), []byte("snapshot 2"), 1)); err == nil || !strings.Contains(err.Error(), "newer kdigest") {
		t.Errorf("got %v for a newer version", err)
	}
}

func TestSnapshotsKeepAnyName(t *testing.T) {
	algorithms := []*digest.Algorithm{digest.Builtin("sha256")}
	entry := rapid.Custom(func(t *rapid.T) Entry {
		e := Entry{Name: anyName.Filter(func(s string) bool { return s != "./-" }).Draw(t, "name"), Kind: Kind(rapid.IntRange(0, 2).Draw(t, "kind"))}
		switch e.Kind {
		case Link:
			e.Target = anyName.Draw(t, "target")
		case File:
			e.Size, e.ModTime = rapid.Int64Min(0).Draw(t, "size"), time.Unix(0, rapid.Int64().Draw(t, "time"))
			e.Algorithms, e.Digests = algorithms, [][]byte{rapid.SliceOfN(rapid.Byte(), 32, 32).Draw(t, "sum")}
		}
		return e
	})
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(entry, 0, 4).Draw(t, "entries")
		if got, err := readAll(writeAll(want)); err != nil && err != ErrEmpty || !slices.EqualFunc(got, want, sameEntry) {
			t.Fatalf("got %+v and %v", got, err)
		}
	})
}
