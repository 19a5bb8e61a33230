package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/cli/console"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/composite/gitid"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/manifest"
)

const modesRemark = "every file in it is executable, which counts in the digest; if the mount makes that up, give it fmask=0133, or for SMB file_mode=0644"

func setTreeAlgorithm(s *settings, value string) error {
	a := digest.Builtin(value)
	if a == nil || !isTreeAlgorithm(a) {
		return errors.New("expected sha1 or sha256, which are all that Git has")
	}
	s.algorithms = []*digest.Algorithm{a}
	return nil
}

func isTreeAlgorithm(a *digest.Algorithm) bool { return a.Name() == "sha1" || a.Name() == "sha256" }

// treeName is that of a tree's digest in JSON.
func treeName(a *digest.Algorithm) string { return strings.ToLower(manifest.TreeTag) + a.Name() }

func (in *invocation) treeIDs() error {
	if len(in.operands) == 0 {
		return usageError("tree needs a directory")
	}
	if err := in.configureFor(append(in.algorithms, digest.Builtin("sha256"))[0]); err != nil {
		return err
	}
	in.walk.Own.MarkOpen(1)
	return in.writeOut(in.printTrees)
}

func (in *invocation) printTrees() error {
	request := gitid.Request{Algorithm: in.algorithms[0], Walk: in.walk, Queue: in.start(true, console.Watch{})}
	for _, request.Root = range in.operands {
		tree, err := request.Run(context.Background())
		if err != nil {
			return err
		}
		in.printTree(request.Root, tree)
	}
	return nil
}

func (in *invocation) printTree(root string, tree gitid.Tree) {
	if tree.Err != nil {
		in.notHashed(tree.Err.Path, tree.Err)
		if tree.Err.Path != root {
			in.Alarm(show.Name(root) + ": no digest, as not all of it could be read")
		}
		return
	}
	if tree.Own != "" {
		in.Say(show.Name(tree.Own) + " is this command's output, and is left out")
	}
	if tree.DoubtfulModes {
		in.Say(show.Name(root) + ": " + modesRemark)
	}
	in.tally.Add(compare.Finding{Status: compare.OK})
	a := in.algorithms[0]
	if in.json {
		in.Print(console.Object(nil).Name("path", root).Open("digests").Hex(treeName(a), tree.ID).Close().Line())
		return
	}
	in.Print(lineWith(manifest.TreeTag, manifest.AppendLine(nil, manifest.Style{Tag: true}, a, tree.ID, in.printable(root))))
}

// lineWith begins a list's line with some text, after the mark of an escaped name.
func lineWith(text string, line []byte) []byte {
	at := 0
	if line[0] == '\\' {
		at++
	}
	return slices.Insert(line, at, []byte(text)...)
}
