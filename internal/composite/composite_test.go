package composite

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/queue"
)

func TestPartSizesOfLargeFiles(t *testing.T) {
	const full = digest.MaxParts * DefaultSize
	for _, c := range []struct{ size, partSize, parts int64 }{
		{full, 8 * mib, 10_000}, {full + 1, 16 * mib, 5001}, {2*full + 1, 32 * mib, 5001}, {5 << 40, 1024 * mib, 5120},
	} {
		got := widen(DefaultSize, c.size)
		if tried := likelySizes(c.size, int(c.parts)); got != c.partSize || count(c.size, got) != c.parts || !slices.Equal(tried, []int64{got}) && c.size != full {
			t.Errorf("%d bytes: parts of %d, and a check tries %d", c.size, got, tried)
		}
	}
	if tried := likelySizes(1<<40, 9987); !slices.Equal(tried, []int64{105 * mib}) {
		t.Errorf("for the one whole number of MiB that fits, a check tries %d", tried)
	}
}

func TestPartsOfTwoVersionsGiveNoETag(t *testing.T) {
	then := time.Unix(1e9, 0)
	for what, change := range map[string]func(path string) error{
		"touched": func(path string) error { return os.Chtimes(path, then, then.Add(time.Second)) },
		"replaced": func(path string) error {
			return errors.Join(os.WriteFile(path+"2", make([]byte, 30), 0o666), os.Chtimes(path+"2", then, then), os.Rename(path+"2", path))
		},
		"longer":  func(path string) error { return os.Truncate(path, 31) },
		"shorter": func(path string) error { return os.Truncate(path, 29) },
		"":        func(string) error { return nil },
	} {
		// A change before the first part is one of the size, or else none to the reader.
		for before := range 3 {
			path := t.TempDir() + "/f"
			if err := errors.Join(os.WriteFile(path, make([]byte, 30), 0o666), os.Chtimes(path, then, then)); err != nil {
				t.Fatal(err)
			}
			u := AsUploaded(queue.Job{Path: path, Algorithms: []*digest.Algorithm{digest.Builtin("md5")}}, 10)
			for n, job := range slices.Collect(u.Jobs()) {
				if n == before {
					if err := change(path); err != nil {
						t.Fatal(err)
					}
				}
				for r := range queue.Run(t.Context(), slices.Values([]queue.Job{job}), queue.Options{}) {
					u.Take(&r)
				}
			}
			sound := what == "" || before == 0 && (what == "touched" || what == "replaced")
			if etag, err := u.ETag(); sound && etag.Parts != 3 || !sound && !errors.Is(err, queue.ErrNewVersion) {
				t.Errorf("%s before part %d: got %v and %v", what, before, etag, err)
			}
		}
	}
}
