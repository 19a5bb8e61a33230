package copying

import (
	"fmt"
	"maps"
	"testing"

	"github.com/kdigest/kdigest/queue"
)

func TestCopyFromAHardDiskMissesNoBatch(t *testing.T) {
	dir := quickDir(t)
	request := twoCopies(dir)
	request.Queue.Disk, request.MHL = queue.HardDisk, false
	for i := range preloadEntries + 10 {
		put(t, fmt.Sprint(request.Source, "/", i), noise(uint64(i), i%3))
	}
	run(t, request)
	want := contents(t, request.Source)
	for _, dest := range request.Destinations {
		if got := contents(t, dest); !maps.Equal(got, want) {
			t.Errorf("%s has %d entries, of %d", dest, len(got), len(want))
		}
	}
}
