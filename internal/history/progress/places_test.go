package progress

import (
	"bytes"
	"os"
	"testing"
)

func TestPlacesGiveTheLastWholeValue(t *testing.T) {
	path := t.TempDir() + "/places"
	p, err := OpenPlaces(path, ID{1})
	if err != nil {
		t.Fatal(err)
	}
	long := bytes.Repeat([]byte("x"), mostValue+10)
	p.Save(Key{1}, []byte("first"))
	first, _ := os.ReadFile(path)
	p.Save(Key{1}, long)
	both, _ := os.ReadFile(path)
	for at := 1; at <= len(both); at++ {
		if at == 400 {
			at = len(both) - 100
		}
		changed, want := bytes.Clone(both), long
		if at < len(both) {
			changed[at]++
			want = []byte("first")
		}
		if at < len(first) {
			want = nil
		}
		for _, text := range [][]byte{changed, both[:at]} {
			os.WriteFile(path, text, 0o600)
			if p, err := OpenPlaces(path, ID{1}); !bytes.Equal(p.Get(Key{1}), want) || (err != nil) != (want == nil) {
				t.Fatalf("byte %d: %.20q, %v", at, p.Get(Key{1}), err)
			}
		}
	}
}

func TestPlacesStaySmallAndKeepOtherKeys(t *testing.T) {
	path := t.TempDir() + "/places"
	for key := range byte(2) {
		p, _ := OpenPlaces(path, ID{1})
		for n := range byte(200) {
			if err := p.Save(Key{key}, []byte{n + key}); err != nil {
				t.Fatal(err)
			}
		}
	}
	p, err := OpenPlaces(path, ID{1})
	if info, _ := os.Stat(path); err != nil || p.Get(Key{0})[0] != 199 || p.Get(Key{1})[0] != 200 || info.Size() > 2000 || info.Mode() != 0o600 {
		t.Errorf("%v, %v: %v", p.values, info, err)
	}
	if _, err := OpenPlaces(path, ID{2}); err == nil {
		t.Error("another job took them")
	}
}
