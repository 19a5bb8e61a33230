package proved

import "golang.org/x/sys/unix"

// HardLink makes a finished draft that is a further name of a file.
func (d *Dir) HardLink(name string, from *Dir, existing string) *Draft {
	return d.begin(name, synced, func(f *Draft) error {
		if !areComponents(existing) {
			return unix.EINVAL
		}
		return unix.Linkat(from.fd, existing, d.fd, f.temporary, 0)
	})
}

// Replace is [Name] for a draft whose name is taken. What has that name gets the same one in
// another directory, where it must be free. It reports whether that is where the old entry now is.
// The caller syncs both directories.
//
// The draft goes there first, and the two then change places. So the name is never without a
// file, and the old one never has a name that a sweep would remove. Where the file system has
// no exchange, the old one is moved, and the name is free until the next call.
func (f *Draft) Replace(keep *Dir) (kept bool) {
	if f.err != nil {
		return false
	}
	if f.state != proven {
		panic("proved: a draft that is not proved replaces a file")
	}
	d := f.dir
	if f.Fail(d.Move(f.temporary, keep, f.name)); f.err != nil {
		return false
	}
	err := d.do(StepRename, f.name, func() error { return unix.Renameat2(keep.fd, f.name, d.fd, f.name, unix.RENAME_EXCHANGE) })
	if err == nil {
		f.state = named
		f.Fail(keep.fillEntry(f.name))
		f.Fail(d.fillEntry(f.name))
		d.Close()
		return true
	}
	if f.Fail(keep.Move(f.name, d, f.temporary)); err != unix.EINVAL && err != unix.ENOSYS {
		f.Fail(err)
	}
	if f.err == nil {
		f.Fail(d.Move(f.name, keep, f.name))
	}
	if f.err != nil {
		return false
	}
	f.Fail(keep.Sync())
	Name(f)
	return f.err == nil || keep.Move(f.name, d, f.name) != nil
}
