package digest

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/kdigest/kdigest/internal/kerneltest"
)

func TestKernelVectors(t *testing.T) {
	kerneltest.NeedAFALG(t)
	unhex := func(s string) []byte { b, _ := hex.DecodeString(s); return b }
	named := func(name string) *Algorithm {
		a, err := Lookup(name)
		if err != nil {
			t.Fatal(err)
		}
		return a
	}
	for _, v := range append(vectors(t),
		vector{named("md4-generic"), "RFC 1320", "a448017aaf21d8525fc10ae87aa6729d", []byte("abc")},
		vector{named("crc32c-generic"), "the check string", "e3069283", []byte("123456789")},
		vector{keyed(t, "cmac(aes)", unhex("2b7e151628aed2a6abf7158809cf4f3c")), "RFC 4493", "070a16b46b4d4144f79bdd9dd04a287c", unhex("6bc1bee22e409f96e93d7e117393172a")},
	) {
		a, err := v.algorithm.On(Kernel)
		if (err != nil) != (v.algorithm.kernel.name == "") {
			t.Fatalf("%s: %v", v.algorithm.Name(), err)
		}
		if err == nil {
			v.checkHash(t, a)
		}
	}
}

func TestKernelKeys(t *testing.T) {
	kerneltest.NeedAFALG(t)
	cpu := keyed(t, "hmac-sha256", counting(500_000)) // more than the kernel takes
	kernel, err := cpu.On(Kernel)
	if err != nil {
		t.Fatal(err)
	}
	vector{cpu, "a huge key", hex.EncodeToString(cpu.newCPU().Sum(nil)), nil}.checkHash(t, kernel)

	cmac, err := Lookup("cmac(aes)")
	if err != nil || !cmac.NeedsKey() {
		t.Fatalf("cmac(aes) should need a key: %v", err)
	}
	if _, err := cmac.WithKey([]byte("short")); err == nil || !strings.Contains(err.Error(), "5-byte key") {
		t.Errorf("got %v for a short key", err)
	}
}

func TestAutoAsksTheKernelOnlyWithoutFastCode(t *testing.T) {
	slow := *findFunction("sha1")
	slow.assembly, slow.family = "", nil
	want := CPU
	if kernelHas("sha1") {
		want = Kernel
	}
	if a := slow.algorithm(); a.BackendFor(1<<20) != want || a.BackendFor(4096) != CPU {
		t.Errorf("portable code: got %v for a large file and %v for a small one", a.BackendFor(1<<20), a.BackendFor(4096))
	}
	if a := Builtin("md5"); a.base.assembly.present() && a.BackendFor(1<<30) != CPU {
		t.Error("fast code was passed over")
	}
}
