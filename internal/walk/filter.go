package walk

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Filter is a set of glob patterns for names relative to a tree's root. A nil
// Filter matches nothing.
type Filter struct{ start progress }

// The patterns form a tree of their parts, so that a name is looked up among the
// literal ones, and is tried only against the globs that could apply in its folder.
type node struct {
	literals  map[string]*node
	globs     []glob
	anyDepth  *node // what follows a **
	repeats   bool  // this is a **
	file, dir bool  // a pattern for that kind ends here
}

type glob struct {
	pattern string
	next    *node
}

// A progress is how far the patterns have matched the path of a directory.
type progress []*node

// NewFilter compiles patterns. One without a slash matches a name at any depth, and
// one with a slash the path below the root. ** stands for any number of directories,
// and a final slash matches only a directory.
func NewFilter(patterns []string) (*Filter, error) {
	if len(patterns) == 0 {
		return nil, nil
	}
	root := new(node)
	for _, pattern := range patterns {
		text, dirOnly := strings.CutSuffix(strings.ReplaceAll(pattern, "[!", "[^"), "/")
		parts := split(text)
		if !strings.Contains(text, "/") {
			parts = []string{"**", text}
		}
		n := root
		for _, part := range parts {
			if _, err := path.Match(part, ""); err != nil {
				return nil, fmt.Errorf("bad pattern %q: a bracket is open, or it ends in a backslash", pattern)
			}
			n = n.child(part)
		}
		n.dir, n.file = true, n.file || !dirOnly
	}
	return &Filter{progress(nil).with(root)}, nil
}

// InAnyCase returns a pattern that matches what another does, whatever the letters' case.
func InAnyCase(pattern string) string {
	var out strings.Builder
	for rest := pattern; rest != ""; {
		_, size := utf8.DecodeRuneInString(rest)
		switch rest[0] {
		case '[':
			size = len(rest)
			if end := strings.IndexByte(strings.ReplaceAll(rest, `\]`, "__"), ']'); end > 0 {
				size = end + 1
				set := strings.TrimLeft(rest[1:end], "!^")
				out.WriteString(rest[:end] + strings.ToLower(set) + strings.ToUpper(set) + "]")
			} else {
				out.WriteString(rest)
			}
		case '\\':
			size = min(2, len(rest))
			out.WriteString(rest[:size])
		default:
			char := rest[:size]
			if lower, upper := strings.ToLower(char), strings.ToUpper(char); lower != upper {
				char = "[" + lower + upper + "]"
			}
			out.WriteString(char)
		}
		rest = rest[size:]
	}
	return out.String()
}

func split(name string) []string { return strings.Split(strings.TrimPrefix(Relative(name), "/"), "/") }

func (n *node) child(part string) *node {
	switch {
	case part == "**":
		if n.anyDepth == nil {
			n.anyDepth = &node{repeats: true}
		}
		return n.anyDepth
	case strings.ContainsAny(part, `*?[\`):
		// Patterns that begin alike tend to come together.
		if last := len(n.globs) - 1; last < 0 || n.globs[last].pattern != part {
			n.globs = append(n.globs, glob{part, new(node)})
		}
		return n.globs[len(n.globs)-1].next
	case n.literals == nil:
		n.literals = map[string]*node{}
	}
	if n.literals[part] == nil {
		n.literals[part] = new(node)
	}
	return n.literals[part]
}

// Below returns the filter for trees with these roots: a pattern may also begin by
// spelling one out. No wildcard ever matches a root's own name.
func (f *Filter) Below(roots ...string) *Filter {
	if f == nil {
		return nil
	}
	start := slices.Clone(f.start)
	for _, root := range roots {
		n := f.start[0]
		for _, part := range split(path.Clean(root)) {
			if n != nil {
				n = n.literals[part]
			}
		}
		start = start.with(n)
	}
	return &Filter{start}
}

// And returns a filter that also matches one name, at any depth.
func (f *Filter) And(name string) *Filter {
	root := &node{anyDepth: &node{repeats: true, literals: map[string]*node{name: {file: true, dir: true}}}}
	if f == nil {
		f = new(Filter)
	}
	return &Filter{slices.Clone(f.start).with(root)}
}

// Or returns a filter that matches what either does. Call [Filter.Below] first.
func (f *Filter) Or(other *Filter) *Filter {
	if f == nil || other == nil {
		return cmp.Or(f, other)
	}
	return &Filter{slices.Concat(f.start, other.start)}
}

// Within returns the filter for the names inside one of the tree's folders.
func (f *Filter) Within(folder string) *Filter {
	if f == nil || folder == "" {
		return f
	}
	inside := f.start
	for _, part := range split(path.Clean(folder)) {
		inside = inside.step(part, nil)
	}
	return &Filter{inside}
}

// with adds a node, and those that a ** of no directories leads to.
func (p progress) with(n *node) progress {
	for ; n != nil && !(n.repeats && slices.Contains(p, n)); n = n.anyDepth {
		p = append(p, n)
	}
	return p
}

// step appends to next how far the patterns come with one more part of a path.
func (p progress) step(part string, next progress) progress {
	for _, n := range p {
		if n.repeats {
			next = next.with(n)
		}
		next = next.with(n.literals[part])
		for _, g := range n.globs {
			if ok, _ := path.Match(g.pattern, part); ok {
				next = next.with(g.next)
			}
		}
	}
	return next
}

// excludes judges an entry of the directory that p has come to.
func (p progress) excludes(name string, isDir bool) bool {
	var room [8]*node
	return p.step(name, room[:0]).ends(isDir)
}

func (p progress) ends(isDir bool) bool {
	return slices.ContainsFunc(p, func(n *node) bool { return n.file || n.dir && isDir })
}

// A Matcher applies a Filter to names that come from a list. It remembers the last
// folder, so it is not for concurrent use.
type Matcher struct {
	filter   *Filter
	dir      string
	inside   progress
	excluded bool // the folder, or one above it
}

// Matcher returns a new Matcher, or nil, which matches nothing.
func (f *Filter) Matcher() *Matcher {
	if f == nil {
		return nil
	}
	return &Matcher{filter: f, inside: f.start}
}

// Excludes reports whether a walk would leave out a path, for its own name or for a
// parent's.
func (m *Matcher) Excludes(name string, isDir bool) bool {
	if m == nil {
		return false
	}
	dir, base := path.Split(Relative(name))
	if dir != m.dir {
		m.dir, m.inside, m.excluded = dir, m.filter.start, false
		for part := range strings.FieldsFuncSeq(dir, func(c rune) bool { return c == '/' }) {
			m.inside = m.inside.step(part, nil)
			m.excluded = m.excluded || part != ".." && m.inside.ends(true)
		}
	}
	return m.excluded || m.inside.excludes(base, isDir)
}
