package disk

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A Kind is what the user says the storage is.
type Kind int

const (
	Detect Kind = iota // by what Linux says
	Rotating
	SolidState
)

// HardDisk names the hard disk under an open file, whose st_dev is given, or returns "" if
// there is none. All the partitions and volumes of one disk give the same name.
func (k Kind) HardDisk(fd int, dev uint64) string {
	if k == SolidState {
		return ""
	}
	if unix.Major(dev) == 0 {
		dev = cmp.Or(btrfsDevice(fd), dev)
	}
	if unix.Major(dev) == 0 && k == Detect {
		return ""
	}
	link := fmt.Sprintf("/sys/dev/block/%d:%d", unix.Major(dev), unix.Minor(dev))
	if k == Rotating {
		return cmp.Or(hardDisk(link), wholeDevice(link), link)
	}
	return hardDisk(link)
}

// wholeDevice follows a link to a block device's directory in sysfs, and from a partition
// goes on to its disk. It returns "" if there is none.
func wholeDevice(link string) string {
	dir, err := filepath.EvalSymlinks(link)
	if err != nil {
		return ""
	}
	if _, err := os.Stat(dir + "/partition"); err == nil {
		return filepath.Dir(dir)
	}
	return dir
}

// emulated holds words by which hypervisors name their disks and buses.
var emulated = []string{"virtio", "/vbd-", "vmbus", "qemu", "vmware", "vbox", "msft", "virtual disk", "google", "amazon", "xensrc"}

// hardDisk judges a block device by a link to its directory in sysfs.
func hardDisk(link string) string {
	dir := wholeDevice(link)
	read := func(name string) string {
		text, _ := os.ReadFile(dir + "/" + name)
		return strings.TrimSpace(string(text))
	}
	isEmulated := func(description string) bool {
		description = strings.ToLower(description)
		return slices.ContainsFunc(emulated, func(word string) bool { return strings.Contains(description, word) })
	}
	if dir == "" || isEmulated(dir) || read("queue/rotational") != "1" {
		return ""
	}
	// RAID, LVM and dm-crypt are as slow as what they stand on.
	if members, _ := os.ReadDir(dir + "/slaves"); len(members) > 0 {
		for _, member := range members {
			if name := hardDisk(dir + "/slaves/" + member.Name()); name != "" {
				return name
			}
		}
		return ""
	}
	// Loop and network devices have no model.
	model := read("device/model")
	if model == "" || isEmulated(read("device/vendor")+" "+model) {
		return ""
	}
	return dir
}

// btrfsDevice returns the device from which a btrfs file's mount came, or 0. Such
// a file's own st_dev names only its subvolume.
func btrfsDevice(fd int) uint64 {
	if magic(fd) != unix.BTRFS_SUPER_MAGIC {
		return 0
	}
	if mount := mountOf(fd); mount != nil {
		return sourceDevice(mount)
	}
	return 0
}
