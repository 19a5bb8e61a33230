package backup

import (
	"errors"
	"io/fs"
	"path"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/internal/linux/longpath"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"golang.org/x/sys/unix"
)

var errDataAway = errors.New("it is a link to data that is not there")

// findContained says of each of the old side's files whether the new side has its
// content anywhere. Of either side it reads only files of a size that the other has.
func (a *auditor) findContained() {
	wanted, held := &a.strays.Old, &a.strays.New
	originals := a.gatherWanted(wanted)
	knownBad := a.knownBad()
	by := a.fallback.With(a.old.recorded()...).With(a.new.recorded()...)
	var index compare.Index
	for s := range a.hashBySize(a.new, a.itemsOf(a.new), sizesOf(a.old, wanted), by) {
		switch i := s.New; {
		case i.Err != nil:
			a.Warn(i.Name, "it cannot be read, so nothing counts as being in it: "+unwrapPath(i.Err).Error())
		case i.Digests != nil && !originals.have(a.new, i) && !knownBad(i):
			for _, sum := range i.Digests {
				index.Add(string(sum), held.Len())
			}
			a.must(held.Add(i))
		}
	}
	for s := range a.hashBySize(a.old, wanted.Items(), sizesOf(a.new, held), by) {
		p := compare.Pair{Old: s.New}
		if p.New = copyOf(p.Old, &index, held); p.New != nil {
			p.New.Name = p.Old.Name
		}
		if a.ctx.Err() == nil {
			a.report(a.known.judge(a.withUnreached(p)))
		}
	}
}

// gatherWanted stores the old side's files, with those that its links lead to.
func (a *auditor) gatherWanted(wanted *compare.Store) originals {
	found, links := originals{}, 0
	t, isTree := a.old.(*tree)
	if isTree {
		t.follows = true
	}
	for i := range a.itemsOf(a.old) {
		switch a.old.measure(i); {
		case i.Err == errRemoved, errors.Is(i.Err, walk.ErrLoop), a.old.own(i):
			continue
		case i.Kind == manifest.Link && !isTree:
			links++
		case i.Kind == manifest.Link && i.Err == nil && leadsOut(i):
			i.Err = errDataAway
		case i.IsFile() && len(a.trees) == 2:
			found.add(t.path(i.Name))
		}
		if i.IsFile() || i.Err != nil {
			a.must(wanted.Add(i))
		}
	}
	if links > 0 {
		a.Warn(a.old.identity(), "warning: it has symbolic links, and not the data behind them, so that has not been looked for")
	}
	return found
}

// leadsOut reports whether a link's target lies outside its tree.
func leadsOut(link *compare.Item) bool {
	return path.IsAbs(link.Target) || !fs.ValidPath(path.Join(compare.Parent(link.Name), link.Target))
}

func copyOf(i *compare.Item, index *compare.Index, held *compare.Store) *compare.Item {
	for _, sum := range i.Digests {
		for n := range index.Find(string(sum)) {
			other := held.At(n)
			if same, _ := compare.SameContent(i, other); same {
				return other
			}
		}
	}
	return nil
}

// originals are the old side's own files, with the device of each. Mounts and links can show
// them in the new side too, where they are no copies.
type originals map[compare.Version]uint64

// anyDevice stands for that of a file system which may show another's files, as FUSE and NFS do.
const anyDevice = 0

func identify(path string) (_ compare.Version, device uint64) {
	var st unix.Stat_t
	if longpath.Stat(path, true, &st) != nil {
		return 0, 0
	}
	return compare.VersionOf(time.Unix(st.Mtim.Unix()), time.Unix(st.Ctim.Unix()), st.Ino), uint64(st.Dev)
}

func (o originals) add(path string) {
	if version, device := identify(path); version != 0 {
		if o[version] = device; !disk.PolicyAt(path).UniqueInodes {
			o[version] = anyDevice
		}
	}
}

func (o originals) have(s side, i *compare.Item) bool {
	if len(o) == 0 {
		return false
	}
	path := s.(*tree).path(i.Name)
	version, device := identify(path)
	original, seen := o[version]
	return seen && (original == device || original == anyDevice || !disk.PolicyAt(path).UniqueInodes)
}

// knownBad returns a test of whether an entry of the new side, if that is a snapshot, is known
// not to be in its tree as recorded.
func (a *auditor) knownBad() func(*compare.Item) bool {
	h := new(history.History)
	if l, isList := a.new.(*list); isList && l.Snapshot && l.Info() != nil {
		if opened, err := history.Open(l.Name); err != nil {
			a.fail(err)
		} else {
			h = opened
		}
	}
	if t, isTree := a.old.(*tree); isTree && h.Tree.Copy != "" {
		if id, _ := t.copyID(); id == h.Tree.Copy {
			a.fail(&listing.Error{Name: a.lists[0].Name, Err: errors.New("it is a snapshot of the first side itself, and so shows no copy")})
		}
	}
	unread := compare.Places{}
	for _, u := range h.Update.Unread {
		unread[u.Name] = true
	}
	return func(i *compare.Item) bool {
		for _, c := range h.Copies {
			// Where it is not known which copy the snapshot is of, any may be.
			if _, stands := c.Standing(i); stands && (c.ID == h.Tree.Copy || c.Path == "" || h.Update.Time.IsZero()) {
				return true
			}
		}
		return unread.Cover(i.Name)
	}
}
