package walk

import (
	"fmt"
	"hash/crc32"
	"path"
	"strconv"
	"strings"
)

// A partial file is one that a copy or a mend is writing, or was when it was killed. It is no part
// of a tree, and no walk yields it.
//
// Its name is this prefix and three numbers of eight hexadecimal digits: its process's, its own,
// and a checksum of those, so that no name of a user's is one by chance. It does not hold the
// final name, which may be as long as a name can be.
const (
	partialPrefix = ".kdigest-partial-"
	partialLength = len(partialPrefix) + 3*8
)

// PartialName returns the name of one.
func PartialName(process, serial uint32) string {
	name := fmt.Appendf(nil, "%s%08x%08x", partialPrefix, process, serial)
	return string(fmt.Appendf(name, "%08x", crc32.ChecksumIEEE(name)))
}

// PartialOf returns the process's number, if a base name is a partial file's.
func PartialOf(name string) (process uint32, isPartial bool) {
	digits, ok := strings.CutPrefix(name, partialPrefix)
	if !ok || len(name) != partialLength {
		return 0, false
	}
	numbers, _ := strconv.ParseUint(digits[:16], 16, 64)
	process = uint32(numbers >> 32)
	return process, name == PartialName(process, uint32(numbers))
}

// IsPartial reports whether a name or a path is a partial file's.
func IsPartial(name string) bool {
	_, is := PartialOf(path.Base(name))
	return is
}

// IsLeftOut reports whether no walk would yield a name below its root. It is for the members of archives.
func IsLeftOut(name string, isDir bool) bool {
	return IsReplaced(name, isDir) || !isDir && IsPartial(name)
}

// isLeftOut is the same for a directory's entry.
func isLeftOut(name []byte, kind Kind) bool {
	if kind == Dir {
		return string(name) == Replaced
	}
	return len(name) == partialLength && name[0] == '.' && IsPartial(string(name))
}
