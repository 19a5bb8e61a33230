package tree_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
	"github.com/kdigest/kdigest/tree"
)

// writeSnapshot writes the same bytes as `kdigest snapshot`. That command also waits for
// files that were written in the last moments, whose mtimes might not show a further write.
func writeSnapshot(w io.Writer, root string) error {
	sha256 := digest.Builtin("sha256")
	snapshot := manifest.NewSnapshotWriter(w, sha256)
	for entry, err := range tree.Hash(context.Background(), root, queue.Options{}, sha256) {
		if err != nil {
			return err
		}
		if err := snapshot.Write(entry); err != nil {
			return err
		}
	}
	return snapshot.Close()
}

// Write a snapshot. Note that a.txt comes before the directory a.
func Example() {
	root, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(root)
	if err := errors.Join(
		os.WriteFile(root+"/a.txt", []byte("abc"), 0o666),
		os.Chtimes(root+"/a.txt", time.Time{}, time.Unix(1700000000, 0)),
		os.Mkdir(root+"/a", 0o777),
		os.Symlink("../a.txt", root+"/a/latest"),
		writeSnapshot(os.Stdout, root),
	); err != nil {
		log.Print(err)
	}
	// Output:
	// # kdigest snapshot 1
	// # algorithm sha256
	// # file 3 1700000000.000000000
	// ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad  a.txt
	// # dir a
	// # link a/latest
	// # to ../a.txt
	// # kdigest end sha256:3e84217a9cd3e6d34c7cbb32457fd63cef502d2136300bbcac39a2546321b42f
}

// Hash every file in a tree.
func ExampleHash() {
	for e, err := range tree.Hash(context.Background(), "testdata/delivery", queue.Options{}, digest.Builtin("md5")) {
		if err != nil {
			log.Fatal(err)
		}
		if e.Kind == manifest.File {
			fmt.Printf("%x  %s\n", e.Digests[0], e.Name)
		}
	}
	// Output: 900150983cd24fb0d6963f7d28e17f72  photos/a.txt
}
