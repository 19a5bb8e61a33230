package copying

import (
	"errors"
	"hash/maphash"
	"slices"

	"github.com/kdigest/kdigest/internal/job/proved"
	"golang.org/x/sys/unix"
)

// A folder is a directory at a destination, while its contents are being copied.
type folder struct {
	dir   *proved.Dir // nil if it could not be had; nothing is then done below it
	entry *entry      // or nil, for a root whose metadata is left alone
	name  string
	// before has the hashes of the names that it had, sorted. A name that is not among them and
	// yet is taken collides with another, by letter case or normal form.
	before []uint64
	seed   maphash.Seed
}

var (
	// errConflict stands for something else under an entry's name.
	errConflict = unix.EEXIST
	errIsSource = errors.New("it is a directory of the source")
)

// list also removes the drafts of runs that were killed.
func (f *folder) list() error {
	f.seed = maphash.MakeSeed()
	err := f.dir.SweepAndList(func(name string) { f.before = append(f.before, maphash.String(f.seed, name)) })
	slices.Sort(f.before)
	return err
}

func (f *folder) had(name string) bool {
	if len(f.before) == 0 {
		return false
	}
	_, had := slices.BinarySearch(f.before, maphash.String(f.seed, name))
	return had
}

// hasNow reports whether another process has made an entry of just that name meanwhile.
func (f *folder) hasNow(name string) (has bool) {
	f.dir.SweepAndList(func(other string) { has = has || other == name })
	return has
}

// enter makes or opens the directory of an entry in another.
func (d *destination) enter(parent *folder, f *folder, base string) (made bool, err error) {
	if !parent.had(base) {
		mode := uint32(0o700) // until it has its own
		if d.fat != "" {
			mode = 0o777
		}
		err := parent.dir.Mkdir(base, mode)
		if made = err == nil; !made && (err != unix.EEXIST || !parent.hasNow(base)) {
			return false, err
		}
	}
	dir, err := parent.dir.Open(base)
	if err == unix.ENOTDIR || err == unix.ELOOP {
		return false, errConflict
	} else if err != nil {
		return false, err
	}
	if f.dir = dir; !made {
		if err = d.reuse(f); err != nil {
			dir.Close()
			f.dir = nil
		}
	}
	return made, err
}

// reuse readies a directory that was there already.
func (d *destination) reuse(f *folder) error {
	var st unix.Stat_t
	if err := unix.Fstat(f.dir.Fd(), &st); err != nil {
		return err
	}
	if id := idOf(&st); id == f.entry.id || id == d.source.root.id {
		return errIsSource
	}
	if st.Mode&unix.S_IRWXU != unix.S_IRWXU { // as an earlier run may have left it, and this one will
		unix.Fchmod(f.dir.Fd(), st.Mode&0o7777|unix.S_IRWXU)
	}
	return f.list()
}
