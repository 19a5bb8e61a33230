package afalg

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestRefusalsAreToldApart(t *testing.T) {
	for _, c := range []struct {
		of             Type
		err            error
		restrict, want string
	}{
		{Hash, unix.EAFNOSUPPORT, "", "has no AF_ALG; it needs CONFIG_CRYPTO_USER_API_HASH"},
		{Hash, unix.EAFNOSUPPORT, "2", "af_alg_restrict=2"},
		{Hash, unix.EPERM, "1", "seccomp"},
		{Hash, unix.ENOENT, "1", "af_alg_restrict=1"},
		{Hash, unix.ENOENT, "0", `knows no algorithm "x"`},
		{Cipher, unix.EAFNOSUPPORT, "", "algif_skcipher"},
		{Cipher, unix.ENOENT, "1", "af_alg_restrict=1"},
		{Cipher, unix.ENOENT, "0", `no cipher "x"`},
	} {
		if got := c.of.explain("x", c.err, c.restrict).Error(); !strings.Contains(got, c.want) {
			t.Errorf("%v with restrict=%q: got %q, want %q in it", c.err, c.restrict, got, c.want)
		}
	}
}

func TestDriversComeByPriority(t *testing.T) {
	entry := func(name, driver, priority, internal string) string {
		return "name         : " + name + "\ndriver       : " + driver + "\nmodule       : kernel\npriority     : " + priority + "\ninternal     : " + internal + "\n\n"
	}
	list := entry("sha1", "sha1-generic", "100", "no") + entry("sha1", "sha1-ni", "250", "no") +
		entry("sha1", "__sha1-helper", "900", "yes") + entry("md5", "md5-generic", "300", "no")
	for name, want := range map[string][]string{"sha1": {"sha1-ni", "sha1-generic"}, "sha1-generic": {"sha1-generic"}, "": nil} {
		if got := driversIn(list, name); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
}
