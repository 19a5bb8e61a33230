package manifest

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/kdigest/kdigest/digest"
)

// byLength is the likeliest algorithm for each size of digest.
var byLength = [...]string{4: "crc32", 8: "xxh64", 16: "md5", 20: "sha1", 28: "sha224", 32: "sha256", 48: "sha384", 64: "sha512"}

// hints are what a list's own name says.
type hints struct {
	algorithm *digest.Algorithm
	firm      bool // as in SHA256SUMS or a.iso.sha256, and not only somewhere in the name
	sfv       bool
	sidecar   string
}

func hintsIn(listName string) (h hints) {
	for _, ext := range []string{".asc", ".sig", ".txt"} {
		if strings.EqualFold(path.Ext(listName), ext) {
			listName = listName[:len(listName)-len(ext)]
		}
	}
	base := strings.ToLower(listName[strings.LastIndexByte(listName, '/')+1:])
	ext := path.Ext(base)
	last := base
	if ext != "" {
		last = ext[1:]
	}
	h.sfv = ext == ".sfv"
	if h.algorithm = namedBy(last); h.sfv {
		h.algorithm = digest.Builtin("crc32")
	}
	h.firm = h.algorithm != nil && !h.sfv && !(ext == "" && len(base) <= 2)
	generic := slices.Contains([]string{".sum", ".checksum", ".hash", ".digest", ".sha", ".sha2"}, ext)
	if (h.firm || generic) && ext != "" && ext != base {
		h.sidecar = listName[:len(listName)-len(path.Ext(listName))]
	}
	words := strings.FieldsFunc(base, func(c rune) bool { return strings.ContainsRune(".-_ ", c) })
	for i := len(words) - 1; i >= 0 && h.algorithm == nil; i-- {
		if i+1 < len(words) { // "sha3-256"
			h.algorithm = namedBy(words[i] + "-" + words[i+1])
		}
		split := i > 0 && namedBy(words[i-1]+"-"+words[i]) != nil
		if h.algorithm == nil && len(words[i]) > 2 && !split { // "b2" alone is a beta
			h.algorithm = namedBy(words[i])
		}
	}
	return h
}

func namedBy(word string) *digest.Algorithm {
	for _, suffix := range []string{"checksums", "checksum", "sums", "sum"} {
		word = strings.TrimSuffix(word, suffix)
	}
	return digest.Builtin(word)
}

// A resolver finds the algorithm of each digest in a list.
type resolver struct {
	Options
	hints hints
	tags  map[string]lookup
	ready map[string][]*digest.Algorithm // keyed and prepared, by name
	err   error                          // ends the list
}

type lookup struct {
	algorithm *digest.Algorithm
	err       error
}

func (r *resolver) isTag(word string) bool {
	if found, ok := r.tags[word]; ok {
		return found.err == nil
	}
	return len(word) > 2 && len(word) < 24 && digest.Builtin(word) != nil
}

func (r *resolver) lookup(tag string) (*digest.Algorithm, error) {
	found, ok := r.tags[tag]
	if !ok {
		if len(tag) > 64 {
			return nil, errors.New("the tag is not an algorithm")
		}
		if found.algorithm, found.err = digest.Lookup(strings.ToLower(tag)); found.err != nil {
			found.err = fmt.Errorf("%q: %w", tag, found.err)
		}
		if r.tags == nil || len(r.tags) > 256 {
			r.tags = map[string]lookup{}
		}
		r.tags[strings.Clone(tag)] = found
	}
	return found.algorithm, found.err
}

// expects reports whether the caller or the list's name points to that size.
func (r *resolver) expects(size int) bool {
	if r.Algorithm != nil {
		return r.Algorithm.Size() == size
	}
	a := r.hints.algorithm
	return a != nil && (a.Size() == size || a.Name() == "blake2b" && size >= 16 && size <= 64)
}

// isDigest reports whether a word without a tag is a digest of a plausible size.
func (r *resolver) isDigest(word string) bool {
	size := len(word) / 2
	if !isHex(word) || len(word)%2 != 0 {
		// Without its padding or both cases of letter, base64 is any long word.
		sum, err := base64.StdEncoding.DecodeString(word)
		if size = len(sum); err != nil || size < 16 || countHex(word)*5 > len(word)*4 || word == strings.ToLower(word) || word == strings.ToUpper(word) ||
			size != 48 && !strings.HasSuffix(word, "=") {
			return false
		}
	}
	return r.expects(size) || size < len(byLength) && byLength[size] != ""
}

// resolve returns a digest's bytes, and its algorithm in a slice of one.
func (r *resolver) resolve(f field) (algorithm []*digest.Algorithm, sum []byte, guessed bool, err error) {
	tag, littleEndian := strings.CutSuffix(f.tag, "_LE") // xxhsum
	var a *digest.Algorithm
	if tag != "" {
		if a, err = r.lookup(tag); err != nil {
			return nil, nil, false, err
		}
		if r.Key != nil && !a.NeedsKey() {
			return nil, nil, false, fmt.Errorf("a key was given, but this digest is plain %s", a.Name())
		}
	}
	if sum, err = decode(f.digest, a); err != nil {
		return nil, nil, false, err
	}
	if littleEndian {
		slices.Reverse(sum)
	}
	if a == nil {
		if a, guessed = r.untagged(len(sum)); a == nil {
			return nil, nil, false, fmt.Errorf("a digest of %d digits fits no algorithm", 2*len(sum))
		}
	}
	if algorithm, err = r.prepare(a); err == nil && len(sum) != algorithm[0].Size() {
		err = fmt.Errorf("the digest has %d digits, and %s has %d", 2*len(sum), a.Name(), 2*algorithm[0].Size())
	}
	return algorithm, sum, guessed, err
}

func (r *resolver) untagged(size int) (a *digest.Algorithm, guessed bool) {
	switch hinted := r.hints.algorithm; {
	case r.Algorithm != nil:
		return r.Algorithm, false
	case r.expects(size) && hinted.Size() != size:
		a, _ = r.lookup("blake2b-" + strconv.Itoa(8*size))
	case r.expects(size) || r.hints.firm:
		a = hinted
	case size < len(byLength) && byLength[size] != "":
		a, _ = r.lookup(byLength[size])
		guessed = true
	}
	if a != nil && r.Key != nil && !a.NeedsKey() {
		a, _ = r.lookup("hmac-" + a.Name())
	}
	return a, guessed
}

func (r *resolver) prepare(a *digest.Algorithm) (ready []*digest.Algorithm, err error) {
	name := a.Name()
	if ready := r.ready[name]; ready != nil {
		return ready, nil
	}
	if a.NeedsKey() && r.Key == nil {
		err = fmt.Errorf("%s needs a key", name)
	} else if a.NeedsKey() {
		a, err = a.WithKey(r.Key)
	}
	if err == nil && r.Prepare != nil {
		a, err = r.Prepare(a)
	}
	if err != nil {
		r.err = err
		return nil, err
	}
	if r.ready == nil {
		r.ready = map[string][]*digest.Algorithm{}
	}
	r.ready[name] = []*digest.Algorithm{a}
	return r.ready[name], nil
}

// decode reads hexadecimal or base64. The algorithm, if known, settles which.
func decode(text string, a *digest.Algorithm) ([]byte, error) {
	if isHex(text) {
		if len(text)%2 != 0 {
			return nil, fmt.Errorf("the digest has an odd number of digits, %d", len(text))
		}
		return hex.DecodeString(text)
	}
	hexLength := a != nil && len(text) == 2*a.Size() && !strings.HasSuffix(text, "=")
	sum, err := base64.RawStdEncoding.Strict().DecodeString(strings.TrimRight(text, "="))
	if err != nil || hexLength || len(sum) == 0 {
		return nil, errors.New("the digest is neither hexadecimal nor base64")
	}
	return sum, nil
}

// ParseDigest reads a digest as people paste it: in hexadecimal or base64, with or
// without a prefix such as "sha256:". The entry has no name.
func ParseDigest(text string, options Options) (Entry, error) {
	r := resolver{Options: options}
	f := field{digest: strings.Join(strings.Fields(text), "")}
	if i := strings.LastIndexAny(f.digest, ":-"); i > 0 && r.isTag(f.digest[:i]) || strings.Count(f.digest, ":") == 1 {
		f = field{f.digest[:i], f.digest[i+1:]}
	}
	algorithm, sum, guessed, err := r.resolve(f)
	if err == nil && f.tag == "" && !r.isDigest(f.digest) {
		err = errors.New("the digest is neither hexadecimal nor base64")
	}
	return Entry{Algorithms: algorithm, Digests: [][]byte{sum}, Size: -1, Guessed: guessed}, err
}

var hexDigit = [256]uint8{
	'0': 1, '1': 1, '2': 1, '3': 1, '4': 1, '5': 1, '6': 1, '7': 1, '8': 1, '9': 1,
	'a': 1, 'b': 1, 'c': 1, 'd': 1, 'e': 1, 'f': 1, 'A': 1, 'B': 1, 'C': 1, 'D': 1, 'E': 1, 'F': 1,
}

func countHex(word string) (n int) {
	for i := range len(word) {
		n += int(hexDigit[word[i]])
	}
	return n
}

func isHex(word string) bool { return word != "" && countHex(word) == len(word) }

func isBase64(word string) bool {
	return word != "" && !strings.ContainsFunc(word, func(c rune) bool {
		return !('a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '+' || c == '/' || c == '=')
	})
}
