package disk

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// SameDevice reports whether two file systems are one, or lie on partitions of one disk.
func SameDevice(a, b uint64) bool {
	return a == b || wholeDisk(a) != "" && wholeDisk(a) == wholeDisk(b)
}

// wholeDisk returns its directory in sysfs, or "".
func wholeDisk(device uint64) string {
	dir, _ := filepath.EvalSymlinks(fmt.Sprintf("/sys/dev/block/%d:%d", unix.Major(device), unix.Minor(device)))
	if _, err := os.Stat(dir + "/partition"); dir != "" && err == nil {
		return filepath.Dir(dir)
	}
	return dir
}
