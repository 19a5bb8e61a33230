package copying

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/manifest"
	"golang.org/x/sys/unix"
)

// This file knows what FAT and exFAT cannot hold.

// A fatKind is "" for any other file system.
type fatKind string

const (
	vfat  fatKind = "FAT"
	exfat fatKind = "exFAT"
)

func fatKindOf(fd int) fatKind {
	var fs unix.Statfs_t
	unix.Fstatfs(fd, &fs)
	switch uint32(fs.Type) {
	case unix.MSDOS_SUPER_MAGIC:
		return vfat
	case unix.EXFAT_SUPER_MAGIC:
		return exfat
	}
	return ""
}

// refusal returns why an entry cannot be there, or nil.
func (k fatKind) refusal(e *entry) error {
	if k == "" {
		return nil
	}
	const largestOnFAT, longestName = 1<<32 - 1, 255
	barred := func(c rune) bool { return c < ' ' || strings.ContainsRune(`"*:<>?\|`, c) }
	var what string
	switch name := path.Base(e.Name); {
	case e.Kind == manifest.Link:
		what = "symbolic links"
	case e.Special:
		what = "special files"
	case k == vfat && e.IsFile() && e.Size > largestOnFAT:
		what = "files of 4 GiB or more"
	case strings.ContainsFunc(name, barred):
		what = `names with control characters or any of "*:<>?\|`
	case strings.HasSuffix(name, "."): // it would be dropped
		what = "names that end with a dot"
	case k == vfat && strings.HasSuffix(name, " "):
		what = "names that end with a space"
	case len(utf16.Encode([]rune(name))) > longestName:
		what = "names that long"
	default:
		return nil
	}
	return fmt.Errorf("%s has no %s", k, what)
}

// These depend on how it is mounted, so such a name is still tried.
var (
	errCollides = errors.New("another name there differs from it only in letter case")
	errNotText  = errors.New("its name is not UTF-8")
)

// warnOfLimits says beforehand what such destinations will lack.
func (j *Job) warnOfLimits(destinations []*destination) {
	const mostNamed = 20
	for _, d := range destinations {
		if d.fat == "" {
			continue
		}
		j.Warn(d.path, string(d.fat)+" keeps no owners, modes, ACLs, attributes, holes or hard links, and rounds times")
		refused := 0
		j.survey(d.fat, func(name string, why error) {
			if refused++; refused <= mostNamed {
				j.Warn(d.path, "it cannot hold "+show.Name(name)+": "+why.Error())
			}
		})
		if refused > mostNamed {
			j.Warn(d.path, fmt.Sprint("it cannot hold ", refused-mostNamed, " more"))
		}
	}
}

func (j *Job) survey(k fatKind, refuse func(name string, why error)) {
	var seen []map[string]bool // the folded names in each folder on the way
	for found := range j.entries(true, func() {}) {
		if found.Err != nil {
			continue
		}
		depth := strings.Count(found.Rel, "/")
		for seen = seen[:min(len(seen), depth+1)]; len(seen) <= depth; {
			seen = append(seen, map[string]bool{})
		}
		e := new(entry)
		e.Name, e.Size = found.Rel, found.Size
		e.setKind(found.Kind)
		base := path.Base(e.Name)
		folded := strings.ToUpper(base)
		if why := k.refusal(e); why != nil {
			refuse(e.Name, why)
		} else if !utf8.ValidString(base) {
			refuse(e.Name, errNotText)
		} else if seen[depth][folded] {
			refuse(e.Name, errCollides)
		} else {
			seen[depth][folded] = true
		}
	}
}
