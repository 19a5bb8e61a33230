package digest_test

import (
	"fmt"
	"io"
	"log"
	"strings"

	"github.com/kdigest/kdigest/digest"
)

func ExampleAlgorithm_New() {
	algorithm, err := digest.Lookup("SHA-1")
	if err != nil {
		log.Fatal(err)
	}
	if kernel, err := algorithm.On(digest.Kernel); err == nil {
		algorithm = kernel // the digest is the same
	}
	h, err := algorithm.New()
	if err != nil {
		log.Fatal(err)
	}
	if _, err := io.Copy(h, strings.NewReader("abc")); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%x\n", h.Sum(nil))
	// Output: a9993e364706816aba3e25717850c26c9cd0d89d
}
