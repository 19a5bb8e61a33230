package manifest

import (
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// Each of these has the file a, and is cut and changed by a fuzzer of its own.
var (
	jsonSeeds = []string{
		`[{"Path":"a","Size":3,"ModTime":"2020-01-02T03:04:05Z","IsDir":false,"Hashes":{"MD5":"<md5>","odd":"00112233"}},{"Path":"d‛␊","IsDir":true}]`,
		`{"Contents":[{"Key":"a","ETag":"\"<md5>-2\"","Size":3}],"CommonPrefixes":[{"Prefix":"d/"}],"IsTruncated":true}`,
		`{"Key":"a","Checksum":{"ChecksumCRC32":"NSRBwg==","ChecksumType":"COMPOSITE"},"ObjectParts":{"TotalPartsCount":1,"Parts":[{"PartNumber":1,"Size":3}]}}`,
		`[{"type":"file","oid":"<sha1>","path":"a"},{"path":"b","oid":"<sha1>","lfs":{"oid":"<sha256>"}}]`,
		`{"files":{"a":{"checksum":{"type":"md5","value":"<md5>"}},"b.c":{"checksum":"sha1:<sha1>"}}}`,
		`{"file":"a","md5":"<md5>","mate_url":"x.example/b;x.example/c","mate_md5":"<md5>;<md5>"}` + "\n" + `{"name":"d","sent_md5":"<md5>"}`,
	}
	mhlSeeds = []string{
		`<?xml version="1.0" encoding="ISO-8859-1"?><hashlist><hash><file>a</file><size>3</size><xxhash>0852579327</xxhash><xxhash64>990977adf52cbc44</xxhash64></hash>` +
			`<hash><file>b</file><size>3</size><null/></hash></hashlist>`,
		`<hashlist xmlns="urn:ASC:MHL:v2.0"><processinfo><ignore><pattern>*.x</pattern></ignore></processinfo><hashes><hash><path size="3">a</path>` +
			`<c4>c4` + strings.Repeat("2", 88) + `</c4><md5 action="failed"><md5></md5><previousPath>b</previousPath></hash></hashes></hashlist>`,
	}
	layoutSeeds = []string{
		"| File | SHA256 |\n|---|:-:|\n| [`a`](x) | **<sha256>** |\n| [Get](http://x.example/b.c) | <sub><sha256></sub> |\n",
		"file,md5,MateFile,MateMd5\na,<md5>,b,<md5>\n",
		"url\tmd5\nftp://x.example/1/a\t<md5>\nftp://x.example/2/b%20c\t<md5>\n",
		"a - <sha256>\nb - c - <sha256>\n",
		"a\nMD5 checksum: <md5>\n\nb.c\n---\nVersion: 1\nSHA1: <sha1>\n",
		"Hashes [base64] for a:\n\tHash (md5):\t<md5 base64>\n",
	}
)

func FuzzJSON(f *testing.F)    { fuzzFormat(f, "json", jsonSeeds) }
func FuzzMHL(f *testing.F)     { fuzzFormat(f, "mhl", mhlSeeds) }
func FuzzLayouts(f *testing.F) { fuzzFormat(f, "", layoutSeeds) }

// fuzzFormat caps what reading allocates, and with that its work, at so much for each byte. The
// fuzzer itself fails an input that takes ten seconds.
func fuzzFormat(f *testing.F, format string, seeds []string) {
	const free, perByte = 8 << 20, 8 << 10
	options := optionsFor("")
	options.Format = format
	for _, seed := range seeds {
		seed = digests.Replace(seed)
		r := NewReader(strings.NewReader(seed), options)
		if entries := allEntries(r); r.Err() != nil || !slices.Contains(namesOf(entries), "a") {
			f.Fatalf("%s: got %v, %v", seed, entries, r.Err())
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		r := NewReader(strings.NewReader(list), options)
		entries := allEntries(r)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > free+perByte*uint64(len(list)) {
			t.Fatalf("%d bytes took %d", len(list), used)
		}
		for _, e := range entries {
			if e.Name == "" || len(e.Digests) == 0 || len(e.Digests) != len(e.Algorithms) || len(e.Digests[0]) != e.Algorithms[0].Size() {
				t.Fatalf("incomplete entry %+v", e)
			}
		}
		if r.Err() != nil {
			return
		}
		if len(entries) == 0 {
			t.Fatal("a list passed with nothing in it")
		}
		if format == "" {
			return
		}
		slow := NewReader(iotest.OneByteReader(strings.NewReader(list)), options)
		if got := allEntries(slow); slow.Err() != nil || !slices.Equal(namesOf(got), namesOf(entries)) {
			t.Fatalf("a byte at a time: got %v, %v", got, slow.Err())
		}
	})
}

func allEntries(r *Reader) (entries []Entry) {
	for e := range r.Entries() {
		entries = append(entries, e)
	}
	return entries
}

func namesOf(entries []Entry) (names []string) {
	for _, e := range entries {
		names = append(names, e.Name)
	}
	return names
}

func TestADocumentThatIsCutShortNeverPasses(t *testing.T) {
	for _, seed := range append(jsonSeeds[:5:5], mhlSeeds...) {
		whole := digests.Replace(seed)
		for end := range len(whole) {
			r := readerOf("", whole[:end])
			if allEntries(r); r.Err() == nil {
				t.Errorf("%s passes", whole[:end])
			}
		}
	}
}
