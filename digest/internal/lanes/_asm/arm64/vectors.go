package main

import "fmt"

// vectors is words in the four lanes of NEON registers.
type vectors struct{ *block }

const vectorLatency = 3

// ornMacro defines an instruction that Go's assembler lacks.
const ornMacro = "#define VORN(m, n, d) WORD $(0x4ee01c00 | (m)<<16 | (n)<<5 | (d))"

func (v vectors) op(format string, sources ...*value) *value {
	return v.define(vector, vectorLatency, format, sources...)
}

func (v vectors) load(from address) *value { return v.loadInto(vector, from) }
func (v vectors) copy(x *value) *value     { return v.op("VMOV V#.B16, V#.B16", x) }
func (v vectors) add(x, y *value) *value   { return v.op("VADD V#.S4, V#.S4, V#.S4", y, x) }
func (v vectors) xor(x, y *value) *value   { return v.op("VEOR V#.B16, V#.B16, V#.B16", y, x) }
func (v vectors) orNot(x, y *value) *value { return v.op("VORN(#, #, #)", y, x) }

func (v vectors) swapBytes(x *value) *value { return v.op("VREV32 V#.B16, V#.B16", x) }

func (v vectors) choose(mask, x, y *value) *value {
	chosen := v.copy(y)
	v.update(vectorLatency, "VBIT V#.B16, V#.B16, V#.B16", mask, x, chosen)
	return chosen
}

func (v vectors) addChosen(x, y, mask, sum *value) *value { return v.add(v.choose(mask, x, y), sum) }

// majority is x where the other two differ.
func (v vectors) majority(x, y, z *value) *value {
	mask := v.xor(y, z)
	v.update(vectorLatency, "VBSL V#.B16, V#.B16, V#.B16", y, x, mask)
	return mask
}

func shift(name string, n int) string { return fmt.Sprintf("%s $%d, V#.S4, V#.S4", name, n) }

func (v vectors) shiftRight(x *value, n int) *value { return v.op(shift("VUSHR", n), x) }

func (v vectors) rotateLeft(x *value, n int) *value {
	var rotated *value
	if n == 1 { // most cores have more adders than shifters
		rotated = v.add(x, x)
	} else {
		rotated = v.op(shift("VSHL", n), x)
	}
	v.update(vectorLatency, shift("VSRI", 32-n), x, rotated)
	return rotated
}

// rotateRight adds the low bits where rotateLeft inserts them. That has more latency
// on Neoverse cores, but small ones get through more of it, which SHA-256 needs.
func (v vectors) rotateRight(x *value, n int) *value {
	rotated := v.op(shift("VSHL", 32-n), x)
	v.update(vectorLatency, shift("VUSRA", n), x, rotated)
	return rotated
}

func (v vectors) xorRotations(x *value, right [3]int) *value {
	two := v.xor(v.rotateRight(x, right[0]), v.rotateRight(x, right[1]))
	return v.xor(two, v.rotateRight(x, right[2]))
}

// loadAcross returns the four words at that offset in four streams, with a stream in each lane.
func (v vectors) loadAcross(streams []address, offset int) []*value {
	zip := func(lanes string, x, y *value) (low, high *value) {
		operands := " V#." + lanes + ", V#." + lanes + ", V#." + lanes
		return v.op("VZIP1"+operands, y, x), v.op("VZIP2"+operands, y, x)
	}
	load := func(stream int) *value { return v.load(streams[stream].plus(offset)) }
	low01, high01 := zip("S4", load(0), load(1))
	low23, high23 := zip("S4", load(2), load(3))
	w0, w1 := zip("D2", low01, low23)
	w2, w3 := zip("D2", high01, high23)
	return []*value{w0, w1, w2, w3}
}

// loadBigEndian returns the sixteen words of a block of each of four streams.
func (v vectors) loadBigEndian(streams []address) (message []*value) {
	for offset := 0; offset < blockSize; offset += 16 {
		for _, x := range v.loadAcross(streams, offset) {
			message = append(message, v.swapBytes(x))
		}
	}
	return message
}
