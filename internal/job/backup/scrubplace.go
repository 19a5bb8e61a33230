package backup

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/internal/history/progress"
	"github.com/kdigest/kdigest/internal/linux/replace"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/queue"
)

// A place is how far a pass has come. It has dealt with each file up to reached but those
// that are open, so its size goes with the files in flight. docs/reference/files.md has the layout.
type place struct {
	reached string
	done    float64 // the share of the pass, for a run that cannot measure it
	matched bool    // some file of the pass has
	cached  bool    // some file of the pass may not have come from the medium
	open    map[string]fileProgress

	waiting string // the first in line when a run last stopped, if it had no new mark
	hung    bool   // nothing was being read then
	narrow  bool   // the next run begins with one file at a time
}

// fileProgress is how far the reading of a file has come.
type fileProgress struct {
	mark     queue.Mark
	restarts int // how many runs in a row have had to start it over
}

const (
	reachedLine = "reached %q %f %t %t\n"
	waitingLine = "waiting %q %t %t\n"
	openLine    = "open %q %d %q\n"
)

func (p *place) encode() []byte {
	b := fmt.Appendf(nil, reachedLine, p.reached, p.done, p.matched, p.cached)
	b = fmt.Appendf(b, waitingLine, p.waiting, p.hung, p.narrow)
	for _, name := range slices.Sorted(maps.Keys(p.open)) {
		b = fmt.Appendf(b, openLine, name, p.open[name].restarts, fmt.Sprintf("%x", []byte(p.open[name].mark)))
	}
	return b
}

// decodePlace takes text whose checksum has been checked, or none for the start of a pass.
func decodePlace(text []byte) *place {
	p := &place{open: map[string]fileProgress{}}
	for line := range strings.Lines(string(text)) {
		var name, digits string
		var h fileProgress
		fmt.Sscanf(line, reachedLine, &p.reached, &p.done, &p.matched, &p.cached)
		fmt.Sscanf(line, waitingLine, &p.waiting, &p.hung, &p.narrow)
		if _, err := fmt.Sscanf(line, openLine, &name, &h.restarts, &digits); err == nil {
			fmt.Sscanf(digits, "%x", (*[]byte)(&h.mark))
			p.open[name] = h
		}
	}
	return p
}

const (
	lockSuffix  = ".lock"
	asideSuffix = ".old"
)

// A placeFile is where one scrub at a time keeps its place.
type placeFile struct {
	*progress.Places
	key      progress.Key
	lock     *progress.Lock
	replaces string // a file of scrub state 1, which goes once there is this
}

func (f *placeFile) save(p *place) error {
	err := f.Save(f.key, p.encode())
	if err == nil && f.replaces != "" {
		os.Remove(f.replaces)
		f.replaces = ""
	}
	return err
}

// openPlace locks the file, and takes up the place that it has for the copy and shard.
func (s *scrubber) openPlace(h *history.History) (err error) {
	folder, about := history.Folder(s.request.Snapshot), "scrub\x00"+s.keyFingerprint()
	path := folder + "/" + history.PlaceFile(s.copyID, s.shard)
	if s.request.State != "" {
		path, about = replace.Resolve(s.request.State), about+"\x00"+walk.Canonical(s.request.Snapshot)
	} else {
		err = replace.MakeFolder(folder, s.request.Snapshot)
	}
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || walk.SameFile(path, s.request.Snapshot)) {
		return &listing.Error{Name: path, Err: errors.New("the state needs a regular file of its own")}
	}
	key := sha256.Sum256([]byte(history.PlaceFile(s.copyID, s.shard)))
	f := &placeFile{key: progress.Key(key[:])}
	if err == nil {
		f.lock, err = progress.TakeLock(path + lockSuffix)
	}
	if errors.Is(err, progress.ErrBusy) {
		return &listing.Error{Name: path, Err: errScrubbing}
	} else if err != nil {
		return &listing.Error{Name: path, Err: fmt.Errorf("the scrub cannot keep its place there (%s); name another file with --state", s.request.Reason(err))}
	}
	if s.file = f; f.lock.Unlocked() != nil {
		s.Warn(path, "it cannot be locked ("+f.lock.Unlocked().Error()+"), so nothing keeps a second scrub from writing it")
	}
	var unusable error
	f.Places, unusable = progress.OpenPlaces(path, sha256.Sum256([]byte(about)))
	s.place = decodePlace(f.Get(f.key))
	if unusable == progress.ErrForeign {
		unusable, err = s.takeForeignFile(h, path)
	} else if f.Get(f.key) == nil && s.request.State == "" {
		f.replaces = folder + "/" + history.PlaceFile(history.ReleasedID(s.tree.identity()), s.shard)
		text, _ := os.ReadFile(f.replaces)
		if released, _ := history.ParseScrubState(text); released != nil {
			s.place = placeOf(released)
		}
	}
	if unusable != nil {
		s.Warn(path, fmt.Sprintf("warning: the state cannot be used (%v), so a fresh pass begins", unwrapPath(unusable)))
	}
	return err
}

// takeForeignFile migrates scrub state 1. Anything else may be a file of the user's, named by
// mistake, and is set aside.
func (s *scrubber) takeForeignFile(h *history.History, path string) (unusable, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	about := fmt.Appendf(nil, "%s\x00%s\x00%d/%d\x00%s", walk.Canonical(s.request.Snapshot), s.tree.identity(), s.shard.K, s.shard.N, s.keyFingerprint())
	if released, _ := history.ParseScrubState(text); released != nil && released.About == fmt.Sprintf("%x", sha256.Sum256(about)) {
		s.place = placeOf(released)
		return nil, h.Import(released, history.ReleasedID(s.tree.identity()), s.shard)
	}
	return fmt.Errorf("it is damaged or not this scrub's, and now has %s after its name", asideSuffix), os.Rename(path, path+asideSuffix)
}

func placeOf(released *history.ScrubState) *place {
	begun := released.Reached != ""
	p := &place{reached: released.Reached, done: released.Done, matched: begun, cached: begun, open: map[string]fileProgress{}}
	for name, mark := range released.Open {
		if p.open[name] = (fileProgress{}); len(mark) > 0 {
			p.open[name] = fileProgress{mark: mark}
		}
	}
	return p
}
