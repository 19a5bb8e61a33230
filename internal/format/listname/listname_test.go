package listname

import (
	"strings"
	"testing"
)

func TestIsList(t *testing.T) {
	for want, names := range map[bool]string{
		true: `SHA256SUMS SHA256SUMS.asc SHA3-256SUMS B2SUMS MD5 MD5.txt md5sum.txt run1_md5.txt CHECKSUMS checksums.txt md5sums
			Linux-40-1.14-x86_64-CHECKSUM a.md5 a.iso.sha256sum a.iso.sha256.txt A.SFV a.sha3 a.xxh32 a.tar.DIGESTS a.tar.DIGESTS.asc SHASUMS256.txt`,
		false: `md5.go go.sum a.sum SHA256SUMS.sig a.iso.asc md5sum sha256 checksum checksum.c README notes.txt md5-notes.txt b2 a.tiger`,
	} {
		for name := range strings.FieldsSeq(names) {
			if IsList(name) != want {
				t.Errorf("IsList(%q) is not %v", name, want)
			}
		}
	}
}

func TestSidecar(t *testing.T) {
	for list, want := range map[string]string{
		"d/x.tar.gz.sha256": "d/x.tar.gz", "x.MD5.txt": "x", "x.sha3.asc": "x", "x.checksums": "x",
		"SHA256SUMS": "", "d/.md5": "", "x.sfv": "", "x.iso.txt": "",
	} {
		if got := Sidecar(list); got != want {
			t.Errorf("Sidecar(%q) = %q, want %q", list, got, want)
		}
	}
}
