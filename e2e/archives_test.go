package e2e

import (
	"archive/tar"
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestArchiveScripts(t *testing.T) {
	needTools(t, "tar", "zip", "gzip", "xz", "zstd", "b3sum", "python3")
	runScripts(t, "../testdata/script/archives")
}

// Whatever the archivers make of a tree gives coreutils' digests, and passes its audit.
func TestArchivesOfOtherTools(t *testing.T) {
	needTools(t, "tar", "bsdtar", "zip", "gzip", "bzip2", "zstd", "pzstd", "xz", "7zz", "python3", "sha256sum")
	p, random := newPlace(t), rand.New(rand.NewPCG(1, 1))
	for n, size := range []int{0, 1, 511, 512, 513, 4096, 65535, 65536, 300_000} {
		p.write("t/short/"+string(rune('a'+n)), noise()[n:][:size])
		p.write("t/odd/"+oddName(random, n), noise()[n:][:size%1000])
	}
	p.write("t/"+strings.Repeat("long-folder/", 30)+strings.Repeat("n", 200), []byte("long"))
	holes, err := os.Create(p.path("t/short/holes"))
	check(t, err)
	for n := range 8 { // more than a GNU header has room for
		_, err = holes.WriteAt(noise()[n:][:5000], int64(n+1)<<16)
		check(t, err)
	}
	check(t, holes.Truncate(1<<20))
	check(t, holes.Close())
	p.expect(0, "sh", "-c", "cd t/short && touch -d @1000000000 holes && ln i hard && ln holes more-holes && ln -s a soft && mkdir empty")
	p.expect(0, "kdigest", "snapshot", "t", "-o", "snap")
	sorted := func(list string) []string { return slices.Sorted(strings.SplitSeq(list, "\x00")) }

	for _, c := range []struct{ part, command string }{
		{"t", "tar -H gnu -cf a t"},
		{"t", "tar -H gnu -S -V label -cf a t"},
		{"t", "tar -H gnu -g state -cf a t"},
		{"t", "tar -H pax --pax-option comment=global -cf a t"},
		{"t", "tar -H pax -S --sparse-version 0.0 -cf a t"},
		{"t", "tar -H pax -S --sparse-version 0.1 -cf a t"},
		{"t", "tar -H pax -S -czf a t"},
		{"t", "tar -H pax -g pax-state -cf a t"},
		{"t", "tar -S -cJf a t"},
		{"t", "tar -Scf - t | split -b 300000 --filter 'xz -0 --x86 --lzma2' >a"},
		{"t", "python3 -m tarfile -c a t"},
		{"t/short", "tar -H ustar -cf a t/short"},
		{"t/short", "tar -H v7 -cf a t/short"},
		{"t", "tar -S --zstd -cf a t"},
		{"t", "tar -Scf - t | pzstd -q >a"},
		{"t", "tar -Scf - t | split -b 300000 --filter gzip >a"},
		{"t", "tar -Scf - t | split -b 300000 --filter bzip2 >a"},
		{"t", "bsdtar -cf a t"},
		{"t", "bsdtar --format gnutar -cf a t"},
		{"t", "bsdtar -czf - t >a && head -c 700 /dev/zero >>a"}, // it fills its last record up
		{"t", "bsdtar -cjf - t >a && head -c 700 /dev/zero >>a"},
		{"t", "bsdtar --zstd -cf - t >a && head -c 700 /dev/zero >>a"},
		{"t/short", "bsdtar --format zip -cf - t/short >a"},
		{"t", "zip -qry - t >a"},
		{"t", "zip -qry -s 100m a.zip t && mv a.zip a"},
		{"t/short", "7zz a -snl -mm=Deflate64 a.zip t/short && mv a.zip a"},
		{"t", "zip -qry -0 -fz a.zip t && mv a.zip a"},
		{"t/short", "zip -qryD -Z bzip2 a.zip t/short && zip -q a.zip t/short/empty && mv a.zip a"},
	} {
		t.Run(c.command, func(t *testing.T) {
			p := place{t, p.dir}
			p.expect(0, "sh", "-c", c.command)
			want := sorted(p.expect(0, "find", c.part, "-type", "f", "-exec", "sha256sum", "-z", "{}", "+").stdout)
			ways := []string{"kdigest sha256 -z --members a"}
			if !strings.HasPrefix(p.read("a"), "PK") {
				ways = append(ways, "cat a | kdigest sha256 -z --members")
			}
			for _, way := range ways {
				if got := sorted(p.expect(0, "sh", "-c", way).stdout); !slices.Equal(got, want) {
					t.Errorf("%s gave\n%q, want\n%q", way, got, want)
				}
			}
			p.expect(0, "kdigest", "audit", "--subtree", "./"+c.part[min(2, len(c.part)):], "--strip-prefix", c.part, "snap", "a")
		})
	}
}

func TestMemoryIsLinearInDeepNames(t *testing.T) {
	needTools(t, "time")
	p := newPlace(t)
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for n := range 30 {
		check(t, w.WriteHeader(&tar.Header{Name: fmt.Sprint(n, strings.Repeat("/d", 2000))}))
	}
	check(t, w.Close())
	p.write("a.tar", packed.Bytes())
	p.write("t/a", nil)
	for _, sides := range [...]string{"t a.tar", "a.tar t"} {
		// A child of this process would count its memory too.
		p.expect(1, "sh", "-c", "command time -o peak -f %M kdigest audit "+sides)
		words := strings.Fields(p.read("peak"))
		if kB, err := strconv.Atoi(words[len(words)-1]); err != nil || kB > 100_000 {
			t.Errorf("audit %s took %s kB", sides, words[len(words)-1])
		}
	}
}
