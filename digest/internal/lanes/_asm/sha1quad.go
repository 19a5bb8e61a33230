package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A quadStream is one of the four streams of sha1Quad.
type quadStream struct {
	data    reg.Register
	abcd, e op
	newest  op          // the last four words of the schedule
	words   operand.Mem // the last sixteen
	spare   *op         // one register for all the streams: each takes it, and leaves another

	savedABCD, savedE operand.Mem // as they were at the start of the block
}

// sha1Quad runs four streams through the SHA unit. SHA1RNDS4 takes six cycles, and AMD's
// cores can begin one every two, so a pair does not fill them. The registers are too few
// for four schedules, which live on the stack.
func sha1Quad() {
	args := declare("sha1Quad")
	room := vectors{size: 16}.aligned(4 * 6)
	x := func(i int) op { return vectorReg(i, 16) }
	spare, swap := x(12), x(13)
	var streams [4]*quadStream
	for i := range streams {
		own := room.Offset(6 * 16 * i)
		streams[i] = &quadStream{args.lane(i), x(3 * i), x(3*i + 1), x(3*i + 2), own, &spare, own.Offset(64), own.Offset(80)}
	}
	// A and E are the highest words of their registers.
	eachWord := func(emit func(r op, place operand.U8, cell operand.Mem)) {
		for lane, s := range streams {
			for i, r := range [5]op{s.abcd, s.abcd, s.abcd, s.abcd, s.e} {
				emit(r, operand.U8(3-i%4), args.cell(i).Offset(4*lane))
			}
		}
	}

	build.VMOVDQU(sha1PairSwap(), swap)
	for _, s := range streams {
		build.VPXOR(s.e, s.e, s.e)
	}
	eachWord(func(r op, place operand.U8, cell operand.Mem) { build.VPINSRD(place, cell, r, r) })
	for _, s := range streams {
		build.VMOVDQU(s.e, s.savedE)
	}
	args.eachBlock(operand.U32(64), func(offset reg.Register) {
		for _, s := range streams {
			s.begin(operand.Mem{Base: s.data, Index: offset, Scale: 1}, swap)
		}
		for i := range 20 {
			for _, s := range streams {
				s.step(i)
			}
		}
		for _, s := range streams {
			build.VPADDD(s.savedABCD, s.abcd, s.abcd)
			build.SHA1NEXTE(s.savedE, s.e)
			build.VMOVDQU(s.e, s.savedE) // it ends in another register than the one that it begins in
		}
	})
	eachWord(func(r op, place operand.U8, cell operand.Mem) { build.VPEXTRD(place, r, cell) })
	build.RET()
}

func (s *quadStream) slot(step int) op { return s.words.Offset(16 * (step % 4)) }

func (s *quadStream) begin(block operand.Mem, swap op) {
	prefetch(block, 64, fewAhead/2)
	build.VMOVDQU(s.abcd, s.savedABCD)
	for i := range 4 {
		build.VMOVDQU(block.Offset(16*i), s.newest)
		build.VPSHUFB(swap, s.newest, s.newest)
		build.VMOVDQU(s.newest, s.slot(i))
		if i == 0 {
			build.VPADDD(s.savedE, s.newest, s.e)
		}
	}
}

// step does four rounds. It leaves in e the A that it began with, from which the next E comes.
func (s *quadStream) step(i int) {
	switch {
	case i >= 4:
		next := *s.spare
		build.VMOVDQU(s.slot(i), next)
		build.SHA1MSG1(s.slot(i+1), next)
		build.VPXOR(s.slot(i+2), next, next)
		build.SHA1MSG2(s.newest, next)
		if i < 18 { // the last are not read back
			build.VMOVDQU(next, s.slot(i))
		}
		build.SHA1NEXTE(next, s.e)
		s.newest, *s.spare = next, s.newest
	case i > 0:
		build.SHA1NEXTE(s.slot(i), s.e)
	}
	build.VMOVDQA(s.abcd, *s.spare)
	build.SHA1RNDS4(operand.U8(i/5), s.e, s.abcd)
	s.e, *s.spare = *s.spare, s.e
}
