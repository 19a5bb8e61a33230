package main

import "fmt"

const (
	blockSize = 64
	rowSize   = 64 // of lanes.State
)

// Every kernel has the state in R0, the bytes left for each stream in R1, its constants
// in R2, and from R3 on a pointer into each stream.
var (
	state     = address{base: "R0"}
	constants = address{base: "R2"}
	locals    = address{"RSP", 16} // past the return address, and aligned for vectors
)

func pointerRegister(stream int) int {
	if r := 3 + stream; r < 18 {
		return r
	}
	return 4 + stream
}

func pointers(streams int) (all []address) {
	for i := range streams {
		all = append(all, address{base: fmt.Sprint("R", pointerRegister(i))})
	}
	return all
}

// begin starts a kernel with that many bytes of locals. The assembler makes the frame,
// so that the runtime can unwind it after a fault.
func (f *file) begin(name, table string, streams, localBytes int) {
	const signature = "(state *[26][64]byte, data *[16]*byte, size int)"
	f.stubs.WriteString("\n//go:noescape\nfunc " + name + signature + "\n")
	if localBytes > 0 {
		localBytes += locals.offset
	}
	f.line(fmt.Sprintf("\n// func %s%s\nTEXT ·%[1]s(SB), 0, $%[3]d-24", name, signature, localBytes))
	f.emit("MOVD state+0(FP), R0")
	f.emit("MOVD data+8(FP), R2")
	f.emit("MOVD size+16(FP), R1")
	for i := range streams {
		f.emit("MOVD #(R2), R#", 8*i, pointerRegister(i))
	}
	f.emit("MOVD $" + table + "<>(SB), R2")
}

// eachBlock loops over the streams' blocks. Vectors below firstVector are left alone.
func (f *file) eachBlock(streams, firstVector int, build func(*block)) {
	f.line("\nblock:")
	f.block(pointerRegister(streams), firstVector, build)
	f.advance(streams)
	f.emit("CBNZ R1, block")
}

// advance steps over a block, and prefetches, as a mapped file comes from memory. Many
// streams would push each other out of the first cache, which may have only two ways.
func (f *file) advance(streams int) {
	prefetch := "PRFM 512(R#), PLDL1KEEP"
	if streams > 2 {
		prefetch = "PRFM 256(R#), PLDL2KEEP"
	}
	for i := range streams {
		f.emit(prefetch, pointerRegister(i))
		f.emit("ADD $#, R#", blockSize, pointerRegister(i))
	}
	f.emit("SUB $#, R1", blockSize)
}

// loadChain returns a chaining value of that many words, from a column of the state.
func loadChain(w words, column address, length int) (chain []*value) {
	for i := range length {
		chain = append(chain, w.load(column.plus(rowSize*i)))
	}
	return chain
}

// addToChain ends a block.
func addToChain(w words, column address, chain []*value) {
	for i, x := range chain {
		cell := column.plus(rowSize * i)
		w.store(w.add(x, w.load(cell)), cell)
	}
}
