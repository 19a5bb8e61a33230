package main

import "fmt"

// scalars is words in general registers.
type scalars struct{ *block }

func (s scalars) op(name string, x, y *value) *value {
	return s.define(general, 1, name+" R#, R#, R#", y, x)
}

func (s scalars) load(from address) *value { return s.loadInto(general, from) }
func (s scalars) add(x, y *value) *value   { return s.op("ADDW", x, y) }
func (s scalars) xor(x, y *value) *value   { return s.op("EORW", x, y) }
func (s scalars) and(x, y *value) *value   { return s.op("ANDW", x, y) }
func (s scalars) orNot(x, y *value) *value { return s.op("ORNW", x, y) }

func (s scalars) choose(mask, x, y *value) *value { return s.xor(s.and(mask, s.xor(x, y)), y) }

// addChosen adds the two parts one by one, as they share no bit.
func (s scalars) addChosen(x, y, mask, sum *value) *value {
	return s.add(s.add(sum, s.op("BICW", y, mask)), s.and(x, mask))
}

func (s scalars) majority(x, y, z *value) *value {
	return s.xor(s.and(x, s.xor(y, z)), s.and(y, z))
}

func (s scalars) rotateLeft(x *value, n int) *value {
	return s.define(general, 1, fmt.Sprintf("RORW $%d, R#, R#", 32-n), x)
}

func (s scalars) xorRotations(x *value, right [3]int) *value {
	sum := s.rotateLeft(x, 32-right[0])
	for _, n := range right[1:] {
		sum = s.define(general, 2, fmt.Sprintf("EORW R#@>%d, R#, R#", n), x, sum)
	}
	return sum
}
