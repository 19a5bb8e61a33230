package backup

import (
	"errors"
	"maps"
	"path"
	"slices"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
)

var (
	errAway   = errors.New("its disk seems to be away")
	errHidden = errors.New("it may have moved into a new directory that cannot be read")
)

func (u *updater) whyKept(name string) error {
	for ; name != ""; name = compare.Parent(name) {
		if _, away := slices.BinarySearch(u.totals.Away, name); away {
			return errAway
		}
	}
	return errHidden
}

// findHidingPlaces keeps the files that have gone for as long as a new directory cannot
// be read: it may be their own, renamed.
func (u *updater) findHidingPlaces() {
	closed, bases := compare.Places{}, map[string]bool{}
	for i := range u.strays.New.Unusual {
		switch {
		case i.Err == nil || u.known.accepted[i.Name] || u.request.Force:
		case i.Kind == manifest.Dir:
			closed[i.Name] = true
		case i.Size < 0: // its directory lists names, and tells no more
			bases[path.Base(i.Name)] = true
		}
	}
	if len(closed)+len(bases) == 0 {
		return
	}
	for _, i := range u.lost() {
		if i.IsFile() && (len(closed) > 0 || bases[path.Base(i.Name)]) && !u.away.Cover(i.Name) && !closed[i.Name] {
			u.away[i.Name], u.hiding = true, closed
		}
	}
}

// dangles reports whether an item is a link that a walk could not follow.
func (u *updater) dangles(i *compare.Item) bool { return u.Walk.Follow && i.Kind == manifest.Link }

// findAwayDisks finds the places where files have gone because their disk has. The
// snapshot stays as it is there.
func (u *updater) findAwayDisks() {
	u.away = compare.Places{}
	if u.request.Force {
		return
	}
	emptyPlaces := u.emptyPlaces()
	for _, i := range u.lost() {
		for name := i.Name; len(emptyPlaces) > 0 && i.Kind != manifest.Dir && name != ""; name = compare.Parent(name) {
			if emptyPlaces[name] && !u.known.accepted[name] {
				u.away[name] = true
			}
		}
	}
	u.totals.Away = slices.Sorted(maps.Keys(u.away))
}

// awayMounts returns the places that the next update is to take for mount points.
func (u *updater) awayMounts() compare.Places {
	mounts := compare.Places{}
	for _, name := range u.totals.Away {
		if !walk.IsLink(u.tree.path(name)) {
			mounts[name] = true
		}
	}
	return mounts
}

// emptyPlaces returns each mount point that is empty or is none any more, and each new
// link that leads nowhere.
func (u *updater) emptyPlaces() compare.Places {
	emptyPlaces := compare.Places{}
	for _, name := range u.known.history.Tree.Mounts {
		if populated, mounted := u.tree.mounts[name]; !populated && !(mounted && u.Walk.OneFileSystem) {
			emptyPlaces[name] = true
		}
	}
	for i := range u.strays.New.Unusual {
		if u.dangles(i) {
			emptyPlaces[i.Name] = true
		}
	}
	// Where the history does not tell: removing files sets a directory's ctime, so an empty
	// one that is older than something recorded is not the one that they were in.
	checked := ""
	for _, i := range u.lost() {
		if dir := compare.Parent(i.Name); dir != checked {
			if name, changed := u.tree.emptyAbove(dir); name != "" && changed.Before(u.newest) {
				emptyPlaces[name] = true
			}
			checked = dir
		}
	}
	return emptyPlaces
}
