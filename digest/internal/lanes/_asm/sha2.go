package main

import (
	"math/big"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// sha2 holds what differs between SHA-256 and SHA-512 (FIPS 180-4, 4.1.2 and
// 4.1.3). The last count of each small sigma is a shift, the others rotate.
type sha2 struct {
	name           string
	word, rounds   int
	sum0, sum1     [3]int
	sigma0, sigma1 [3]int
}

var (
	sha256 = sha2{"sha256", 4, 64, [3]int{2, 13, 22}, [3]int{6, 11, 25}, [3]int{7, 18, 3}, [3]int{17, 19, 10}}
	sha512 = sha2{"sha512", 8, 80, [3]int{28, 34, 39}, [3]int{14, 18, 41}, [3]int{1, 8, 7}, [3]int{19, 61, 6}}
)

// constants emits the fractional bits of the first primes' cube roots.
func (h sha2) constants() operand.Mem {
	var k []uint64
	for p := int64(2); len(k) < h.rounds; p++ {
		if !big.NewInt(p).ProbablyPrime(0) {
			continue
		}
		scaled := new(big.Int).Lsh(big.NewInt(p), 3*64)
		root := new(big.Int)
		for bit := 67; bit >= 0; bit-- {
			root.SetBit(root, bit, 1)
			if new(big.Int).Exp(root, big.NewInt(3), nil).Cmp(scaled) > 0 {
				root.SetBit(root, bit, 0)
			}
		}
		fraction := root.Mod(root, new(big.Int).Lsh(big.NewInt(1), 64))
		k = append(k, fraction.Uint64()>>(64-8*h.word))
	}
	return table(h.name+"K", h.word, k)
}

func (h sha2) generate(constants, swap operand.Mem, sets ...vectors) {
	for _, v := range sets {
		v.function(h.name, 8, swap, func(state, w []op) {
			k := address(constants)
			for i := range 16 {
				h.round(v, rotated(state, i), w[i], k.Offset(h.word*i))
			}
			// A loop keeps the function inside the decoded-instruction cache.
			left := build.GP64()
			build.MOVQ(operand.U32(h.rounds/16-1), left)
			build.Label("sixteen")
			build.ADDQ(operand.U32(16*h.word), k.Base)
			for i := range 16 {
				h.schedule(v, w, i)
				h.round(v, rotated(state, i), w[i], k.Offset(h.word*i))
			}
			build.DECQ(left)
			build.JNZ(operand.LabelRef("sixteen"))
		})
	}
}

func (h sha2) round(v vectors, s []op, w op, k operand.Mem) {
	a, b, c, d, e, f, g, acc := s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]
	t := v.reg(8)
	v.addWord(acc, k)
	v.add(acc, acc, w)
	v.choose(t, e, f, g)
	v.add(acc, acc, t)
	v.addSigma(acc, e, h.sum1, v.rotateRight)
	v.add(d, d, acc)
	v.majority(t, a, b, c)
	v.add(acc, acc, t)
	v.addSigma(acc, a, h.sum0, v.rotateRight)
}

func (h sha2) schedule(v vectors, w []op, i int) {
	v.update(w[i], func(r op) {
		v.addSigma(r, w[(i+1)%16], h.sigma0, v.shiftRight)
		v.add(r, r, w[(i+9)%16])
		v.addSigma(r, w[(i+14)%16], h.sigma1, v.shiftRight)
	})
}

// addSigma adds to dst the XOR of two rotations of x and of last(x).
func (v vectors) addSigma(dst, x op, by [3]int, last func(dst, src op, n int)) {
	if operand.IsMem(x) {
		v.move(v.reg(11), x)
		x = v.reg(11)
	}
	v.rotateRight(v.reg(8), x, by[0])
	v.rotateRight(v.reg(9), x, by[1])
	last(v.reg(10), x, by[2])
	v.xorBoth(v.reg(8), v.reg(9), v.reg(10))
	v.add(dst, dst, v.reg(8))
}
