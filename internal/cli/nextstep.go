package cli

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/walk"
)

// This file has the usual failures, other than damage, end with the command to try next.

// addedFolder returns what a move has put before a whole name: photos, for a.jpg that is now photos/a.jpg.
func addedFolder(f compare.Finding) string {
	if folder, ok := strings.CutSuffix(f.Name, "/"+f.From); ok && f.Status == compare.Moved {
		return folder
	}
	return ""
}

// suggestRoot follows an audit that found its files one or more folders down, as a restore leaves them.
func (in *invocation) suggestRoot(folder string) {
	old, new := operandText(in.operands[0]), in.operands[1]
	line := "kdigest audit " + old + " " + operandText(new) + " --strip-prefix " + operandText(folder)
	if walk.IsDir(new) {
		line = "kdigest audit " + old + " " + operandText(filepath.Join(new, folder))
	}
	in.remark("the files lie in a folder there; try: " + line)
}

// refuseSwapped catches DIR SNAPSHOT, the order in which the snapshot command takes them.
func (in *invocation) refuseSwapped(command string) error {
	dir, snapshot := in.operands[0], in.operands[1]
	if !walk.IsDir(dir) || walk.IsDir(snapshot) {
		return nil
	}
	return fmt.Errorf("the snapshot comes first: kdigest %s %s %s", command, operandText(snapshot), operandText(dir))
}

// suggestAfterMend follows the files that a mend has left.
func (r *mendReport) suggestAfterMend() {
	if r.tally.Count(compare.Unmended) == 0 {
		return
	}
	line := r.mendLine(r.operands[0], r.operands[1])
	if r.asOf != nil {
		line += " --as-of WHEN"
	}
	r.remark("to name the files, or to look in another copy: " + line + " PATH")
}
