package replace

import (
	"encoding/binary"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const posixACL = "system.posix_acl_access"

// A POSIX ACL is a version number and then entries of a tag, permissions and an ID,
// all little-endian: include/uapi/linux/posix_acl_xattr.h.
const (
	aclHeaderSize, aclEntrySize = 4, 8

	tagOwner, tagOwningGroup, tagNamedGroup, tagMask, tagOther = 0x01, 0x04, 0x08, 0x10, 0x20
)

// copyAccess opens up f, which only its owner can use so far, to those who could
// use the old file, with the permissions that adapt makes of theirs. A step that fails
// leaves it closed to more, never to fewer.
func copyAccess(f *os.File, oldName string, old fs.FileInfo, adapt func(fs.FileMode) fs.FileMode) {
	fd, owner := int(f.Fd()), old.Sys().(*syscall.Stat_t)
	defer f.Chown(int(owner.Uid), -1) // last, as it may give away the right to do the rest
	f.Chown(-1, int(owner.Gid))
	var now unix.Stat_t
	sameGroup := unix.Fstat(fd, &now) == nil && now.Gid == owner.Gid

	switch acl, err := attribute(oldName, posixACL); {
	case err == nil:
		if !sameGroup {
			narrowACL(acl)
		}
		adaptACL(acl, adapt)
		unix.Fsetxattr(fd, posixACL, acl, 0) // sets the mode too
	case isAbsent(err):
		// The directory's default ACL may have given f one.
		if _, err := attribute(f.Name(), posixACL); !isAbsent(err) && unix.Fremovexattr(fd, posixACL) != nil {
			return
		}
		mode := old.Mode().Perm()
		if !sameGroup {
			common := mode & (mode >> 3) & 0o7
			mode = mode&0o700 | common<<3 | common
		}
		f.Chmod(adapt(mode))
	}
	if sameGroup {
		for _, name := range [...]string{"system.nfs4_acl", "system.cifs_acl"} {
			if acl, err := attribute(oldName, name); err == nil {
				unix.Fsetxattr(fd, name, acl, 0)
			}
		}
	}
}

func adaptACL(acl []byte, adapt func(fs.FileMode) fs.FileMode) {
	for at := aclHeaderSize; at+aclEntrySize <= len(acl); at += aclEntrySize {
		shift := 3 // where a mode has the entry's class
		switch binary.LittleEndian.Uint16(acl[at:]) {
		case tagOwner:
			shift = 6
		case tagOther:
			shift = 0
		}
		acl[at+2] = byte(adapt(fs.FileMode(acl[at+2])<<shift) >> shift & 0o7)
	}
}

func unchanged(mode fs.FileMode) fs.FileMode { return mode }

// narrowACL is for a file that changes group, so that users move between its group
// and the others. Both get only what every group and the others had.
func narrowACL(acl []byte) {
	common := byte(0o7)
	var moved []int
	for at := aclHeaderSize; at+aclEntrySize <= len(acl); at += aclEntrySize {
		switch binary.LittleEndian.Uint16(acl[at:]) {
		case tagOwningGroup, tagOther:
			moved = append(moved, at)
			fallthrough
		case tagNamedGroup, tagMask:
			common &= acl[at+2]
		}
	}
	for _, at := range moved {
		acl[at+2] = common
	}
}

func attribute(path, name string) ([]byte, error) {
	value := make([]byte, 64<<10) // XATTR_SIZE_MAX
	n, err := unix.Getxattr(path, name, value)
	return value[:max(n, 0)], err
}

func isAbsent(err error) bool { return err == unix.ENODATA || err == unix.EOPNOTSUPP }
