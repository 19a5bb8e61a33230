package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A sha512Group is four of the eight lanes of sha512Twice, and has half the registers.
// Its state lives on the stack, with copies of the two words that each round makes.
type sha512Group struct {
	vectors
	state        []op
	a, e         op
	bc, ab       op // b^c, and a^b, which is the next round's b^c
	sum, t, u, x op
}

// sha512Twice runs two groups of AVX2 lanes side by side. One group's round is a chain
// of dependent steps, which leaves units idle.
//
// The schedule is laid out in full, sixteen words ahead of the rounds. So the loops need
// only be four rounds long, and stay in the decoded-instruction cache.
func sha512Twice(v vectors, constants, swap operand.Mem) {
	const unrolled = 4
	h, args := sha512, declare("sha512"+v.suffix)
	row := 2 * v.size // a word of both groups
	saved := v.aligned(2 * (8 + h.rounds))
	schedule := saved.Offset(8 * row)
	cell := func(g, i int) op { return args.cell(i).Offset(g * v.size) }
	words := func(from operand.Mem, g, n int) (homes []op) {
		for i := range n {
			homes = append(homes, from.Offset(i*row+g*v.size))
		}
		return homes
	}
	var groups [2]*sha512Group
	for g := range groups {
		r := func(i int) op { return v.reg(8*g + i) }
		groups[g] = &sha512Group{v, words(saved, g, 8), r(0), r(1), r(2), r(3), r(4), r(5), r(6), r(7)}
		for i, home := range groups[g].state {
			v.copy(home, cell(g, i))
		}
	}
	args.eachBlock(operand.U32(128), func(offset reg.Register) {
		for g := range groups {
			v.load(words(schedule, g, 16), arguments{data: args.data, firstLane: g * v.lanes()}, offset, swap)
		}
		for _, g := range groups {
			g.begin()
		}
		w, k := address(schedule), address(constants)
		loop := func(label string, end int, scheduling bool) {
			last := address(constants.Offset(8 * end))
			build.Label(label)
			for i := range unrolled {
				for n, g := range groups {
					g.round(words(w, n, unrolled)[i], k.Offset(8*i))
					if scheduling {
						g.schedule(words(w, n, unrolled+16)[i:])
					}
				}
			}
			build.ADDQ(operand.U32(unrolled*row), w.Base)
			build.ADDQ(operand.U8(unrolled*8), k.Base)
			build.CMPQ(k.Base, last.Base)
			build.JB(operand.LabelRef(label))
		}
		loop("scheduling", h.rounds-16, true)
		loop("plain", h.rounds, false)
		for n, g := range groups {
			for i, home := range g.state {
				v.move(g.t, home)
				v.add(g.t, g.t, cell(n, i))
				v.move(home, g.t)
				v.move(cell(n, i), g.t)
			}
		}
	})
	build.VZEROUPPER()
	build.RET()
}

func (g *sha512Group) begin() {
	g.move(g.a, g.state[0])
	g.move(g.e, g.state[4])
	g.move(g.bc, g.state[1])
	g.xor(g.bc, g.bc, g.state[2])
}

// round writes the new a over d, and the new e over h, so that after four rounds each
// word is at home again.
func (g *sha512Group) round(w op, k operand.Mem) {
	s := g.state
	g.broadcast(g.sum, k)
	g.add(g.sum, g.sum, w)
	g.add(g.sum, g.sum, s[7])
	g.and(g.t, g.e, s[5])
	g.add(g.sum, g.sum, g.t)
	build.VPANDN(s[6], g.e, g.t)
	g.add(g.sum, g.sum, g.t)
	g.addRotations(g.sum, g.sum, g.e, sha512.sum1)
	g.add(g.e, g.sum, s[3])
	g.move(s[7], g.e)

	g.xor(g.ab, g.a, s[1])
	g.and(g.bc, g.bc, g.ab)
	g.xor(g.bc, g.bc, s[1])
	g.add(g.sum, g.sum, g.bc)
	g.addRotations(g.a, g.sum, g.a, sha512.sum0)
	g.move(s[3], g.a)

	g.bc, g.ab = g.ab, g.bc
	g.state = append(rotated(s[:4], 1), rotated(s[4:], 1)...)
}

// addRotations sets dst to base plus the XOR of three rotations of x.
func (g *sha512Group) addRotations(dst, base, x op, by [3]int) {
	g.shiftRight(g.t, x, by[0])
	g.shiftLeft(g.u, x, 64-by[0])
	for _, n := range by[1:] {
		g.shiftRight(g.x, x, n)
		g.xor(g.t, g.t, g.x)
		g.shiftLeft(g.x, x, 64-n)
		g.xor(g.u, g.u, g.x)
	}
	g.xor(g.t, g.t, g.u)
	g.add(dst, base, g.t)
}

// schedule sets w[16] from the words before it.
func (g *sha512Group) schedule(w []op) {
	sigma := func(from op, by [3]int) op {
		x := g.x
		g.move(x, from)
		g.shiftRight(g.t, x, by[2])
		for _, n := range by[:2] {
			if n%8 == 0 {
				g.rotateRight(g.u, x, n)
			} else {
				g.shiftRight(g.u, x, n)
				g.xor(g.t, g.t, g.u)
				g.shiftLeft(g.u, x, 64-n)
			}
			g.xor(g.t, g.t, g.u)
		}
		return g.t
	}
	g.add(g.sum, sigma(w[1], sha512.sigma0), w[0])
	g.add(g.sum, g.sum, w[9])
	g.add(g.sum, g.sum, sigma(w[14], sha512.sigma1))
	g.move(w[16], g.sum)
}
