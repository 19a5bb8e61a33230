package attrs

import (
	"strconv"
	"time"

	"github.com/kdigest/kdigest/meta"
	"golang.org/x/sys/unix"
)

// A Target is an open entry that is to be given metadata.
type Target struct {
	Fd         int
	PathOnly   bool // it was opened with O_PATH, as a link or a special file must be
	IsDir      bool
	MayHaveACL bool // from its directory's default; one that the data lacks is removed
}

// Lost is what a file system, or the user's rights, did not allow to be set.
type Lost struct {
	Fields meta.Fields
	Times  bool
}

// Add takes in what another entry has lost.
func (l *Lost) Add(other Lost) { l.Fields, l.Times = l.Fields|other.Fields, l.Times || other.Times }

// A writing is one call of [Target.Write].
type writing struct {
	Target
	lost Lost
	err  error
}

// Write sets what cp -a would of the known fields, which is not the flags, and then the times
// that are not zero. The data may be nil. A refusal is no error, and is in what is lost.
func (t Target) Write(d *meta.Data, accessed, modified time.Time) (Lost, error) {
	w := writing{Target: t}
	if d != nil {
		w.setOwner(d) // first, as it clears capabilities and the set-ID bits
		for _, x := range d.Xattrs {
			w.note(x.Field(), w.setXattr(x.Name, x.Value))
		}
		if d.Known&meta.ACL != 0 {
			w.setACL(meta.AccessXattr, d.Access)
			if t.IsDir {
				w.setACL(meta.DefaultXattr, d.Default)
			}
		}
		w.setMode(d)
	}
	if !accessed.IsZero() || !modified.IsZero() {
		w.setTimes(accessed, modified)
	}
	return w.lost, w.err
}

func isRefusal(err error) bool {
	switch err {
	case unix.EPERM, unix.EACCES, unix.EOPNOTSUPP, unix.ENOSYS, unix.EINVAL, unix.E2BIG, unix.ERANGE, unix.EOVERFLOW:
		return true
	}
	return false
}

func (w *writing) note(field meta.Fields, err error) {
	if isRefusal(err) {
		w.lost.Fields |= field
	} else if w.err == nil {
		w.err = err
	}
}

// path leads to the entry itself, even if that is a link.
func (t Target) path() string { return "/proc/self/fd/" + strconv.Itoa(t.Fd) }

func (w *writing) setOwner(d *meta.Data) {
	chown := func(owner, group int) error { return unix.Fchownat(w.Fd, "", owner, group, unix.AT_EMPTY_PATH) }
	const both = meta.Owner | meta.Group
	if d.Known&both == both && chown(int(d.Owner), int(d.Group)) == nil {
		return
	}
	if d.Known&meta.Owner != 0 {
		w.note(meta.Owner, chown(int(d.Owner), -1))
	}
	if d.Known&meta.Group != 0 {
		w.note(meta.Group, chown(-1, int(d.Group)))
	}
}

func (w *writing) setXattr(name, value string) (err error) {
	if w.PathOnly {
		err = unix.Setxattr(w.path(), name, []byte(value), 0)
	} else {
		err = unix.Fsetxattr(w.Fd, name, []byte(value), 0)
	}
	if err == unix.ENOSPC { // ext4's word for more than fits in one block
		return unix.E2BIG
	}
	return err
}

func (w *writing) setACL(name, acl string) {
	switch {
	case acl != "":
		w.note(meta.ACL, w.setXattr(name, meta.EncodeACL(acl)))
	case w.MayHaveACL && w.PathOnly:
		unix.Removexattr(w.path(), name)
	case w.MayHaveACL:
		unix.Fremovexattr(w.Fd, name)
	}
}

func (w *writing) setMode(d *meta.Data) {
	if d.Known&meta.Mode == 0 {
		return
	}
	mode := d.Mode
	if w.lost.Fields&(meta.Owner|meta.Group) != 0 && !w.IsDir { // it would run as someone else
		mode &^= unix.S_ISUID | unix.S_ISGID
	}
	if w.lost.Fields&meta.ACL != 0 && d.Access != "" { // the group's bits were the ACL's mask
		mode &^= unix.S_IRWXG
	}
	w.lost.Fields |= when(mode != d.Mode, meta.Mode)
	if w.PathOnly {
		w.note(meta.Mode, unix.Chmod(w.path(), mode))
	} else {
		w.note(meta.Mode, unix.Fchmod(w.Fd, mode))
	}
}

func (w *writing) setTimes(accessed, modified time.Time) {
	var times [2]unix.Timespec
	for n, t := range [...]time.Time{accessed, modified} {
		var err error
		if times[n], err = unix.TimeToTimespec(t); t.IsZero() || err != nil {
			times[n], w.lost.Times = unix.Timespec{Nsec: unix.UTIME_OMIT}, w.lost.Times || !t.IsZero()
		}
	}
	err := unix.UtimesNanoAt(w.Fd, "", times[:], unix.AT_EMPTY_PATH)
	if err == unix.EINVAL || err == unix.ENOENT { // before Linux 5.8
		err = unix.UtimesNanoAt(unix.AT_FDCWD, w.path(), times[:], 0)
	}
	w.lost.Times = w.lost.Times || isRefusal(err)
	w.note(0, err)
}
