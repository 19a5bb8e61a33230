package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/format/listname"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
)

// readBack warns of a list that -o has just written, if check would not understand it
// under its name or in its folder. The list itself is right, so the run passes.
func (in *invocation) readBack(list string) {
	first, understood := in.firstEntry(list, list)
	if !understood {
		var understoodUnnamed bool
		if first, understoodUnnamed = in.firstEntry(list, ""); understoodUnnamed || listname.IsList(filepath.Base(list)) {
			in.Say(show.Name(list) + ": " + in.misnamed(list))
		}
	}
	if first == "" || in.members || in.directory != "" {
		return
	}
	if home, operand, found := in.properHome(list, first); found && !in.resolvesFromOwnFolder(list, first) {
		if operand = shellWord(operand); in.recursive {
			operand = "-r " + operand
		}
		in.Say(fmt.Sprintf("%s: its names lead from the current directory, and 'check -r' looks for them from the list's own; to keep a list with its files, name them from there: kdigest %s -C %s %s -o %s",
			show.Name(list), shellWord(in.word), shellWord(home), operand, shellWord(filepath.Join(home, filepath.Base(list)))))
	}
}

// resolvesFromOwnFolder reports whether check would find a name there all the same, as it
// does when all names begin with one folder that is not there.
func (in *invocation) resolvesFromOwnFolder(list, name string) bool {
	folder := new(listing.Disk).Dir(filepath.Dir(list))
	l, err := listing.Open(list, listing.Options{Options: manifest.Options{Key: in.key, Composites: true}}.In(folder))
	if err != nil {
		return false
	}
	defer l.Close()
	return l.Resolver(folder, false).Resolve(&manifest.Entry{Name: name}).Found
}

func shellWord(word string) string { return show.ShellName(word, true) }

// firstEntry reads a list as check would if it had that name. It reports whether that
// leads to an algorithm with which the list was written.
func (in *invocation) firstEntry(list, as string) (name string, understood bool) {
	file, err := os.Open(list)
	if err != nil {
		return "", true // its mode allows only writing
	}
	defer file.Close()
	for e, problem := range manifest.NewReader(file, manifest.Options{Name: as, Key: in.key, Composites: true}).All() {
		if problem != nil || len(e.Algorithms) == 0 {
			break
		}
		return e.Name, e.Guessed || in.hashesWith(e.Algorithms[0])
	}
	return "", false
}

func (in *invocation) hashesWith(a *digest.Algorithm) bool {
	return slices.ContainsFunc(in.algorithms, func(b *digest.Algorithm) bool { return a.Name() == b.Name() })
}

func (in *invocation) misnamed(list string) string {
	said := listname.Read(list).Algorithm
	if said == nil || in.hashesWith(said) || in.json || in.command.name != hashCommand {
		return "check expects another kind of list under this name, and will reject it; rename it"
	}
	return fmt.Sprintf("its name says %s and its digests are %s, so check will reject it; rename it, or write it with --tag", said.Name(), in.algorithms[0].Name())
}

// properHome finds the folder from which a list should have been written, and what an
// operand is called there. There is none for a list that is kept apart from its files.
func (in *invocation) properHome(list, first string) (home, operand string, found bool) {
	folder := filepath.Dir(list)
	sidecar := listname.Sidecar(list)
	if walk.SameFile(folder, ".") ||
		len(in.operands) == 1 && !in.recursive && walk.SameFile(sidecar, in.operands[0]) {
		return "", "", false
	}
	here, _ := os.Getwd()
	whole, _ := filepath.Abs(folder)
	// A folder above this one, such as /tmp, may be no more than a place to put things.
	_, below := walk.Inside(".", folder)
	travels := below || listname.IsList(filepath.Base(list))
	names := in.operands
	if in.nameFiles != nil {
		names = append(slices.Clip(names), first)
	}
	for _, name := range names {
		if name == "-" || filepath.IsAbs(name) {
			continue
		}
		if in.recursive && walk.IsDir(name) {
			if _, inside := walk.Inside(name, list); inside && !walk.SameFile(filepath.Join(folder, name), name) {
				return name, ".", true
			}
		}
		there, err := filepath.Rel(whole, filepath.Join(here, name))
		if travels && err == nil && filepath.IsLocal(there) && !walk.SameFile(filepath.Join(folder, name), name) {
			return folder, there, true
		}
	}
	return "", "", false
}
