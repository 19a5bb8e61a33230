package ascmhl

import (
	"encoding/hex"
	"testing"

	"github.com/kdigest/kdigest/digest"
)

// The digests are those that the reference implementation publishes for its scenarios 2 and 5.
func TestPublishedDirectoryHashes(t *testing.T) {
	h, _ := digest.Builtin("xxh64").New()
	for _, folder := range []struct {
		content, structure string
		children           [][3]string
	}{
		{"4c226b42e27d7af3", "906faa843d591a9f", [][3]string{
			{"A002C006_141024_R2EC.mov", "0ea03b369a463d9d", "0ea03b369a463d9d"}, {"A002C007_141024_R2EC.mov", "7680e5f98f4a80fd", "7680e5f98f4a80fd"}}},
		{"8d02114c32e28cbe", "f557f8ca8e5a88ef", [][3]string{
			{"Clips", "4c226b42e27d7af3", "906faa843d591a9f"}, {"Sidecar.txt", "3ab5a4166b9bde44", "3ab5a4166b9bde44"}}},
		{"92950bc8fda076ec", "2c2ce52605558158", [][3]string{
			{"A002R2EC", "8d02114c32e28cbe", "f557f8ca8e5a88ef"}, {"A003R2EC", "7a82373c131cf40a", "1131a950fcc55e4b"}, {"Summary.txt", "0ac48e431d4538ba", "0ac48e431d4538ba"}}},
	} {
		var c children
		for _, child := range folder.children {
			content, _ := hex.DecodeString(child[1])
			structure, _ := hex.DecodeString(child[2])
			c.add(h, child[0], content, structure)
		}
		if content, structure := c.sums(h); hex.EncodeToString(content) != folder.content || hex.EncodeToString(structure) != folder.structure {
			t.Errorf("%x and %x, want %s and %s", content, structure, folder.content, folder.structure)
		}
	}
}
