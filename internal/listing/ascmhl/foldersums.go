package ascmhl

import (
	"bytes"
	"encoding/hex"
	"hash"
	"slices"

	"github.com/kdigest/kdigest/internal/format/mhl"
)

// children has the digests that a folder's own are made of, each kind packed in a row. Its
// content digest is the hash of its children's, sorted. Its structure digest is the same over
// hash(name + digest), where a folder gives its structure digest.
type children struct{ content, structure []byte }

func (c *children) add(h hash.Hash, name string, content, structure []byte) {
	h.Reset()
	h.Write([]byte(name))
	h.Write(structure)
	c.content, c.structure = append(c.content, content...), h.Sum(c.structure)
}

func (c *children) sums(h hash.Hash) (content, structure []byte) {
	return hashSorted(h, c.content), hashSorted(h, c.structure)
}

func hashSorted(h hash.Hash, row []byte) []byte {
	size := h.Size()
	nth := func(n int32) []byte { return row[int(n)*size:][:size] }
	order := make([]int32, len(row)/size)
	for n := range order {
		order[n] = int32(n)
	}
	slices.SortFunc(order, func(a, b int32) int { return bytes.Compare(nth(a), nth(b)) })
	h.Reset()
	for _, n := range order {
		h.Write(nth(n))
	}
	return h.Sum(nil)
}

func sumOf(algorithm string, digest []byte) mhl.Sum {
	return mhl.Sum{Algorithm: algorithm, Digits: hex.EncodeToString(digest)}
}
