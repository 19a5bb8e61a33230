package digest

import (
	"bytes"
	"crypto/md5"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestPartsNeverGiveThePlainDigest(t *testing.T) {
	a := Builtin("md5").InParts(100)
	_, asHash := a.New()
	_, onKernel := a.On(Kernel)
	if asHash != errOnlyStreams || onKernel != errOnlyStreams {
		t.Errorf("got %v and %v", asHash, onKernel)
	}
}

func TestPartsAtEveryEdge(t *testing.T) {
	random, data := rand.New(rand.NewPCG(3, 4)), make([]byte, 5000)
	rand.NewChaCha8([32]byte{}).Read(data)
	eachPlan(t, Builtin("md5"), func(t *testing.T) {
		for _, size := range []int{1, 55, 64, 100, 128, 1000} {
			var messages [][]byte
			for parts := range 5 {
				for _, more := range []int{0, 1, size / 2, size - 1} {
					messages = append(messages, data[:parts*size+more])
				}
			}
			a := Builtin("md5").InParts(int64(size))
			for i, got := range hashTogether(a, func() int { return 1 + random.IntN(4*size) }, messages...) {
				want, sums := md5.Sum(messages[i]), []byte{}
				for part := range slices.Chunk(messages[i], size) {
					sum := md5.Sum(part)
					sums = append(sums, sum[:]...)
				}
				if len(messages[i]) >= size {
					want = md5.Sum(sums)
				}
				if !bytes.Equal(got, want[:]) {
					t.Errorf("%d bytes in parts of %d: got %x, want %x", len(messages[i]), size, got, want)
				}
			}
		}
	})
}
