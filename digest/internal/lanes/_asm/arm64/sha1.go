package main

import "math"

// sha1 follows FIPS 180-4, section 6.1.2.
func sha1(f *file) {
	h := sha{"sha1", 5, 80, func(round int) int { return round / 20 }, sha1Expand, sha1Round}
	var roots []uint32
	for _, n := range []float64{2, 3, 5, 10} {
		roots = append(roots, uint32(math.Sqrt(n)*(1<<30)))
	}
	f.table(h.table(), inEveryLane(roots))
	h.alone(f)
	h.inLanes(f)
	pair(f, "sha1Pair", h.table(), h.length, sha1Instructions)
}

func sha1Expand(v vectors, last []*value) *value {
	return v.rotateLeft(v.xor(last[13], parity(v, last[8], last[2], last[0])), 1)
}

func sha1Round(w words, i int, variables []*value, input *value) []*value {
	a, b, c, d, e := variables[0], variables[1], variables[2], variables[3], variables[4]
	e = w.add(e, input)
	switch i / 20 {
	case 0:
		e = w.add(w.choose(b, c, d), e)
	case 2:
		e = w.add(w.majority(b, c, d), e)
	default:
		e = w.add(parity(w, b, c, d), e)
	}
	return []*value{w.add(w.rotateLeft(a, 5), e), a, w.rotateLeft(b, 30), c, d}
}

// sha1Instructions does four rounds at a time. The second vector of a stream has only e.
func sha1Instructions(v vectors, streams []*pairStream) {
	var k *value
	for i := range 20 {
		if i%5 == 0 {
			k = v.load(constants.plus(16 * (i / 5)))
		}
		name := [4]string{"SHA1C", "SHA1P", "SHA1M", "SHA1P"}[i/5]
		for _, s := range streams {
			abcd, e, w := s.variables[0], s.variables[1], s.message(i)
			s.variables[1] = v.op("SHA1H V#, V#", abcd)
			v.update(roundsLatency, name+" V#.S4, V#, V#", v.add(w[0], k), e, abcd)
			if i < 16 {
				v.update(vectorLatency, "SHA1SU0 V#.S4, V#.S4, V#.S4", w[2], w[1], w[0])
				v.update(vectorLatency, "SHA1SU1 V#.S4, V#.S4", w[3], w[0])
			}
		}
	}
}
