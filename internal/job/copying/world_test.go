package copying

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/compare"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, name string, content []byte) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(name), 0o777))
	must(t, os.WriteFile(name, content, 0o666))
}

// quickDir is in memory if it can be, where a sync does not wait for other tests' files.
func quickDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "kdigest-test")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func noise(seed uint64, size int) []byte {
	content := make([]byte, size)
	rand.NewChaCha8([32]byte{byte(seed), byte(size)}).Read(content)
	return content
}

// plant makes a tree with each kind of entry that takes another way through a copy.
func plant(t *testing.T, dir string, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	put(t, dir+"/a", noise(seed, 1+random.IntN(9000)))
	put(t, dir+"/d/empty", nil)
	put(t, dir+"/d/large", noise(seed, chunkSize+random.IntN(chunkSize)))
	put(t, dir+"/d/e/sparse", noise(seed, 10))
	must(t, os.Truncate(dir+"/d/e/sparse", 2*smallFile))
	must(t, os.Link(dir+"/d/large", dir+"/hard"))
	must(t, os.Symlink("a", dir+"/link"))
}

// contents returns what each entry but a directory holds.
func contents(t *testing.T, dir string) map[string]string {
	all := map[string]string{}
	filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return nil
		}
		if target, err := os.Readlink(path); err == nil {
			all[path[len(dir)+1:]] = "-> " + target
			return nil
		}
		content, err := os.ReadFile(path)
		must(t, err)
		all[path[len(dir)+1:]] = string(content)
		return nil
	})
	return all
}

// A result is all that a run has said.
type result struct {
	statuses map[string]compare.Status
	faults   []string
	outcomes map[string]Outcome
}

func run(t *testing.T, request Copy) result {
	r := result{statuses: map[string]compare.Status{}, outcomes: map[string]Outcome{}}
	if request.Algorithm == nil {
		request.Algorithm = digest.Builtin("xxh128")
	}
	request.Warn = func(string, string) {}
	report, finished := request.Report, request.Finished
	request.Report = func(f Finding) {
		if report != nil {
			report(f)
			return
		}
		if _, twice := r.statuses[f.Name]; twice || new(compare.Tally).Fails(f.Status) {
			r.faults = append(r.faults, fmt.Sprint(f.Status, " ", f.Name, " ", f.Err))
		}
		r.statuses[f.Name] = f.Status
	}
	request.Finished = func(o Outcome) {
		if r.outcomes[o.Destination] = o; finished != nil {
			finished(o)
		}
	}
	job, err := request.Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer job.Close()
	if _, err = job.Run(nil); err != nil {
		r.faults = append(r.faults, err.Error())
	}
	return r
}
