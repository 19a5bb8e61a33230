package main

import (
	"math/big"
	"slices"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// blake holds what differs between the rounds of BLAKE2b (RFC 7693, section 3) and
// those of BLAKE3.
type blake struct {
	rotations [4]int
	schedule  [][16]int // the order of the message's words in each round
}

var blake2bSigma = [10][16]int{
	{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
	{14, 10, 4, 8, 9, 15, 13, 6, 1, 12, 0, 2, 11, 7, 5, 3},
	{11, 8, 12, 0, 5, 2, 15, 13, 10, 14, 3, 6, 7, 1, 9, 4},
	{7, 9, 3, 1, 13, 12, 11, 14, 2, 6, 5, 10, 4, 0, 15, 8},
	{9, 0, 5, 7, 2, 4, 10, 15, 14, 1, 11, 12, 6, 8, 3, 13},
	{2, 12, 6, 10, 0, 11, 8, 3, 4, 13, 7, 5, 15, 14, 1, 9},
	{12, 5, 1, 15, 14, 13, 4, 10, 0, 7, 6, 3, 9, 2, 8, 11},
	{13, 11, 7, 14, 12, 1, 3, 9, 5, 0, 15, 4, 8, 6, 2, 10},
	{6, 15, 14, 9, 11, 3, 0, 8, 12, 2, 13, 7, 1, 4, 10, 5},
	{10, 2, 8, 4, 7, 6, 1, 5, 15, 11, 9, 14, 3, 12, 13, 0},
}

func blake3Schedule() [][16]int {
	schedule := [][16]int{blake2bSigma[0]}
	for len(schedule) < 7 {
		var next [16]int
		for i, from := range [16]int{2, 6, 3, 10, 7, 0, 4, 13, 1, 11, 12, 5, 9, 14, 15, 8} {
			next[i] = schedule[len(schedule)-1][from]
		}
		schedule = append(schedule, next)
	}
	return schedule
}

// blakeIV returns the fractional bits of the first primes' square roots.
func blakeIV(word int) (iv []uint64) {
	for _, p := range []int64{2, 3, 5, 7, 11, 13, 17, 19} {
		root := new(big.Int).Sqrt(new(big.Int).Lsh(big.NewInt(p), 2*64))
		iv = append(iv, root.Mod(root, new(big.Int).Lsh(big.NewInt(1), 64)).Uint64()>>(64-8*word))
	}
	return iv
}

// blakeState returns the homes of the sixteen words. AVX2 has sixteen registers and
// needs the last to rotate, so one word of the third row lives on the stack.
func (v vectors) blakeState() []op {
	s := v.regs(0, 16)
	if !v.evex {
		s[15], s[11] = s[11], v.aligned(1)
	}
	return s
}

// thirdRow starts those words from the IV. Register 15 is lost.
func (v vectors) thirdRow(s []op, iv operand.Mem) {
	for i, home := range s[8:12] {
		if operand.IsMem(home) {
			v.broadcast(v.reg(15), iv.Offset(i*v.word))
			v.move(home, v.reg(15))
		} else {
			v.broadcast(home, iv.Offset(i*v.word))
		}
	}
}

// rounds runs the four G functions of each step side by side, and leaves the XOR
// of the state's halves in its first half. It spreads any other work evenly among them.
// state and w have sixteen words for each group of lanes.
func (h blake) rounds(v vectors, state, w []op, other ...func()) {
	places, passed, done := 4*len(h.schedule), 0, 0
	for _, order := range h.schedule {
		for diagonal := range 2 {
			for half := range 2 {
				each := func(emit func(word, a, b, c, d op)) {
					for first := 0; first < len(state); first += 16 {
						s := state[first:]
						for g := range 4 {
							word := w[first+order[8*diagonal+2*g+half]]
							emit(word, s[g], s[4+(g+diagonal)%4], s[8+(g+2*diagonal)%4], s[12+(g+3*diagonal)%4])
						}
					}
				}
				each(func(word, a, b, _, d op) {
					v.add(a, a, word)
					v.add(a, a, b)
					v.xor(d, d, a)
					v.rotateRight(d, d, h.rotations[2*half])
				})
				each(func(_, _, b, c, d op) {
					if operand.IsMem(c) {
						v.add(v.reg(15), d, c)
						v.move(c, v.reg(15))
						c = v.reg(15)
					} else {
						v.add(c, c, d)
					}
					v.xor(b, b, c)
					v.rotateRight(b, b, h.rotations[2*half+1])
				})
				passed++
				for ; done*places < passed*len(other); done++ {
					other[done]()
				}
			}
		}
	}
	for s := range slices.Chunk(state, 16) {
		for i := range 8 {
			v.xor(s[i], s[i], s[8+i])
		}
	}
}

func blake2b(sets ...vectors) {
	const block = 128
	h := blake{[4]int{32, 24, 16, 63}, append(blake2bSigma[:], blake2bSigma[:2]...)}
	constants := table("blake2bIV", 8, append(blakeIV(8), block))
	for _, v := range sets {
		args := declare("blake2b" + v.suffix)
		s, w, iv := v.blakeState(), v.message(), address(constants)
		for i := range 8 {
			v.move(s[i], args.cell(i))
		}
		args.eachBlock(operand.U32(block), func(offset reg.Register) {
			v.load(w, args, offset, nil)
			v.move(s[13], args.cell(rowCounter))
			v.broadcast(s[12], iv.Offset(8*4))
			v.xor(s[12], s[12], s[13])
			v.addWord(s[13], iv.Offset(8*8))
			v.move(args.cell(rowCounter), s[13])
			for i := 5; i < 8; i++ {
				v.broadcast(s[8+i], iv.Offset(8*i))
			}
			v.xor(s[14], s[14], args.cell(rowLast))
			v.thirdRow(s, iv)
			h.rounds(v, s, w)
			for i := range 8 {
				v.xor(s[i], s[i], args.cell(i))
				v.move(args.cell(i), s[i])
			}
		})
		build.VZEROUPPER()
		build.RET()
	}
}

// blake3 compresses a node in each lane. The nodes may differ in length: a lane
// that has ended runs on, but its result is no longer updated.
func blake3(sets ...vectors) {
	const block, chunk = 64, 1024
	h := blake{[4]int{16, 12, 8, 7}, blake3Schedule()}
	constants := table("blake3IV", 4, append(blakeIV(4), block, 1<<32-block, 1<<32-1))
	for _, v := range sets {
		v.ahead = 0
		args := declare("blake3" + v.suffix)
		s, w, iv := v.blakeState(), v.message(), address(constants)
		blockSize, minusBlockSize, minusOne := iv.Offset(4*8), iv.Offset(4*9), iv.Offset(4*10)
		// ended sets a lane to all ones if left, the bytes that it has to go, is not positive.
		ended := func(left op) {
			v.addWord(left, minusOne)
			build.VPSRAD(operand.U8(31), left, left)
		}
		for i := range 8 {
			v.broadcast(s[i], iv.Offset(4*i))
		}
		args.eachBlock(operand.U32(block), func(offset reg.Register) {
			// The lanes mostly hold consecutive chunks, and memory is fastest when the
			// next of those are fetched in order.
			next := build.GP64()
			build.IMUL3Q(operand.U8(v.lanes()), offset, next)
			build.ADDQ(args.lane(0), next)
			prefetch(operand.Mem{Base: next}, block*v.lanes(), chunk*v.lanes())
			v.load(w, args, offset, nil)
			left, zero := s[8], s[9]
			v.move(left, args.cell(rowLength))
			v.broadcast(s[14], blockSize)
			build.VPMINSD(left, s[14], s[14])
			v.addWord(left, minusBlockSize)
			v.move(args.cell(rowLength), left)
			ended(left)
			v.and(s[15], left, args.cell(rowLast))
			v.xor(s[15], s[15], args.cell(rowFirst))
			v.xor(zero, zero, zero)
			v.move(args.cell(rowFirst), zero)
			v.move(s[12], args.cell(rowCounter))
			v.move(s[13], args.cell(rowCounterHi))
			v.thirdRow(s, iv)
			h.rounds(v, s, w)

			build.CMPQ(address(operand.Mem{Base: offset, Disp: block}).Base, args.cell(rowShortest))
			build.JB(operand.LabelRef("next"))
			before, old, result := v.reg(8), v.reg(9), v.reg(10)
			v.move(before, args.cell(rowLength))
			v.addWord(before, blockSize)
			ended(before)
			for i := range 8 {
				v.move(old, args.cell(i))
				v.choose(result, before, old, s[i])
				v.move(args.cell(i), result)
			}
			build.Label("next")
		})
		v.storeByLane(args.cell(rowOutput), func(i int) op { return args.cell(i) })
		build.VZEROUPPER()
		build.RET()
	}
	blake3Long(sets[0], h, constants)
}

// storeByLane stores eight words of each lane together.
func (v vectors) storeByLane(to operand.Mem, word func(i int) op) {
	for half := range 2 {
		rows := make([]op, 4)
		for i := range rows {
			rows[i] = v.reg(i)
			v.move(rows[i], word(4*half+i))
		}
		v.transpose(rows, rows, nil)
		for lane := range v.lanes() {
			v.extract(to.Offset(32*lane+16*half), lane%4, lane/4)
		}
	}
}
