package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/format/listname"
	"github.com/kdigest/kdigest/internal/walk"
)

// splitList splits at the commas outside brackets, which the kernel's names may have.
func splitList(list string) (items []string) {
	depth, start := 0, 0
	for i, c := range list {
		switch {
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == ',' && depth == 0:
			items, start = append(items, list[start:i]), i+1
		}
	}
	return append(items, list[start:])
}

// lookupAll finds each algorithm of a list once. If it may have been meant as one
// of some commands, an error considers those too.
func lookupAll(list string, commands ...string) (algorithms []*digest.Algorithm, err error) {
	for _, name := range splitList(list) {
		if name != list {
			commands = nil
		}
		a, err := lookup(name, commands...)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(algorithms, func(b *digest.Algorithm) bool { return a.Name() == b.Name() }) {
			algorithms = append(algorithms, a)
		}
	}
	return algorithms, nil
}

func lookup(name string, commands ...string) (*digest.Algorithm, error) {
	if name == "" {
		return nil, usageError("an algorithm's name is empty")
	}
	a, err := digest.Lookup(name)
	if err == nil {
		return a, nil
	}
	what, known, orCommand := "algorithm", algorithmNames(), len(commands) > 0
	if orCommand {
		what, known = "command or algorithm", append(known, commands...)
	}
	hint, tool := suggest(name, known), listname.Algorithm(strings.ToLower(name)) // such as b3sum
	switch meant := map[string]string{"verify": "check", "diff": "audit", "compare": "audit"}[strings.ToLower(name)]; {
	case orCommand && meant != "":
		hint = didYouMean(meant)
	case err != digest.ErrUnknown:
		hint = strings.TrimPrefix(err.Error(), digest.ErrUnknown.Error())
	case tool != nil:
		hint = didYouMean(tool.Name())
	case hint != "":
	case orCommand && walk.Exists(name):
		hint = "; to hash that file, name an algorithm first, as in 'kdigest sha256 FILE'"
	default:
		hint = cmp.Or(didYouMean(sameFamily(name)...), "; 'kdigest algorithms' lists the algorithms")
	}
	return nil, usageError(fmt.Sprintf("unknown %s '%s'%s", what, name, hint))
}

func algorithmNames() (names []string) {
	for _, a := range digest.All() {
		names = append(names, a.Name())
	}
	for _, name := range names {
		if digest.Builtin("hmac-"+name) != nil {
			names = append(names, "hmac-"+name)
		}
	}
	return names
}

func commandNames() (names []string) {
	for _, c := range commands()[1:] {
		names = append(names, c.name)
	}
	return append(names, "help")
}

// sameFamily returns the algorithms whose letters begin a name, as those of crc32 do crc16.
func sameFamily(name string) (family []string) {
	letters := func(word string) string {
		return word[:len(word)-len(strings.TrimLeft(word, "abcdefghijklmnopqrstuvwxyz"))]
	}
	name = letters(strings.ToLower(name))
	for _, a := range digest.All() {
		if stem := letters(a.Name()); name == stem || len(stem) > 2 && strings.HasPrefix(name, stem) {
			family = append(family, a.Name())
		}
	}
	return family
}

// suggest returns the end of a message about a word that may be a slip for one of
// the known ones, or "".
func suggest(word string, known []string) string {
	word = strings.ToLower(word)
	var nearest []string
	least := min(len(strings.TrimLeft(word, "-"))/3, 3)
	for _, k := range known {
		d := len(word) + len(k)
		switch {
		case len(word) > 2 && strings.HasPrefix(k, word):
			d = 0
		case len(word) < 2*len(k):
			d = distance(word, k)
		}
		if d < least {
			nearest, least = nil, d
		}
		if d == least {
			nearest = append(nearest, k)
		}
	}
	return didYouMean(nearest...)
}

// mostSuggestions keeps a message to a line or so.
const mostSuggestions = 6

func didYouMean(words ...string) string {
	last := min(len(words), mostSuggestions) - 1
	switch last {
	case -1:
		return ""
	case 0:
		return "; did you mean '" + words[0] + "'?"
	}
	return "; did you mean '" + strings.Join(words[:last], "', '") + "' or '" + words[last] + "'?"
}

// distance counts the insertions, deletions, changes and swaps between two words.
func distance(a, b string) int {
	rows := make([][]int, len(a)+1)
	for i := range rows {
		rows[i] = make([]int, len(b)+1)
		for j := range rows[i] {
			d := i + j
			if i > 0 && j > 0 {
				if d = 1 + min(rows[i-1][j], rows[i][j-1], rows[i-1][j-1]); a[i-1] == b[j-1] {
					d = rows[i-1][j-1]
				}
			}
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				d = min(d, rows[i-2][j-2]+1)
			}
			rows[i][j] = d
		}
	}
	return rows[len(a)][len(b)]
}
