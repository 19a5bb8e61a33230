package walk

import "strings"

// Replaced is the name of the folders in which a mend keeps what it has replaced. They are no
// part of a tree, at any depth, so a walk enters one only as its root.
const Replaced = ".kdigest-replaced"

// IsReplaced reports whether a name below a root is that of such a folder, or lies in one.
func IsReplaced(name string, isDir bool) bool {
	if !strings.Contains(name, Replaced) {
		return false
	}
	if isDir {
		name += "/"
	}
	return strings.Contains("/"+name, "/"+Replaced+"/")
}
