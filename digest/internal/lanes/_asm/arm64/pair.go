package main

// One stream leaves the SHA unit idle between its dependent rounds, so these kernels run two.

// roundsLatency is that of an instruction that does four rounds.
const roundsLatency = 5

// A pairStream has its words side by side in vectors, as the SHA instructions want them.
type pairStream struct {
	chain, variables [2]*value
	quarters         [4]*value // the message's last sixteen words
}

// message returns those words for the rounds from 4*i on, the oldest first.
func (s *pairStream) message(i int) [4]*value {
	return [4]*value{s.quarters[i%4], s.quarters[(i+1)%4], s.quarters[(i+2)%4], s.quarters[(i+3)%4]}
}

// pair adds a kernel around the rounds of one block. The chaining value has length words.
func pair(f *file, name, table string, length int, rounds func(vectors, []*pairStream)) {
	streams := []*pairStream{{}, {}}
	eachWord := func(move func(offset, register, lane int)) {
		for n := range streams {
			for i := range length {
				move(rowSize*i+4*n, 2*n+i/4, i%4)
			}
		}
	}
	f.begin(name, table, len(streams), 0)
	eachWord(func(offset, register, lane int) {
		f.emit("MOVWU #(R0), R5", offset)
		f.emit("VMOV R5, V#.S[#]", register, lane)
	})
	f.eachBlock(len(streams), 2*len(streams), func(b *block) {
		v := vectors{b}
		for n, data := range pointers(len(streams)) {
			s := streams[n]
			for i := range s.quarters {
				s.quarters[i] = v.swapBytes(v.load(data.plus(16 * i)))
			}
			for i := range s.chain {
				s.chain[i] = &value{bank: vector, register: 2*n + i, pinned: true}
				s.variables[i] = v.copy(s.chain[i])
			}
		}
		rounds(v, streams)
		for _, s := range streams {
			for i, x := range s.variables {
				v.update(vectorLatency, "VADD V#.S4, V#.S4, V#.S4", x, s.chain[i], s.chain[i])
			}
		}
	})
	eachWord(func(offset, register, lane int) {
		f.emit("VMOV V#.S[#], R5", register, lane)
		f.emit("MOVW R5, #(R0)", offset)
	})
	f.emit("RET")
}
