package main

import (
	"fmt"
	"slices"
)

// A bank is a set of registers.
type bank int

const (
	general bank = iota
	vector
)

// A value lives in a register, from the instruction that defines it to its last use.
type value struct {
	bank     bank
	register int
	pinned   bool // it has its register beyond the block
}

// An address is an offset from a register that no block changes. Two that differ never overlap,
// unless both are only read.
type address struct {
	base   string
	offset int
}

func (a address) plus(n int) address { return address{a.base, a.offset + n} }
func (a address) String() string     { return fmt.Sprintf("%d(%s)", a.offset, a.base) }

type instruction struct {
	format   string   // with a # for the register of each operand
	operands []*value // the result is last, as in Go's assembly
	result   *value   // nil for a store
	memory   address  // of a load or a store
	latency  int      // in cycles, on a typical core
}

// A block is instructions without a branch.
type block struct {
	instructions []instruction
}

// define adds an instruction whose last operand is a new value.
func (b *block) define(in bank, latency int, format string, sources ...*value) *value {
	result := &value{bank: in}
	b.update(latency, format, append(slices.Clone(sources), result)...)
	return result
}

// update adds an instruction that changes its last operand.
func (b *block) update(latency int, format string, operands ...*value) {
	b.instructions = append(b.instructions, instruction{format: format, operands: operands, result: operands[len(operands)-1], latency: latency})
}

func (b *block) loadInto(in bank, from address) *value {
	x := b.define(in, 5, fmt.Sprintf([]string{general: "MOVWU %v, R#", vector: "FMOVQ %v, F#"}[in], from))
	b.instructions[len(b.instructions)-1].memory = from
	return x
}

func (b *block) store(x *value, to address) {
	format := fmt.Sprintf([]string{general: "MOVW R#, %v", vector: "FMOVQ F#, %v"}[x.bank], to)
	b.instructions = append(b.instructions, instruction{format: format, operands: []*value{x}, memory: to, latency: 1})
}

// allocate gives each value one of the free registers of its bank. It takes the one that
// has been free for longest, which leaves schedule the most room.
func (b *block) allocate(free [2][]int) {
	lastUse := map[*value]int{}
	for i, in := range b.instructions {
		for _, x := range in.operands {
			lastUse[x] = i
		}
	}
	live := map[*value]bool{}
	for i, in := range b.instructions {
		for _, x := range in.operands {
			if x.pinned {
				continue
			}
			if x == in.result && !live[x] {
				if len(free[x.bank]) == 0 {
					panic("out of registers at " + in.format)
				}
				x.register, free[x.bank] = free[x.bank][0], free[x.bank][1:]
				live[x] = true
			}
			if live[x] && lastUse[x] == i {
				free[x.bank] = append(free[x.bank], x.register)
				delete(live, x)
			}
		}
	}
}

// block adds the instructions that build makes. They may use the general registers from
// firstGeneral up, and the vectors from firstVector.
func (f *file) block(firstGeneral, firstVector int, build func(*block)) {
	var free [2][]int
	// The platform has R18 and the assembler R27. The runtime needs R28 to R30 as they
	// were, to turn a fault into a panic.
	for r := firstGeneral; r <= 26; r++ {
		if r != 18 {
			free[general] = append(free[general], r)
		}
	}
	for r := firstVector; r < 32; r++ {
		free[vector] = append(free[vector], r)
	}
	var b block
	build(&b)
	b.allocate(free)
	for _, in := range schedule(b.instructions) {
		var registers []int
		for _, x := range in.operands {
			registers = append(registers, x.register)
		}
		f.emit(in.format, registers...)
	}
}
