package walk

import (
	"fmt"
	"path"
	"strings"
)

// A Filter is a set of glob patterns. A nil Filter matches nothing.
type Filter struct{ patterns []pattern }

type pattern struct {
	parts    []string
	anywhere bool // it has no slash, so it is for a name at any depth
	dirOnly  bool
}

// NewFilter compiles patterns. One without a slash matches a name at any depth.
// One with a slash matches the path below the root, or the whole path. ** stands
// for any number of directories, and a final slash matches only a directory.
func NewFilter(globs []string) (*Filter, error) {
	if len(globs) == 0 {
		return nil, nil
	}
	f := new(Filter)
	for _, glob := range globs {
		text, dirOnly := strings.CutSuffix(strings.ReplaceAll(glob, "[!", "[^"), "/")
		p := pattern{parts: split(text), anywhere: !strings.Contains(text, "/"), dirOnly: dirOnly}
		for _, part := range p.parts {
			if _, err := path.Match(part, ""); err != nil {
				return nil, fmt.Errorf("bad pattern %q: a bracket is open, or it ends in a backslash", glob)
			}
		}
		f.patterns = append(f.patterns, p)
	}
	return f, nil
}

func split(name string) []string { return strings.Split(strings.TrimPrefix(Relative(name), "/"), "/") }

// matches judges the last part of a path, whose root is its first rootLen bytes.
func (f *Filter) matches(whole string, rootLen int, isDir bool) bool {
	for _, p := range f.patterns {
		switch {
		case p.dirOnly && !isDir:
		case p.anywhere:
			if ok, _ := path.Match(p.parts[0], whole[strings.LastIndexByte(whole, '/')+1:]); ok {
				return true
			}
		case matchParts(p.parts, split(whole[rootLen:])) || rootLen > 0 && matchParts(p.parts, split(whole)):
			return true
		}
	}
	return false
}

// Excludes reports whether a walk would leave out a relative path, for its own
// name or for a parent's.
func (f *Filter) Excludes(name string, isDir bool) bool {
	if f == nil {
		return false
	}
	name = Relative(name)
	for i := 1; i < len(name); i++ {
		if name[i] == '/' && !strings.HasSuffix("/"+name[:i], "/..") && f.matches(name[:i], 0, true) {
			return true
		}
	}
	return f.matches(name, 0, isDir)
}

func matchParts(globs, names []string) bool {
	for ; len(globs) > 0; globs, names = globs[1:], names[1:] {
		if globs[0] == "**" {
			for skip := range len(names) + 1 {
				if matchParts(globs[1:], names[skip:]) {
					return true
				}
			}
			return false
		}
		if len(names) == 0 {
			return false
		}
		if ok, _ := path.Match(globs[0], names[0]); !ok {
			return false
		}
	}
	return len(names) == 0
}
