package archive

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/kerneltest"
	"github.com/kdigest/kdigest/manifest"
)

var flipSeed = flag.Int("flip.seed", 0, "chooses the bit that is flipped in each byte; 0 to 7 cover them all")

// shell runs a script in a directory, and skips the test if it lacks the script's tools.
func shell(t testing.TB, dir, script string, tools ...string) {
	t.Helper()
	for _, name := range tools {
		_, err := exec.LookPath(name)
		kerneltest.Need(t, name, err)
	}
	command := exec.Command("sh", "-ec", script)
	command.Dir = dir
	if said, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, said)
	}
}

// A restored tree describes each name. It is nil after a failure.
type restored map[string]string

func predicted(t *testing.T, path string) (restored, error) {
	a, err := Open(path, 0)
	check(t, err)
	defer a.Close()
	c, err := a.Read(t.Context(), Options{Algorithms: compare.Algorithms{digest.Builtin("sha256")}})
	if err != nil {
		return nil, err
	}
	defer c.Close()
	if err := c.Damage(); err != nil {
		return nil, err
	}
	sorted, err := c.Sorted()
	check(t, err)
	tree := restored{}
	for i := range sorted.Items(func(*compare.Item) bool { return true }) {
		switch {
		case i.Err != nil:
			return nil, i.Err
		case i.IsFile():
			tree[i.Name] = fmt.Sprintf("%x", i.Digests[0])
		case i.Kind == manifest.Dir:
			tree[i.Name] = "directory"
		default:
			tree[i.Name] = "-> " + i.Target
		}
	}
	return tree, nil
}

// extracted runs a command, with the archive's name after it, in an empty directory.
func extracted(t *testing.T, extractor, path string) restored {
	dir := path + ".out"
	check(t, os.Mkdir(dir, 0o777))
	defer os.RemoveAll(dir)
	words := strings.Fields(extractor)
	command := exec.Command(words[0], append(words[1:], path)...)
	command.Dir, command.Env = dir, []string{"LC_ALL=C.UTF-8", "PATH=" + os.Getenv("PATH")}
	failure := command.Run()
	tree := restored{}
	check(t, filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		tree[path[len(dir)+1:]], err = describe(path)
		return err
	}))
	if failure != nil {
		return nil
	}
	return tree
}

// describe also lets the owner in, as the flipped bit may be of a mode.
func describe(path string) (string, error) {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return "", err
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(path)
		return "-> " + target, err
	case info.IsDir():
		return "directory", os.Chmod(path, 0o700)
	case !info.Mode().IsRegular() || info.Size() > 1<<20: // bsdtar makes a hole of any size that it is told
		return "something else", nil
	}
	os.Chmod(path, 0o600)
	content, err := os.ReadFile(path)
	return fmt.Sprintf("%x", sha256.Sum256(content)), err
}

// overlooked are the faults that are damage although an extractor may restore every file.
// Most would stop one that reads a stream.
var overlooked = []string{"disagree", "overlaps", "end is damaged", "cut short", "has no content", "pax header is damaged"}

// With a bit flipped in any one byte, an archive passes only if the extractors restore it.
// If they all do, it fails only for a fault that they are known to overlook.
func TestVerdictsAgreeWithExtractors(t *testing.T) {
	const plant = "mkdir -p t/d; cd t; seq 40 >a; echo b >d/b; : >e; ln -s a l; touch -h -d @1000000000.5 * d/b; "
	zips, tars := []string{"unzip -qq -P none", "bsdtar -xf"}, []string{"tar -xf"}
	for name, c := range map[string]struct {
		write      string
		extractors []string
	}{
		"zip":          {"zip -qy ../x.zip a d e l; mv ../x.zip ../x", zips},
		"streamed zip": {"zip -qX - a d/b | cat >../x", zips},
		"zip64":        {"zip -qX -fz ../x.zip a; mv ../x.zip ../x", zips},
		"pax":          {"tar -b1 -H pax --pax-option delete=atime,delete=ctime -cf ../x d/b", tars},
		"gzip":         {"tar -b1 -czf ../x a d l", tars},
		"xz":           {"tar -b1 -cJf ../x a", tars},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
			shell(t, dir, plant+c.write, "zip", "unzip", "tar", "bsdtar", "gzip", "xz")
			path := dir + "/x"
			whole, err := os.ReadFile(path)
			check(t, err)
			intact, err := predicted(t, path)
			check(t, err)
			for at := range whole {
				changed, bit := slices.Clone(whole), byte(1)<<((random.IntN(8)+*flipSeed)%8)
				changed[at] ^= bit
				check(t, os.WriteFile(path, changed, 0o666))
				tree, fault := predicted(t, path)
				isKnown := func(text string) bool { return strings.Contains(fmt.Sprint(fault), text) }
				// unzip refuses Windows's Zip64 archives too, which count no disks.
				countsNoDisks := name == "zip64" && at == len(whole)-endRecordSize-4 && changed[at] == 0
				afterLoneZeros := name == "pax" && at >= len(whole)-blockSize // of which tar only warns
				if countsNoDisks || fault != nil && afterLoneZeros || slices.ContainsFunc(overlooked, isKnown) {
					continue
				}
				failing := slices.IndexFunc(c.extractors, func(e string) bool { return !maps.Equal(extracted(t, e, path), intact) })
				switch passes := maps.Equal(tree, intact); {
				case passes && failing >= 0:
					t.Errorf("byte %d ^ %#x passes, and %s does not restore it", at, bit, c.extractors[failing])
				case !passes && failing < 0:
					t.Errorf("byte %d ^ %#x is restored, and gives %v and %v", at, bit, tree, fault)
				}
			}
		})
	}
}
