package digest

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/kdigest/kdigest/digest/internal/lanes"
	"lukechampine.com/blake3"
)

// hashTogether feeds the messages to one Batch in pieces of the given lengths.
func hashTogether(a *Algorithm, piece func() int, messages ...[]byte) [][]byte {
	var b Batch
	messages = slices.Clone(messages)
	streams, sums := make([]*Stream, len(messages)), make([][]byte, len(messages))
	for i := range streams {
		streams[i] = a.NewStream()
	}
	ended := make([]bool, len(messages))
	for left := len(messages); left > 0; b.Run(true) {
		for i, s := range streams {
			switch {
			case s.Busy() || sums[i] != nil:
			case ended[i]:
				sums[i] = s.Sum(nil)
				left--
			default:
				n := min(piece(), len(messages[i]))
				b.Write(s, messages[i][:n])
				if messages[i] = messages[i][n:]; len(messages[i]) == 0 {
					b.End(s)
					ended[i] = true
				}
			}
		}
	}
	return sums
}

// eachPlan runs a test on each kernel that this CPU has, and then on a plan that
// changes kernel whenever a stream comes or goes.
func eachPlan(t *testing.T, a *Algorithm, test func(*testing.T)) {
	family := a.base.family
	real, after := planFor(family), calibrateAfter
	defer func() { plans[family].plan, calibrateAfter = real, after }()
	calibrateAfter = 0
	kernels := append(usableKernels(family), nil)
	run := func(name string, pick func(busy int) *lanes.Kernel) {
		p := &plan{width: lanes.Max}
		for busy := range p.kernels {
			p.kernels[busy] = pick(busy)
		}
		plans[family].plan = p
		t.Run(a.Name()+"/"+name, test)
	}
	for _, k := range kernels[:len(kernels)-1] {
		run(k.Name, func(int) *lanes.Kernel { return k })
	}
	run("changing", func(busy int) *lanes.Kernel { return kernels[busy%len(kernels)] })
}

func TestLanesAtEveryLength(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	data := make([]byte, 8<<10)
	rand.NewChaCha8([32]byte{}).Read(data)
	var messages [][]byte
	for n := range 400 {
		messages = append(messages, data[n:][:n])
		if n%8 == 0 {
			messages = append(messages, data[n:][:random.IntN(len(data)-n)])
		}
	}
	for _, a := range append(All(), keyed(t, "hmac-md5", data[:5]), keyed(t, "hmac-sha256", data[:64]), keyed(t, "hmac-sha384", data[:200])) {
		if a.base.family == noLanes {
			continue
		}
		eachPlan(t, a, func(t *testing.T) {
			for _, most := range []int{70, 1 << 20} {
				for rest := messages; len(rest) > 0; {
					some := rest[:min(1+random.IntN(40), len(rest))]
					rest = rest[len(some):]
					for i, got := range hashTogether(a, func() int { return random.IntN(most) }, some...) {
						h := a.newCPU()
						if h.Write(some[i]); !bytes.Equal(got, h.Sum(nil)) {
							t.Fatalf("wrong digest of %d bytes, among %d streams", len(some[i]), len(some))
						}
					}
				}
			}
		})
	}
}

func TestChoose(t *testing.T) {
	pair, wide := &lanes.Kernel{Lanes: 2}, &lanes.Kernel{Lanes: 16}
	p := choose([]*lanes.Kernel{pair, wide}, []time.Duration{120, 500}, 100)
	for busy, want := range map[int]*lanes.Kernel{1: nil, 2: pair, 8: pair, 9: wide, 16: wide} {
		if p.kernels[busy] != want {
			t.Errorf("%d streams: got %v, want %v", busy, p.kernels[busy], want)
		}
	}
	if p := choose([]*lanes.Kernel{wide}, []time.Duration{1700}, 100); p.width != 1 || p.kernels[16] != nil {
		t.Error("chose lanes that lose to one stream")
	}
}

func TestBLAKE3InPiecesAndParts(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	a, data := Builtin("blake3"), counting(8*PartSize+1)
	for round := range 40 {
		message := data[:max(random.IntN(len(data)/leafSize+1)*leafSize+round%3-1, 0)]
		want := blake3.Sum256(message)
		if got := hashTogether(a, func() int { return random.IntN(200_000) }, message)[0]; !bytes.Equal(got, want[:]) {
			t.Fatalf("wrong digest of %d bytes in pieces", len(message))
		}
		var b Batch
		s, at := a.NewStream(), 0
		for size := PartSize; at+size <= len(message); size = PartSize * (1 + random.IntN(3)) {
			part := s.Part(int64(at))
			b.Write(part, message[at:at+size])
			b.Run(true)
			s.Join(part)
			at += size
		}
		b.Write(s, message[at:])
		if b.Run(true); !bytes.Equal(s.Sum(nil), want[:]) {
			t.Fatalf("wrong digest of %d bytes in parts", len(message))
		}
	}
	if Builtin("sha256").NewStream().Part(0) != nil {
		t.Error("sha256 let itself be split")
	}
}
