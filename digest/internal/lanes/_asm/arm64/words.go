package main

// words is arithmetic on 32 bits. No method changes its arguments, and each has least to
// do after its first, which should be the one that is known last.
type words interface {
	load(from address) *value
	store(x *value, to address)
	add(x, y *value) *value
	xor(x, y *value) *value
	orNot(x, y *value) *value                // x | ^y
	choose(mask, x, y *value) *value         // x where mask has a one, and otherwise y
	addChosen(x, y, mask, sum *value) *value // sum + choose(mask, x, y)
	majority(x, y, z *value) *value
	rotateLeft(x *value, n int) *value
	xorRotations(x *value, right [3]int) *value
}

func parity(w words, x, y, z *value) *value { return w.xor(x, w.xor(y, z)) }
