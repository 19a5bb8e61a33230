package main

// sha1 follows FIPS 180-4, section 6.1.2.
func sha1(sets ...vectors) {
	constants := table("sha1K", 4, []uint64{0x5a827999, 0x6ed9eba1, 0x8f1bbcdc, 0xca62c1d6})
	swap := byteSwap(4)

	for _, v := range sets {
		mix := [4]func(dst, x, y, z op){v.choose, v.parity, v.majority, v.parity}
		v.function("sha1", 5, swap, func(state, w []op) {
			k, t := address(constants), v.reg(8)
			for i := range 80 {
				if i >= 16 {
					v.update(w[i%16], func(r op) {
						v.xorBoth(r, w[(i-14)%16], w[(i-8)%16])
						v.xor(r, r, w[(i-3)%16])
						v.rotateLeft(r, r, 1)
					})
				}
				s := rotated(state, i)
				a, b, c, d, e := s[0], s[1], s[2], s[3], s[4]
				v.addWord(e, k.Offset(4*(i/20)))
				v.add(e, e, w[i%16])
				mix[i/20](t, b, c, d)
				v.add(e, e, t)
				v.rotateLeft(t, a, 5)
				v.add(e, e, t)
				v.rotateLeft(b, b, 30)
			}
		})
	}
}
