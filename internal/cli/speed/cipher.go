package speed

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/xts"
)

// A Cipher is a mode of AES-256. It is here to be measured, under a key that is no secret.
type Cipher struct {
	Name    string // the kernel's
	keySize int
	inGo    func(key []byte) (encrypter, error)
}

// An encrypter encrypts one message of whole blocks.
type encrypter func(dst, src []byte, iv *[aes.BlockSize]byte) error

var ciphers = [...]Cipher{{"cbc(aes)", 32, newCBC}, {"ctr(aes)", 32, newCTR}, {"xts(aes)", 64, newXTS}}

// FindCipher returns nil if the name is not a cipher's.
func FindCipher(name string) *Cipher {
	for i := range ciphers {
		if strings.EqualFold(name, ciphers[i].Name) {
			return &ciphers[i]
		}
	}
	return nil
}

func newCBC(key []byte) (encrypter, error) {
	block, err := aes.NewCipher(key)
	return func(dst, src []byte, iv *[aes.BlockSize]byte) error {
		cipher.NewCBCEncrypter(block, iv[:]).CryptBlocks(dst, src)
		return nil
	}, err
}

func newCTR(key []byte) (encrypter, error) {
	block, err := aes.NewCipher(key)
	return func(dst, src []byte, iv *[aes.BlockSize]byte) error {
		cipher.NewCTR(block, iv[:]).XORKeyStream(dst, src)
		return nil
	}, err
}

// newXTS takes the IV for a sector's number, in its first eight bytes.
func newXTS(key []byte) (encrypter, error) {
	c, err := xts.NewCipher(aes.NewCipher, key)
	return func(dst, src []byte, iv *[aes.BlockSize]byte) error {
		c.Encrypt(dst, src, binary.LittleEndian.Uint64(iv[:]))
		return nil
	}, err
}

// longestMessage fits a socket's buffer, which must hold all that is sent before any
// is read back. A longer chunk is several messages, for Go as for the kernel.
const longestMessage = 64 << 10

// chunks returns a function that encrypts a chunk of any of Sizes.
func (encrypt encrypter) chunks() func(chunk []byte) ([]byte, error) {
	out, iv := make([]byte, slices.Max(Sizes)), new([aes.BlockSize]byte)
	return func(chunk []byte) ([]byte, error) {
		for at := 0; at < len(chunk); at += longestMessage {
			end := min(at+longestMessage, len(chunk))
			binary.LittleEndian.PutUint64(iv[:], uint64(end))
			if err := encrypt(out[at:end], chunk[at:end], iv); err != nil {
				return nil, err
			}
		}
		return out[:len(chunk)], nil
	}
}

func (encrypt encrypter) measure() (Rates, error) {
	each := encrypt.chunks()
	return measure(1, func(chunk []byte) error {
		_, err := each(chunk)
		return err
	})
}

var errDiffers = errors.New("the kernel and Go give different bytes")

// compare checks that two encrypters agree at each of Sizes.
func compare(a, b encrypter) error {
	first, second, data := a.chunks(), b.chunks(), counting(slices.Max(Sizes))
	for _, size := range Sizes {
		got, err := first(data[:size])
		if err != nil {
			return err
		}
		want, err := second(data[:size])
		if err != nil {
			return err
		}
		if !bytes.Equal(got, want) {
			return fmt.Errorf("%w for a chunk of %d", errDiffers, size)
		}
	}
	return nil
}

// Go measures Go's code.
func (c *Cipher) Go() (Rates, error) {
	encrypt, err := c.inGo(counting(c.keySize))
	if err != nil {
		return nil, err
	}
	return encrypt.measure()
}

// Kernel measures one of [Cipher.Drivers], if it gives the same bytes as Go.
func (c *Cipher) Kernel(d Driver) (Rates, error) {
	key := counting(c.keySize)
	inGo, err := c.inGo(key)
	if err != nil {
		return nil, err
	}
	s, err := openSocket(d.boundAs, key)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if err := compare(s.encrypt, inGo); err != nil {
		return nil, err
	}
	return encrypter(s.encrypt).measure()
}
