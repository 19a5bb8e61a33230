package speed

import (
	"crypto/aes"
	"encoding/hex"
	"errors"
	"testing"

	"github.com/kdigest/kdigest/internal/kerneltest"
)

type vector struct{ cipher, key, iv, plain, want string }

const (
	sp80038aKey   = "603deb1015ca71be2b73aef0857d77811f352c073b6108d72d9810a30914dff4"
	sp80038aPlain = "6bc1bee22e409f96e93d7e117393172aae2d8a571e03ac9c9eb76fac45af8e5130c81c46a35ce411e5fbc1191a0a52eff69f2445df4f9b17ad2b417be66c3710"
)

// NIST's SP 800-38A, F.2.5 and F.5.5, and the first of its XTSGenAES256 by sequence number.
var vectors = []vector{
	{"cbc(aes)", sp80038aKey, "000102030405060708090a0b0c0d0e0f", sp80038aPlain,
		"f58c4c04d6e5f1ba779eabfb5f7bfbd69cfc4e967edb808d679f777bc6702c7d39f23369a9d9bacfa530e26304231461b2eb05e2c39be9fcda6c19078c6a9d1b"},
	{"ctr(aes)", sp80038aKey, "f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff", sp80038aPlain,
		"601ec313775789a5b7a7f504bbf3d228f443e3ca4d62b59aca84e990cacaf5c52b0930daa23de94ce87017ba2d84988ddfc9c58db67aada613c2dd08457941a6"},
	{"xts(aes)", "ef010ca1a3663e32534349bc0bae62232a1573348568fb9ef41768a7674f507a727f98755397d0e0aa32f830338cc7a926c773f09e57b357cd156afbca46e1a0",
		"bb000000000000000000000000000000", "ed98e01770a853b49db9e6aaf88f0a41b9b56e91a5a2b11d40529254f5523e75",
		"ca20c55e8dc149687d2541de39c3df6300bb5a163c10ced3666b1357db8bd39d"},
}

func unhex(s string) []byte { b, _ := hex.DecodeString(s); return b }

func (v vector) check(t *testing.T, who string, encrypt encrypter) {
	t.Helper()
	for range 2 { // the second must not go on from the first
		got := make([]byte, len(v.plain)/2)
		err := encrypt(got, unhex(v.plain), (*[aes.BlockSize]byte)(unhex(v.iv)))
		if err != nil || hex.EncodeToString(got) != v.want {
			t.Errorf("%s by %s: got %x and %v, want %s", v.cipher, who, got, err, v.want)
		}
	}
}

func TestGoOnNISTVectors(t *testing.T) {
	for _, v := range vectors {
		encrypt, err := FindCipher(v.cipher).inGo(unhex(v.key))
		if err != nil {
			t.Fatal(err)
		}
		v.check(t, "Go", encrypt)
	}
}

func TestKernelOnNISTVectors(t *testing.T) {
	kerneltest.NeedAFALG(t)
	for _, v := range vectors {
		drivers, err := FindCipher(v.cipher).Drivers()
		kerneltest.Need(t, v.cipher+" in the kernel", err)
		for _, d := range drivers {
			s, err := openSocket(d.boundAs, unhex(v.key))
			if err != nil {
				t.Fatal(err)
			}
			t.Log(v.cipher, "by", d.Name)
			v.check(t, d.Name, s.encrypt)
			s.close()
		}
	}
}

func TestKernelThatDiffersIsNotMeasured(t *testing.T) {
	kerneltest.NeedAFALG(t)
	_, err := FindCipher("ctr(aes)").Drivers()
	kerneltest.Need(t, "ctr(aes) in the kernel", err)
	if rates, err := FindCipher("cbc(aes)").Kernel(Driver{boundAs: "ctr(aes)"}); !errors.Is(err, errDiffers) {
		t.Errorf("got %v and %v", rates, err)
	}
}

func TestCompareSeesTheLastByte(t *testing.T) {
	sound, err := newCTR(counting(32))
	if err != nil {
		t.Fatal(err)
	}
	messages := 0
	counted := func(dst, src []byte, iv *[aes.BlockSize]byte) error { messages++; return sound(dst, src, iv) }
	if err := compare(counted, sound); err != nil {
		t.Fatal(err)
	}
	faulty := func(dst, src []byte, iv *[aes.BlockSize]byte) error {
		err := sound(dst, src, iv)
		if messages--; messages == 0 {
			dst[len(dst)-1] ^= 1
		}
		return err
	}
	if err := compare(faulty, sound); !errors.Is(err, errDiffers) {
		t.Errorf("got %v", err)
	}
}
