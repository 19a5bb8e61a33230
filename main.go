// No run needs the goroutine that follows a container's CPU limit, and each would pay to start it.
//
//go:debug updatemaxprocs=0

// Kdigest hashes, checks, snapshots and audits files, many at a time.
// Run `kdigest --help` to begin.
package main

import (
	"os"

	"github.com/kdigest/kdigest/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
