package main

import (
	"math"
	"math/big"
)

// sha256 follows FIPS 180-4, section 6.2.2.
func sha256(f *file) {
	h := sha{"sha256", 8, 64, func(round int) int { return round }, sha256Expand, sha256Round}
	var roots []uint32
	for n := int64(2); len(roots) < h.rounds; n++ {
		if big.NewInt(n).ProbablyPrime(0) {
			_, fraction := math.Modf(math.Cbrt(float64(n)))
			roots = append(roots, uint32(fraction*(1<<32)))
		}
	}
	f.table(h.table(), inEveryLane(roots))
	h.alone(f)
	h.inLanes(f)
	f.table("sha256PairK", roots)
	pair(f, "sha256Pair", "sha256PairK", h.length, sha256Instructions)
}

func sha256Expand(v vectors, last []*value) *value {
	sigma := func(x *value, first, second, shift int) *value {
		return v.xor(v.xor(v.shiftRight(x, shift), v.rotateRight(x, first)), v.rotateRight(x, second))
	}
	sum := v.add(v.add(last[0], last[9]), sigma(last[1], 7, 18, 3))
	return v.add(sum, sigma(last[14], 17, 19, 10))
}

func sha256Round(w words, _ int, variables []*value, input *value) []*value {
	a, b, c, d := variables[0], variables[1], variables[2], variables[3]
	e, f, g, h := variables[4], variables[5], variables[6], variables[7]
	sum := w.add(w.add(h, input), w.choose(e, f, g))
	sum = w.add(sum, w.xorRotations(e, [3]int{6, 11, 25}))
	d = w.add(d, sum)
	sum = w.add(sum, w.majority(a, b, c))
	return []*value{w.add(sum, w.xorRotations(a, [3]int{2, 13, 22})), a, b, c, d, e, f, g}
}

// sha256Instructions does four rounds at a time.
func sha256Instructions(v vectors, streams []*pairStream) {
	for i := range 16 {
		k := v.load(constants.plus(16 * i))
		for _, s := range streams {
			abcd, efgh, w := s.variables[0], s.variables[1], s.message(i)
			input, before := v.add(w[0], k), v.copy(abcd)
			v.update(roundsLatency, "SHA256H V#.S4, V#, V#", input, efgh, abcd)
			v.update(roundsLatency, "SHA256H2 V#.S4, V#, V#", input, before, efgh)
			if i < 12 {
				v.update(vectorLatency, "SHA256SU0 V#.S4, V#.S4", w[1], w[0])
				v.update(vectorLatency, "SHA256SU1 V#.S4, V#.S4, V#.S4", w[3], w[2], w[0])
			}
		}
	}
}
