package digest

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/kdigest/kdigest/internal/kerneltest"
)

func counting(n int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(i % 251)
	}
	return data
}

type vector struct {
	algorithm     *Algorithm
	label, digest string
	message       []byte
}

func keyed(t *testing.T, name string, key []byte) *Algorithm {
	t.Helper()
	a, err := Lookup(name)
	if err == nil {
		a, err = a.WithKey(key)
	}
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func vectors(t *testing.T) []vector {
	path := "../testdata/vectors.txt"
	if kerneltest.InGuest() {
		path = "testdata/vectors.txt"
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	jefe, question := []byte("Jefe"), []byte("what do ya want for nothing?")
	long := []byte("Test Using Larger Than Block-Size Key - Hash Key First")
	all := []vector{ // RFC 2202 and RFC 4231
		{keyed(t, "hmac-md5", jefe), "2", "750c783e6ab0b503eaa86e310a5db738", question},
		{keyed(t, "hmac-sha1", jefe), "2", "effcdf6ae5eb2fa2d27416d5f184df9c259a7c79", question},
		{keyed(t, "hmac-sha224", jefe), "2", "a30e01098bc6dbbf45690f3a7e9e6d0f8bbea2a39e6148008fd05e44", question},
		{keyed(t, "hmac-sha256", jefe), "2", "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843", question},
		{keyed(t, "hmac-sha384", jefe), "2", "af45d2e376484031617f78d2b58a6b1b9c7ef464f5a01b47e42ec3736322445e8e2240ca5e69e2c78b3239ecfab21649", question},
		{keyed(t, "hmac-sha256", bytes.Repeat([]byte{0xaa}, 131)), "6", "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54", long},
		{keyed(t, "hmac-sha256", nil), "empty key", "b613679a0814d9ec772f95d778c35fc5ff1697c493715653c6c712144292c5ad", nil},
	}
	for line := range strings.Lines(string(text)) {
		if f := strings.Fields(line); f[0] != "#" {
			n, _ := strconv.Atoi(f[1])
			message := counting(n)
			switch f[1] {
			case "abc":
				message = []byte("abc")
			case "digits":
				message = []byte("123456789")
			case "million":
				message = bytes.Repeat([]byte("a"), 1e6)
			}
			all = append(all, vector{Builtin(f[0]), f[1], f[2], message})
		}
	}
	return all
}

func (v vector) check(t *testing.T, how string, sum []byte) {
	t.Helper()
	if got := hex.EncodeToString(sum); got != v.digest || len(sum) != v.algorithm.Size() {
		t.Errorf("%s of %s by %s: got %s, want %s", v.algorithm.Name(), v.label, how, got, v.digest)
	}
}

// checkHash also takes a Sum in mid-message, and uses the hash twice.
func (v vector) checkHash(t *testing.T, a *Algorithm) {
	h, err := a.New()
	if err != nil {
		t.Fatal(err)
	}
	if closer, ok := h.(io.Closer); ok {
		defer closer.Close()
	}
	h.Write([]byte("thrown away"))
	h.Reset()
	h.Write(v.message[:len(v.message)/3])
	h.Sum(nil)
	h.Write(v.message[len(v.message)/3:])
	v.check(t, "New", h.Sum(nil))
}

func TestVectors(t *testing.T) {
	covered := map[string]bool{}
	for _, v := range vectors(t) {
		covered[v.algorithm.Name()] = true
		v.checkHash(t, v.algorithm)
		v.check(t, "Batch", hashTogether(v.algorithm, func() int { return 1 << 20 }, v.message)[0])
	}
	for _, a := range All() {
		if !covered[a.Name()] {
			t.Errorf("%s has no vector", a.Name())
		}
	}
}

func TestSpellings(t *testing.T) {
	for spelling, want := range map[string]string{
		"SHA-256": "sha256", "sha2-256": "sha256", "SHA512/256": "sha512-256", "sha3_256": "sha3-256", "xxhash64": "xxh64",
		"CRC64NVME": "crc64nvme", "CRC-64/NVME": "crc64nvme", "crc64_nvme": "crc64nvme", "Adler-32": "adler32",
		"hmac(sha256)": "hmac-sha256", "HMAC-SHA1": "hmac-sha1", "BLAKE2b-512": "blake2b", "BLAKE2b-160": "blake2b-160",
	} {
		if a := Builtin(spelling); a == nil || a.Name() != want {
			t.Errorf("%s: got %v, want %s", spelling, a, want)
		}
	}
	for _, name := range []string{"", "sha257", "hmac-crc32", "hmac-", "blake2b-7", "sha256\x00", strings.Repeat("x", 100)} {
		if _, err := Lookup(name); !errors.Is(err, ErrUnknown) {
			t.Errorf("%q: got %v, want ErrUnknown", name, err)
		}
	}
}

func TestKeysAreNeverImplied(t *testing.T) {
	if _, err := Builtin("hmac-sha256").New(); err == nil {
		t.Error("HMAC ran without a key")
	}
	if _, err := Builtin("sha256").WithKey([]byte("k")); err == nil {
		t.Error("sha256 took a key")
	}
}
