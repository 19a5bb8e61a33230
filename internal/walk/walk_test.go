package walk

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kdigest/kdigest/internal/linux/disk"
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
	for _, listingBudget = range []int{listingBudget, 4000, 100} { // in one pass, and in many
		for _, stat := range []bool{false, true} { // by one reader, and by several
			if got := files(".", Options{Stat: stat}); !slices.Equal(got, want) {
				t.Errorf("with a budget of %d, got %q", listingBudget, got)
			}
		}
	}
}

func TestStatGivesSizesAndTimes(t *testing.T) {
	plant(t, "d/keep")
	const count = 1500 // enough to be shared out
	for i := range count {
		name := fmt.Sprint("d/", i)
		if err := errors.Join(os.WriteFile(name, make([]byte, i%7), 0o666), os.Chtimes(name, time.Time{}, time.Unix(int64(-i), 5))); err != nil {
			t.Fatal(err)
		}
	}
	seen := 0
	for e := range Walk("d", Options{Stat: true}) {
		if i, err := strconv.Atoi(e.Rel); err == nil && e.Size == int64(i%7) && e.ModTime.Equal(time.Unix(int64(-i), 5)) {
			seen++
		}
	}
	if seen != count {
		t.Errorf("%d of %d files were right", seen, count)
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
	plant(t, "cache/t/a.tmp", "cache/t/b/cache", "cache/t/b/x.tmp", "cache/t/cache/y", "cache/t/z")
	for glob, want := range map[string]string{
		"*.tmp": "b/cache cache/y z", "cache": "a.tmp b/x.tmp z", "cache/": "a.tmp b/cache b/x.tmp z",
		"b/*.tmp": "a.tmp b/cache cache/y z", "**/y": "a.tmp b/cache b/x.tmp z", "[!z]*": "z",
		"/cache": "a.tmp b/cache b/x.tmp z", "./z": "a.tmp b/cache b/x.tmp cache/y", "b/**": "a.tmp cache/y z", `\z`: "a.tmp b/cache b/x.tmp cache/y",
		// The root may be spelt out, and no wildcard sees it.
		"cache/t/b": "a.tmp cache/y z", "cache/t/*/y": "a.tmp b/cache b/x.tmp z",
		"**/cache/**": "a.tmp b/x.tmp z", "*/t/z": strings.Join(all, " "), "**/t/z": strings.Join(all, " "),
	} {
		filter, err := NewFilter([]string{glob})
		if err != nil {
			t.Fatal(err)
		}
		filter = filter.Below("./cache/t/")
		matcher := filter.Matcher()
		listed := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return matcher.Excludes(name, false) })
		if walked := files("cache/t", Options{Exclude: filter}); strings.Join(walked, " ") != want || !slices.Equal(walked, listed) {
			t.Errorf("%s: a walk keeps %q and a list %q, want %s", glob, walked, listed, want)
		}
	}
	if _, err := NewFilter([]string{"[a"}); err == nil {
		t.Error("took an open bracket")
	}
}

// What a name costs is the nodes in play in its folder, and the globs among them.
func TestExcludesCostNothingForLiteralsOrDepth(t *testing.T) {
	patterns := []string{"**/a/**/b/**/never"}
	for i := range 1000 {
		patterns = append(patterns, fmt.Sprint("old", i), fmt.Sprint("a/old", i))
	}
	filter, err := NewFilter(patterns)
	if err != nil {
		t.Fatal(err)
	}
	p := filter.start
	for depth := range 200 {
		if p = p.step([]string{"a", "b"}[depth%2], nil); len(p) > 6 || slices.ContainsFunc(p, func(n *node) bool { return len(n.globs) > 0 }) {
			t.Fatalf("%d nodes, or a glob, at depth %d", len(p), depth)
		}
	}
	if !p.excludes("old999", false) || !p.excludes("never", false) || p.excludes("new", false) {
		t.Error("wrong verdicts deep down")
	}
}

func TestOwnFilesAreKnownByMoreThanTheirInode(t *testing.T) {
	plant(t, "d/list", "d/log", "d/other", "e/list", "to-list>d/list")
	var own Own
	own.Hide("d/list")
	own.Mark("d/log")
	// As in another subvolume behind one device number.
	for _, twin := range []string{"d/other", "e/list"} {
		if err := errors.Join(os.Remove(twin), os.Link("d/list", twin)); err != nil {
			t.Fatal(err)
		}
	}
	var got []string
	for e := range Walk(".", Options{Own: own, Follow: true}) {
		if e.Kind == File {
			got = append(got, fmt.Sprint(e.Rel, " ", e.Own))
		}
	}
	if want := []string{"d/log true", "d/other false", "e/list false"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRecountTellsRemovedFromListed(t *testing.T) {
	plant(t, "d/a", "d/b")
	var r Recount
	if r.Removed("d/a") || !r.Removed("d/c") || !r.Removed("gone/a") {
		t.Error("wrong before the removal")
	}
	if err := os.Remove("d/a"); err != nil {
		t.Fatal(err)
	}
	r.changed = time.Time{} // whatever the clock's tick
	if !r.Removed("d/a") || r.Removed("d/b") {
		t.Error("wrong after it")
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

func TestInodesOfAHardDiskAreFetchedInTheirOrder(t *testing.T) {
	names := []string{"left out"}
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(100) {
		names = append(names, fmt.Sprint(i))
	}
	plant(t, names...)
	exclude, _ := NewFilter([]string{"left out"})
	var fetched []uint64
	defer func(usual time.Duration) { seekTime, fstatat = usual, unix.Fstatat }(seekTime)
	fstatat = func(dirfd int, name string, st *unix.Stat_t, flags int) error {
		err := unix.Fstatat(dirfd, name, st, flags)
		fetched = append(fetched, st.Ino)
		return err
	}
	for _, c := range []struct {
		storage disk.Kind
		seek    time.Duration // at 0, every directory counts as uncached
		want    int
	}{{disk.Rotating, 0, 100}, {disk.Rotating, time.Hour, 0}, {disk.SolidState, 0, 0}} {
		fetched, seekTime = nil, c.seek
		found := files(".", Options{Disk: c.storage, Exclude: exclude})
		if len(found) != 100 || len(fetched) != c.want || !slices.IsSorted(fetched) {
			t.Errorf("%+v: %d files, and the inodes %v", c, len(found), fetched)
		}
	}
}

func TestOnlyTheFirstRootOfEachFurtherHardDiskIsFetched(t *testing.T) {
	plant(t, "a/file", "b/file")
	roots := []string{"a", "absent", "a/file", "/proc", "b", "/proc/self"} // on two devices
	for storage, want := range map[disk.Kind][]string{disk.Rotating: {"/proc"}, disk.SolidState: nil} {
		if got := (&Options{Disk: storage}).onFurtherDisks(roots); !slices.Equal(got, want) {
			t.Errorf("storage %v: got %q, want %q", storage, got, want)
		}
	}
}
