package digest

import (
	"slices"
	"strings"
)

// onlyInLinux has the hashes that some version of Linux offers and that are not built in.
const onlyInLinux = "blake2s-128 blake2s-160 blake2s-224 crc64-rocksoft crct10dif digest_null ghash michael_mic nhpoly1305 poly1305 polyval " +
	"rmd128 rmd256 rmd320 sm3 streebog256 streebog512 tgr128 tgr160 tgr192 wp256 wp384 wp512"

// linuxMayHave reports whether another kernel or another module could make a name work:
// it is a hash of Linux's, a template such as cmac(aes), or a driver such as sha256-avx2.
func linuxMayHave(name string) bool {
	name, _ = cutHMAC(name)
	family, driver, _ := strings.Cut(name, "-")
	if f := findFunction(family); f != nil && f.kernel.name != "" || family == "sha3" || family == "cmac" {
		if strings.ContainsAny(driver, "abcdefghijklmnopqrstuvwxyz") {
			return true
		}
	}
	return strings.Contains(name, "(") || slices.ContainsFunc(strings.Fields(onlyInLinux), func(known string) bool {
		return name == known || strings.HasPrefix(name, known+"-")
	})
}
