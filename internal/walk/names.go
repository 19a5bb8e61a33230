package walk

import (
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/kdigest/kdigest/internal/longpath"
	"golang.org/x/sys/unix"
)

// Relative removes any leading "./" from a name.
func Relative(name string) string {
	for strings.HasPrefix(name, "./") {
		name = strings.TrimLeft(name[2:], "/")
	}
	return name
}

// FromWindows returns the relative path that a name means if it was written on
// Windows: an absolute path gives only its last part.
func FromWindows(name string) string {
	hasDrive := len(name) > 3 && name[1] == ':' && 'a' <= name[0]|0x20 && name[0]|0x20 <= 'z' && (name[2] == '\\' || name[2] == '/')
	if hasDrive || strings.HasPrefix(name, `\`) {
		return name[strings.LastIndexAny(name, `\/`)+1:]
	}
	return strings.ReplaceAll(name, `\`, "/")
}

// Exists reports whether a path may name something: it is false only if it does not.
func Exists(path string) bool {
	var st unix.Stat_t
	err := longpath.Stat(path, false, &st)
	return err != unix.ENOENT && err != unix.ENOTDIR && err != unix.ENAMETOOLONG
}

// IsDir reports whether a path leads to a directory.
func IsDir(path string) bool {
	var st unix.Stat_t
	return longpath.Stat(path, true, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR
}

// A Shard is the Kth of N shares of all paths. The zero Shard is everything.
type Shard struct{ K, N uint64 }

// Has reports whether a relative path is in the share. Hosts that run different
// releases must agree, so this can never change.
func (s Shard) Has(name string) bool {
	return s.N <= 1 || xxhash.Sum64String(Relative(name))%s.N == s.K-1
}
