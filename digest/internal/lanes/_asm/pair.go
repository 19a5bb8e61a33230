package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// One stream leaves the SHA unit idle between its dependent rounds. These
// functions run two streams through it, instruction by instruction.

// niStream is the registers of one of the two streams.
type niStream struct {
	lane  int
	data  reg.Register
	state [2]op
	saved operand.Mem // the state at the start of the block
	spare op
	w     [4]op // four message words each
}

type niPair struct {
	arguments
	streams [2]niStream
	layout  [2][]int // the state's words in each register, the highest first
}

// pairFunction emits a two-stream function around the rounds of one block.
// X0 and X15 are left to rounds.
func pairFunction(name string, layout [2][]int, swap operand.Mem, rounds func(each func(func(s *niStream)))) {
	p := niPair{arguments: declare(name), layout: layout}
	for i := range p.streams {
		x := func(n int) op { return vectorReg(1+7*i+n, 16) }
		p.streams[i] = niStream{i, p.lane(i), [2]op{x(0), x(1)}, build.AllocLocal(32), x(2), [4]op{x(3), x(4), x(5), x(6)}}
	}
	p.each(func(s *niStream) {
		build.VPXOR(s.state[1], s.state[1], s.state[1])
		p.eachWord(s, func(r op, place operand.U8, m operand.Mem) { build.VPINSRD(place, m, r, r) })
	})
	p.eachBlock(operand.U32(64), func(offset reg.Register) {
		p.each(func(s *niStream) {
			build.VMOVDQU(s.state[0], s.saved)
			build.VMOVDQU(s.state[1], s.saved.Offset(16))
			block := operand.Mem{Base: s.data, Index: offset, Scale: 1}
			prefetch(block, 64, fewAhead)
			for i, w := range s.w {
				build.VMOVDQU(block.Offset(16*i), w)
				build.VPSHUFB(swap, w, w)
			}
		})
		rounds(p.each)
	})
	p.each(func(s *niStream) {
		p.eachWord(s, func(r op, place operand.U8, m operand.Mem) { build.VPEXTRD(place, r, m) })
	})
	build.RET()
}

func (p *niPair) each(emit func(s *niStream)) {
	emit(&p.streams[0])
	emit(&p.streams[1])
}

func (p *niPair) eachWord(s *niStream, emit func(r op, place operand.U8, m operand.Mem)) {
	for r, words := range p.layout {
		for i, word := range words {
			emit(s.state[r], operand.U8(3-i), p.cell(word).Offset(4*s.lane))
		}
	}
}

func sha256Pair(constants operand.Mem) {
	swap := table("swapPair", 8, []uint64{0x0405060700010203, 0x0c0d0e0f08090a0b})
	pairFunction("sha256Pair", [2][]int{{0, 1, 4, 5}, {2, 3, 6, 7}}, swap, func(each func(func(*niStream))) {
		k := address(constants)
		for i := range 16 {
			each(func(s *niStream) {
				build.VPADDD(k.Offset(16*i), s.w[i%4], reg.X0)
				build.SHA256RNDS2(reg.X0, s.state[0], s.state[1])
				build.VPSHUFD(operand.U8(0x0e), reg.X0, reg.X0)
				build.SHA256RNDS2(reg.X0, s.state[1], s.state[0])
			})
			if i >= 12 {
				continue
			}
			each(func(s *niStream) {
				next := s.w[i%4]
				build.SHA256MSG1(s.w[(i+1)%4], next)
				build.VPALIGNR(operand.U8(4), s.w[(i+2)%4], s.w[(i+3)%4], s.spare)
				build.VPADDD(s.spare, next, next)
				build.SHA256MSG2(s.w[(i+3)%4], next)
			})
		}
		each(func(s *niStream) {
			build.VPADDD(s.saved, s.state[0], s.state[0])
			build.VPADDD(s.saved.Offset(16), s.state[1], s.state[1])
		})
	})
}

// sha1PairSwap returns the mask that reverses sixteen bytes.
func sha1PairSwap() operand.Mem {
	return table("swapPair", 8, []uint64{0x08090a0b0c0d0e0f, 0x0001020304050607})
}

func sha1Pair() {
	pairFunction("sha1Pair", [2][]int{{0, 1, 2, 3}, {4}}, sha1PairSwap(), func(each func(func(*niStream))) {
		for i := range 20 {
			each(func(s *niStream) {
				// E comes from the A of four rounds ago: two registers take turns.
				e := [2]op{s.state[1], s.spare}
				if i == 0 {
					build.VPADDD(s.w[0], e[0], e[0])
				} else {
					build.SHA1NEXTE(s.w[i%4], e[i%2])
				}
				build.VMOVDQA(s.state[0], e[1-i%2])
				build.SHA1RNDS4(operand.U8(i/5), e[i%2], s.state[0])
			})
			if i >= 16 {
				continue
			}
			each(func(s *niStream) {
				next := s.w[i%4]
				build.SHA1MSG1(s.w[(i+1)%4], next)
				build.VPXOR(s.w[(i+2)%4], next, next)
				build.SHA1MSG2(s.w[(i+3)%4], next)
			})
		}
		each(func(s *niStream) {
			build.VMOVDQU(s.saved.Offset(16), reg.X0)
			build.SHA1NEXTE(reg.X0, s.state[1])
			build.VPADDD(s.saved, s.state[0], s.state[0])
		})
	})
}
