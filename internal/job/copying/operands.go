package copying

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/internal/walk"
	"golang.org/x/sys/unix"
)

// This file refuses operands that overlap.

// A place is where a path leads, which need not exist yet.
type place struct {
	canonical string
	device    uint64
	stored    string // its path on that device, whatever is bound where; "" if unknown
}

func placeOf(name string) place {
	dir, base := name, ""
	if !walk.IsDir(name) {
		dir, base = splitOperand(name)
	}
	canonical := walk.Canonical(dir)
	p := place{canonical: path.Join(canonical, base)}
	var st unix.Stat_t
	if at, err := disk.Locate(dir, canonical); err == nil && unix.Stat(dir, &st) == nil {
		p.device, p.stored = uint64(st.Dev), path.Join(at.Path, base)
	}
	return p
}

// splitOperand does not clean the directory, in which .. may follow a link.
func splitOperand(name string) (dir, base string) {
	if dir, base = path.Split(strings.TrimRight(name, "/")); dir == "" {
		dir = "./"
	}
	return dir, base
}

func (p place) holds(other place) bool {
	within := func(outer, inner string) bool {
		return outer != "" && strings.HasPrefix(inner+"/", strings.TrimSuffix(outer, "/")+"/")
	}
	return within(p.canonical, other.canonical) || p.device == other.device && within(p.stored, other.stored)
}

// Within reports whether writing to a path would be writing to a source.
func Within(source, name string) bool {
	return placeOf(walk.Canonical(source)).holds(placeOf(walk.Canonical(name)))
}

// TakesPath reports whether a path is where one of a source's files is to be, at a destination.
func TakesPath(source string, destinations []string, name string) bool {
	return slices.ContainsFunc(destinations, func(to string) bool {
		below, inside := walk.Inside(to, name)
		if walk.IsDir(source) {
			return inside && walk.Exists(source+"/"+below)
		}
		return inside && below == path.Base(source)
	})
}

func (j *Job) refuseOverlaps() error {
	from := placeOf(walk.Canonical(j.Source))
	var earlier []place
	for _, name := range j.Destinations {
		to := placeOf(name)
		switch {
		case name == "":
			return errors.New("a destination's name is empty")
		case from.holds(to):
			return fmt.Errorf("%s: it is the source, or lies inside it", show.Name(name))
		case j.source.only != "" && os.SameFile(statOrNil(name), statOrNil(j.source.prefix)):
			return fmt.Errorf("%s: it is the folder that the source is in", show.Name(name))
		}
		for n, other := range earlier {
			if other.holds(to) || to.holds(other) {
				return errSameDestination(j.Destinations[n], name)
			}
		}
		earlier = append(earlier, to)
	}
	return nil
}

func statOrNil(name string) os.FileInfo {
	info, _ := os.Stat(name)
	return info
}

func errSameDestination(a, b string) error {
	return fmt.Errorf("%s and %s are the same destination, or one lies inside the other", show.Name(a), show.Name(b))
}

// refuseAliases finds what only the open directories show, such as two spellings on FAT.
func (j *Job) refuseAliases() error {
	for n, d := range j.destinations {
		for _, other := range j.destinations[:n] {
			if d.root != nil && other.root != nil && walk.SameFile(d.path, other.path) {
				return errSameDestination(other.path, d.path)
			}
		}
	}
	return nil
}
