package compare

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/manifest"
)

// items reads "name=content@second", "name>target", "name/" and "name/!" (unreadable).
func items(text string) (all []*Item) {
	for word := range strings.FieldsSeq(text) {
		i := new(Item)
		word, unreadable := strings.CutSuffix(word, "!")
		if name, rest, ok := strings.Cut(word, "="); ok {
			content, second, _ := strings.Cut(rest, "@")
			i.Entry = manifest.Entry{Name: name, Size: int64(len(content)), Algorithms: digest.All()[:1], Digests: [][]byte{[]byte(content)}}
			if second != "" {
				i.ModTime = time.Unix(int64(second[0]), 5)
			}
		} else if name, target, ok := strings.Cut(word, ">"); ok {
			i.Entry = manifest.Entry{Name: name, Kind: manifest.Link, Target: target}
		} else {
			i.Entry = manifest.Entry{Name: word[:len(word)-1], Kind: manifest.Dir}
		}
		if unreadable {
			i.Err = errors.New("no")
		}
		all = append(all, i)
	}
	return all
}

// timesOnly is the evidence where there is no history.
type timesOnly struct{ times *Times }

func (e timesOnly) Times() *Times          { return e.times }
func (timesOnly) Shift() time.Duration     { return 0 }
func (timesOnly) Originals(*Item) [][]byte { return nil }
func (timesOnly) Doubted(Pair) bool        { return false }
func (timesOnly) Sound(*Item) bool         { return false }

func TestTheLimitOnChanges(t *testing.T) {
	for _, c := range []struct {
		limit            *Limit
		changed, settled int
		want             bool
	}{
		{nil, 4, 4, false}, {nil, 5, 49, true}, {nil, 5, 50, false}, {nil, 500, 1e6, false}, {nil, 501, 1e6, true},
		{&Limit{}, 1, 1e6, true}, {&Limit{Files: 600}, 600, 600, false}, {&Limit{Share: 0.5}, 2, 4, false}, {&Limit{Share: 0.5}, 3, 4, true},
	} {
		if got := (Guards{Limit: c.limit}).Exceeded(c.changed, c.settled); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestVerdicts(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"a=x@1", "a=x@2", ""},
		{"a=x@1 b=x@1 c=x", "a=y@1 b=y@2 c=y@1", "corrupt a, modified b, modified c"},
		{"a>x b=x", "a>y b>x", "modified a, modified b"},
		{"a=x a.b=y", "a.b=y a/ a/c=z", "modified a, new a/c"},
		{"a=x b=x", "a=x", "missing b"},
		{"a=x b=x", "c=x", "missing b, moved c from a"},
		{"d/ d/a=x d/b=x", "e/ e/b=x", "missing d/a, moved e/b from d/b"},
		{"a=@1", "b=@2", "missing a, new b"},
		{"d/ d/e/", "", "missing d/e"},
		{"d/ d/a=x", "d/! z=x", "unreadable d, unreadable d/a, new z"},
		// Damage under a new name.
		{"d/a=x@1", "e/a=y@1", "corrupt e/a from d/a"},
		{"d/a=x@1", "e/a=y@2", "missing d/a, new e/a"},
		{"d/a=x@1", "e/a=yy@1", "missing d/a, new e/a"},
		{"d/a=x@1", "e/b=y@1", "corrupt e/b from d/a"},
		{"d/a=x@1 z=w@1", "e/b=y@1 z=w@1", "missing d/a, new e/b"},
		{"caf\u00e9=x@1 z=w@1", "cafe\u0301=yy@1 z=w@1", "corrupt cafe\u0301 from caf\u00e9"},
		{"d/a=x", "e/a=y", "missing d/a, new e/a"},
		{"d/a=x@1", "e/a=y@1!", "unreadable e/a from d/a"},
		{"d/a=x@1", "c=x@1 e/a=y@1", "moved c from d/a, corrupt e/a from d/a"},
		{"d/a=x@1", "e/a=x@1 f/a=y@1 g/a=x@1", "moved e/a from d/a, corrupt f/a from d/a, new g/a"},
		{"d/a=x@1 n/a=w@2", "d/a=w@2 o/a=y@1 p/a=x@1", "modified d/a, missing n/a, corrupt o/a from d/a, new p/a"},
		{"d/a=x@1 e/a=y@1", "f/a=y@1 g/a=x@1", "moved f/a from e/a, moved g/a from d/a"},
		{"p/a=x@1 q/a=y@1 q/b=w@1", "r/a=z@1 r/b=w@1", "missing p/a, corrupt r/a from q/a, moved r/b from q/b"},
	} {
		var strays Strays
		defer strays.Close()
		known := timesOnly{new(Times)}
		for _, i := range items(c.old) {
			known.times.Add(i)
		}
		var got []string
		judge := func(p Pair) {
			if f, err := Judge(p, nil); err != nil || f.Status != OK {
				got = append(got, strings.TrimSuffix(string(f.Status)+" "+f.Name+" from "+f.From, " from "))
			}
		}
		for p := range Merge(slices.Values(items(c.old)), slices.Values(items(c.new))) {
			if p.Old != nil && p.New != nil {
				if judge(p); !SameTime(p.Old.ModTime, p.New.ModTime) {
					strays.Replaced.Add(p.Old)
				}
			} else if err := strays.Add(p); err != nil {
				t.Fatal(err)
			}
		}
		strays.Match(known)
		for p, implied := range strays.Pairs() {
			if !implied {
				judge(p)
			}
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%q against %q: got %q, want %q", c.new, c.old, got, c.want)
		}
	}
}

func TestSameTime(t *testing.T) {
	original := time.Unix(1001, 123456789)
	for copied, want := range map[time.Time]bool{
		original: true, time.Unix(1001, 123456700): true, time.Unix(1001, 120000000): true, time.Unix(1001, 0): true, time.Unix(1002, 0): true, time.Unix(1000, 0): true,
		time.Unix(1001, 123456788): false, time.Unix(1001, 923456789): false, time.Unix(1004, 0): false, {}: false,
	} {
		if SameTime(original, copied) != want {
			t.Errorf("%v: want %t", copied, want)
		}
	}
	// A double has 1700000000.123456589 as .123456478 and a bit, which is printed as .1234565.
	for nanoseconds, want := range map[int64]bool{123456478: true, 123456500: true, 123456479: false, 123456716: false} {
		if SameTime(time.Unix(17e8, 123456589), time.Unix(17e8, nanoseconds)) != want {
			t.Errorf("%d ns: want %t", nanoseconds, want)
		}
	}
}

func TestAFileThatWasNotReadIsNeverOK(t *testing.T) {
	p := Pair{Old: items("a=x@1")[0], New: items("a=x@1")[0]}
	p.New.Algorithms, p.New.Digests = nil, nil
	if f, err := Judge(p, nil); err == nil || f.Status == OK {
		t.Errorf("got %v", f)
	}
	p.Trusted = true
	for size, want := range map[int64]Status{1: OK, 2: Corrupt} {
		p.New.Size = size
		if f, _ := Judge(p, nil); f.Status != want {
			t.Errorf("taken on trust with size %d: got %v", size, f)
		}
	}
}

func TestRenamedRotIsSeenThroughCoarserTimes(t *testing.T) {
	original := time.Unix(1001, 999999999)
	for _, copied := range []time.Time{time.Unix(1001, 999999900), time.Unix(1001, 0), time.Unix(1002, 0), time.Unix(1000, 0)} {
		var s Strays
		defer s.Close()
		old, new := items("d/a=x")[0], items("e/a=y")[0]
		old.ModTime, new.ModTime = original, copied
		if err := errors.Join(s.Old.Add(old), s.New.Add(new)); err != nil {
			t.Fatal(err)
		}
		if s.Match(timesOnly{&Times{}}); s.Origin(0) == nil {
			t.Errorf("not matched at %v", copied)
		}
	}
}

func TestAWriteAfterATickHasAnotherTime(t *testing.T) {
	for _, unit := range append(resolutions[:], 1) {
		for _, at := range []time.Time{time.Unix(1000, 1), time.Unix(1001, 999999999), time.Unix(1000, 500000000)} {
			stamp := at.Truncate(unit)
			if later := stamp.Add(Tick(stamp) - 16*time.Millisecond).Truncate(unit); SameTime(stamp, later) {
				t.Errorf("in units of %v, %v passes for %v", unit, later, stamp)
			}
		}
	}
}

func TestTally(t *testing.T) {
	file, link := Finding{Status: OK}, Finding{Status: OK, Kind: manifest.Link}
	for _, c := range []struct {
		findings []Finding
		want     int
	}{
		{nil, Trouble}, {[]Finding{link}, Trouble}, {[]Finding{{Status: Ignored}}, Trouble},
		{[]Finding{file, {Status: Ignored}}, Passed}, {[]Finding{{Status: New}}, Differs}, {[]Finding{file, {Status: Moved}}, Differs},
	} {
		tally := Tally{Verifying: true}
		for _, f := range c.findings {
			tally.Add(f)
		}
		if tally.Exit() != c.want {
			t.Errorf("%v: got %d, want %d", c.findings, tally.Exit(), c.want)
		}
	}
}

func TestStoreGivesBackWhatItWasGiven(t *testing.T) {
	want := items("d/b=x@1 d.e>\xff d/ a=yy! d/a=x d/b=z " + strings.Repeat("n", chunkSize) + "=x")
	want[0].ModTime, want[0].Guessed, want[0].Line, want[1].Special = time.Unix(-2, 5), true, 1<<30, true
	var s Store
	defer s.Close()
	for _, i := range want {
		if err := s.Add(i); err != nil {
			t.Fatal(err)
		}
	}
	s.Sort()
	slices.SortStableFunc(want, Compare)
	for n, got := range s.All() {
		if same, _ := SameContent(got, want[n]); same != want[n].IsFile() {
			t.Errorf("item %d has the digests %q", n, got.Digests)
		}
		if got.Algorithms = want[n].Algorithms; !reflect.DeepEqual(got, want[n]) {
			t.Errorf("item %d, %.20q, has changed", n, got.Name)
		}
	}
}
