// Package history owns what is known about a snapshot's content beyond the snapshot, and
// keeps it in the folder SNAPSHOT.kdigest. There are two series of files:
//
//   - [Generation]s say what each update replaced or dropped. Only an update writes them.
//   - [Facts] say which digests are damage, and what was found in each copy. Any command
//     adds to them, by writing down [Notes].
//
// No file is ever changed, so commands share no lock. Start at [Open]. docs/reference/files.md has
// the layout.
package history

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/kdigest/kdigest/internal/linux/replace"
)

// Suffix follows a snapshot's name in that of its folder.
const Suffix = ".kdigest"

// A History is a snapshot's, as it was when it was opened.
type History struct {
	Facts
	Generations []Generation // the oldest first
	// Unrecorded has the runs that could not write down what they found: "update", or a copy's ID.
	Unrecorded map[string]bool

	snapshot string
	folder   string
	notesTo  string   // the folder for new facts
	released released // files that an earlier release left
}

// Folder returns the name of a snapshot's.
func Folder(snapshot string) string { return replace.Resolve(snapshot) + Suffix }

// Open reads a snapshot's history, which is empty if there is none. Neither need exist.
// It checks every file, so that damage shows while there is still a backup.
func Open(snapshot string) (*History, error) { return OpenWith(snapshot, "") }

// OpenWith is [Open] for a snapshot on read-only storage. It reads the facts in a second
// folder too, and adds new ones there if it cannot write the first.
func OpenWith(snapshot, spare string) (h *History, err error) {
	for range 10 { // a merge may remove a file between the listing and the reading
		h = &History{snapshot: replace.Resolve(snapshot), folder: Folder(snapshot), Facts: newFacts(), Unrecorded: map[string]bool{}}
		h.notesTo = h.folder
		if err = h.read(h.folder); err == nil && spare != "" {
			err = h.read(spare)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	if spare != "" && !h.Writable() {
		h.notesTo = spare
	}
	return h, h.readReleased()
}

func (h *History) read(folder string) error {
	names, err := list(folder)
	if err != nil {
		return err
	}
	for _, name := range names {
		switch run, unrecorded := strings.CutPrefix(name, unrecordedPrefix); {
		case unrecorded:
			h.Unrecorded[run] = true
		case isFacts(name):
			err = h.Facts.readFile(folder + "/" + name)
		case isGenerations(name) && folder == h.folder:
			err = h.readGenerations(folder + "/" + name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// list returns the names in a folder, which sort from old to new.
func list(folder string) ([]string, error) {
	dir, err := os.OpenFile(folder, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENAMETOOLONG) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

// Exists reports whether the folder does.
func (h *History) Exists() bool {
	_, err := os.Stat(h.folder)
	return err == nil
}

// Writable reports whether this process can add to the folder, or make it.
func (h *History) Writable() bool {
	const writeAndSearch = 3
	dir := h.folder
	if !h.Exists() {
		dir = dir[:strings.LastIndexByte(dir, '/')+1] + "."
	}
	return syscall.Access(dir, writeAndSearch) == nil
}

// Share gives the history the snapshot's readers, if those have changed.
func (h *History) Share() {
	names, _ := list(h.folder)
	names = slices.DeleteFunc(names, func(name string) bool { return !isFacts(name) && !isGenerations(name) })
	if len(names) == 0 || sameAccess(h.folder+"/"+names[0], h.snapshot) {
		return
	}
	replace.Share(h.folder, h.snapshot)
	for _, name := range slices.Backward(names) { // the one that tells goes last
		replace.Share(h.folder+"/"+name, h.snapshot)
	}
}

func sameAccess(a, b string) bool {
	var x, y syscall.Stat_t
	return syscall.Stat(a, &x) == nil && syscall.Stat(b, &y) == nil && x.Mode == y.Mode && x.Uid == y.Uid && x.Gid == y.Gid
}
