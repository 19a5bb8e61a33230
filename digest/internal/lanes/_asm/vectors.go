package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

type op = operand.Op

// vectors is an instruction set at one width. Its methods hide what AVX2
// lacks (rotates, three-way logic, broadcast operands), so that each hash is
// written once. Registers are chosen by hand: avo's allocator would hand the
// AVX2 code registers that only AVX-512 can name.
//
// Registers 0-7 hold the hash state, 8-12 are the hash's temporaries, 13-15
// are scratch for these methods, and with AVX-512 16-31 hold the message.
type vectors struct {
	suffix string
	size   int  // bytes in a vector
	word   int  // bytes in a word of the hash
	ahead  int  // how far beyond the block in hand a lane is prefetched
	evex   bool // AVX-512 instructions are available
	twice  bool // two groups of lanes take turns, which hides the latency of each

	firstReg int // the register that these methods call 0
}

// doubled returns the same instruction set with two groups of lanes.
func (v vectors) doubled() vectors {
	v.suffix, v.ahead, v.twice = v.suffix+"Twice", 128, true
	return v
}

func (v vectors) groups() int {
	if v.twice {
		return 2
	}
	return 1
}

func (v vectors) lanes() int { return v.size / v.word }

func (v vectors) reg(i int) op { return vectorReg(v.firstReg+i, v.size) }

func (v vectors) regs(first, count int) (regs []op) {
	for i := range count {
		regs = append(regs, v.reg(first+i))
	}
	return regs
}

func vectorReg(i, size int) op {
	spec := map[int]reg.Spec{16: reg.S128, 32: reg.S256, 64: reg.S512}[size]
	return reg.Vector.Lookup(reg.Index(i), spec)
}

// sized picks the 32-bit or the 64-bit form of an instruction.
func sized[F func(...op)](v vectors, dword, qword F) F {
	if v.word == 8 {
		return qword
	}
	return dword
}

func (v vectors) move(dst, src op) {
	if v.evex {
		build.VMOVDQU64(src, dst)
	} else {
		build.VMOVDQU(src, dst)
	}
}

func (v vectors) add(dst, a, b op) { sized(v, build.VPADDD, build.VPADDQ)(b, a, dst) }

// addWord adds the word at k to every lane of dst.
func (v vectors) addWord(dst op, k operand.Mem) {
	if v.evex {
		sized(v, build.VPADDD_BCST, build.VPADDQ_BCST)(k, dst, dst)
		return
	}
	v.broadcast(v.reg(15), k)
	v.add(dst, dst, v.reg(15))
}

func (v vectors) broadcast(dst op, k operand.Mem) {
	sized(v, build.VPBROADCASTD, build.VPBROADCASTQ)(k, dst)
}

// copy is a move that may be from memory to memory.
func (v vectors) copy(dst, src op) {
	if operand.IsMem(dst) && operand.IsMem(src) {
		v.move(v.reg(15), src)
		src = v.reg(15)
	}
	v.move(dst, src)
}

// insert loads one 128-bit part of register r. Part 0 clears the others.
func (v vectors) insert(r, part int, m operand.Mem) {
	switch {
	case part == 0:
		v.move(vectorReg(v.firstReg+r, 16), m)
	case v.evex:
		build.VINSERTI32X4(operand.U8(part), m, v.reg(r), v.reg(r))
	default:
		build.VINSERTI128(operand.U8(part), m, v.reg(r), v.reg(r))
	}
}

// extract stores one 128-bit part of register r.
func (v vectors) extract(m operand.Mem, r, part int) {
	switch {
	case part == 0:
		v.move(m, vectorReg(v.firstReg+r, 16))
	case v.evex:
		build.VEXTRACTI32X4(operand.U8(part), v.reg(r), m)
	default:
		build.VEXTRACTI128(operand.U8(part), v.reg(r), m)
	}
}

func (v vectors) and(dst, a, b op) {
	if v.evex {
		build.VPANDD(b, a, dst)
	} else {
		build.VPAND(b, a, dst)
	}
}

func (v vectors) xor(dst, a, b op) {
	if v.evex {
		build.VPXORD(b, a, dst)
	} else {
		build.VPXOR(b, a, dst)
	}
}

// xorBoth sets dst ^= a ^ b.
func (v vectors) xorBoth(dst, a, b op) {
	if v.evex {
		build.VPTERNLOGD(operand.U8(0x96), b, a, dst)
		return
	}
	v.xor(dst, dst, a)
	v.xor(dst, dst, b)
}

func (v vectors) shiftRight(dst, src op, n int) {
	sized(v, build.VPSRLD, build.VPSRLQ)(operand.U8(n), src, dst)
}

func (v vectors) shiftLeft(dst, src op, n int) {
	if n == 1 { // more units can add than shift
		v.add(dst, src, src)
		return
	}
	sized(v, build.VPSLLD, build.VPSLLQ)(operand.U8(n), src, dst)
}

func (v vectors) rotateRight(dst, src op, n int) {
	switch left := 8*v.word - n; {
	case v.evex:
		sized(v, build.VPRORD, build.VPRORQ)(operand.U8(n), src, dst)
	case n == 32:
		build.VPSHUFD(operand.U8(0xb1), src, dst)
	case n%8 == 0:
		mask := shuffle(fmt.Sprint("rotate", v.word, "by", n), v.size, v.word, func(i int) int { return (i + n/8) % v.word })
		build.VPSHUFB(mask, src, dst)
	default:
		v.shiftLeft(v.reg(15), src, left)
		v.shiftRight(dst, src, n)
		build.VPOR(v.reg(15), dst, dst)
	}
}

func (v vectors) rotateLeft(dst, src op, n int) { v.rotateRight(dst, src, 8*v.word-n) }

// ternary sets dst = f(x, y, z) in one instruction. The rounds pass their
// newest value as x, which keeps the copy of z off the critical path.
func (v vectors) ternary(dst, x, y, z op, f func(x, y, z uint8) uint8) {
	v.move(dst, z)
	build.VPTERNLOGD(operand.U8(f(0xaa, 0xcc, 0xf0)), x, y, dst)
}

// choose sets dst = x ? y : z, bit by bit.
func (v vectors) choose(dst, x, y, z op) {
	if v.evex {
		v.ternary(dst, x, y, z, func(x, y, z uint8) uint8 { return x&y | ^x&z })
		return
	}
	build.VPXOR(y, z, dst)
	build.VPAND(x, dst, dst)
	build.VPXOR(z, dst, dst)
}

func (v vectors) parity(dst, x, y, z op) {
	if v.evex {
		v.ternary(dst, x, y, z, func(x, y, z uint8) uint8 { return x ^ y ^ z })
		return
	}
	build.VPXOR(y, z, dst)
	build.VPXOR(x, dst, dst)
}

func (v vectors) majority(dst, x, y, z op) {
	if v.evex {
		v.ternary(dst, x, y, z, func(x, y, z uint8) uint8 { return x&y | x&z | y&z })
		return
	}
	build.VPXOR(y, z, dst)
	build.VPAND(y, z, v.reg(15))
	build.VPAND(x, dst, dst)
	build.VPOR(v.reg(15), dst, dst)
}
