package ascmhl

import (
	"path"
	"slices"
	"strings"
)

// This file has a history's patterns, which are gitignore's: the last that matches counts, and
// nothing is brought back from a folder that is ignored. Those of --exclude have no order.

// A rule is one pattern.
type rule struct {
	parts       []string
	negated     bool
	onlyFolders bool
}

func (h *History) addPatterns(below string, patterns []string) {
	for _, pattern := range slices.Concat([]string{".DS_Store"}, patterns, []string{FolderName + "/"}) {
		var r rule
		if strings.HasPrefix(pattern, "#") {
			continue
		}
		pattern, r.negated = strings.CutPrefix(pattern, "!")
		pattern, r.onlyFolders = strings.CutSuffix(strings.ReplaceAll(pattern, "[!", "[^"), "/")
		if !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		if strings.HasSuffix(pattern, "/**") { // all that is inside, and not the folder
			pattern += "/*"
		}
		r.parts = strings.Split(strings.TrimPrefix(pattern, "/"), "/")
		h.rules[below] = append(h.rules[below], r)
	}
}

// Ignores reports whether a file is to be left out.
func (h *History) Ignores(name string) bool { return h.ignores(name, false) }

func (h *History) ignores(name string, isFolder bool) bool {
	parts := strings.Split(name, "/")
	inForce := [][]rule{h.rules["."]} // those of each folder on the way
	for n, end := 1, -1; n <= len(parts); n++ {
		if lastMatchIgnores(inForce, parts[:n], isFolder || n < len(parts)) {
			return true
		}
		end += 1 + len(parts[n-1])
		inForce = append(inForce, h.rules[name[:end]])
	}
	return false
}

func lastMatchIgnores(inForce [][]rule, name []string, isFolder bool) bool {
	for depth, rules := range slices.Backward(inForce) {
		for _, r := range slices.Backward(rules) {
			if (isFolder || !r.onlyFolders) && matchParts(r.parts, name[depth:]) {
				return !r.negated
			}
		}
	}
	return false
}

// matchParts goes back only to the latest **, so it takes no more than the product of the lengths.
func matchParts(pattern, name []string) bool {
	at, afterStars, retry := 0, -1, 0
	for n := 0; n < len(name); {
		switch {
		case at < len(pattern) && pattern[at] == "**":
			at++
			afterStars, retry = at, n
		case at < len(pattern) && matchPart(pattern[at], name[n]):
			at, n = at+1, n+1
		case afterStars < 0:
			return false
		default:
			retry++
			at, n = afterStars, retry
		}
	}
	return !slices.ContainsFunc(pattern[at:], func(part string) bool { return part != "**" })
}

// matchPart takes a malformed pattern as Git does: it matches nothing.
func matchPart(pattern, name string) bool {
	ok, _ := path.Match(pattern, name)
	return ok
}
