package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// An earlyMessage loads each block during the rounds of the one before, which wait on each
// other and leave units idle. It has AVX-512's upper registers, and two banks on the stack.
type earlyMessage struct {
	vectors
	this, next operand.Mem
}

// newEarlyMessage loads the first block.
func (v vectors) newEarlyMessage(args arguments) *earlyMessage {
	v.firstReg = 16
	m := &earlyMessage{v, v.aligned(16), v.aligned(16)}
	zero := build.GP64()
	build.XORQ(zero, zero)
	v.load(m.words(m.next), args, zero, nil)
	return m
}

func (m *earlyMessage) words(bank operand.Mem) (w []op) {
	for i := range 16 {
		w = append(w, bank.Offset(i*m.size))
	}
	return w
}

// advance makes the block at offset the current one, and returns the steps that load the
// one after it. Nothing may be read beyond the last block, so that is loaded twice.
func (m *earlyMessage) advance(args arguments, offset reg.Register) []func() {
	build.XCHGQ(m.this.Base, m.next.Base)
	following := address(operand.Mem{Base: offset, Disp: 16 * m.word}).Base
	build.CMPQ(following, args.size)
	build.CMOVQCC(offset, following)
	return m.loadSteps(m.words(m.next), args, following, nil)
}
