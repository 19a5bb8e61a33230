// Package listname reads what a list's own name says: its algorithm, the file that it
// is about, and whether it is a list at all.
package listname

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/kdigest/kdigest/digest"
)

// Hints are what a list's own name says.
type Hints struct {
	Base      string // in lower case, without .asc, .sig or .txt
	Algorithm *digest.Algorithm
	family    string // "blake2b" or "sha3", if the digest's length picks the member
	Foreign   string // instead of Algorithm, one that is not built in
	Firm      bool   // as in SHA256SUMS or a.iso.sha256, and not only somewhere in the name
	SFV       bool
	Bag       bool   // a BagIt manifest
	Sidecar   string // the file that a bare digest is for
	NoteOn    string // the file that a.iso.txt may be about
}

// sidecarExtensions say that a list is about one file, but not with which algorithm.
var sidecarExtensions = []string{
	".sum", ".sums", ".checksum", ".checksums", ".hash", ".hashes", ".digest", ".digests",
	".sha", ".sha2", ".xxh", ".crc", ".cksum", ".blake2", ".etag",
}

// Read takes a list's path.
func Read(listName string) (h Hints) {
	listName = strings.TrimSuffix(listName, ".gz")
	isText := strings.HasSuffix(listName, ".txt")
	for _, ext := range []string{".asc", ".sig", ".txt"} {
		if strings.EqualFold(path.Ext(listName), ext) {
			listName = listName[:len(listName)-len(ext)]
		}
	}
	h.Base = strings.ToLower(listName[strings.LastIndexByte(listName, '/')+1:])
	ext := path.Ext(h.Base)
	last := h.Base
	if ext != "" {
		last = ext[1:]
	}
	h.SFV = ext == ".sfv"
	if h.SFV {
		last = "crc32"
	}
	named := h.take(last)
	// "cksum" is also the tool that writes any algorithm's lines.
	h.Firm = h.Algorithm != nil && !h.SFV && !(ext == "" && len(h.Base) <= 2) && h.Algorithm.Name() != "cksum"
	if ext != "" && ext != h.Base {
		if named && !h.SFV || slices.Contains(sidecarExtensions, ext) {
			h.Sidecar = listName[:len(listName)-len(path.Ext(listName))]
		} else if isText {
			h.NoteOn = listName
		}
	}
	if algorithm, ok := strings.CutPrefix(strings.TrimPrefix(h.Base, "tag"), "manifest-"); ok && isText && h.take(algorithm) {
		h.Bag = true
		return h
	}
	words := strings.FieldsFunc(h.Base, func(c rune) bool { return strings.ContainsRune(".-_ ", c) })
	for i := len(words) - 1; i >= 0 && !named; i-- {
		split := i > 0 && Algorithm(words[i-1]+"-"+words[i]) != nil
		named = i+1 < len(words) && h.take(words[i]+"-"+words[i+1]) || // "sha3-256"
			len(words[i]) > 2 && !split && h.take(words[i]) // "b2" alone is a beta
		if h.Foreign != "" && !strings.HasPrefix(h.Foreign, "quickxor") { // a tiger in a name is an animal
			h.Foreign, named = "", false
		}
	}
	return h
}

// IsBagManifest is [Hints.Bag], at a cost that every file of a tree can bear.
func IsBagManifest(baseName string) bool {
	return strings.Contains(baseName, ".txt") && Read(baseName).Bag
}

// Sidecar returns the path of the file that a list is named after, or "".
func Sidecar(listPath string) string { return Read(listPath).Sidecar }

// IsList reports whether a file's base name says that it is a checksum list. It errs
// on the side of no: go.sum and md5.go are none.
func IsList(baseName string) bool {
	baseName = strings.TrimSuffix(baseName, ".gz")
	name := strings.TrimSuffix(strings.ToLower(baseName), ".asc")
	name, isText := strings.CutSuffix(name, ".txt")
	ext := strings.TrimPrefix(path.Ext(name), ".")
	if strings.HasPrefix(name, "._") { // which macOS leaves beside any file
		return false
	}
	if ext == "sfv" || ext == "mhl" || ext == "digests" || ext == "checksum" || ext == "checksums" || ext != "" && namesAlgorithm(ext) {
		return true
	}
	// A version may have dots, as in Fedora-40-1.14-x86_64-CHECKSUM.
	last := name[strings.LastIndexAny(name, ".-_ ")+1:]
	hyphenated := name[strings.LastIndexAny(name, "._ ")+1:]
	switch {
	case last == "checksums" || last == "shasums" || last == "shasums256" || last == "shasums512":
		return true
	case last == "checksum": // in lower case, as likely a program
		return isText || strings.HasSuffix(strings.TrimSuffix(baseName, ".asc"), "CHECKSUM")
	case last == ext && hyphenated == ext: // which has been tried
		return false
	case !namesAlgorithm(last) && (hyphenated == last || !namesAlgorithm(hyphenated)):
		return false
	}
	// Without an extension, md5 and sha256sum are programs.
	return isText || strings.HasSuffix(last, "sums") || baseName == strings.ToUpper(baseName)
}

func namesAlgorithm(word string) bool { return Algorithm(word) != nil || WithoutSums(word) == "sha3" }

// take notes the algorithm that a word names, and reports whether it names one.
func (h *Hints) take(word string) bool {
	switch a, bare := Algorithm(word), WithoutSums(word); {
	case a != nil:
		h.Algorithm = a
		if a.Name() == "blake2b" {
			h.family = "blake2b"
		}
	case bare == "sha3":
		h.Algorithm, h.family = digest.Builtin("sha3-256"), bare
	case ForeignSize(bare) > 0:
		h.Foreign = bare
	default:
		return false
	}
	return true
}

// OfSize returns the name of the hinted algorithm, if its digests can have that size.
func (h *Hints) OfSize(size int) string {
	switch {
	case h.Algorithm == nil:
	case h.Algorithm.Size() == size:
		return h.Algorithm.Name()
	case h.family == "blake2b" && size >= 16 && size <= 64, h.family == "sha3" && (size == 28 || size == 48 || size == 64):
		return h.family + "-" + strconv.Itoa(8*size)
	}
	return ""
}

// Algorithm returns the built-in algorithm of a word such as "sha256sums", or nil.
func Algorithm(word string) *digest.Algorithm {
	if word == "cksum" || word == "cksums" {
		return digest.Builtin("cksum")
	}
	return digest.Builtin(WithoutSums(word))
}

// WithoutSums takes "sum", "checksums" and the like off the end of a word.
func WithoutSums(word string) string {
	for _, suffix := range []string{"checksums", "checksum", "sums", "sum"} {
		word = strings.TrimSuffix(word, suffix)
	}
	return word
}

// ForeignSize returns the size of the digests of an algorithm that other tools have
// and that is not built in, or 0. Any other unknown tag is taken for damage.
func ForeignSize(tag string) int {
	if len(tag) < 3 || len(tag) > 24 {
		return 0
	}
	switch strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(tag), "-", ""), "_", "") {
	case "crc64":
		return 8
	case "ed2k", "md2", "snefru128":
		return 16
	case "aich", "btih", "has160", "hidrive", "mailru", "quickxor", "quickxorhash":
		return 20
	case "tiger", "tiger192", "tth":
		return 24
	case "sha512/224", "sha512224", "sha2512/224":
		return 28
	case "blake2sp", "dropbox", "dropboxhash", "edonr256", "gost", "gostcryptopro", "gost94", "gost94cryptopro", "gost12256", "skein256", "sm3", "snefru256", "streebog256":
		return 32
	case "edonr512", "gost12512", "skein512", "streebog512", "whirlpool":
		return 64
	}
	return 0
}
