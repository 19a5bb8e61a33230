package cli

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
)

// This file has reports of damage name the command that mends it.

// mendLine returns the command that mends a tree's known damage, as a shell takes it.
func (in *invocation) mendLine(snapshot, dir string) string {
	line := "kdigest mend " + operandText(snapshot) + " " + operandText(dir)
	if in.keyFile != nil {
		line += " --key-file " + operandText(*in.keyFile)
	}
	return line + " --from COPY"
}

func operandText(name string) string {
	if strings.HasPrefix(name, "-") {
		name = "./" + name
	}
	return show.ShellName(name, true)
}

// suggestMend follows a report of damage in a tree.
func (in *invocation) suggestMend(snapshot, dir string, has func(...compare.Status) int) {
	if has(compare.Corrupt, compare.Unreadable, compare.Missing) > 0 {
		in.remark("to put good files back: " + in.mendLine(snapshot, dir))
	}
	if has(compare.Suspect) > 0 {
		in.remark("to put a suspect file back: " + in.mendLine(snapshot, dir) + " PATH")
	}
}

// suggestMends follows the problems of a status.
func (in *invocation) suggestMends(s history.Status) {
	byPath := map[string]*compare.Tally{}
	for _, p := range s.Problems {
		path := cmp.Or(p.Copy.Path, "DIR")
		if byPath[path] == nil {
			byPath[path] = new(compare.Tally)
		}
		byPath[path].Add(p.Finding)
	}
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		in.suggestMend(in.operands[0], path, byPath[path].Count)
	}
}

// suggestMendByName follows an audit or a check, whose findings a history may not have.
func (in *invocation) suggestMendByName(list, dir string) {
	if info, err := os.Stat(list); err != nil || !info.Mode().IsRegular() || !walk.IsDir(dir) || in.asOf != nil {
		return
	}
	if is, _ := listing.IsSnapshot(list); is {
		in.remark("to put a file back: " + in.mendLine(list, dir) + " PATH")
	}
}

func (in *invocation) suggestMendAfterCheck() {
	isOneList := len(in.operands) == 1 && in.expect == nil && !in.recursive
	if isOneList && in.verbosity != silent && in.tally.Count(compare.Modified, compare.Unreadable) > 0 {
		in.suggestMendByName(in.operands[0], cmp.Or(in.directory, "."))
	}
}
