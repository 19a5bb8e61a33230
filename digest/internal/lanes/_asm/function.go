package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// rowSize is the distance between two words of one lane in the state.
const rowSize = 64

// The rows that follow the chaining value, as lanes.go describes them.
const (
	rowCounter   = 8
	rowLast      = 9
	rowFirst     = 10
	rowCounterHi = 11
	rowLength    = 12
	rowShortest  = 13
	rowOutput    = 16
	rowBlockSize = 25
)

// prefetch asks for size bytes, that far ahead of a block. A mapped file comes from
// memory, and the CPU's own prefetcher stops at the end of each page.
func prefetch(block operand.Mem, size, ahead int) {
	for at := 0; at < size; at += 64 {
		build.PREFETCHT0(block.Offset(ahead + at))
	}
}

// fewAhead is how far ahead a kernel for one or two streams prefetches. With more,
// lines that come early push others out of the cache.
const fewAhead = 1024

// arguments are those of every block function, loaded into registers.
type arguments struct {
	state, data, size reg.Register
	firstLane         int
	stride            int // if not 0, data is the first lane's bytes, and the others' follow this far apart
}

func declare(name string) arguments {
	build.TEXT(name, 0, "func(state *[26][64]byte, data *[16]*byte, size int)")
	build.Pragma("noescape")
	return arguments{
		state: build.Load(build.Param("state"), build.GP64()),
		data:  build.Load(build.Param("data"), build.GP64()),
		size:  build.Load(build.Param("size"), build.GP64()),
	}
}

// cell is word i of the first lane; the other lanes follow it.
func (a arguments) cell(i int) operand.Mem { return operand.Mem{Base: a.state, Disp: i * rowSize} }

func (a arguments) lane(i int) reg.Register {
	if a.stride != 0 {
		return address(operand.Mem{Base: a.data, Disp: a.stride * (a.firstLane + i)}).Base
	}
	p := build.GP64()
	build.MOVQ(operand.Mem{Base: a.data, Disp: 8 * (a.firstLane + i)}, p)
	return p
}

// eachBlock emits the loop over the input around body.
func (a arguments) eachBlock(blockSize op, body func(offset reg.Register)) {
	offset := build.GP64()
	build.XORQ(offset, offset)
	build.Label("block")
	body(offset)
	build.ADDQ(blockSize, offset)
	build.CMPQ(offset, a.size)
	build.JB(operand.LabelRef("block"))
}

// function emits a block function whose state has the given number of words.
// rounds gets the state and the message and must leave each word of the state
// in the register that it came in. swap is nil for a little-endian hash.
func (v vectors) function(hash string, words int, swap op, rounds func(state, w []op)) {
	args := declare(hash + v.suffix)
	cell := func(i int) op { return args.cell(i % words).Offset(i / words * v.size) }
	state := make([]op, words*v.groups())
	for i := range state {
		state[i] = v.reg(i)
		v.move(state[i], cell(i))
	}
	w := v.message()
	args.eachBlock(operand.U32(16*v.word), func(offset reg.Register) {
		for g := range v.groups() {
			v.load(w[16*g:], arguments{data: args.data, firstLane: g * v.lanes()}, offset, swap)
		}
		rounds(state, w)
		for i, s := range state {
			v.add(s, s, cell(i))
			v.move(cell(i), s)
		}
	})
	build.VZEROUPPER()
	build.RET()
}

// message returns the homes of each group's sixteen message words: registers with
// AVX-512, otherwise aligned stack slots.
func (v vectors) message() []op {
	w := make([]op, 16*v.groups())
	if v.evex {
		for i := range w {
			w[i] = v.reg(16 + i)
		}
		return w
	}
	slots := v.aligned(len(w))
	for i := range w {
		w[i] = slots.Offset(i * v.size)
	}
	return w
}

// aligned returns room on the stack for n vectors.
func (v vectors) aligned(n int) operand.Mem {
	m := address(build.AllocLocal((n + 1) * v.size).Offset(v.size - 1))
	build.ANDQ(operand.I8(-v.size), m.Base)
	return m
}

// update lets change modify the message word w in a register.
func (v vectors) update(w op, change func(r op)) {
	if v.evex {
		change(w)
		return
	}
	v.move(v.reg(12), w)
	change(v.reg(12))
	v.move(w, v.reg(12))
}

// load reads one block from each lane and transposes them, so that w[i] holds
// word i of every lane. Inserts from memory put each lane's bytes in the right
// 128-bit part of a vector; unpacks then transpose within those parts.
func (v vectors) load(w []op, args arguments, offset reg.Register, swap op) {
	group := 16 / v.word // words, and so lanes, in a 128-bit part
	span := v.size / 2   // bytes read from a lane at a time
	pointers := map[int]reg.Register{}
	for at := 0; at < 16*v.word; at += span {
		halves := func(dst, low, high int) {
			from := func(lane int) op {
				if at == 0 || v.lanes() > 8 { // sixteen do not fit the registers
					pointers[lane] = args.lane(lane)
				}
				block := operand.Mem{Base: pointers[lane], Index: offset, Scale: 1}
				if at == 0 && v.ahead > 0 {
					prefetch(block, 16*v.word, v.ahead)
				}
				return block.Offset(at)
			}
			v.move(vectorReg(v.firstReg+dst, span), from(low))
			if v.size == 64 {
				build.VINSERTI64X4(operand.U8(1), from(high), v.reg(dst), v.reg(dst))
			} else {
				build.VINSERTI128(operand.U8(1), from(high), v.reg(dst), v.reg(dst))
			}
		}
		out := w[at/v.word:]
		if v.size == 32 {
			for r := range group {
				halves(8+r, r, r+group)
			}
			v.transpose(out, v.regs(8, group), swap)
			continue
		}
		rows := out
		if operand.IsMem(out[0]) {
			rows = v.regs(0, 2*group)
		}
		for r := range group {
			halves(8, r, r+group)
			halves(9, r+2*group, r+3*group)
			build.VSHUFI64X2(operand.U8(0x88), v.reg(9), v.reg(8), rows[r])
			build.VSHUFI64X2(operand.U8(0xdd), v.reg(9), v.reg(8), rows[group+r])
		}
		v.transpose(out, rows[:group], swap)
		v.transpose(out[group:], rows[group:2*group], swap)
	}
}

// transpose turns rows into columns within each 128-bit part. out may be rows.
func (v vectors) transpose(out, rows []op, swap op) {
	t := []op{v.reg(12), v.reg(13), v.reg(14), v.reg(15)}
	if v.word == 4 {
		build.VPUNPCKLDQ(rows[1], rows[0], t[0])
		build.VPUNPCKLDQ(rows[3], rows[2], t[1])
		build.VPUNPCKHDQ(rows[1], rows[0], t[2])
		build.VPUNPCKHDQ(rows[3], rows[2], t[3])
	} else {
		v.move(t[0], rows[0])
		v.move(t[1], rows[1])
	}
	for i := range rows {
		r := out[i]
		if operand.IsMem(r) {
			r = rows[i]
		}
		if i%2 == 0 {
			build.VPUNPCKLQDQ(t[i+1], t[i], r)
		} else {
			build.VPUNPCKHQDQ(t[i], t[i-1], r)
		}
		if swap != nil {
			build.VPSHUFB(swap, r, r)
		}
		if r != out[i] {
			v.move(out[i], r)
		}
	}
}

// rotated renames the state for round i: each round moves every word one
// place on, which costs nothing when the names move instead.
func rotated(state []op, i int) []op {
	n := len(state)
	out := make([]op, n)
	for j := range out {
		out[j] = state[(j+n-i%n)%n]
	}
	return out
}
