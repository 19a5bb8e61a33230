package digest

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestStreamsGoOnFromTheirState(t *testing.T) {
	message := make([]byte, 700_000)
	rand.NewChaCha8([32]byte{}).Read(message)
	var batch Batch
	settle := func(s *Stream) {
		for s.Busy() {
			batch.Run(true)
		}
	}
	for n, a := range slices.Concat(All(), All()) {
		levels := []string{"off", "avx512"}
		if n >= len(All()) {
			slices.Reverse(levels)
		}
		t.Setenv("KDIGEST_SIMD", levels[1])
		stateless := slices.Contains([]string{"md4", "rmd160", "xxh32", "cksum", "bsd-sum"}, a.Name())
		fromLibrary := runtime.GOARCH == "arm64" && (a.Name() == "xxh3" || a.Name() == "xxh128")
		s, done := a.NewStream(), 0
		for n, size := range []int{0, 1, 62, 1, 1, 63, 8, 888, 1, 1023, 1024, 5000, 600_000, 3} {
			batch.Write(s, message[done:][:size])
			settle(s)
			t.Setenv("KDIGEST_SIMD", levels[n%2]) // for the stream that takes the state up
			done += size
			state, err := s.MarshalBinary()
			if err != nil || stateless {
				if !fromLibrary && (err == nil || !stateless) {
					t.Errorf("%s: got the error %v", a.Name(), err)
				}
				break
			}
			if s = a.NewStream(); s.UnmarshalBinary(nil) == nil || s.UnmarshalBinary([]byte(strings.Repeat("x", len(state)))) == nil {
				t.Errorf("%s took a state that is none", a.Name())
			}
			ended := a.NewStream()
			if s.UnmarshalBinary(state) != nil || ended.UnmarshalBinary(state) != nil {
				t.Fatalf("%s refused its state after %d bytes", a.Name(), done)
			}
			batch.End(ended)
			settle(ended)
			want, _ := a.New()
			if want.Write(message[:done]); !bytes.Equal(ended.Sum(nil), want.Sum(nil)) {
				t.Fatalf("%s is wrong after %d bytes", a.Name(), done)
			}
		}
	}
}
