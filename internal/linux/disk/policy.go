// Package disk knows about the storage under a file: how far its file system can be
// trusted, whether it has a head that must seek, and what the page cache holds of it.
package disk

import (
	"github.com/kdigest/kdigest/internal/linux/eintr"
	"github.com/kdigest/kdigest/internal/linux/longpath"
	"golang.org/x/sys/unix"
)

// A Policy says how to read the files of one file system, or a block device. The
// zero value trusts nothing.
type Policy struct {
	// Ring is set where io_uring's reads are right. On Linux 7.3, an asynchronous read
	// of a direct_io file on FUSE claims bytes that it did not deliver.
	Ring bool
	// ExactSizes is set where a read that stops short just at the size has found the end.
	ExactSizes bool
	// UniqueInodes is set where two names with one inode number are one file.
	UniqueInodes bool
	// Mappable is set where mapping a cached file neither waits nor allocates.
	Mappable bool
	// LatencyBound is set where any call may be a round trip to a server or a daemon,
	// so that many should be in flight. Stacked file systems, which hide what they lie
	// on, may be so too. A [Pace] tells whether it matters just now.
	LatencyBound, Stacked bool
	// Direct is set where O_DIRECT gives the right bytes. On exFAT it returns whatever
	// lies on the medium past a file's valid length.
	Direct bool
	// DirectCopies is set where large files are best copied with O_DIRECT, and room set aside for
	// them. On btrfs that would keep them from being compressed.
	DirectCopies bool
	// ForgetsInodes is set where inode numbers and change times do not outlast a mount.
	ForgetsInodes bool
	// RenamesEmpty is set where a rename writes an entry of size 0, which is filled in only when the
	// file itself is next synced.
	RenamesEmpty bool
	// Leases is set for SMB. A file may stay open on the server until it is renamed, and get a new mtime
	// then. Only one that is open for writing can be synced, and a directory cannot. An open fails with
	// EINVAL while another of the file's hard links is open.
	Leases bool
	// InventsModes is set where every file's mode may come from the mount's options.
	InventsModes bool

	medium    route
	seekLocks bool // a seek for data is known to wait for a write
}

// A route is how a test has shown that reads get past every cache to the medium.
type route uint8

const (
	noRoute    route = iota
	byDirect         // O_DIRECT
	byPromise        // O_DIRECT, for the files of which statx says that it works
	byEviction       // dropping the file's pages first
	byExtent         // either or neither, by how btrfs stores the file
)

const (
	zfsMagic    = 0x2fc12fc1
	lustreMagic = 0x0bd00bd0
	gpfsMagic   = 0x47504653
	beegfsMagic = 0x19830326
	vboxMagic   = 0x786f4256
)

// DevicePolicy is for a block device, whose node's file system says nothing of it.
func DevicePolicy() Policy { return Policy{Ring: true, Direct: true, medium: byDirect} }

// PolicyOf judges the file system of an open file or directory, with one system call.
func PolicyOf(fd int) Policy {
	switch magic(fd) {
	case unix.EXT4_SUPER_MAGIC:
		return Policy{Ring: true, ExactSizes: true, UniqueInodes: true, Mappable: true, Direct: true, DirectCopies: true, medium: byPromise, seekLocks: true}
	case unix.XFS_SUPER_MAGIC:
		return Policy{Ring: true, ExactSizes: true, UniqueInodes: true, Mappable: true, Direct: true, DirectCopies: true, medium: byDirect}
	case unix.BTRFS_SUPER_MAGIC:
		return Policy{Ring: true, ExactSizes: true, UniqueInodes: true, Mappable: true, Direct: true, medium: byExtent, seekLocks: true}
	case unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC:
		return Policy{Ring: true, ExactSizes: true, UniqueInodes: true}
	case zfsMagic:
		return Policy{Ring: true, UniqueInodes: true}
	case unix.MSDOS_SUPER_MAGIC:
		return Policy{Ring: true, Direct: true, ForgetsInodes: true, RenamesEmpty: true, InventsModes: true, medium: byDirect}
	case unix.EXFAT_SUPER_MAGIC:
		return Policy{Ring: true, ForgetsInodes: true, InventsModes: true, medium: byEviction}
	case unix.NFS_SUPER_MAGIC:
		return Policy{LatencyBound: true, Direct: true}
	case unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return Policy{LatencyBound: true, Direct: true, InventsModes: true, Leases: true}
	case unix.FUSE_SUPER_MAGIC:
		return Policy{LatencyBound: true, Direct: true, InventsModes: true}
	case unix.V9FS_MAGIC, unix.CEPH_SUPER_MAGIC, unix.AFS_FS_MAGIC, unix.AFS_SUPER_MAGIC, lustreMagic, gpfsMagic, beegfsMagic, vboxMagic:
		return Policy{LatencyBound: true}
	case unix.OVERLAYFS_SUPER_MAGIC:
		return Policy{Stacked: true, Direct: true}
	case unix.ECRYPTFS_SUPER_MAGIC, 0:
		return Policy{Stacked: true}
	}
	return Policy{Ring: true}
}

// KeepsInodes reports whether the files at a path have the same inode numbers and
// change times after their file system is mounted again. FAT and exFAT store neither.
func KeepsInodes(path string) bool { return !PolicyAt(path).ForgetsInodes }

// PolicyAt is [PolicyOf] for a path. It is the zero value if that leads nowhere.
func PolicyAt(path string) Policy {
	fd, err := longpath.Open(path, unix.O_PATH)
	if err != nil {
		return Policy{}
	}
	defer unix.Close(fd)
	return PolicyOf(fd)
}

// magic returns 0 if the file system does not answer.
func magic(fd int) uint32 {
	var fs unix.Statfs_t
	if eintr.Retry(func() error { return unix.Fstatfs(fd, &fs) }) != nil {
		return 0
	}
	return uint32(fs.Type)
}
