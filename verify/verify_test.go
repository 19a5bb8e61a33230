package verify

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

const abc = "900150983cd24fb0d6963f7d28e17f72"

// inTree runs the test in a directory with these files, given as names and contents in turn.
func inTree(t *testing.T, files ...string) {
	t.Chdir(t.TempDir())
	for n := 0; n < len(files); n += 2 {
		if err := errors.Join(os.MkdirAll(path.Dir(files[n]), 0o777), os.WriteFile(files[n], []byte(files[n+1]), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestWhatIsUncheckedIsAnError(t *testing.T) {
	inTree(t, "a", "abc", "good", abc+"  a\n", "damaged", abc[1:]+"  b\n"+abc+"  a\n", "titled", "Files\n"+abc+"  a\n", "absent", abc+"  b\n",
		"d/MD5SUMS", abc+"  a\n", "d/a", "abc", "d/more", "",
		"bag/bagit.txt", "BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n", "bag/data/a", "abc",
		"bag/manifest-md5.txt", abc+"  data/a\n", "bag/bag-info.txt", "Payload-Oxum: 4.1\n")
	for _, c := range []struct {
		list    string
		options Options
		want    string
	}{
		{"good", Options{}, "a ok true"},
		{"damaged", Options{}, "error|a ok true"},
		{"titled", Options{}, "remark|a ok true"},
		{"titled", Options{Strict: true}, "error|a ok true"},
		{"absent", Options{}, "b missing false"},
		{"absent", Options{IgnoreMissing: true}, "b ignored true|error"},
		{"good", Options{Exclude: []string{"a"}}, "error"},
		{"good", Options{Exclude: []string{"["}}, "error"},
		{"good", Options{Shard: 3, Shards: 2}, "error"},
		{"good", Options{Only: []string{"b"}}, "error"},
		{"nowhere", Options{}, "error"},
		{"d", Options{Recursive: true}, "d/a ok true|d/more unlisted true"},
		{"d", Options{Recursive: true, Strict: true}, "d/a ok true|d/more unlisted false"},
		{"bag", Options{}, "bag/data/a ok true|bag invalid false"},
	} {
		var got []string
		c.options.Remark = func(Remark) { got = append(got, "remark") }
		for f, err := range Run(t.Context(), []string{c.list}, c.options) {
			if err != nil {
				got = append(got, "error")
			} else {
				got = append(got, fmt.Sprint(f.Name, " ", f.Status, " ", f.Passes()))
			}
		}
		if got := strings.Join(got, "|"); got != c.want {
			t.Errorf("%s with %+v: got %q, want %q", c.list, c.options, got, c.want)
		}
	}
}

func TestNoListsAndCancelledRunsAreErrors(t *testing.T) {
	inTree(t, "a", "abc", "list", abc+"  a\n")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	lastError := func(ctx context.Context, lists ...string) (last error) {
		for _, last = range Run(ctx, lists, Options{}) {
		}
		return last
	}
	if none, stopped := lastError(t.Context()), lastError(cancelled, "list"); none != ErrNothing || !errors.Is(stopped, context.Canceled) {
		t.Errorf("got %v and %v", none, stopped)
	}
}

// A name with a backslash goes through a second queue, which must end too.
func TestTheLoopMayEndEarly(t *testing.T) {
	inTree(t, "d/a", "abc", "plain", strings.Repeat(abc+"  d/a\n", 50_000), "windows", strings.Repeat(abc+"  d\\a\n", 50_000))
	for _, list := range []string{"plain", "windows"} {
		seen := 0
		for f, err := range Run(t.Context(), []string{list, list}, Options{}) {
			if seen++; err != nil || f.Status != OK || seen == 3 {
				break
			}
		}
		if seen != 3 {
			t.Errorf("%s: the loop ended after %d findings", list, seen)
		}
	}
}

func TestListsThatAreReadAheadLoseNothing(t *testing.T) {
	var files, errs, findings []string
	for n := range 3 * listsAhead {
		dir, list := fmt.Sprintf("d%02d/", n), abc+"  a\n"
		switch n {
		case 3: // too long to hold
			list = strings.Repeat(list, mostHeld/heldForLine) + abc + "  lost\n"
		case 9:
			list += abc[1:] + "  b\n"
			errs = append(errs, dir+"MD5SUMS")
		case 12:
			list = ""
			errs = append(errs, dir+"MD5SUMS")
		}
		files = append(files, dir+"MD5SUMS", list, dir+"a", "abc")
		switch n {
		case 3:
			findings = append(findings, dir+"a ok", dir+"lost missing")
		case 12:
			findings = append(findings, dir+"a unlisted")
		default:
			findings = append(findings, dir+"a ok")
		}
	}
	inTree(t, files...)
	var got []string
	for f, err := range Run(t.Context(), []string{"."}, Options{Recursive: true}) {
		if err != nil {
			got = append(got, path.Clean(f.List.Name))
		} else {
			got = append(got, fmt.Sprint(path.Clean(f.Name), " ", f.Status))
		}
	}
	if want := append(errs, findings...); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
