package lanes

import (
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding"
	"hash"
	"math/rand/v2"
	"testing"
)

var (
	names     = [Families]string{"md5", "sha1", "sha256", "sha512"}
	reference = [Families]func() hash.Hash{md5.New, sha1.New, sha256.New, sha512.New}
)

func chainOf(t *testing.T, f Family, h hash.Hash) []byte {
	state, err := h.(encoding.BinaryMarshaler).MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	return state[4 : 4+f.ChainSize()]
}

func TestKernelsMatchTheStandardLibrary(t *testing.T) {
	if len(Kernels(MD5, AVX512)) == 0 {
		t.Skip("SKIPPED: this build or CPU has no lanes")
	}
	random := rand.NewChaCha8([32]byte{1})
	for f := range Families {
		block := 16 * f.WordSize()
		for _, k := range Kernels(f, AVX512) {
			for n := range max(k.Lanes, 20) {
				used, blocks := 1+n%k.Lanes, 1+n
				var state State
				data := make([][]byte, used)
				want := make([][]byte, used)
				size := block * blocks
				for lane := range data {
					// Each lane starts from its own state, at its own alignment.
					input := make([]byte, lane+block+size)[lane:]
					random.Read(input)
					h := reference[f]()
					h.Write(input[:block])
					var chain [64]byte
					copy(chain[:], chainOf(t, f, h))
					state.Put(f, lane, &chain)
					h.Write(input[block:])
					data[lane], want[lane] = input[block:], chainOf(t, f, h)
				}
				k.Run(&state, data, size)
				for lane := range data {
					var got [64]byte
					state.Get(f, lane, &got)
					if !bytes.HasPrefix(got[:], want[lane]) {
						t.Errorf("%s %s: lane %d of %d: got %x, want %x", names[f], k.Name, lane, used, got, want[lane])
					}
				}
			}
		}
	}
}

func BenchmarkKernels(b *testing.B) {
	const size = 32 << 10
	data := make([][]byte, Max)
	for i := range data {
		data[i] = bytes.Repeat([]byte{byte(i)}, size)
	}
	for f := range Families {
		b.Run(names[f]+"/single", func(b *testing.B) {
			h := reference[f]()
			b.SetBytes(size)
			for b.Loop() {
				h.Write(data[0])
			}
		})
		for _, k := range Kernels(f, AVX512) {
			b.Run(names[f]+"/"+k.Name, func(b *testing.B) {
				state := new(State)
				b.SetBytes(int64(size * k.Lanes))
				for b.Loop() {
					k.Run(state, data[:k.Lanes], size)
				}
			})
		}
	}
}
