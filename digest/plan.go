package digest

import (
	"math"
	"os"
	"sync"
	"time"

	"github.com/kdigest/kdigest/digest/internal/lanes"
)

// A plan says which kernel is fastest for each number of busy streams. Feature
// flags cannot: with SHA-NI, eight AVX2 lanes win on some CPUs and lose on others.
type plan struct {
	kernels [lanes.Max + 1]*lanes.Kernel // nil for the standard library
	width   int                          // more streams than this gain nothing
}

var plans [lanes.Families]struct {
	sync.Once
	*plan
}

func planFor(family lanes.Family) *plan {
	p := &plans[family]
	p.Do(func() { p.plan = calibrate(family) })
	return p.plan
}

// usableKernels returns those that the CPU has and KDIGEST_SIMD allows.
func usableKernels(family lanes.Family) []*lanes.Kernel {
	switch os.Getenv("KDIGEST_SIMD") {
	case "off":
		return nil
	case "avx2":
		return lanes.Kernels(family, lanes.AVX2)
	}
	return lanes.Kernels(family, lanes.AVX512)
}

func (a *Algorithm) hasLanes() bool {
	return a.base.family != noLanes && len(usableKernels(a.base.family)) > 0
}

// calibrate times each kernel, which takes about a quarter of a millisecond.
func calibrate(family lanes.Family) *plan {
	const size, rounds = 2048, 6
	var (
		kernels = usableKernels(family)
		data    = [][]byte{make([]byte, size)}
		state   = new(lanes.State)
		h       = newSingle(family).hash
		costs   = make([]time.Duration, len(kernels))
		alone   = time.Duration(math.MaxInt64)
	)
	for i := range costs {
		costs[i] = alone
	}
	for range rounds { // the least of several tries is free of interruptions
		start := time.Now()
		h.Write(data[0])
		alone = min(alone, time.Since(start))
		for i, k := range kernels {
			start := time.Now()
			k.Run(state, data, size)
			costs[i] = min(costs[i], time.Since(start))
		}
	}
	return choose(kernels, costs, alone)
}

// choose makes a plan from the time that each kernel, and the single-stream
// code, takes over the same length.
func choose(kernels []*lanes.Kernel, costs []time.Duration, alone time.Duration) *plan {
	const margin = 1.05 // what a wider kernel must gain to repay its bookkeeping
	p := &plan{width: 1}
	for busy := 1; busy <= lanes.Max; busy++ {
		best := 1 / float64(alone)
		for i, k := range kernels {
			if rate := float64(min(busy, k.Lanes)) / float64(costs[i]); rate > best*margin {
				p.kernels[busy], best = k, rate
			}
		}
	}
	if k := p.kernels[lanes.Max]; k != nil {
		p.width = k.Lanes
	}
	return p
}
