package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// With one or two streams, general registers beat vectors: their instructions
// have the shorter latency, and there are more units to run them.

// md5Pair runs two streams through MD5, step by step, as one alone leaves most of
// the core idle.
func md5Pair() {
	args := declare("md5Pair")
	data := [2]reg.Register{args.lane(0), args.lane(1)}
	var state [2][]op
	eachWord := func(emit func(r op, m operand.Mem)) {
		for lane := range state {
			for i, r := range state[lane] {
				emit(r, args.cell(i).Offset(4*lane))
			}
		}
	}
	for lane := range state {
		state[lane] = []op{build.GP32(), build.GP32(), build.GP32(), build.GP32()}
	}
	eachWord(func(r op, m operand.Mem) { build.MOVL(m, r) })
	args.eachBlock(64, func(offset reg.Register) {
		for i := range 64 {
			for lane := range state {
				md5ScalarStep(i, rotated(state[lane], i), operand.Mem{Base: data[lane], Index: offset, Scale: 1, Disp: 4 * md5Word(i)})
			}
		}
		eachWord(func(r op, m operand.Mem) {
			build.ADDL(m, r)
			build.MOVL(r, m)
		})
	})
	build.RET()
}

func md5ScalarStep(i int, s []op, w op) {
	a, b, c, d, t := s[0], s[1], s[2], s[3], build.GP32()
	build.ADDL(operand.U32(md5Sine(i)), a)
	build.ADDL(w, a)
	build.MOVL(d, t)
	switch i / 16 {
	case 0:
		build.XORL(c, t)
		build.ANDL(b, t)
		build.XORL(d, t)
	case 1: // the two terms share no bit, so they can be added apart
		u := build.GP32()
		build.ANDNL(c, d, u)
		build.ADDL(u, a)
		build.ANDL(b, t)
	case 2:
		build.XORL(c, t)
		build.XORL(b, t)
	case 3:
		build.NOTL(t)
		build.ORL(b, t)
		build.XORL(c, t)
	}
	build.ADDL(t, a)
	build.ROLL(operand.U8(md5Shift(i)), a)
	build.ADDL(b, a)
}

// sha512Solo hashes one stream. The message schedule does not depend on the state,
// so the lanes work it out for several blocks at once, and leave only the rounds
// to the general registers.
func sha512Solo(v vectors, constants, swap operand.Mem) {
	const block = 128
	h, args := sha512, declare("sha512Solo")
	schedule := v.aligned(h.rounds) // with the constants added
	locals := build.AllocLocal(8*v.lanes() + 32)
	next, last, stateAt, column := locals, locals.Offset(8), locals.Offset(16), locals.Offset(24)
	blocks := locals.Offset(32)
	scheduleAt := build.AllocLocal(8)
	p := args.lane(0)
	build.MOVQ(p, next)
	build.LEAQ(operand.Mem{Base: p, Index: args.size, Scale: 1, Disp: -block}, p)
	build.MOVQ(p, last)
	build.MOVQ(args.state, stateAt)
	build.MOVQ(schedule.Base, scheduleAt)
	load := func(m operand.Mem) reg.GPVirtual {
		r := build.GP64()
		build.MOVQ(m, r)
		return r
	}

	build.Label("group")
	at := load(next)
	for lane := range v.lanes() { // spare lanes repeat the last block
		build.MOVQ(at, blocks.Offset(8*lane))
		build.ADDQ(operand.U32(block), at)
		build.CMPQ(at, last)
		build.CMOVQHI(last, at)
	}
	w, zero := v.message(), build.GP64()
	build.XORQ(zero, zero)
	v.load(w, arguments{data: address(blocks).Base}, zero, swap)
	k, out := address(constants), operand.Mem{Base: load(scheduleAt)}
	build.MOVQ(out.Base, column)
	for i := range h.rounds {
		if i >= 16 {
			h.schedule(v, w, i%16)
		}
		v.move(v.reg(0), w[i%16])
		v.addWord(v.reg(0), k.Offset(8*i))
		v.move(out.Offset(i*v.size), v.reg(0))
	}

	state := make([]op, 8)
	cells := arguments{state: load(stateAt)}
	for i := range state {
		state[i] = load(cells.cell(i))
	}
	build.Label("block")
	row, bc := operand.Mem{Base: load(column)}, op(build.GP64())
	build.MOVQ(state[1], bc)
	build.XORQ(state[2], bc)
	for i := range h.rounds {
		bc = h.scalarRound(rotated(state, i), bc, row.Offset(i*v.size))
	}
	cells = arguments{state: load(stateAt)}
	for i, r := range state {
		build.ADDQ(cells.cell(i), r)
		build.MOVQ(r, cells.cell(i))
	}
	at = load(next)
	build.CMPQ(at, last)
	build.JEQ(operand.LabelRef("done"))
	build.ADDQ(operand.U32(block), next)
	build.ADDQ(operand.U8(8), column)
	build.TESTB(operand.U8(v.size-1), column) // a row is aligned, and has a word for each block
	build.JNZ(operand.LabelRef("block"))
	build.JMP(operand.LabelRef("group"))
	build.Label("done")
	build.VZEROUPPER()
	build.RET()
}

// scalarRound takes b^c, and returns a^b, which is the next round's b^c.
func (h sha2) scalarRound(s []op, bc op, wk operand.Mem) (ab op) {
	a, b, d, e, f, g, acc := s[0], s[1], s[3], s[4], s[5], s[6], s[7]
	sum := func(x op, by [3]int) op {
		t, u := build.GP64(), build.GP64()
		build.RORXQ(operand.U8(by[0]), x, t)
		build.RORXQ(operand.U8(by[1]), x, u)
		build.XORQ(u, t)
		build.RORXQ(operand.U8(by[2]), x, u)
		build.XORQ(u, t)
		return t
	}
	t := build.GP64()
	build.ADDQ(wk, acc)
	build.MOVQ(f, t)
	build.XORQ(g, t)
	build.ANDQ(e, t)
	build.XORQ(g, t)
	build.ADDQ(t, acc)
	build.ADDQ(sum(e, h.sum1), acc)
	build.ADDQ(acc, d)
	ab = build.GP64()
	build.MOVQ(a, ab)
	build.XORQ(b, ab)
	build.ANDQ(ab, bc)
	build.XORQ(b, bc)
	build.ADDQ(bc, acc)
	build.ADDQ(sum(a, h.sum0), acc)
	return ab
}
