package lanes

import (
	"math"
	"slices"
	"sync"
	"time"
)

// A Plan says which kernel is fastest for each number of busy lanes. Feature flags
// cannot: with SHA-NI, eight AVX2 lanes win on some CPUs and lose on others.
type Plan struct {
	Kernels [Max + 1]*Kernel // nil for the single-stream code
	Costs   [Max + 1]float64 // nanoseconds for each byte of each lane
	Width   int              // more lanes than this gain nothing

	longRunsWin func() bool // nil where there are none to try
}

// A trial puts a family's kernels beside its single-stream code.
type trial interface {
	agrees(k *Kernel) bool    // whether both give the same results
	run(k *Kernel) (size int) // some bytes in each lane; nil is the single-stream code
}

// Calibrate drops each kernel that disagrees with the single-stream code, and times
// the others. That takes about a quarter of a millisecond.
func Calibrate(f *Family, kernels []*Kernel) *Plan {
	t := newTrial(f)
	kernels = slices.DeleteFunc(contenders(kernels), func(k *Kernel) bool { return !t.agrees(k) })
	entrants := append(kernels, nil)
	costs := slices.Repeat([]float64{math.Inf(1)}, len(entrants))
	for range 6 { // the least of several tries is free of interruptions
		for i, k := range entrants {
			start := time.Now()
			size := t.run(k)
			costs[i] = min(costs[i], float64(max(time.Since(start), 1))/float64(size))
		}
	}
	p := choose(kernels, costs, costs[len(kernels)])
	if k := p.Kernels[Max]; f == BLAKE3 && k != nil && k.level == AVX512 {
		p.longRunsWin = sync.OnceValue(func() bool { return tryLongRuns(k) })
	}
	return p
}

// contenders leaves out each kernel whose lanes a later instruction set has too, as it
// would lose. A lone stream's is kept: wide vectors can slow the general registers' work.
func contenders(kernels []*Kernel) []*Kernel {
	return slices.DeleteFunc(slices.Clone(kernels), func(k *Kernel) bool {
		replacesIt := func(other *Kernel) bool { return other.Lanes == k.Lanes && other.level > k.level }
		return k.Lanes > 1 && slices.ContainsFunc(kernels, replacesIt)
	})
}

// margin is what a wider kernel must gain to repay its bookkeeping.
const margin = 1.05

// choose makes a plan from the time that each kernel, and the single-stream
// code, takes for a byte.
func choose(kernels []*Kernel, costs []float64, alone float64) *Plan {
	// On x86, a kernel with one lane prefetches, and leaves more of the core to its other
	// thread, and a short trial shows neither. On Arm no such gain has been measured.
	const benefit = 0.9
	p := &Plan{Width: 1}
	for busy := 1; busy <= Max; busy++ {
		best := 1 / alone
		for i, k := range kernels {
			bar := best * margin
			if k.Lanes == 1 && k.level >= AVX2 && p.Kernels[busy] == nil {
				bar = best * benefit
			}
			if rate := float64(min(busy, k.Lanes)) / costs[i]; rate > bar {
				p.Kernels[busy], best = k, rate
			}
		}
		p.Costs[busy] = 1 / best
	}
	if k := p.Kernels[Max]; k != nil {
		p.Width = k.Lanes
	}
	return p
}

func newNoise(size int) []byte {
	noise := make([]byte, size)
	x := uint32(1)
	for i := range noise {
		x = x*1664525 + 1013904223
		noise[i] = byte(x >> 24)
	}
	return noise
}

func newTrial(f *Family) trial {
	noise := newNoise(2048)
	if f == BLAKE3 {
		return &nodeTrial{noise: noise}
	}
	return &streamTrial{family: f, single: f.NewSingle(), noise: noise}
}

type streamTrial struct {
	family *Family
	single *Single
	noise  []byte
	state  State
	chain  Chain
}

func (t *streamTrial) agrees(k *Kernel) bool {
	blocks := 2
	if k.Lanes == 1 {
		blocks = 9 // it may have its lanes work on as many as eight blocks at once
	}
	return t.agreesOn(k, blocks, false) && (!t.family.Counted || t.agreesOn(k, 1, true))
}

// agreesOn gives each lane its own chaining value, blocks and position.
func (t *streamTrial) agreesOn(k *Kernel, blocks int, someEnd bool) bool {
	f, size := t.family, blocks*t.family.BlockSize
	var want [Max]Chain
	for lane := range k.Lanes {
		data, at := t.noise[31*lane:][:size], Position{Count: uint64(lane)<<31 + uint64(f.BlockSize)}
		if someEnd && lane%2 == 0 {
			var tail Tail
			held := copy(tail[:], data[:size-lane])
			data, at = f.Pad(&tail, held, 0), Position{at.Count - uint64(lane), true}
		}
		copy(t.chain[:f.words*f.wordSize], t.noise[1000+lane:])
		t.state.Put(f, lane, &t.chain)
		t.state.Feed(f, lane, data, at)
		t.single.Run(&t.chain, data, at)
		want[lane] = t.chain
	}
	k.Run(f, &t.state, k.Lanes, size)
	for lane := range k.Lanes {
		t.state.Get(f, lane, &t.chain)
		if t.chain != want[lane] {
			return false
		}
	}
	return true
}

func (t *streamTrial) run(k *Kernel) int {
	blocks := t.noise[:len(t.noise)-len(t.noise)%t.family.BlockSize]
	if k == nil {
		t.single.write(blocks)
		return len(blocks)
	}
	t.state.Feed(t.family, 0, blocks, Position{})
	k.Run(t.family, &t.state, 1, len(blocks))
	return len(blocks)
}

type nodeTrial struct {
	noise []byte
	nodes Nodes
}

func (t *nodeTrial) agrees(k *Kernel) bool {
	var got, want [Max]CV
	t.compress(k, got[:k.Lanes])
	t.compress(nil, want[:k.Lanes])
	return got == want
}

// compress gives each lane its own bytes, length, counter and flags.
func (t *nodeTrial) compress(k *Kernel, out []CV) {
	for lane := range out {
		var chunk [ChunkSize]byte
		length := copy(chunk[:], t.noise[31*lane:][:1+(70+43*lane)%256])
		t.nodes.put(&out[lane], &chunk[0], node{length, uint64(lane) << 31, chunkStart, chunkEnd | Flags(lane%2)*Root})
	}
	t.nodes.run(k)
}

func (t *nodeTrial) run(k *Kernel) int {
	var out CV
	t.nodes.put(&out, &t.noise[0], node{ChunkSize, 0, chunkStart, chunkEnd})
	t.nodes.run(k)
	return ChunkSize
}
