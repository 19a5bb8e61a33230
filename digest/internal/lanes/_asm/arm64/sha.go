package main

// A sha is SHA-1 or SHA-256, for CPUs without instructions for it.
type sha struct {
	name           string
	length, rounds int
	constant       func(round int) int // which vector of the table a round adds
	// expand returns the message's next word, from the last sixteen.
	expand func(v vectors, last []*value) *value
	// round returns the next working variables. Its input is a word plus its constant.
	round func(w words, i int, variables []*value, input *value) []*value
}

func (h sha) table() string { return h.name + "K" }

// eachInput expands a block of each of four streams, and gives use each round's input.
func (h sha) eachInput(v vectors, message []*value, use func(i int, input *value)) {
	var k *value
	for i := range h.rounds {
		if i >= 16 {
			message = append(message, h.expand(v, message[i-16:]))
		}
		if i == 0 || h.constant(i) != h.constant(i-1) {
			k = v.load(constants.plus(16 * h.constant(i)))
		}
		use(i, v.add(message[i], k))
	}
}

// inLanes adds the kernel for four streams.
func (h sha) inLanes(f *file) {
	f.begin(h.name+"NEON4", h.table(), 4, 0)
	f.eachBlock(4, 0, func(b *block) {
		v := vectors{b}
		message := v.loadBigEndian(pointers(4))
		variables := loadChain(v, state, h.length)
		h.eachInput(v, message, func(i int, input *value) { variables = h.round(v, i, variables, input) })
		addToChain(v, state, variables)
	})
	f.emit("RET")
}

// alone adds the kernel for one stream. It expands four blocks at once, one in each
// lane, and then does their rounds one after another in general registers.
func (h sha) alone(f *file) {
	f.begin(h.name+"Solo", h.table(), 1, 16*h.rounds)
	f.line("\nfour:")
	for lane := 1; lane < 4; lane++ { // a lane with no block left takes the first again
		r := pointerRegister(lane)
		f.emit("ADD $#, R3, R#", lane*blockSize, r)
		f.emit("CMP $#, R1", lane*blockSize)
		f.emit("CSEL HI, R#, R3, R#", r, r)
	}
	f.block(pointerRegister(4), 0, func(b *block) {
		v := vectors{b}
		h.eachInput(v, v.loadBigEndian(pointers(4)), func(i int, input *value) { v.store(input, locals.plus(16*i)) })
	})
	inputs := address{base: "R4"} // the block's lane of the first vector
	f.emit("ADD $#, RSP, R4", locals.offset)

	f.line("\nblock:")
	f.block(pointerRegister(2), 0, func(b *block) {
		s := scalars{b}
		variables := loadChain(s, state, h.length)
		for i := range h.rounds {
			variables = h.round(s, i, variables, s.load(inputs.plus(16*i)))
		}
		addToChain(s, state, variables)
	})
	f.advance(1)
	f.emit("CBZ R1, done")
	f.emit("ADD $4, R4")
	f.emit("TST $15, R4")
	f.emit("BNE block")
	f.emit("B four")
	f.line("\ndone:")
	f.emit("RET")
}
