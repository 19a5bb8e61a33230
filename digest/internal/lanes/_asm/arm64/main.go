// Command arm64 generates the arm64 block functions of package lanes, a file for each
// hash. Run it through `go generate` in that package.
//
// A hash is written once, as arithmetic on [words], which are general registers or NEON
// vectors. Each stretch without a branch is a [block], which gets its registers from
// allocate and its order from schedule. kernel.go puts the loops around those.
package main

import (
	"flag"
	"log"
	"path/filepath"
)

func main() {
	dir := flag.String("dir", ".", "the folder of package lanes")
	flag.Parse()
	write := func(name string, generate func(*file)) {
		var f file
		generate(&f)
		if err := f.save(filepath.Join(*dir, name+"_arm64")); err != nil {
			log.Fatal(err)
		}
	}
	write("md5", md5)
	write("sha1", sha1)
	write("sha256", sha256)
}
