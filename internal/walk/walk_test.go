package walk

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// plant makes files in a new current directory. "a>b" is a link, and "a|" a FIFO.
func plant(t *testing.T, names ...string) {
	t.Chdir(t.TempDir())
	for _, name := range names {
		name, target, isLink := strings.Cut(name, ">")
		err := os.MkdirAll(filepath.Dir(name), 0o777)
		switch {
		case err != nil:
		case isLink:
			err = os.Symlink(target, name)
		case strings.HasSuffix(name, "|"):
			err = unix.Mkfifo(name, 0o600)
		default:
			err = os.WriteFile(name, nil, 0o666)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func files(root string, options Options) (paths []string) {
	for e := range Walk(root, options) {
		switch {
		case errors.Is(e.Err, ErrLoop):
			paths = append(paths, e.Rel+" loops")
		case e.Err != nil:
			paths = append(paths, e.Rel+" fails")
		case e.Kind == File:
			paths = append(paths, e.Rel)
		}
	}
	return paths
}

func TestOrderIsThatOfSortedPaths(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var want []string
	for i := range 600 {
		name := ""
		for range random.IntN(4) {
			name += []string{"a/", "a.b/", "a", "-", "\xff", "a /", "0"}[random.IntN(7)]
		}
		want = append(want, fmt.Sprint(name, "f", i))
	}
	plant(t, want...)
	slices.Sort(want)
	defer func(usual int) { listingBudget = usual }(listingBudget)
	for _, listingBudget = range []int{listingBudget, 100} { // in one pass, and in many
		if got := files(".", Options{}); !slices.Equal(got, want) {
			t.Errorf("with a budget of %d, got %q", listingBudget, got)
		}
	}
}

func TestLinks(t *testing.T) {
	plant(t, "d/f", "d/up>..", "fifo|", "gone>nowhere", "knot>knot", "to-d>d", "to-f>d/f", "to-proc>/proc/sys/kernel/random")
	for _, c := range []struct {
		Options
		want string
	}{
		{Options{}, "d/f"},
		{Options{Follow: true, OneFileSystem: true}, "d/f, d/up loops, knot fails, to-d/f, to-d/up loops, to-f"},
	} {
		if got := strings.Join(files(".", c.Options), ", "); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestExclude(t *testing.T) {
	all := []string{"a.tmp", "b/cache", "b/x.tmp", "cache/y", "z"}
	plant(t, all...)
	for glob, want := range map[string]string{
		"*.tmp": "b/cache cache/y z", "cache": "a.tmp b/x.tmp z", "cache/": "a.tmp b/cache b/x.tmp z",
		"b/*.tmp": "a.tmp b/cache cache/y z", "**/y": "a.tmp b/cache b/x.tmp z", "[!z]*": "z",
	} {
		filter, err := NewFilter([]string{glob})
		if err != nil {
			t.Fatal(err)
		}
		listed := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return filter.Excludes(name, false) })
		if walked := files(".", Options{Exclude: filter}); strings.Join(walked, " ") != want || !slices.Equal(walked, listed) {
			t.Errorf("%s: a walk keeps %q and a list %q, want %s", glob, walked, listed, want)
		}
	}
	if _, err := NewFilter([]string{"[a"}); err == nil {
		t.Error("took an open bracket")
	}
}

func TestShardsNeverChange(t *testing.T) {
	// xxhsum gives 44bc2cf5ad770999 for "abc".
	for n := uint64(1); n < 20; n++ {
		for k := uint64(1); k <= n; k++ {
			if s, want := (Shard{k, n}), 0x44bc2cf5ad770999%n == k-1; s.Has("abc") != want || s.Has("./abc") != want {
				t.Errorf("%d/%d: want %t", k, n, want)
			}
		}
	}
}
