package cli

import (
	"strings"
	"sync/atomic"

	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/walk"
)

// skippedLinks counts the symbolic links that -r has left out and -L would have followed.
type skippedLinks struct{ files, directories atomic.Int64 }

func (s *skippedLinks) add(path string) {
	switch walk.TargetKind(path) {
	case walk.File:
		s.files.Add(1)
	case walk.Dir:
		s.directories.Add(1)
	}
}

func (in *invocation) saySkippedLinks() {
	var counts []string
	count := func(n int64, one, several string) {
		if n > 1 {
			one = several
		}
		if n > 0 {
			counts = append(counts, show.Count(n, "symbolic link")+" to "+one)
		}
	}
	count(in.skipped.files.Load(), "a file", "files")
	count(in.skipped.directories.Load(), "a directory", "directories")
	if counts != nil {
		in.Say("left out " + strings.Join(counts, " and ") + "; -L follows links")
	}
}
