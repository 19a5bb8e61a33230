// Package attrs reads what files have besides their content, as far as each file system keeps it.
package attrs

import (
	"bytes"
	"fmt"
	"path"
	"strings"
	"sync"

	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/internal/linux/longpath"
	"github.com/kdigest/kdigest/meta"
	"golang.org/x/sys/unix"
)

// A Reader reads the metadata of one tree. Several goroutines may use it at once.
type Reader struct {
	// AsShown takes what a file system does not keep for what it shows: no attributes, and
	// the owners and modes of its mount options. That is the truth about a copy made there.
	// Otherwise such fields are unknown, as they are no truth about an original.
	AsShown bool

	unkept sync.Map // meta.Fields, by device
}

// A source is an entry: by its descriptor, which is quicker, or else by its path.
type source struct {
	fd     int // or -1
	path   string
	follow bool
}

func (s source) list(buf []byte) (int, error) {
	if s.fd >= 0 {
		return unix.Flistxattr(s.fd, buf)
	}
	return longpath.Listxattr(s.path, s.follow, buf)
}

func (s source) get(name string, buf []byte) (int, error) {
	if s.fd >= 0 {
		return unix.Fgetxattr(s.fd, name, buf)
	}
	return longpath.Getxattr(s.path, name, s.follow, buf)
}

// ReadOpen is Read for a file that is open. If that fails, d is left empty.
func (r *Reader) ReadOpen(d *meta.Data, fd int, path string) {
	var st unix.Statx_t
	if *d = (meta.Data{}); unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_BASIC_STATS, &st) == nil {
		if r.read(d, &st, source{fd: fd, path: path}); d.Err != nil {
			*d = meta.Data{}
		}
	}
}

// ReadPath is Read for an entry whose status has yet to be asked for.
func (r *Reader) ReadPath(d *meta.Data, path string, follow bool) {
	var st unix.Statx_t
	if d.Err = longpath.Statx(unix.AT_FDCWD, path, follow, &st); d.Err == nil {
		r.Read(d, &st, path, follow)
	}
}

// Read fills in all but HardLink, which takes the whole tree to tell, for the entry that has
// that status. A failure is in d.Err.
func (r *Reader) Read(d *meta.Data, st *unix.Statx_t, path string, follow bool) {
	r.read(d, st, source{-1, path, follow})
}

func (r *Reader) read(d *meta.Data, st *unix.Statx_t, from source) {
	kind := st.Mode & unix.S_IFMT
	if kind != unix.S_IFDIR {
		d.Inode, d.Names = meta.Inode{Major: st.Dev_major, Minor: st.Dev_minor, Number: st.Ino}, st.Nlink
	}
	d.Known = (meta.Mode | meta.Owner | meta.Group | meta.Flags | meta.ACL | meta.Xattrs | when(seesTrusted(), meta.Trusted)) &^ when(kind == unix.S_IFLNK, meta.Mode)
	if !r.AsShown {
		d.Known &^= r.unkeptAt(from.path, st) | when(st.Attributes_mask&(meta.Immutable|meta.AppendOnly|meta.NoDump) == 0, meta.Flags)
	}
	if d.Known&meta.Mode != 0 {
		d.Mode = uint32(st.Mode & 0o7777)
	}
	if d.Known&meta.Owner != 0 {
		d.Owner, d.Group = st.Uid, st.Gid
	}
	if d.Known&meta.Flags != 0 {
		d.Flags = uint32(st.Attributes & (meta.Immutable | meta.AppendOnly | meta.NoDump))
	}
	switch kind {
	case unix.S_IFIFO:
		d.Node = meta.FIFO
	case unix.S_IFSOCK:
		d.Node = meta.Socket
	case unix.S_IFCHR:
		d.Node = meta.CharDevice
	case unix.S_IFBLK:
		d.Node = meta.BlockDevice
	}
	if d.Node >= meta.CharDevice {
		d.Known, d.Major, d.Minor = d.Known|meta.Device, st.Rdev_major, st.Rdev_minor
	}
	if err := readXattrs(d, from); err != nil {
		d.Known &^= meta.ACL | meta.Xattrs | meta.Trusted
		d.Access, d.Default, d.Xattrs = "", "", nil
		if err != unix.EOPNOTSUPP {
			d.Err = fmt.Errorf("its extended attributes: %w", err)
		} else if r.AsShown {
			d.Known |= meta.ACL | meta.Xattrs | meta.Trusted
		}
	}
}

// maxXattr is the kernel's limit on a value, and on a list of names.
const maxXattr = 64 << 10

// fetch makes a call with a small buffer, as the kernel allocates one of the same size, and
// with the largest if that will not do.
func fetch(small []byte, call func([]byte) (int, error)) ([]byte, error) {
	n, err := call(small)
	if err == unix.ERANGE {
		small = make([]byte, maxXattr)
		n, err = call(small)
	}
	return small[:max(n, 0)], err
}

func readXattrs(d *meta.Data, from source) error {
	if size, err := from.list(nil); size == 0 || err != nil {
		return err
	}
	buf := make([]byte, 1024)
	names, err := fetch(buf[:512], from.list)
	if err != nil {
		return err
	}
	for name := range bytes.SplitSeq(names, []byte{0}) {
		x := meta.Xattr{Name: string(name)}
		// XFS shows root each ACL a second time, in its own encoding.
		if x.Name == "" || x.Field() == meta.Trusted && (!seesTrusted() || strings.HasPrefix(x.Name, "trusted.SGI_ACL_")) {
			continue
		}
		value, err := fetch(buf[512:], func(b []byte) (int, error) { return from.get(x.Name, b) })
		switch {
		case err == unix.ENODATA: // removed meanwhile
			continue
		case err == unix.EOPNOTSUPP: // which, of one that is listed, is not to say that there are none
			return fmt.Errorf("%q: %w", x.Name, err)
		case err == nil:
			err = d.SetXattr(x.Name, string(value))
		}
		if err != nil {
			return err
		}
	}
	d.Known |= when(d.Access+d.Default != "", meta.ACL)
	for _, x := range d.Xattrs {
		d.Known |= x.Field()
	}
	return nil
}

// unkeptAt returns the fields that an entry's file system has no place for. An empty list
// of attributes does not tell, but asking for one does.
func (r *Reader) unkeptAt(name string, st *unix.Statx_t) meta.Fields {
	device := unix.Mkdev(st.Dev_major, st.Dev_minor)
	if answer, asked := r.unkept.Load(device); asked {
		return answer.(meta.Fields)
	}
	if kind := st.Mode & unix.S_IFMT; kind != unix.S_IFDIR && kind != unix.S_IFREG {
		name = path.Dir(name)
	}
	lacks := func(attribute string) bool {
		_, err := longpath.Getxattr(name, attribute, true, nil)
		return err == unix.EOPNOTSUPP
	}
	// Those that make up inode numbers make up owners and modes too.
	unkept := when(!disk.KeepsInodes(name), meta.Mode|meta.Owner|meta.Group) | when(lacks(meta.AccessXattr), meta.ACL) | when(lacks("user.kdigest"), meta.Xattrs|meta.Trusted)
	answer, _ := r.unkept.LoadOrStore(device, unkept)
	return answer.(meta.Fields)
}

var trusted struct {
	sync.Once
	seen bool
}

// seesTrusted reports whether the kernel lists trusted.* attributes for this process, which
// takes CAP_SYS_ADMIN in the first user namespace. For any other it leaves them out in silence.
func seesTrusted() bool {
	trusted.Do(func() {
		const firstUserNamespace = 0xEFFFFFFD // PROC_USER_INIT_INO
		var sets [2]unix.CapUserData
		var st unix.Stat_t
		trusted.seen = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) == nil &&
			sets[0].Effective&(1<<unix.CAP_SYS_ADMIN) != 0 && unix.Stat("/proc/self/ns/user", &st) == nil && st.Ino == firstUserNamespace
	})
	return trusted.seen
}

// Links finds the hard links among the entries of a walk. The zero Links has seen none.
type Links struct{ open map[meta.Inode]firstName }

type firstName struct {
	name   string
	unseen uint32 // of the file's other names
}

// See takes the next entry, and sets its HardLink. Links from outside the tree do not count,
// so each of the copies that `rsync --link-dest` makes is like the original.
func (l *Links) See(d *meta.Data, name string) {
	if d.Known == 0 && d.Err != nil && d.Names == 0 { // it had no status
		return
	}
	if d.Known |= meta.HardLink; d.Names < 2 {
		return
	}
	id := d.Inode
	first, seen := l.open[id]
	switch d.HardLink = first.name; {
	case l.open == nil:
		l.open = map[meta.Inode]firstName{}
		fallthrough
	case !seen:
		l.open[id] = firstName{strings.Clone(name), d.Names - 1}
	case first.unseen == 1:
		delete(l.open, id)
	default:
		l.open[id] = firstName{first.name, first.unseen - 1}
	}
}

func when(condition bool, f meta.Fields) meta.Fields {
	if condition {
		return f
	}
	return 0
}
