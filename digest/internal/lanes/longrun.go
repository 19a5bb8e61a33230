package lanes

import (
	"math"
	"time"
)

// longRun is how many whole BLAKE3 chunks, end to end, AVX-512 can take at once: two groups
// of lanes, which hide each other's latency. That is more than a [State] holds, and pays
// only on a core with four units of that width, so it is no [Kernel] and has its own trial.
const longRun = 2 * Max

// longRunsFrom is the first chunk that may be in one. A shorter message would not repay the trial.
const longRunsFrom = 1024

func fitsLongRun(chunks int, first uint64) bool {
	sameHighHalf := first>>32 == (first+longRun-1)>>32
	return chunks >= longRun && first >= longRunsFrom && sameHighHalf
}

func compressLongRun(out []CV, data []byte, first uint64) {
	blake3Long(&out[:longRun][0][0], &data[:longRun*ChunkSize][0], uint32(first), uint32(first>>32))
}

// takesLongRuns holds the trial at its first call.
func (p *Plan) takesLongRuns() bool { return p.longRunsWin != nil && p.longRunsWin() }

// tryLongRuns reports whether they agree with k, and are faster.
func tryLongRuns(k *Kernel) bool {
	const first = 3<<32 + 5
	noise, nodes := newNoise(longRun*ChunkSize), &Nodes{Plan: &Plan{Width: k.Lanes}}
	nodes.Plan.Kernels[Max] = k
	var got, want [longRun]CV
	long, short := time.Duration(math.MaxInt64), time.Duration(math.MaxInt64)
	for range 4 {
		start := time.Now()
		compressLongRun(got[:], noise, first)
		between := time.Now()
		nodes.Chunks(want[:], noise, first)
		long, short = min(long, between.Sub(start)), min(short, time.Since(between))
	}
	return got == want && margin*float64(long) < float64(short)
}
