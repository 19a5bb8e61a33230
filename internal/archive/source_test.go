package archive

import (
	"errors"
	"os"
	"testing"

	"github.com/kdigest/kdigest/internal/kerneltest"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/queue"
)

func TestCacheIsLeftAsFound(t *testing.T) {
	data := tarOf(t, file("small", noise(1, 50_000)), file("large", noise(2, 9<<20)), file("last", "1"))
	path, whole := save(t, data, false), disk.Whole(int64(len(data)))
	f, err := os.Open(path)
	check(t, err)
	defer f.Close()
	uncached := func() (bytes int64) {
		for _, r := range disk.Uncached(int(f.Fd()), whole) {
			bytes += r.End - r.Start
		}
		return bytes
	}
	if !disk.Purge(int(f.Fd()), whole) {
		kerneltest.Need(t, "TMPDIR on a disk", errors.New("its files stay in memory"))
	}
	for _, state := range []string{"cold", "warm"} {
		for _, mode := range []queue.Cache{queue.DropCache, queue.BypassCache} {
			before := uncached()
			_, err := read(t, path, Options{Queue: queue.Options{Cache: mode}})
			check(t, err)
			if after := uncached(); after != before {
				t.Errorf("%s, mode %d: %d bytes were uncached, and now %d are", state, mode, before, after)
			}
		}
		_, err = os.ReadFile(path)
		check(t, err)
	}
}
