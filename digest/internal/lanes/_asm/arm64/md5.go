package main

import "math"

// Each step of MD5 waits for the last, so its kernels run several chains side by side.

func md5(f *file) {
	f.line("\n" + ornMacro)
	sines := make([]uint32, 64)
	for i := range sines {
		sines[i] = uint32(math.Abs(math.Sin(float64(i+1))) * (1 << 32))
	}
	f.table("md5K", inEveryLane(sines))
	md5Scalar(f, "md5Solo", 1)
	md5Scalar(f, "md5Pair", 2)
	md5Vector(f, "md5NEON4", 1)
	md5Vector(f, "md5NEON8", 2)
	md5Vector(f, "md5NEON16", 4)
}

func md5Scalar(f *file, name string, streams int) {
	f.begin(name, "md5K", streams, 0)
	f.eachBlock(streams, 0, func(b *block) { md5Block(scalars{b}, pointers(streams), 4) })
	f.emit("RET")
}

// md5Vector has four streams in each chain. Their words go on the stack, lane by lane.
func md5Vector(f *file, name string, chains int) {
	const messageSize = 4 * blockSize
	f.begin(name, "md5K", 4*chains, chains*messageSize)
	f.eachBlock(4*chains, 0, func(b *block) {
		v, messages := vectors{b}, make([]address, chains)
		for c := range messages {
			messages[c] = locals.plus(c * messageSize)
			for offset := 0; offset < blockSize; offset += 16 {
				for i, x := range v.loadAcross(pointers(4 * chains)[4*c:], offset) {
					v.store(x, messages[c].plus(4*offset+16*i))
				}
			}
		}
		md5Block(v, messages, 16)
	})
	f.emit("RET")
}

// md5Block follows RFC 1321, section 3.4, for each message. A word takes size bytes.
func md5Block(w words, messages []address, size int) {
	shifts := [4][4]int{{7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}}
	chains := make([][]*value, len(messages))
	for n := range chains {
		chains[n] = loadChain(w, state.plus(size*n), 4)
	}
	for i := range 64 {
		round, k := i/16, w.load(constants.plus(16*i))
		word := [4]int{i, 5*i + 1, 3*i + 5, 7 * i}[round] % 16
		for n, chain := range chains {
			a, b, c, d := chain[0], chain[1], chain[2], chain[3]
			a = w.add(a, w.add(w.load(messages[n].plus(size*word)), k))
			switch round {
			case 0:
				a = w.add(w.choose(b, c, d), a)
			case 1:
				a = w.addChosen(b, c, d, a)
			case 2:
				a = w.add(parity(w, b, c, d), a)
			case 3:
				a = w.add(w.xor(w.orNot(b, d), c), a)
			}
			chains[n] = []*value{d, w.add(w.rotateLeft(a, shifts[round][i%4]), b), b, c}
		}
	}
	for n, chain := range chains {
		addToChain(w, state.plus(size*n), chain)
	}
}
