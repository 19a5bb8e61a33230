package history

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
)

const oddName = "a \"b\"\t\n\xff\\"

var (
	then   = time.Unix(1e9, 5).UTC()
	sha256 = compare.Algorithms{digest.Builtin("sha256")}
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) *History {
	t.Helper()
	h, err := Open("s")
	must(t, err)
	return h
}

func everyFact() *Notes {
	n := new(Notes)
	n.Tree(Tree{Copy: "c1", Key: "ab", Root: oddName, Mounts: []string{oddName}, Excludes: []string{"*.o"}})
	n.Update(Update{Time: then, Exit: 1, Seal: "ff", Files: 2, Bytes: 3, Unread: []Unread{{oddName, "Bad"}}, Failed: then})
	n.Damage(Damage{Bad: []byte{1}, BadSize: -1, Good: []byte{2}, Size: 4, ModTime: time.Unix(-2, 5), Name: oddName})
	n.Accept([]byte{3})
	n.Copy("c1", oddName)
	n.Scrub("c1", walk.Shard{K: 1, N: 2}, Scrub{Time: then, Exit: 2, Done: 0.5, Finished: then, Medium: true})
	n.Find("c1", oddName, Finding{Status: compare.Suspect, Detail: "\x01", Good: 7, Version: 9, Doubt: compare.TooMany, Among: 12})
	n.Find("c1", "u", Finding{Status: compare.Unreadable, Detail: oddName})
	return n
}

func TestFactsOutlastTheirMerging(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, open(t).Save(everyFact(), ""))
	want := open(t).Facts
	if f, _ := want.Copies["c1"].Findings.Get(oddName); f.Among != 12 || f.Doubt != compare.TooMany || !want.Damage["\x01"]["\x02"].ModTime.Equal(time.Unix(-2, 5)) {
		t.Fatalf("got %+v", want)
	}
	// Writers share no lock, and each ends what it began.
	var writers sync.WaitGroup
	for writer := range 3 {
		h := open(t)
		writers.Go(func() {
			for round := range 2 * mergeAt {
				var n Notes
				if name := fmt.Sprint(writer); round%2 == 0 {
					n.Find("c1", name, Finding{Status: compare.Missing})
				} else {
					n.Clear("c1", name)
				}
				if err := h.Save(&n, ""); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	got := open(t).Facts
	gotFindings, wantFindings := maps.Collect(got.Copies["c1"].Findings.All()), maps.Collect(want.Copies["c1"].Findings.All())
	if got.Copies["c1"].Findings = want.Copies["c1"].Findings; !reflect.DeepEqual(got, want) || !maps.Equal(gotFindings, wantFindings) {
		t.Errorf("got %+v, with %+v", got, gotFindings)
	}
	if files, _ := filepath.Glob("s.kdigest/*"); len(files) > 2*mergeAt {
		t.Errorf("%d files are left", len(files))
	}
}

func TestFindingsBehaveAsAMap(t *testing.T) {
	var all Findings
	random, want := rand.New(rand.NewPCG(1, 1)), map[string]Finding{}
	for step := range 40_000 {
		name, f := fmt.Sprint(random.IntN(10+step/4)), Finding{Status: compare.Corrupt, Good: Tag(step)}
		if got, has := all.Get(name); got != want[name] || has != (got.Status != "") {
			t.Fatalf("step %d: %s has %v", step, name, got)
		}
		if want[name] = f; step%3 == 0 {
			f = Finding{}
			delete(want, name)
		}
		all.Set(name, f)
	}
	if !maps.Equal(maps.Collect(all.All()), want) {
		t.Error("All differs")
	}
}

func TestAnyDamageToAFileIsNoticed(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, open(t).Save(everyFact(), ""), open(t).First(Head{Seal: "ff", Algorithm: "md5"}, 1, then))
	files, _ := filepath.Glob("s.kdigest/*")
	for _, name := range files {
		text, err := os.ReadFile(name)
		must(t, err)
		for at := range text {
			changed := bytes.Clone(text)
			changed[at] ^= 1
			for _, bad := range [][]byte{changed, text[:at]} {
				must(t, os.WriteFile(name, bad, 0))
				if _, err := Open("s"); !errors.Is(err, errDamaged) {
					t.Fatalf("%s, byte %d: %v", name, at, err)
				}
			}
		}
		must(t, os.WriteFile(name, text, 0))
	}
}

func writeSnapshot(t *testing.T, entries map[string]*compare.Item) []byte {
	var text bytes.Buffer
	out := listing.NewSnapshotWriter(&text, sha256[0], nil)
	for _, i := range slices.SortedFunc(maps.Values(entries), compare.Compare) {
		must(t, out.Write(i.Record()))
	}
	must(t, out.Close(), os.WriteFile("s", text.Bytes(), 0o666))
	return text.Bytes()
}

func randomEntry(random *rand.Rand, name string) *compare.Item {
	i := &compare.Item{Entry: manifest.Entry{Name: name, Size: -1}}
	switch random.IntN(4) {
	case 0:
		return nil
	case 1:
		i.Kind, i.Target = manifest.Link, oddName
	default:
		i.Size, i.ModTime, i.Algorithms = random.Int64N(3), time.Unix(random.Int64N(9)-4, 5), sha256
		i.Digests = [][]byte{bytes.Repeat([]byte{byte(random.IntN(3))}, 32)}
	}
	return i
}

func TestEveryGenerationCanBeHadAgain(t *testing.T) {
	t.Chdir(t.TempDir())
	random, entries := rand.New(rand.NewPCG(1, 1)), map[string]*compare.Item{"d": {Entry: manifest.Entry{Name: "d", Kind: manifest.Dir}}}
	texts := [][]byte{nil, writeSnapshot(t, entries)}
	h := open(t)
	must(t, h.Adopt("s", then, true))
	for len(texts) < 2*generationsInAFile+10 {
		next, err := h.Next()
		must(t, err)
		for _, name := range []string{oddName, "d.e", "d/f", "z"} {
			before, after := entries[name], randomEntry(random, name)
			if entries[name] = after; after == nil {
				delete(entries, name)
			}
			if before != nil || after != nil {
				next.Add(before, after, false, "")
			}
		}
		texts = append(texts, writeSnapshot(t, entries))
		must(t, next.Commit(Head{Seal: Seal("s"), Algorithm: "sha256"}, then))
		h.Tidy()
	}
	if files, _ := filepath.Glob("s.kdigest/*"); len(files) > 12 {
		t.Errorf("%d files are left", len(files))
	}
	for _, oldest := range []int{1, 70} {
		must(t, h.Forget(oldest))
		for number := 1; number < len(texts); number++ {
			text, err := AsOf("s", When{Number: number}, then)
			if kept := number >= oldest; kept != (err == nil) || kept && !bytes.Equal(text, texts[number]) {
				t.Errorf("generation %d of those from %d: %v", number, oldest, err)
			}
		}
	}
}
