package archive

import (
	"bytes"
	"compress/flate"
	"io"
	"maps"
	"os"
	"strings"
	"testing"
)

func inflate64(packed []byte, limit int64) ([]byte, error) {
	var d deflate64
	d.reset(bytes.NewReader(packed))
	return io.ReadAll(io.LimitReader(&d, limit))
}

func TestDeflate64Of7Zip(t *testing.T) {
	var rows strings.Builder
	for n := range 100_000 {
		rows.WriteString(noise(byte(n%200), 8)[:1+n%7] + "\n")
	}
	entries := []entry{
		file("far", strings.Repeat(noise(1, 60_000), 8)), // beyond deflate's window
		file("rows", rows.String()), file("mixed", noise(2, 200_000)+strings.Repeat("x", 200_000)),
		file("short", "abcabcabcabcabcabcabc"),
	}
	dir := t.TempDir()
	for _, e := range entries {
		check(t, os.WriteFile(dir+"/"+e.Name, []byte(e.content), 0o666))
	}
	shell(t, dir, "7zz a -tzip -mm=Deflate64 a.zip *", "7zz")
	if got, err := read(t, dir+"/a.zip", Options{}); err != nil || !maps.Equal(got, sumsOf(entries...)) {
		t.Errorf("got %x and %v", got, err)
	}
}

// 7-Zip never writes the code for long matches, and Windows does.
func TestDeflate64LongestMatch(t *testing.T) {
	var bits string
	// A last block with fixed codes: "a", code 285 with 16 extra bits, distance 1, and the end.
	for _, field := range []string{"1", "10", "10010001", "11000101", strings.Repeat("1", 16), "00000", "0000000"} {
		bits += field
	}
	packed := make([]byte, (len(bits)+7)/8)
	for n, bit := range []byte(bits) {
		packed[n/8] |= (bit - '0') << (n % 8)
	}
	if got, err := inflate64(packed, 1<<20); err != nil || string(got) != strings.Repeat("a", 1+65538) {
		t.Errorf("got %d bytes and %v", len(got), err)
	}
}

// Deflate is Deflate64 too, as long as it has no match of 258 bytes.
func FuzzDeflate64(f *testing.F) {
	for _, level := range []int{flate.NoCompression, flate.HuffmanOnly, flate.BestCompression} {
		for _, text := range []string{"", "abcabcabc", strings.Repeat("to be or not ", 15)} {
			var packed bytes.Buffer
			w, err := flate.NewWriter(&packed, level)
			check(f, err)
			io.WriteString(w, text)
			check(f, w.Close())
			f.Add(packed.Bytes())
		}
	}
	f.Fuzz(func(t *testing.T, packed []byte) {
		defer bounded(t, len(packed))()
		got, err := inflate64(packed, 1<<20)
		want, refusal := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(packed)), 258))
		if refusal == nil && len(want) < 258 && (err != nil || !bytes.Equal(got, want)) {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	})
}
