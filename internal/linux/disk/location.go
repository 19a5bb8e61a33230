package disk

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"
	"unsafe"

	"github.com/kdigest/kdigest/internal/linux/longpath"
	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// A Location is where a directory is stored, which is the same wherever that is mounted.
type Location struct {
	// Volume tells the file system from others, also from those that take turns with it
	// at one device or mount point. A clone of a whole disk has the original's.
	Volume string
	// Path leads from the file system's root.
	Path string
}

// Locate takes a directory by two names: any that can be opened, and the one that is absolute
// and has no symbolic links.
func Locate(name, dir string) (Location, error) {
	fd, err := longpath.Open(name, unix.O_RDONLY|unix.O_DIRECTORY)
	if err == unix.EACCES { // its files may still be opened by name
		fd, err = longpath.Open(name, unix.O_PATH|unix.O_DIRECTORY)
	}
	if err != nil {
		return Location{}, &os.PathError{Op: "open", Path: name, Err: err}
	}
	defer unix.Close(fd)
	mount := mountOf(fd)
	if mount == nil { // as in a chroot
		mount = &mountinfo.Info{Root: "/", Mountpoint: "/"}
	}
	inner := path.Join(mount.Root, strings.TrimPrefix(dir, mount.Mountpoint))
	switch magic(fd) {
	case unix.NFS_SUPER_MAGIC:
		server, export, _ := strings.Cut(mount.Source, ":/")
		// The source already has the folder that a bind mount shows.
		return Location{server + " " + nfsID(mount), path.Join("/", export, strings.TrimPrefix(dir, mount.Mountpoint))}, nil
	case unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		server, share, _ := strings.Cut(strings.TrimPrefix(mount.Source, "//"), "/")
		var fs unix.Statfs_t
		unix.Fstatfs(fd, &fs) // for the volume's serial number, if the server gives one
		return Location{fmt.Sprintf("%s %08x", strings.ToLower(server), uint32(fs.Fsid.Val[0])), path.Join("/", share, inner)}, nil
	}
	if id := volumeID(fd, sourceDevice(mount)); id != "" {
		return Location{id, inner}, nil
	}
	return Location{mount.FSType + " " + mount.Source, inner}, nil
}

// IsMountPoint takes a name that is absolute and has no symbolic links.
func IsMountPoint(dir string) bool {
	mounted, _ := mountinfo.Mounted(dir)
	return mounted
}

// mountOf returns the mount that a file was opened on, or nil.
func mountOf(fd int) *mountinfo.Info {
	info, _ := os.ReadFile("/proc/self/fdinfo/" + strconv.Itoa(fd))
	_, rest, _ := bytes.Cut(info, []byte("mnt_id:"))
	var id int
	if _, err := fmt.Sscan(string(rest), &id); err != nil {
		return nil
	}
	mounts, _ := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) { return m.ID != id, m.ID == id })
	if len(mounts) == 0 {
		return nil
	}
	return mounts[0]
}

// sourceDevice returns the block device that a mount came from, or 0.
func sourceDevice(mount *mountinfo.Info) uint64 {
	var st unix.Stat_t
	if mount.Major != 0 {
		return unix.Mkdev(uint32(mount.Major), uint32(mount.Minor))
	}
	if !strings.HasPrefix(mount.Source, "/dev/") || unix.Stat(mount.Source, &st) != nil {
		return 0
	}
	return uint64(st.Rdev)
}

// nfsID returns the server's own number for the file system, which changes with the disk
// behind an export.
func nfsID(mount *mountinfo.Info) string {
	volumes, _ := os.ReadFile("/proc/fs/nfsfs/volumes")
	for line := range strings.Lines(string(volumes)) { // NV SERVER PORT DEV FSID FSC
		if fields := strings.Fields(line); len(fields) > 4 && fields[3] == fmt.Sprint(mount.Major, ":", mount.Minor) {
			return fields[4]
		}
	}
	return ""
}

// From linux/btrfs.h, linux/msdos_fs.h and XFS's xfs_fs.h.
const (
	btrfsIocFSInfo      = 0x8400941f
	fatIocGetVolumeID   = 0x80047213
	xfsIocFSGeometryV4  = 0x8070587c
	btrfsUUIDAt         = 16
	xfsUUIDAt, uuidSize = 64, 16
)

// volumeID returns the number that a file system was given when it was made, or "". For
// most, statfs has only that of the device, which the next drive to be plugged in gets too.
func volumeID(fd int, device uint64) string {
	var answer [1024]byte
	ask := func(request uintptr) bool {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(&answer)))
		return errno == 0
	}
	var fs unix.Statfs_t
	switch kind := magic(fd); {
	case kind == unix.EXT4_SUPER_MAGIC, kind == unix.TMPFS_MAGIC, kind == zfsMagic:
		if unix.Fstatfs(fd, &fs) == nil && fs.Fsid != (unix.Fsid{}) {
			return fmt.Sprintf("%08x%08x", uint32(fs.Fsid.Val[0]), uint32(fs.Fsid.Val[1]))
		}
	case kind == unix.BTRFS_SUPER_MAGIC && ask(btrfsIocFSInfo):
		return fmt.Sprintf("%x", answer[btrfsUUIDAt:][:uuidSize])
	case kind == unix.XFS_SUPER_MAGIC && ask(xfsIocFSGeometryV4):
		return fmt.Sprintf("%x", answer[xfsUUIDAt:][:uuidSize])
	case kind == unix.MSDOS_SUPER_MAGIC && ask(fatIocGetVolumeID):
		return fmt.Sprintf("%08x", binary.NativeEndian.Uint32(answer[:]))
	}
	if device == 0 {
		return ""
	}
	if id := udevID(device); id != "" {
		return id
	}
	return bootSectorID(device)
}

// udevID is what any user can learn of any kind of file system.
func udevID(device uint64) string {
	const links = "/dev/disk/by-uuid/"
	entries, _ := os.ReadDir(links)
	for _, e := range entries {
		var st unix.Stat_t
		if unix.Stat(links+e.Name(), &st) == nil && uint64(st.Rdev) == device {
			return strings.ToLower(strings.ReplaceAll(e.Name(), "-", ""))
		}
	}
	return ""
}

// bootSectorID gives udev's answer for exFAT and NTFS, to root on a machine without udev.
func bootSectorID(device uint64) string {
	link, err := os.Readlink(fmt.Sprintf("/sys/dev/block/%d:%d", unix.Major(device), unix.Minor(device)))
	if err != nil {
		return ""
	}
	file, err := os.Open("/dev/" + path.Base(link))
	if err != nil {
		return ""
	}
	defer file.Close()
	var sector [512]byte
	file.ReadAt(sector[:], 0) // after a failure it is neither
	switch string(sector[3:11]) {
	case "EXFAT   ":
		return fmt.Sprintf("%08x", binary.LittleEndian.Uint32(sector[100:]))
	case "NTFS    ":
		return fmt.Sprintf("%016x", binary.LittleEndian.Uint64(sector[72:]))
	}
	return ""
}
