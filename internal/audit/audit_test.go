package audit

import (
	"errors"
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
	} {
		var strays Strays
		var findings []Finding
		for p := range Merge(slices.Values(items(c.old)), slices.Values(items(c.new))) {
			if p.Old == nil || p.New == nil {
				strays.Add(p)
			} else if f, err := Judge(p); err != nil || f.Status != OK {
				findings = append(findings, f)
			}
		}
		var got []string
		for _, f := range append(findings, strays.Settle()...) {
			got = append(got, strings.TrimSuffix(string(f.Status)+" "+f.Name+" from "+f.From, " from "))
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
}
