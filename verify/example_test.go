package verify_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kdigest/kdigest/verify"
)

// Verify a list that was written on Windows, with backslashes in its names.
func ExampleRun() {
	lists, options := []string{"testdata/delivery/MD5SUMS"}, verify.Options{Dir: "testdata/delivery"}
	for f, err := range verify.Run(context.Background(), lists, options) {
		if err != nil {
			log.Fatal(err) // something would go unchecked
		}
		fmt.Println(f.Path, f.Status, f.Passes())
	}
	// Output:
	// testdata/delivery/photos/a.txt ok true
	// testdata/delivery/photos/b.txt failed false
}
