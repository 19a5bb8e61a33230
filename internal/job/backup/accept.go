package backup

import (
	"cmp"
	"errors"
	"iter"
	"maps"
	"strings"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
)

// narrowAccepted has a folder with suspect files stand for just the files with findings in it.
// Accepting it is the answer to those, and must not take rot that nobody has heard of.
func (k *knowledge) narrowAccepted() {
	folders := compare.Places{}
	for name, f := range k.copy.Findings.All() {
		for folder := range foldersAbove(name) {
			if folder = cmp.Or(folder, rootName); f.Status == compare.Suspect && k.accepted[folder] {
				folders[folder] = true
			}
		}
	}
	maps.DeleteFunc(k.accepted, func(name string, _ bool) bool { return folders[name] })
	for name := range k.copy.Findings.All() {
		if folders.Cover(name) {
			k.accepted[name] = true
		}
	}
}

// placesNamed takes each path as relative to the tree or to the current directory,
// and refuses one that means something else in each. One that has gone must be recorded.
// Its errors call the path what.
func placesNamed(what, dir string, paths []string, recorded iter.Seq[*compare.Item]) (compare.Places, error) {
	present, gone := map[string]compare.Places{}, map[string][]string{}
	for _, given := range paths {
		present[given] = compare.Places{}
		for _, path := range [...]string{dir + "/" + given, given} {
			switch name, inside := walk.Inside(dir, path); {
			case !inside || path != given && strings.HasPrefix(given, "/"):
			case walk.Exists(path):
				present[given][name] = true
			default:
				gone[name] = append(gone[name], given)
			}
		}
	}
	for name, spellings := range gone { // what is there comes first
		if len(present[spellings[0]]) > 0 && len(spellings) == 1 {
			delete(gone, name)
		}
	}
	if len(gone) > 0 {
		for i := range recorded {
			for _, given := range gone[i.Name] {
				present[given][i.Name] = true
			}
		}
	}
	named := compare.Places{}
	for _, given := range paths {
		switch len(present[given]) {
		case 0:
			return nil, &listing.Error{Name: given, Err: errors.New(what + " names nothing in the tree or its snapshot")}
		case 2:
			return nil, &listing.Error{Name: given, Err: errors.New(what + " could mean this from the tree's root or from the current directory; give an absolute path")}
		}
		for name := range present[given] {
			named[name] = true
		}
	}
	return named, nil
}
