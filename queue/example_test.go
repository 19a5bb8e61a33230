package queue_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// Hash a list of paths.
func ExampleRun() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	jobs := queue.Files([]string{"/dev/null", "/no/such/file"}, digest.Builtin("md5"))
	for result, err := range queue.Run(ctx, jobs, queue.Options{}) {
		switch {
		case err != nil:
			log.Fatal(err)
		case result.Err != nil:
			fmt.Println(result.Err)
		default:
			fmt.Printf("%x  %s\n", result.Digests[0], result.Path)
		}
	}
	// Output:
	// d41d8cd98f00b204e9800998ecf8427e  /dev/null
	// open /no/such/file: no such file or directory
}

// Hash a stream, such as os.Stdin, with two algorithms at once.
func ExampleRun_stream() {
	stream, writer, err := os.Pipe()
	if err != nil {
		log.Fatal(err)
	}
	defer stream.Close()
	writer.WriteString("abc")
	writer.Close()

	job := queue.Job{File: stream, Algorithms: []*digest.Algorithm{digest.Builtin("md5"), digest.Builtin("crc32")}}
	for result, err := range queue.Run(context.Background(), slices.Values([]queue.Job{job}), queue.Options{}) {
		if err != nil || result.Err != nil {
			log.Fatal(err, result.Err)
		}
		fmt.Printf("%x\n", result.Digests)
	}
	// Output: [900150983cd24fb0d6963f7d28e17f72 352441c2]
}

// Hash bytes that are in no file.
func ExampleRun_reader() {
	job := queue.Job{Path: "greeting", Reader: strings.NewReader("abc"), Algorithms: []*digest.Algorithm{digest.Builtin("md5")}}
	for result, err := range queue.Run(context.Background(), slices.Values([]queue.Job{job}), queue.Options{}) {
		if err != nil || result.Err != nil {
			log.Fatal(err, result.Err)
		}
		fmt.Printf("%x  %s\n", result.Digests[0], result.Path)
	}
	// Output: 900150983cd24fb0d6963f7d28e17f72  greeting
}

// Keep each job's expected digest with it. To verify a list as the command does, use package verify.
func ExampleRunTagged() {
	list := manifest.NewReader(strings.NewReader("MD5 (/dev/null) = d41d8cd98f00b204e9800998ecf8427e\n"), manifest.Options{})
	jobs := func(yield func(queue.Job, manifest.Entry) bool) {
		for entry := range list.Entries() {
			if !yield(queue.Job{Path: entry.Name, Algorithms: entry.Algorithms}, entry) {
				return
			}
		}
	}
	for result, err := range queue.RunTagged(context.Background(), jobs, queue.Options{}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(result.Path, result.Tag.Matches(result.Size, result.Digests))
	}
	if err := list.Err(); err != nil { // or a damaged list would pass
		log.Fatal(err)
	}
	// Output: /dev/null true
}
