package manifest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/kdigest/kdigest/digest"
	"pgregory.net/rapid"
)

// Samples have these for the digests of "abc".
var digests = strings.NewReplacer(
	"<md5>", "900150983cd24fb0d6963f7d28e17f72",
	"<MD5>", "900150983CD24FB0D6963F7D28E17F72",
	"<md5 base64>", "kAFQmDzST7DWlj99KOF/cg==",
	"<sha1>", "a9993e364706816aba3e25717850c26c9cd0d89d",
	"<sha256>", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
	"<SHA256>", "BA7816BF8F01CFEA414140DE5DAE2223B00361A396177A9CB410FF61F20015AD",
	"<blake3>", "6437b3ac38465133ffb63b75273a8db548c558465d79db03fd359c6cd5bd9d85",
)

const signature = "-----BEGIN PGP SIGNATURE-----\n\nAAAA\n=AAAA\n-----END PGP SIGNATURE-----\n"

// A sample's entries are all of "abc". want has "ALGORITHM name" for each, and
// "prose" or "damaged" with the number of each line that is skipped.
var samples = []struct{ listName, text, want string }{
	{"", "<md5>  a\n<md5> *b c\n<md5>   d \n", "md5 a|md5 b c|md5  d "},
	{"", "<md5> a\n<MD5>\tb\r\n\n  <sha1>  c", "md5 a|md5 b|sha1 c"},
	{"", `\<md5>  a\nb\\c` + "\n" + `<md5>  d\n`, "md5 a\nb\\c|md5 d\\n"},
	{"", "<md5>  a\nb\x00<md5>  c\r\x00", "md5 a\nb|md5 c\r"},
	{"", "\ufeff# note\n; note\nRelease of 20240101\n<md5>  a\n", "prose 3|md5 a"},
	{"", "MD5 (a (1)) = <md5>\nSHA256 (b) = <sha256>\nMD5   (c) = <md5 base64>\n", "md5 a (1)|sha256 b|md5 c"},
	{"", "SHA2-256(a)= <sha256>\nMD5(b)= <md5>\nBLAKE3 (c) = <blake3>\n", "sha256 a|md5 b|blake3 c"},
	{"", "XXH64 (a) = 44bc2cf5ad770999\nXXH3 (b) = 78af5f94892f3950\nXXH3_78af5f94892f3950  c\nXXH64_LE (d) = 990977adf52cbc44\n", "xxh64 a|xxh3 b|xxh3 c|xxh64 d"},
	{"", "<md5 base64>  a\nsha256:<sha256>  b\n", "md5 a|sha256 b"},
	{"", "a b <md5>\nc: <sha1>\nd:<md5>\ne <md5> <sha1>\n", "md5 a b|sha1 c|md5 d|md5,sha1 e"},
	{"disc.sfv", "; made by something\na b.iso 352441C2\n#1.iso 352441c2\ndeadbeef 352441c2\n", "crc32 a b.iso|crc32 #1.iso|crc32 deadbeef"},
	{"", "%%%% HASHDEEP-1.0\n%%%% size,md5,tiger,sha256,filename\n## comment\n3,<md5>,00,<sha256>,a,b\n", "md5,sha256 a,b"},
	{"", "a: 90 01 50 98 3C D2 4F B0  D6 96 3F 7D 28 E1 7F 72\nb: BA7816BF 8F01CFEA 414140DE 5DAE2223 B00361A3\n   96177A9C B410FF61 F20015AD\n", "md5 a|sha256 b"},
	{"", "\r\nAlgorithm  Hash   Path\r\n---------  ----   ----\r\nSHA256     <SHA256>   C:\\a b.iso   \r\n", "sha256 C:\\a b.iso"},
	{"", "Algorithm : MD5\nHash      : <MD5>\nPath      : C:\\long\n            name\n\n", "md5 C:\\longname"},
	{"", "\"Algorithm\",\"Hash\",\"Path\"\n\"MD5\",\"<MD5>\",\"a,b\"\n", "md5 a,b"},
	{"", "SHA256 hash of a b:\r\n<sha256>\r\nCertUtil: -hashfile command completed successfully.\r\n", "sha256 a b"},
	{"dir/a.iso.sha256", "<sha256>\n", "sha256 dir/a.iso"},
	{"a.iso.md5", "<md5>  -\n", "md5 a.iso"},
	{"B3SUMS", "<blake3>  a\n", "blake3 a"},
	{"pkg.md5sums", "<md5>  usr/a\n", "md5 usr/a"},
	{"", "<md5>  before\n" + beginMessage + "\nHash: SHA256\n\n- <md5>  a\n" + signature + "<md5>  after\n", "prose 1|md5 a|prose 11"},
	{"", "Hash\n<md5>   a \n", "prose 1|md5  a "},
	{"manifest-md5.txt", "<md5>  a%0Ab%0d%2525%20\n<md5> *c\n", "md5 a\nb\r%25%20|md5 c"},
	{"a.sfv", "<md5> 352441C2\n<md5> b.jpg 352441C2\n", "crc32 900150983cd24fb0d6963f7d28e17f72|crc32 900150983cd24fb0d6963f7d28e17f72 b.jpg"},
	{"a.iso.txt", "MD5: <md5>\nSHA1 = <sha1>\n", "md5 a.iso|sha1 a.iso"},
	{"", "<md5>  3 a\n<md5> 3 b\n", "md5 3 a|md5 3 b"},
	{"", "<md5>,a\n<md5>,b,c\n", "md5 a|md5 b,c"},
	{"", "Directory\tName\tSHA-1\tLength\nd\ta\t<sha1>\t3.0\n", "sha1 d/a"},
	{"", "Filename;Full Path;Hash;Hash type\na;d/a;<blake3>;blake3\n", "blake3 d/a"},
	{"", "sample,R1,R1_md5,R2,R2_md5\ns,a,<md5>,b,<md5>\n", "md5 a|md5 b"},
	{"", "file,note,md5\na,\"two\nlines\",<md5>\nb, \"x, y\" ,<md5>\n", "md5 a|md5 b"},
	{"", "file,md5\na,<md5>\nsha1,file\n<sha1>,b\nMD5 (c,d) = <md5>\n", "md5 a|sha1 b|md5 c,d"},
	{"", "Our files\t\t\na\t\t<md5>\nb\t3\t<md5>\n", "prose 1|md5 a|md5 b"},
	{"", "a\t\t<md5>\nlonger\t<md5>\n", "md5 a|md5 longer"},
	{"", "MD5\tFile\n<md5>  a\n", "md5 a"},
	{"", "sample,filename,md5sum,filename2,md5sum2\ns,a,<md5>,b,<md5>\n", "md5 a|md5 b"},
	{"", "file1,file2,md51,md52\na,b,<md5>,<md5>\n", "md5 a|md5 b"},
	{"", "file,md5,file,md5\na,<md5>,b,<md5>\n", "md5 a|md5 b"},
	{"", "file,md5,file.1,md5.1\na,<md5>,b,<md5>\n", "md5 a|md5 b"},
	{"", "FASTQ\tFASTQ_MD5\tPAIRED_FASTQ\tPAIRED_FASTQ_MD5\na\t<md5>\tb\t<md5>\n", "md5 a|md5 b"},
	{"", "forward_file_name,forward_file_md5,reverse_file_name,reverse_file_md5\na,<md5>,b,<md5>\n", "md5 a|md5 b"},
	{"", "file,md5,index_file,index_sha1\na,<md5>,b,<sha1>\nc,<md5>,,\n", "md5 a|sha1 b|md5 c"},
	{"", "left_file,right_file,first_md5,second_md5\na,b,<md5>,<md5>\n", "md5 a|md5 b"},
	{"", "file,md5,local_md5\na,<md5>,<md5>\n", "md5 a"},
	{"", "https://example.org/id/7\t3\t<md5>\ta.zip\n", "md5 a.zip"},
	{"", "url,md5\nhttps://example.org/x/a?b=1,<md5>\nftp://mirror.example.org/y/a,<md5>\n", "md5 a|md5 a"},
	{"", "| File | Size | MD5 |\n|:--|--:|---|\n| [a\\_b](https://example.org/x) | 3 B | `<md5>` |\n| **c** | | <md5> |\n", "md5 a_b|md5 c"},
	{"", "a.iso - <md5>\nb c – <sha1>\n", "md5 a.iso|sha1 b c"},
	{"", "<md5> - a.iso\n", "md5 a.iso"},
	{"", "Downloads\n\n### a.iso\n- Size: 3\n- MD5: `<md5>`\n\nb.iso:\n  SHA-1: <sha1>\nc.iso\n<md5>\n", "prose 1|md5 a.iso|sha1 b.iso|md5 c.iso"},
	{"", "Hashes [base64] for a:\n\tHash (crc32c):\t\tNks/tw==\n\tHash (md5):\t\t<md5 base64>\n", "crc32c a|md5 a"},
	{"", "gs://b/d/a:\n    Storage class:  STANDARD\n    Content-Length: 3\n    Hash (md5):     <md5 base64>\n    ETag:  CJ2p\n", "md5 d/a"},
	{"", `{"files": {"a.iso": {"size": 3, "sha1": "<sha1>"}}, "creators": [{"name": "x"}]}`, "sha1 a.iso"},
	{"", `{"path": "a", "digests": {"md5": "<md5>"}}` + "\n" + `{"path": "-", "hash": "<sha1>"}`, "md5 a|sha1 ./-"},
	{"", "<hashlist><hash><file>a&amp;b</file><xxhash>0852579327</xxhash><xxhash64>990977adf52cbc44</xxhash64><xxhash64be>44bc2cf5ad770999</xxhash64be></hash></hashlist>", "xxh32,xxh64,xxh64 a&b"},
	{"", `<hashlist><hashes><hash><path size="3">a</path><md5 action="failed">` + strings.Repeat("0", 32) + `</md5><c4>c45S4rnaTNWonxss1u8LzsaJdEph1AJhWUF4sh2waXKMsutyfAxg4ybUeuXVWS9HdNcEypmeXn8FZGonD4w1rj9DZp</c4></hash></hashes></hashlist>`, "sha512 a"},

	// Titles, footers and entries that are commented out are no damage.
	{"", "2024 01 release\nBuilt from <sha1> on Monday\n<md5>  a\n#<md5>  b\n; <md5>  c\nTotal:  1 file\nSee www.example.org\n", "prose 1|prose 2|md5 a|prose 6|prose 7"},
	{"", "MD5                               File\n--------------------------------  ----\n<md5>  a\nmd5sum: d: Is a directory\n", "prose 1|prose 2|md5 a|prose 4"},
	{"", "20240101 release\n352441c2  a\n#352441c2  b\n", "prose 1|crc32 a"},
	{"", "SHA256 (recommended):\nMD5 (a) = <md5>\n#MD5 (b) = <md5>\n", "prose 1|md5 a"},
	{"", "Made on 20240101\na 352441c2\n# b.iso 352441c2\n;c.iso 352441c2\nMore at example.org\n", "prose 1|crc32 a|prose 5"},
	{"", "file,md5\n# a,<md5>\nb,<md5>\nd/,\nExported by a tool,\n", "md5 b|prose 5"},
	{"", "%%%% size,md5,filename\n#3,<md5>,a\n3,<md5>,b\n", "md5 b"},

	{"", "<md5>  a\n" + strings.Repeat(" ", 34) + "b\n" + strings.Repeat(" ", 27) + "ERROR  c\nUNSUPPORTED  d\n", "md5 a|damaged 2|damaged 3|damaged 4"},
	{"", "a\t<md5>\nb\tNA\nc\t\n", "md5 a|damaged 2|damaged 3"},
	{"", "file,md5\na,\nb,NA\nc,<md5>,d,<md5>\ne.iso\n", "damaged 2|damaged 3|damaged 4|damaged 5"},
	{"", "md5sum: a: Keine Berechtigung\n<md5>  b\n/c: Permission denied\n", "damaged 1|md5 b|damaged 3"},
	{"", "<md5>  a\n| my b | <md5> | 3 |\nThe sum of c.iso is <md5> today\nd,<md5>,3,ok\n", "md5 a|damaged 2|damaged 3|damaged 4"},
	{"", "# note\v<md5>  a\n;00150983cd24fb0d6963f7d28e17f72  b\n<md5>  c\n", "damaged 1|damaged 2|md5 c"},
	{"", "MD5 (a) = <md5>\nTTH (b) = abc\nTTH (a) = abc\n", "md5 a|damaged 2"},
	{"", "file,md5,unpacked_md5\na,<md5>," + strings.Repeat("ab", 16) + "\n", "md5 a|damaged 2"},
	{"", "file,md5,mate,proof\na.gz,<md5>,b.gz," + strings.Repeat("ab", 16) + "\n", "md5 a.gz|damaged 2"},
	{"", "a.gz,<md5>," + strings.Repeat("ab", 16) + "\n", "md5 a.gz|damaged 1"},
	{"", `[{"Path": "a", "Size": 3}, {"Path": "d", "Size": -1, "IsDir": true}]`, "damaged 1"},
	{"", `{"path": "a", "error": "No"}`, "damaged 1"},
	{"", "<hashlist><hash><file>a</file></hash>\n<hash><xxh64>00</xxh64></hash></hashlist>", "damaged 1|damaged 2"},
	{"onedrive.quickxor", "<sha1>  a\n", "damaged 1"},
	{"a.whirlpool", "<sha256><sha256>  a\n", "damaged 1"},
	{"", "#mtree\n./a type=file size=3\n", "damaged 2"},
	{"", "a,md5=kAFQmDzST7DWlj99KOF_cg,3\nb.py,,\n", "md5 a|damaged 2"},
	{"", "<md5>  a\n900150983cd24fb0d6963f7d28e17f7  b\n", "md5 a|damaged 2"},
	{"", "<md5>  a\n900150983cd24fb0d6963f7d28e17fzz  b\n", "md5 a|damaged 2"},
	{"", "<md5>  a\n9001", "md5 a|damaged 2"},
	{"", "<md5>  a\n<md5>\n", "md5 a|damaged 2"},
	{"", "SHA256 (a) = <md5>\nNOPE (b) = <md5>\nMD5 (c) = \n", "damaged 1|damaged 2|damaged 3"},
	{"", `\<md5>  a\q` + "\n", "damaged 1"},
	{"SHA256SUMS", "<sha1>  a\n", "damaged 1"},
	{"a.sfv", "a.iso 352441c\n", "damaged 1"},
	{"", "%%%% size,md5,filename\n3,<md5>\n", "damaged 2"},
}

// describe reads a list, and checks each entry against "abc".
func describe(t *testing.T, r *Reader) string {
	var parts []string
	for e, problem := range r.All() {
		if problem != nil {
			parts = append(parts, fmt.Sprint(map[bool]string{false: "prose ", true: "damaged "}[problem.Damaged], problem.Line))
			continue
		}
		var names []string
		var sums [][]byte
		for _, a := range e.Algorithms {
			h, _ := a.New()
			h.Write([]byte("abc"))
			names, sums = append(names, a.Name()), append(sums, h.Sum(nil))
		}
		if parts = append(parts, strings.Join(names, ",")+" "+e.Name); !e.Matches(3, sums) {
			t.Errorf("line %d has the digests %x", e.Line, e.Digests)
		}
	}
	return strings.Join(parts, "|")
}

func inUTF16(text string, order binary.AppendByteOrder) (b []byte) {
	for _, unit := range utf16.Encode([]rune(text)) {
		b = order.AppendUint16(b, unit)
	}
	return b
}

func TestSamplesInEveryEncoding(t *testing.T) {
	for _, s := range samples {
		text := digests.Replace(s.text)
		encodings := [][]byte{[]byte(text)}
		if bare := strings.TrimPrefix(text, "\ufeff"); !strings.ContainsAny(text, "\x00\r") {
			windows := strings.ReplaceAll(bare, "\n", "\r\n")
			encodings = append(encodings, []byte("\ufeff"+windows), inUTF16("\ufeff"+windows, binary.LittleEndian),
				inUTF16("\ufeff"+bare, binary.BigEndian))
		}
		for i, encoded := range encodings {
			r := NewReader(bytes.NewReader(encoded), Options{Name: s.listName})
			if got := describe(t, r); got != s.want || (r.Err() != nil) != strings.Contains(s.want, "damaged") {
				t.Errorf("%q in encoding %d: got %q and %v, want %q", s.text, i, got, r.Err(), s.want)
			}
		}
	}
}

type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += copy(p, bytes.Repeat([]byte("a"), len(p)))
	return len(p), nil
}

func TestListsThatCannotBeReliedOn(t *testing.T) {
	text := func(s string) io.Reader { return strings.NewReader(digests.Replace(s)) }
	line := new(endless)
	for _, c := range []struct {
		list io.Reader
		want string
	}{
		{text(""), "no checksums"},
		{text("# only a comment\nand a title\n"), "no checksums"},
		{text("<!DOCTYPE html>\n<md5>  a\n"), "web page"},
		{text(beginMessage + "\n\n<md5>  a\n"), "truncated"},
		{text("\x1f\x8b\x08\x00abc"), "gzip-compressed"},
		{text("SHA256SUMS" + strings.Repeat("\x00", 247) + "ustar\x00\n<md5>  a\n"), "tar archive"},
		{text(strings.Repeat("\x00", 32769) + "CD001"), "ISO disk image"},
		{io.LimitReader(rand.NewChaCha8([32]byte{}), 1<<20), "binary data"},
		{text("<?xml version=\"1.0\"?>\n<hashlist version=\"2.0\">\n"), "XML is damaged or cut short"},
		{text("<hashlist>" + strings.Repeat("<a>", 100)), "deeper than the limit"},
		{io.MultiReader(text("<hashlist><hash><file>"), new(endless)), "longer than the limit"},
		{bytes.NewReader(inUTF16(digests.Replace("<md5>  a\n"), binary.LittleEndian)), "--encoding utf-16le"},
		{bytes.NewReader(inUTF16(digests.Replace("<md5>  a\n"), binary.BigEndian)), "--encoding utf-16le"},
		{text("<?xml version=\"1.0\"?>\n<files/>\n"), "XML document"},
		{text(`{"a": "<md5>"}`), "no checksums"},
		{text(`[{"name": "a", "md5": "<md5>"}`), "cut short"},
		{text(`[{"name": "a" "md5": "<md5>"}]`), "JSON is damaged"},
		{text(strings.Repeat(`{"a":`, 100)), "deeper than the limit"},
		{io.MultiReader(text(`{"name": "`), new(endless)), "longer than the limit"},
		{text(signature), "detached signature"},
		{text("Hash : <md5>\nPath : a\n" + strings.Repeat(" x\n", MaxLine)), "longer than the limit"},
		{text("#mtree\n" + strings.Repeat("a type=dir\n", 10_000)), "deeper than the limit"},
		{text("NOPE (a) = <md5>\n"), "neither built in nor in this kernel"},
		{text("HMAC-MD5 (a) = <md5>\n"), "needs a key"},
		{io.MultiReader(text("<md5>  a\n"), iotest.ErrReader(errors.New("bad sector"))), "bad sector"},
		{io.MultiReader(text("<md5>  a\n"), line), "line 2 is longer than the limit"},
	} {
		r := NewReader(c.list, Options{})
		if describe(t, r); r.Err() == nil || !strings.Contains(r.Err().Error(), c.want) {
			t.Errorf("got %v, want %q", r.Err(), c.want)
		}
	}
	if line.read > 2*MaxLine {
		t.Errorf("read %d bytes of one line", line.read)
	}
}

func TestAKeyRefusesPlainDigests(t *testing.T) {
	r := NewReader(strings.NewReader(digests.Replace("MD5 (a) = <md5>\n")), Options{Key: []byte("k")})
	if got := describe(t, r); got != "damaged 1" {
		t.Errorf("got %q", got)
	}
}

func TestParseDigest(t *testing.T) {
	for text, want := range map[string]string{
		"<sha256>": "sha256", " <MD5>\n": "md5", "blake3:<blake3>": "blake3", "md5-<md5 base64>": "md5", "SHA-1: <sha1>": "sha1",
		"": "", "abc": "", "sha256:<md5>": "", "nope:<md5>": "",
	} {
		if e, err := ParseDigest(digests.Replace(text), Options{}); (err != nil) != (want == "") || err == nil && e.Algorithms[0].Name() != want {
			t.Errorf("%q: got %v and %v, want %q", text, e.Algorithms, err, want)
		}
	}
}

// anyName favours the bytes that mean something in a list.
var anyName = rapid.Custom(func(t *rapid.T) string {
	pieces := rapid.OneOf(
		rapid.SampledFrom([]string{"\n", "\r", "\\", " ", "\t", "*", "(", ")", ") = ", " (", "#", ":", "-", "./", "\ufeff", "deadbeef", "n", "MD5", digests.Replace("<md5>")}),
		rapid.Map(rapid.ByteMin(1), func(b byte) string { return string([]byte{b}) }))
	return strings.Join(rapid.SliceOfN(pieces, 1, 6).Draw(t, "pieces"), "")
})

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		style := Style{rapid.Bool().Draw(t, "tag"), rapid.Bool().Draw(t, "binary"), rapid.Bool().Draw(t, "zero")}
		a := digest.All()[rapid.IntRange(0, len(digest.All())-1).Draw(t, "algorithm")]
		names := rapid.SliceOfN(anyName, 1, 4).Draw(t, "names")
		sum := rapid.SliceOfN(rapid.Byte(), a.Size(), a.Size()).Draw(t, "sum")
		var list []byte
		for _, name := range names {
			list = AppendLine(list, style, a, sum, name)
		}
		r := NewReader(bytes.NewReader(list), Options{Algorithm: a})
		for e := range r.Entries() {
			if len(names) == 0 || e.Name != names[0] || !e.Matches(0, [][]byte{sum}) || e.Algorithms[0].Name() != a.Name() {
				t.Fatalf("%q gave %+v", list, e)
			}
			names = names[1:]
		}
		if len(names) > 0 || r.Err() != nil {
			t.Fatalf("%q lost %q: %v", list, names, r.Err())
		}
	})
}

func FuzzReader(f *testing.F) {
	for _, s := range samples {
		if isChosen("samples") {
			f.Add(s.listName, []byte(digests.Replace(s.text)))
		}
	}
	for _, family := range families {
		if isChosen(family.name) {
			f.Add(family.listName, []byte(fill(family.text)))
		}
	}
	f.Add("", version1(f))
	f.Fuzz(func(t *testing.T, name string, list []byte) {
		r, files, damaged := readerOf(name, string(list)), 0, false
		for e, problem := range r.All() {
			if problem != nil || e.Kind != File {
				damaged = damaged || problem != nil && problem.Damaged
				continue
			}
			if files++; e.Name == "" || len(e.Digests) == 0 || len(e.Digests) != len(e.Algorithms) {
				t.Fatalf("incomplete entry %+v", e)
			}
			for i, a := range e.Algorithms {
				if len(e.Digests[i]) != a.Size() || a.NeedsKey() {
					t.Fatalf("%x is no digest of %s", e.Digests[i], a.Name())
				}
			}
		}
		if r.Err() == nil && (files == 0 || damaged) {
			t.Fatal("a list passed with nothing in it, or with damage")
		}
	})
}

func FuzzParseDigest(f *testing.F) {
	f.Add(digests.Replace("sha256:<sha256>"))
	f.Add(digests.Replace("md5-<md5 base64>"))
	f.Fuzz(func(t *testing.T, text string) {
		if e, err := ParseDigest(text, Options{}); err == nil && len(e.Digests[0]) != e.Algorithms[0].Size() {
			t.Fatalf("%x is no digest of %s", e.Digests[0], e.Algorithms[0].Name())
		}
	})
}
