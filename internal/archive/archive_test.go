package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/queue"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type entry struct {
	tar.Header
	content string
}

func file(name, content string) entry {
	return entry{tar.Header{Typeflag: tar.TypeReg, Name: name, Size: int64(len(content)), ModTime: time.Unix(1e9, 0)}, content}
}

func link(name, target string) entry {
	return entry{Header: tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}}
}

func tarOf(t testing.TB, entries ...entry) []byte {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, e := range entries {
		check(t, w.WriteHeader(&e.Header))
		_, err := io.WriteString(w, e.content)
		check(t, err)
	}
	check(t, w.Close())
	return b.Bytes()
}

func zipOf(t testing.TB, method uint16, entries ...entry) []byte {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	w.RegisterCompressor(methodZstd, zstd.ZipCompressor())
	for _, e := range entries {
		member, err := w.CreateHeader(&zip.FileHeader{Name: e.Name, Method: method})
		check(t, err)
		_, err = io.WriteString(member, e.content)
		check(t, err)
	}
	check(t, w.Close())
	return b.Bytes()
}

// rawZip has one stored member, whatever its header says.
func rawZip(t testing.TB, h zip.FileHeader, content string) []byte {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	h.CompressedSize64, h.UncompressedSize64 = uint64(len(content)), uint64(len(content))
	member, err := w.CreateRaw(&h)
	check(t, err)
	_, err = io.WriteString(member, content)
	check(t, errors.Join(err, w.Close()))
	return b.Bytes()
}

func gzipped(t testing.TB, data []byte) []byte {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, err := w.Write(data)
	check(t, errors.Join(err, w.Close()))
	return b.Bytes()
}

func noise(seed byte, size int) string {
	data := make([]byte, size)
	rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

// sums has the digest of each name.
type sums map[string][sha256.Size]byte

func sumsOf(entries ...entry) sums {
	all := sums{}
	for _, e := range entries {
		all[e.Name] = sha256.Sum256([]byte(e.content))
	}
	return all
}

func save(t testing.TB, data []byte, piped bool) string {
	path := t.TempDir() + "/a"
	if !piped {
		check(t, os.WriteFile(path, data, 0o666))
		return path
	}
	check(t, unix.Mkfifo(path, 0o666))
	go os.WriteFile(path, data, 0) // which fails if the reader gives up
	return path
}

// read returns the digests that an archive gives, and why they are not all.
func read(t testing.TB, path string, options Options) (sums, error) {
	a, err := Open(path, options.Queue.Cache)
	check(t, err)
	defer a.Close()
	options.Algorithms = compare.Algorithms{digest.Builtin("sha256")}
	c, err := a.Read(t.Context(), options)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	all := sums{}
	for i := range c.Files() {
		if i.Err == nil {
			all[i.Name] = [sha256.Size]byte(i.Digests[0])
		}
	}
	return all, c.Damage()
}

func TestWhatExtractionLeaves(t *testing.T) {
	big := noise(1, inPlaceFrom)
	not := func(unwanted string) func(string) bool { return func(name string) bool { return name != unwanted } }
	for name, c := range map[string]struct {
		entries, want []entry
		wanted        func(string) bool
		damage        string
	}{
		"spellings of a name":      {entries: []entry{file("d/a", "1"), file("./d//a", "2"), file("/d/./a", "3")}, want: []entry{file("/d/./a", "3")}},
		"dots replace nothing":     {entries: []entry{file("a", "1"), file("d/../a", "2")}, want: []entry{file("a", "1"), file("d/../a", "2")}},
		"replaced by a directory":  {entries: []entry{file("a", "1"), {Header: tar.Header{Typeflag: tar.TypeDir, Name: "a/"}}}},
		"link to what is replaced": {entries: []entry{file("a", "1"), link("b", "./a"), file("a", "2"), link("c", "b")}, want: []entry{file("a", "2"), file("b", "1"), file("c", "1")}},
		"link to itself":           {entries: []entry{file("a", "1"), link("a", "a")}, want: []entry{file("a", "1")}},
		"link to what is left out": {entries: []entry{file("a", big), file("a", "2"), link("b", "a")}, wanted: not("a"), want: []entry{file("b", "2")}},
		"link to a later member":   {entries: []entry{link("b", "a"), file("a", big)}, want: []entry{file("a", big)}, damage: "hard link to a"},
		"broken link left out":     {entries: []entry{link("b", "c"), file("a", "1")}, wanted: not("b"), want: []entry{file("a", "1")}},
		"unknown type":             {entries: []entry{{Header: tar.Header{Typeflag: 'Q', Name: "q"}}, file("a", "1")}, want: []entry{file("a", "1")}, damage: "unknown type"},
		"long name":                {entries: []entry{file("a", "1"), file(strings.Repeat("n", maxName+1), "")}, want: []entry{file("a", "1")}, damage: "16 KiB"},
	} {
		for _, piped := range []bool{false, true} {
			got, err := read(t, save(t, tarOf(t, c.entries...), piped), Options{Wanted: c.wanted})
			if !maps.Equal(got, sumsOf(c.want...)) || (err == nil) != (c.damage == "") || !strings.Contains(fmt.Sprint(err), c.damage) {
				t.Errorf("%s, piped %t: got %x and %v", name, piped, got, err)
			}
		}
	}
}

// Members of every size lie across windows, and outnumber the buffers.
func TestManyMembers(t *testing.T) {
	random, data := rand.New(rand.NewPCG(1, 1)), noise(1, (mostLent+4)*windowSize)
	entries := []entry{file("large", data)}
	for n := range 600 {
		entries = append(entries, file(fmt.Sprint(n), data[n:][:random.IntN(1<<random.IntN(18))]))
	}
	archive, want := tarOf(t, entries...), sumsOf(entries...)
	for _, options := range []queue.Options{{}, {Jobs: 1, Depth: 1}, {IO: queue.Sync}, {Cache: queue.DropCache}, {Cache: queue.BypassCache}} {
		for _, piped := range []bool{false, true} {
			if got, err := read(t, save(t, archive, piped), Options{Queue: options}); err != nil || !maps.Equal(got, want) {
				t.Errorf("%+v, piped %t: %d digests, not all right, and %v", options, piped, len(got), err)
			}
		}
	}
}

// A cut is always noticed, and gives no wrong digest. A changed byte is noticed wherever
// the format has a checksum, or else changes no digest.
func TestCutsAndChangedBytes(t *testing.T) {
	entries := []entry{file("a", noise(1, 700)), file("empty", ""), file("b", strings.Repeat("b", 1024)), file(strings.Repeat("n", 120), "long"), file("big", strings.Repeat(noise(2, 64), inPlaceFrom/64))}
	plain, want := tarOf(t, entries...), sumsOf(entries...)
	encoder, err := zstd.NewWriter(nil)
	check(t, err)
	path := t.TempDir() + "/a"
	for name, whole := range map[string][]byte{
		"tar": plain, "gzip": gzipped(t, plain), "zstd": encoder.EncodeAll(plain, nil),
		"two gzip streams": slices.Concat(gzipped(t, plain[:1536]), gzipped(t, plain[1536:])),
		"stored zip":       zipOf(t, zip.Store, entries[:4]...), "zip": zipOf(t, zip.Deflate, entries...),
	} {
		try := func(data []byte) (sums, error) {
			check(t, os.WriteFile(path, data, 0o666))
			return read(t, path, Options{})
		}
		intact, err := try(whole)
		check(t, err)
		places := []int{len(gzipped(t, plain[:1536]))}
		for n := range 12 {
			places = append(places, n*blockSize, len(whole)-1-n, len(whole)-(n+1)*blockSize)
		}
		random := rand.New(rand.NewPCG(1, uint64(len(whole))))
		for range 60 {
			places = append(places, random.IntN(min(len(whole), 6000)))
		}
		for _, at := range slices.DeleteFunc(places, func(at int) bool { return at < 0 || at >= len(whole) }) {
			got, err := try(whole[:at])
			if err == nil {
				t.Errorf("%s: a cut at %d of %d passes", name, at, len(whole))
			}
			for member, sum := range got {
				if sum != want[member] {
					t.Errorf("%s: a cut at %d gives %q a wrong digest", name, at, member)
				}
			}

			changed := slices.Clone(whole)
			changed[at] ^= 1 << random.IntN(8)
			if got, err = try(changed); err != nil {
				continue
			}
			// Nothing guards a plain tar's contents and long names, or a zip's names.
			contents := func(s sums) []string {
				var all []string
				for _, sum := range s {
					all = append(all, string(sum[:]))
				}
				return slices.Sorted(slices.Values(all))
			}
			if len(got) != len(intact) || name != "tar" && !slices.Equal(contents(got), contents(intact)) || !strings.Contains(name, "zip") && name != "tar" && !maps.Equal(got, intact) {
				t.Errorf("%s: a change at %d of %d passes, with other members", name, at, len(whole))
			}
		}
	}
}

// paxTar has one member with records that the library's writer would refuse.
func paxTar(t testing.TB, content string, records ...string) []byte {
	var text string
	for _, r := range records {
		size := len(r) + 2
		for size != len(r)+2+len(fmt.Sprint(size)) {
			size++
		}
		text += fmt.Sprintf("%d %s\n", size, r)
	}
	data := tarOf(t, file("pax", text), file("a", content))
	data[156] = tar.TypeXHeader
	seal((*header)(data))
	return data
}

func seal(b *header) {
	sum := 0
	copy(b[148:156], "        ")
	for _, c := range b {
		sum += int(c)
	}
	copy(b[148:], fmt.Sprintf("%06o\x00", sum))
}

func sparseTar(t testing.TB, size int64) []byte {
	return paxTar(t, "x", "GNU.sparse.numblocks=2", fmt.Sprintf("GNU.sparse.map=0,1,%d,0", size), fmt.Sprint("GNU.sparse.size=", size))
}

func TestRefusals(t *testing.T) {
	one, inner := tarOf(t, file("a", "1")), zipOf(t, zip.Store, file("inner", "1"))
	outer := zipOf(t, zip.Store, file("inner.zip", string(inner)), file("b", noise(1, 1000)))
	overlapping := zipOf(t, zip.Store, file("a", "1"), file("b", "2"), file("a", "1"))
	overlapping[bytes.LastIndex(overlapping, []byte(localMagic))] = 0
	little.PutUint32(overlapping[bytes.LastIndex(overlapping, []byte(entryMagic))+42:], 0) // its offset
	unlisted := zipOf(t, zip.Store, file("a", "1"), file("b", "2"))
	unlisted = slices.Delete(unlisted, bytes.LastIndex(unlisted, []byte(entryMagic)), len(unlisted)-endRecordSize)
	end := unlisted[len(unlisted)-endRecordSize:]
	end[8], end[10], end[12] = 1, 1, entrySize+1 // the two counts, and the size
	for _, c := range []struct {
		data []byte
		want string
	}{
		{slices.Concat(one, one), "other data follows"},
		{slices.Concat(gzipped(t, one), gzipped(t, one)), "other data follows"},
		{slices.Concat(gzipped(t, one), make([]byte, 100), gzipped(t, one)), "other data follows"},
		{slices.Concat(one[:1024], make([]byte, 512), one), "header is damaged"},
		{gzipped(t, nil), "not a tar"},
		{gzipped(t, tarOf(t)), "no members"},
		{zipOf(t, zip.Store), "no members"},
		{outer[:len(outer)-900], "lacks its first member"},
		{slices.Concat(outer, inner), "lacks its first member"},
		{overlapping, "overlap"},
		{unlisted, "that its directory lacks"},
		{rawZip(t, zip.FileHeader{Name: "a"}, "a CRC of zero"), "own checksum"},
		{rawZip(t, zip.FileHeader{Name: "a", Method: 14}, "LZMA"), "method 14"},
		{slices.Concat(inner, []byte("PK")), "other data follows"},
		{paxTar(t, "x", "uid=many"), "pax header is damaged"},
		{paxTar(t, "x", "GNU.sparse.numblocks=1", "GNU.sparse.map=0,1", "GNU.sparse.size=9"), "map is damaged"},
		{paxTar(t, "xy", "GNU.sparse.numblocks=2", "GNU.sparse.map=0,1,8,1", "GNU.sparse.size=9"), "map is damaged"},
		{paxTar(t, "x", "GNU.sparse.major=2", "GNU.sparse.minor=0"), "unknown layout"},
		{paxTar(t, "x", "size=9223372036854775807"), "cut short"},
		{sparseTar(t, maxSparse+1), "limit of 16 TiB"},
	} {
		if _, err := read(t, save(t, c.data, false), Options{}); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestMemoryDoesNotGrowWithAMember(t *testing.T) {
	const size = 128 << 20
	path := save(t, gzipped(t, sparseTar(t, size)), true)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got, err := read(t, path, Options{})
	runtime.ReadMemStats(&after)
	// (printf x; head -c $((128 * 1024 * 1024 - 1)) /dev/zero) | sha256sum
	if check(t, err); fmt.Sprintf("%x", got["a"]) != "6ab20c3a2c3800954df74bedc9ac11918eca07046f1b78fc6585855e6c839f78" {
		t.Errorf("got %x", got)
	}
	if used := after.TotalAlloc - before.TotalAlloc; used > size/8 {
		t.Errorf("allocated %d bytes", used)
	}
}

func TestChangedArchiveGivesNoDigest(t *testing.T) {
	for name, change := range map[string]func(path string, other []byte) error{
		"replaced": func(path string, other []byte) error {
			return errors.Join(os.WriteFile(path+".new", other, 0o666), os.Rename(path+".new", path))
		},
		"rewritten": func(path string, other []byte) error { return os.WriteFile(path, other, 0o666) },
	} {
		for _, size := range []int{10, inPlaceFrom} {
			path := save(t, tarOf(t, file("a", noise(1, size))), false)
			check(t, os.Chtimes(path, time.Time{}, time.Unix(1e9, 0)))
			check(t, os.Symlink(path, path+".latest")) // so that the open file shows no sign of being replaced
			path += ".latest"
			got, err := read(t, path, Options{Wanted: func(string) bool {
				if err := change(path, tarOf(t, file("a", noise(2, size)))); err != nil {
					t.Error(err)
				}
				return true
			}})
			// The open file still has a replaced archive's small members.
			if stillOpen := name == "replaced" && size == 10 && maps.Equal(got, sumsOf(file("a", noise(1, size)))); !stillOpen && (got != nil || !errors.Is(err, errChanged)) {
				t.Errorf("%s, %d bytes: got %x and %v", name, size, got, err)
			}
		}
	}
}

func TestZipNames(t *testing.T) {
	unicodeField := func(of string) []byte {
		return append(little.AppendUint32([]byte("\x75\x70\x07\x00\x01"), crc32.ChecksumIEEE([]byte(of))), "é"...)
	}
	for _, c := range []struct {
		zip.FileHeader
		encoding, want string
	}{
		{zip.FileHeader{Name: "\x82"}, "", "\x82"},
		{zip.FileHeader{Name: "\x82"}, "cp437", "é"},
		{zip.FileHeader{Name: "é"}, "cp437", "é"},
		{zip.FileHeader{Name: "\x82", Extra: unicodeField("\x82")}, "", "é"},
		{zip.FileHeader{Name: "renamed", Extra: unicodeField("\x82")}, "", "renamed"},
		{zip.FileHeader{Name: `d\a`}, "", "d/a"},
		{zip.FileHeader{Name: `d\a`, CreatorVersion: madeOnUnix << 8}, "", `d\a`},
	} {
		got, err := read(t, save(t, rawZip(t, c.FileHeader, ""), false), Options{Encoding: c.encoding})
		if err != nil || !maps.Equal(got, sumsOf(file(c.want, ""))) {
			t.Errorf("%q as %q: got %q and %v", c.Name, c.encoding, slices.Collect(maps.Keys(got)), err)
		}
	}
}

func TestLinkToASparseFileThatIsLeftOut(t *testing.T) {
	sparse := sparseTar(t, 3)
	data := gzipped(t, slices.Concat(sparse[:len(sparse)-2*blockSize], tarOf(t, link("b", "a"))))
	options := Options{Wanted: func(name string) bool { return name == "b" }}
	if got, err := read(t, save(t, data, false), options); err != nil || !maps.Equal(got, sumsOf(file("b", "x\x00\x00"))) {
		t.Errorf("a file gave %x and %v", got, err)
	}
	if got, err := read(t, save(t, data, true), options); len(got) > 0 || !strings.Contains(fmt.Sprint(err), "cannot be read again") {
		t.Errorf("a pipe gave %x and %v", got, err)
	}
}

// Neither a header that is damaged nor one that is over a limit hides the next member.
func TestLaterMembersAreRead(t *testing.T) {
	last := file("last", "2")
	before := func(first []byte) []byte { return slices.Concat(first[:len(first)-2*blockSize], tarOf(t, last)) }
	damaged := func(data []byte, at int) []byte {
		data[at] ^= 1
		return data
	}
	zipped := func() []byte { return zipOf(t, zip.Deflate, file("a", noise(1, 100)), last) }
	for name, data := range map[string][]byte{
		"tar header":            damaged(tarOf(t, file("a", "1"), last), 0),
		"tar header in gzip":    gzipped(t, damaged(tarOf(t, file("a", "1"), last), 0)),
		"header of a tar in it": damaged(tarOf(t, file("a", string(tarOf(t, file("inner", "1")))), last), 0),
		"pax header":            before(paxTar(t, "1", "mtime=noon")),
		"sparse map":            before(paxTar(t, "1", "GNU.sparse.major=1", "GNU.sparse.minor=0", "GNU.sparse.realsize=9")),
		"sparse size":           before(sparseTar(t, maxSparse+1)),
		"zip header":            damaged(zipped(), 8),
		"zip data":              damaged(zipped(), 50),
		"zip entry":             damaged(zipped(), bytes.Index(zipped(), []byte(entryMagic))),
	} {
		if got, err := read(t, save(t, data, false), Options{}); err == nil || !maps.Equal(got, sumsOf(last)) {
			t.Errorf("%s: got %x and %v", name, got, err)
		}
	}
}

func TestMapsAndHeadersOfOverAMebibyte(t *testing.T) {
	const extents = 1 << 17
	sparseMap := fmt.Sprintln(extents + 1)
	sparseMap += strings.Repeat("000000000\n0\n", extents) + "2\n1\n"
	sparseMap += strings.Repeat("\x00", -len(sparseMap)&(blockSize-1))
	for name, data := range map[string][]byte{
		"dump":       paxTar(t, "\x00\x00x", "GNU.dumpdir="+strings.Repeat("Yname\x00", 1<<19)),
		"sparse 1.0": paxTar(t, sparseMap+"x", "GNU.sparse.major=1", "GNU.sparse.minor=0", "GNU.sparse.realsize=3"),
		"sparse 0.1": paxTar(t, "x", fmt.Sprint("GNU.sparse.numblocks=", extents+1), "GNU.sparse.size=3",
			"GNU.sparse.map="+strings.Repeat("000000000,0,", extents)+"2,1"),
	} {
		if got, err := read(t, save(t, data, false), Options{}); err != nil || !maps.Equal(got, sumsOf(file("a", "\x00\x00x"))) {
			t.Errorf("%s: got %x and %v", name, got, err)
		}
	}
}

// A global header's attributes would be kept once for each member.
func TestGlobalAttributesAreBounded(t *testing.T) {
	for size, fits := range map[int]bool{100: true, maxGlobalAttributes: false} {
		global := tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{prefixXattr + "user.a": strings.Repeat("v", size)}}
		a, err := Open(save(t, tarOf(t, entry{Header: global}, file("a", "1")), false), queue.KeepCache)
		check(t, err)
		defer a.Close()
		c, err := a.Read(t.Context(), Options{Metadata: true, Lazy: true})
		check(t, err)
		defer c.Close()
		if d := c.item(0).Meta; (d.Err == nil) != fits || (len(d.Xattrs) == 1) != fits {
			t.Errorf("%d bytes: got %d attributes and %v", size, len(d.Xattrs), d.Err)
		}
	}
}

// Windows and OneDrive write 0 where the count of disks should be 1.
func TestZip64WithoutDisks(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, "printf 1 >a; zip -q -fz a.zip a", "zip")
	data, err := os.ReadFile(dir + "/a.zip")
	check(t, err)
	for disks, whole := range []bool{true, true, false} {
		data[bytes.LastIndex(data, []byte(locatorMagic))+16] = byte(disks)
		if got, err := read(t, save(t, data, false), Options{}); (err == nil) != whole || !maps.Equal(got, sumsOf(file("a", "1"))) {
			t.Errorf("%d disks: got %x and %v", disks, got, err)
		}
	}
}

func TestWhatFollowsACompressedStream(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(dir+"/tar", tarOf(t, file("a", "1")), 0o666))
	for _, program := range []string{"gzip", "bzip2", "zstd", "xz"} {
		shell(t, dir, program+" <tar >packed", program)
		packed, err := os.ReadFile(dir + "/packed")
		check(t, err)
		for zeros := range 6 {
			for _, last := range []string{"", "x"} {
				data := slices.Concat(packed, make([]byte, zeros), []byte(last))
				if _, err := read(t, save(t, data, zeros%2 == 0), Options{}); (err == nil) != (last == "") {
					t.Errorf("%s, %d zeros and %q: got %v", program, zeros, last, err)
				}
			}
			if _, err := read(t, save(t, packed[:len(packed)-1-zeros], false), Options{}); err == nil {
				t.Errorf("%s passes without its last %d bytes", program, 1+zeros)
			}
		}
	}
}

func TestZstdInZip(t *testing.T) {
	entries := []entry{file("a", strings.Repeat("a", 300_000)), file("b", noise(1, 1000))}
	if got, err := read(t, save(t, zipOf(t, methodZstd, entries...), false), Options{}); err != nil || !maps.Equal(got, sumsOf(entries...)) {
		t.Errorf("got %x and %v", got, err)
	}
}
