// Package digest names hash algorithms and computes them, on the CPU or in the
// kernel through AF_ALG. An algorithm gives the same digest on both.
//
// Start with [Lookup]. To hash files, give the result to package queue. To hash
// data in memory or from a reader, call [Algorithm.New].
//
// [Batch] and [Listener] are for programs that do their own I/O on many streams.
package digest

import (
	"bytes"
	"errors"
	"fmt"
	"hash"
	"strings"
)

// An Algorithm is a hash function, with its key and its choice of back end. It
// is immutable and safe for concurrent use.
type Algorithm struct {
	name, tag string
	size      int
	base      *function // what the CPU computes; nil if only the kernel can
	hmac      bool      // the algorithm is HMAC over base
	kernel    kernelForm
	keyed     bool
	key       []byte // nil until WithKey
	backend   Backend
	parts     *multipart // set by InParts
}

// ErrUnknown is, or is wrapped by, the error for a name that neither back end knows.
// That gives the kernel's reason only for a name that Linux may have.
var ErrUnknown = errors.New("unknown algorithm")

// All returns the unkeyed algorithms that need no kernel support.
func All() []*Algorithm {
	all := make([]*Algorithm, len(functions))
	for i := range functions {
		all[i] = functions[i].algorithm()
	}
	return all
}

// Builtin is [Lookup] without asking the kernel. It returns nil for other names.
func Builtin(name string) *Algorithm {
	inner, isHMAC := cutHMAC(name)
	f := findFunction(inner)
	if f == nil || isHMAC && f.checksum {
		return nil
	}
	a := f.algorithm()
	if isHMAC {
		a.name, a.tag, a.hmac, a.keyed = "hmac-"+a.name, "HMAC-"+a.tag, true, true
		if a.kernel.name != "" {
			a.kernel.name = "hmac(" + a.kernel.name + ")"
		}
	}
	return a
}

// Lookup finds an algorithm by any usual spelling, such as "sha256", "SHA-256",
// "hmac-sha256" or "hmac(sha256)". Other names go to the kernel as they are.
func Lookup(name string) (*Algorithm, error) {
	if a := Builtin(name); a != nil {
		return a, nil
	}
	a := &Algorithm{name: name, tag: strings.ToUpper(name), kernel: kernelForm{name: name}, backend: Kernel}
	if inner, isHMAC := cutHMAC(name); isHMAC {
		if findFunction(inner) != nil {
			return nil, fmt.Errorf("%w: %s is a checksum, and HMAC needs a cryptographic hash", ErrUnknown, inner)
		}
		a.kernel.name = "hmac(" + inner + ")"
	}
	// A driver, such as crc32c-generic, has the byte order of its algorithm.
	if family, _, ok := strings.Cut(name, "-"); ok {
		if f := findFunction(family); f != nil {
			a.kernel.output = f.kernel.output
		}
	}
	err := a.measure()
	if a.keyed = errors.Is(err, errNoKey); err != nil && !a.keyed {
		if !linuxMayHave(a.kernel.name) {
			return nil, ErrUnknown
		}
		return nil, fmt.Errorf("%w: not built in, and %w", ErrUnknown, err)
	}
	return a, nil
}

func cutHMAC(name string) (inner string, ok bool) {
	if len(name) > 5 && strings.EqualFold(name[:4], "hmac") {
		switch {
		case name[4] == '-' || name[4] == '_':
			return name[5:], true
		case name[4] == '(' && name[len(name)-1] == ')':
			return name[5 : len(name)-1], true
		}
	}
	return name, false
}

// Name returns the canonical name, such as "sha256".
func (a *Algorithm) Name() string { return a.name }

// Tag returns the name used in BSD-style lines, such as "SHA256".
func (a *Algorithm) Tag() string { return a.tag }

// Size returns the length of a digest in bytes. For a keyed algorithm that only
// the kernel has, it is 0 before [Algorithm.WithKey].
func (a *Algorithm) Size() int { return a.size }

// NeedsKey reports whether the algorithm takes a key and has not been given one.
func (a *Algorithm) NeedsKey() bool { return a.keyed && a.key == nil }

// WithKey returns a keyed algorithm with its key, which may be empty.
func (a *Algorithm) WithKey(key []byte) (*Algorithm, error) {
	if !a.keyed {
		return nil, fmt.Errorf("%s takes no key", a.name)
	}
	b := *a
	b.key = append([]byte{}, key...)
	if a.base == nil {
		return &b, b.measure()
	}
	// HMAC begins by hashing a long key. Doing so here avoids the kernel's limit.
	if h := a.base.newHash(); len(key) > h.BlockSize() {
		mustWrite(h, key)
		b.key = h.Sum(nil)
	}
	return &b, nil
}

// New returns a hash for data in memory. It is backed by the kernel if the
// algorithm's back end is [Kernel]: it then holds a socket until it is collected
// or, as an [io.Closer], closed, and if the kernel fails its Write returns the
// error and its Sum panics rather than return a wrong digest.
func (a *Algorithm) New() (hash.Hash, error) {
	switch {
	case a.NeedsKey():
		return nil, fmt.Errorf("%s: %w", a.name, errNoKey)
	case a.parts != nil:
		return nil, errOnlyStreams
	case a.backend == Kernel:
		return newKernelHash(a)
	}
	return a.newCPU(), nil
}

func (a *Algorithm) newCPU() hash.Hash {
	if a.hmac {
		return a.base.newHMAC(a.key)
	}
	return a.base.newHash()
}

// hmacPad returns the key as a block, with each byte XORed with pad.
func (a *Algorithm) hmacPad(pad byte, blockSize int) []byte {
	block := bytes.Repeat([]byte{pad}, blockSize)
	for i, b := range a.key {
		block[i] ^= b
	}
	return block
}
