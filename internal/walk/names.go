package walk

import (
	"path/filepath"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/kdigest/kdigest/internal/linux/longpath"
	"golang.org/x/sys/unix"
)

// Relative removes any leading "./" from a name.
func Relative(name string) string {
	for strings.HasPrefix(name, "./") {
		name = strings.TrimLeft(name[2:], "/")
	}
	return name
}

// Canonical returns the name of a path that is the same from any directory.
func Canonical(path string) string {
	if whole, err := filepath.Abs("."); err == nil && !filepath.IsAbs(path) {
		path = whole + "/" + path // not cleaned yet: .. may follow a link
	}
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return filepath.Clean(path)
}

// Inside returns the name that a path has below a directory, if it lies there. The
// path itself may be a link, or absent.
func Inside(dir, path string) (name string, inside bool) {
	wholeDir, _ := filepath.Abs(dir)
	wholePath, _ := filepath.Abs(path)
	if name, err := filepath.Rel(wholeDir, wholePath); err == nil && filepath.IsLocal(name) {
		return name, true
	}
	dir = Canonical(dir)
	if Canonical(path) == dir {
		return ".", true
	}
	parent, base := filepath.Split(strings.TrimRight(path, "/"))
	name, err := filepath.Rel(dir, filepath.Join(Canonical(parent), base))
	return name, err == nil && filepath.IsLocal(name)
}

// Exists reports whether a path may name something: it is false only if it does not.
func Exists(path string) bool { return Has(Mounted{}, path) }

// IsDir reports whether a path leads to a directory.
func IsDir(path string) bool { return Is(Mounted{}, path, Dir) }

// TargetKind returns the kind of what a path leads to, or Link if that is nothing.
func TargetKind(path string) Kind {
	var st unix.Stat_t
	if longpath.Stat(path, true, &st) != nil {
		return Link
	}
	return KindOf(st.Mode)
}

// IsLink reports whether a path is that of a symbolic link.
func IsLink(path string) bool { return Is(Mounted{}, path, Link) }

// A Shard is the Kth of N shares of all paths. The zero Shard is everything.
type Shard struct{ K, N uint64 }

// Has reports whether a relative path is in the share. Hosts that run different
// releases must agree, so this can never change.
func (s Shard) Has(name string) bool {
	return s.N <= 1 || xxhash.Sum64String(Relative(name))%s.N == s.K-1
}
