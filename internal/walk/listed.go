package walk

import (
	"io"
	"os"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/kdigest/kdigest/internal/linux/longpath"
	"golang.org/x/sys/unix"
)

// Names returns what a directory lists, in no order.
func Names(dir string) ([]string, error) { return someNames(dir, 0) }

// IsEmpty reports whether a directory can be read, and lists nothing.
func IsEmpty(dir string) bool {
	_, err := someNames(dir, 1)
	return err == io.EOF
}

func someNames(dir string, most int) ([]string, error) {
	fd, err := longpath.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), dir)
	defer file.Close()
	return file.Readdirnames(most)
}

// A Recount tells why a name from a walk leads nowhere: the file has just been
// removed, or its directory is damaged and lists what it cannot open. The zero value
// is ready, and safe for concurrent use.
type Recount struct {
	mu      sync.Mutex
	dir     string
	changed time.Time
	names   []string // sorted
}

// Removed reports whether the directory no longer lists the name.
func (r *Recount) Removed(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	dir, base := path.Split(name)
	var st unix.Stat_t
	if err := longpath.Stat(dir+".", true, &st); err != nil {
		return err == unix.ENOENT || err == unix.ENOTDIR
	}
	listed := func() bool {
		_, found := slices.BinarySearch(r.names, base)
		return found
	}
	if changed := time.Unix(st.Ctim.Unix()); r.names == nil || dir != r.dir || listed() && !changed.Equal(r.changed) {
		names, err := Names(dir + ".")
		if err != nil {
			return false
		}
		slices.Sort(names)
		r.dir, r.changed, r.names = dir, changed, names
	}
	return !listed()
}
