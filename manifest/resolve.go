package manifest

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/format/listname"
)

// byLength is the likeliest algorithm for each size of digest.
var byLength = [...]string{4: "crc32", 8: "xxh64", 16: "md5", 20: "sha1", 28: "sha224", 32: "sha256", 48: "sha384", 64: "sha512"}

// A resolver finds the algorithm of each digest in a list.
type resolver struct {
	Options
	hints listname.Hints
	tags  map[string]lookup
	words map[string]bool // whether each is a tag
	last  resolved
	ready map[string][]*digest.Algorithm // keyed and prepared, by name
	err   error                          // ends the list

	partSize int64 // of the ETags, by the latest comment
}

type lookup struct {
	algorithm *digest.Algorithm
	err       error
}

// resolved is the answer for one tag and size. The next line nearly always asks again.
type resolved struct {
	tag       string
	size      int
	algorithm []*digest.Algorithm
	guessed   bool
}

// maxCached bounds the memory that a list of made-up tags can take.
const maxCached = 256

// isTag reports whether a word names an algorithm that is built in. Formats use only
// this, so that a list is taken apart in the same way on every kernel.
func (r *resolver) isTag(word string) bool {
	if len(word) <= 2 || len(word) >= 24 {
		return false
	}
	is, ok := r.words[word]
	if !ok {
		if r.words == nil || len(r.words) > maxCached {
			r.words = map[string]bool{}
		}
		is = digest.Builtin(word) != nil
		r.words[strings.Clone(word)] = is
	}
	return is
}

// isKnown is isTag, but takes the algorithms of other tools too.
func (r *resolver) isKnown(word string) bool { return r.isTag(word) || listname.ForeignSize(word) > 0 }

// lacks reports whether a tag is of another tool's algorithm that the kernel does not
// have either.
func (r *resolver) lacks(tag string) bool {
	if tag == "" || tag == r.last.tag || listname.ForeignSize(tag) == 0 {
		return false
	}
	_, err := r.lookup(tag)
	return err != nil
}

// lookup is the only place that asks the kernel, for tags such as SM3 and CMAC(AES).
func (r *resolver) lookup(tag string) (*digest.Algorithm, error) {
	found, ok := r.tags[tag]
	if !ok {
		if len(tag) > 64 {
			return nil, errors.New("the tag is not an algorithm")
		}
		if found.algorithm, found.err = digest.Lookup(strings.ToLower(tag)); found.err != nil {
			found.err = fmt.Errorf("%q: %w: neither built in nor in this kernel", tag, digest.ErrUnknown)
		}
		if r.tags == nil || len(r.tags) > maxCached {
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
	return r.hints.OfSize(size) != "" || size > 0 && listname.ForeignSize(r.hints.Foreign) == size
}

// isDigest reports whether a word without a tag is a digest of a plausible size.
func (r *resolver) isDigest(word string) bool {
	size := len(word) / 2
	if !isHex(word) || len(word)%2 != 0 {
		if isETag(word) {
			return true
		}
		if len(word)%4 != 0 || len(word) < 8 {
			return false
		}
		// Without its padding or both cases of letter, base64 is any long word.
		sum, err := base64.StdEncoding.DecodeString(fromURLAlphabet(word))
		size = len(sum)
		padded := strings.HasSuffix(word, "=")
		mixed := countHex(word)*5 <= len(word)*4 && word != strings.ToLower(word) && word != strings.ToUpper(word)
		if err != nil || !(padded && r.expects(size) || size == 4 || size >= 16 && mixed && (padded || size == 48)) {
			return false
		}
	}
	return r.expects(size) || size < len(byLength) && byLength[size] != ""
}

// resolve returns a digest's bytes, and its algorithm in a slice of one.
func (r *resolver) resolve(f field) (algorithm []*digest.Algorithm, sum []byte, guessed bool, err error) {
	if f.tag == r.last.tag && len(f.digest) == 2*r.last.size && r.last.size > 0 {
		if sum, err := hex.DecodeString(f.digest); err == nil {
			return r.last.algorithm, sum, r.last.guessed, nil
		}
	}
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
	if err == nil && !littleEndian {
		r.last = resolved{f.tag, len(sum), algorithm, guessed}
	}
	return algorithm, sum, guessed, err
}

func (r *resolver) untagged(size int) (a *digest.Algorithm, guessed bool) {
	switch hinted := r.hints.OfSize(size); {
	case r.Algorithm != nil:
		return r.Algorithm, false
	case hinted != "":
		a, _ = r.lookup(hinted)
	case r.hints.Firm:
		a = r.hints.Algorithm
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
	sum, err := base64.RawStdEncoding.Strict().DecodeString(strings.TrimRight(fromURLAlphabet(text), "="))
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
	if tag, digits, _ := strings.Cut(f.digest, ":"); strings.Count(f.digest, ":") == 1 {
		f = field{tag: tag, digest: digits}
	} else if strings.Contains(f.digest, "=-") && !strings.Contains(f.digest, ":") {
		return Entry{}, errors.New("this looks like S3's composite checksum of parts; put its algorithm before it, as crc32c:CHECKSUM")
	} else if i := strings.LastIndexAny(f.digest, ":-"); i > 0 && r.isTag(f.digest[:i]) {
		f = field{tag: f.digest[:i], digest: f.digest[i+1:]}
	}
	if tag := strings.ToLower(strings.Trim(f.tag, `"`)); tag == "etag" || tag == "s3-etag" {
		f.tag, f.etag = "md5", true
	}
	f.digest = asETag(f.digest)
	if strings.HasSuffix(f.digest, "=") && hasComposites(f.tag) && options.Composites { // as S3 may show one
		f.digest += "-"
	}
	f, claim := r.unwrap(f)
	if claim.Composite() && !options.Composites {
		return Entry{}, errors.New(onlyForCheck(claim))
	}
	algorithm, sum, guessed, err := r.resolve(f)
	if err == nil && f.tag == "" && !r.isDigest(f.digest) {
		err = errors.New("the digest is neither hexadecimal nor base64")
	}
	return Entry{Algorithms: algorithm, Digests: [][]byte{sum}, Size: -1, Guessed: guessed, Claim: claim}, err
}
