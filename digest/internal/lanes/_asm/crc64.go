package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// crc64Power returns x to the nth modulo CRC-64/NVME's polynomial, lowest bit first.
func crc64Power(n int) uint64 {
	power := uint64(1) << 63
	for range n {
		power = power>>1 ^ power&1*0x9a6c9329ac4bc9b5
	}
	return power
}

// crc64Factors returns what moves each half of 16 bytes on by a distance in bytes, four
// times over. A carry-less product of mirrored numbers supplies one x itself.
func crc64Factors(distance int) operand.Mem {
	first, second := crc64Power(8*distance+63), crc64Power(8*distance-1)
	return table(fmt.Sprint("crc64By", distance), 8, []uint64{first, second, first, second, first, second, first, second})
}

// crc64 emits a function that folds a message into 16 bytes with the same remainder. It
// keeps that many vectors of that size, and the message must fill them.
func crc64(name string, size, count int) {
	build.TEXT(name, 0, "func(register uint64, p []byte, folded *[16]byte)")
	build.Pragma("noescape")
	register := build.Load(build.Param("register"), build.GP64())
	p := operand.Mem{Base: build.Load(build.Param("p").Base(), build.GP64())}
	left := build.Load(build.Param("p").Len(), build.GP64())
	folded := operand.Mem{Base: build.Load(build.Param("folded"), build.GP64())}

	width, stride := size, size*count
	vector := func() reg.VecVirtual { return build.ZMM() }
	view := func(v reg.VecVirtual) op {
		if width == 64 {
			return v
		}
		return v.AsX()
	}
	xor := func(to, with op) {
		if width == 64 {
			build.VPXORQ(with, to, to)
		} else {
			build.VPXOR(with, to, to)
		}
	}
	load := func(to reg.VecVirtual, from operand.Mem) { build.VMOVUPS(from, view(to)) }
	factors, spare := vector(), vector()
	fold := func(sum reg.VecVirtual, next op) {
		build.VPCLMULQDQ(operand.U8(0x00), view(factors), view(sum), view(spare))
		build.VPCLMULQDQ(operand.U8(0x11), view(factors), view(sum), view(sum))
		xor(view(spare), next)
		xor(view(sum), view(spare))
	}
	// each runs a body for as long as that many bytes are left.
	each := func(label string, bytes int, body func()) {
		build.Label(label)
		build.CMPQ(left, operand.U32(bytes))
		build.JB(operand.LabelRef(label + "Done"))
		body()
		build.ADDQ(operand.U32(bytes), p.Base)
		build.SUBQ(operand.U32(bytes), left)
		build.JMP(operand.LabelRef(label))
		build.Label(label + "Done")
	}

	sums := make([]reg.VecVirtual, count)
	for i := range sums {
		sums[i] = vector()
		load(sums[i], p.Offset(size*i))
	}
	build.VMOVQ(register, spare.AsX())
	xor(view(sums[0]), view(spare))
	build.ADDQ(operand.U32(stride), p.Base)
	build.SUBQ(operand.U32(stride), left)

	load(factors, crc64Factors(stride))
	each("stride", stride, func() {
		prefetch(p, stride, 2048)
		for i, sum := range sums {
			fold(sum, p.Offset(size*i))
		}
	})
	load(factors, crc64Factors(size))
	for _, next := range sums[1:] {
		fold(sums[0], view(next))
	}
	if width = 16; size > width {
		load(factors, crc64Factors(width))
		for i := 1; i < size/width; i++ {
			build.VEXTRACTI32X4(operand.U8(i), sums[0], sums[i].AsX())
		}
		for _, next := range sums[1 : size/width] {
			fold(sums[0], view(next))
		}
	}
	each("rest", width, func() { fold(sums[0], p) })
	build.VMOVUPS(view(sums[0]), folded)
	build.VZEROUPPER()
	build.RET()
}
