package main

import (
	"slices"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// blake3Long compresses 32 whole chunks that lie end to end, numbered from low and high. The
// states of two groups of lanes take all of AVX-512's registers, and the message is on the stack.
func blake3Long(v vectors, h blake, constants operand.Mem) {
	const block, chunk, lanes = 64, 1024, 32
	const chunkStart, chunkEnd = 1, 2
	build.TEXT("blake3Long", 0, "func(out, data *byte, low, high uint32)")
	build.Pragma("noescape")
	param := func(name string, r reg.Register) reg.Register { return build.Load(build.Param(name), r) }
	out, low, high := param("out", build.GP64()), param("low", build.GP32()), param("high", build.GP32())
	args := arguments{data: param("data", build.GP64()), size: build.GP64(), stride: chunk}
	build.MOVQ(operand.U32(chunk), args.size)

	laneNumbers, flags := make([]uint64, lanes), make([]uint64, chunk/block)
	for i := range laneNumbers {
		laneNumbers[i] = uint64(i)
	}
	flags[0], flags[len(flags)-1] = chunkStart, chunkEnd
	numbers, blockFlags := table("laneNumbers", 4, laneNumbers), address(table("blockFlags", 4, flags))

	v.ahead = 0
	iv, bank := address(constants), v.aligned(2*16)
	// The chaining values have the lower registers, which leaves the upper free between blocks.
	states := [2][]op{append(v.regs(0, 8), v.regs(16, 8)...), append(v.regs(8, 8), v.regs(24, 8)...)}
	upper := v
	upper.firstReg = 16
	var w []op
	for i := range 2 * 16 {
		w = append(w, bank.Offset(i*v.size))
	}
	for _, s := range states {
		for i := range 8 {
			v.broadcast(s[i], iv.Offset(4*i))
		}
	}
	args.eachBlock(operand.U32(block), func(offset reg.Register) {
		for n := range states {
			args.firstLane = n * v.lanes()
			upper.load(w[16*n:], args, offset, nil)
		}
		for n, s := range states {
			v.thirdRow(s, iv)
			build.VPBROADCASTD(low, s[12])
			v.add(s[12], s[12], numbers.Offset(n*v.size))
			build.VPBROADCASTD(high, s[13])
			v.broadcast(s[14], iv.Offset(4*8))
			v.broadcast(s[15], blockFlags)
		}
		build.ADDQ(operand.U8(4), blockFlags.Base)

		// Memory is fastest when the next run is fetched in order. Two runs outgrow the first cache.
		next := build.GP64()
		build.IMUL3Q(operand.U8(lanes), offset, next)
		build.ADDQ(args.data, next)
		var prefetches []func()
		for line := range lanes {
			prefetches = append(prefetches, func() { build.PREFETCHT1(operand.Mem{Base: next, Disp: lanes*chunk + line*block}) })
		}
		h.rounds(v, slices.Concat(states[:]...), w, prefetches...)
	})
	for n, s := range states {
		upper.storeByLane(operand.Mem{Base: out, Disp: 32 * n * v.lanes()}, func(i int) op { return s[i] })
	}
	build.VZEROUPPER()
	build.RET()
}
