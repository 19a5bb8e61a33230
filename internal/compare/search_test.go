package compare

import (
	"testing"

	"github.com/kdigest/kdigest/manifest"
)

func TestSearchFindsFilesWhateverIsLikely(t *testing.T) {
	var s Store
	defer s.Close()
	for _, e := range []manifest.Entry{{Name: "b"}, {Name: "a/x"}, {Name: "a", Kind: manifest.Dir}, {Name: "a.txt"}, {Name: "c", Kind: manifest.Link}} {
		if err := s.Add(ItemOf(e)); err != nil {
			t.Fatal(err)
		}
	}
	s.Sort()
	for name, want := range map[string]int{"a.txt": 0, "a/x": 2, "b": 3, "c": 4, "a": -1, "a/": -1, "": -1, "d": -1} {
		for likely := range s.Len() + 1 {
			if got := s.Search(name, likely); got != want {
				t.Errorf("Search(%q, %d) = %d, want %d", name, likely, got, want)
			}
		}
	}
}
