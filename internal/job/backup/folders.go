package backup

import (
	"iter"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/manifest"
)

// heldFolders lets one line stand for a folder whose settled files have all changed or gone.
type heldFolders struct {
	held, settled map[string]int // by folder, of all that is below it
	told          map[string]bool
}

// foldersAbove yields them from the nearest to the root, which is "".
func foldersAbove(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for name != "" {
			if name = compare.Parent(name); !yield(name) {
				return
			}
		}
	}
}

// findHeldFolders takes the files that are held back for being too many.
func (k *knowledge) findHeldFolders(names iter.Seq[string]) *heldFolders {
	f := &heldFolders{map[string]int{}, map[string]int{}, map[string]bool{}}
	for name := range names {
		for folder := range foldersAbove(name) {
			f.held[folder]++
		}
	}
	if len(f.held) == 0 {
		return f
	}
	for i := range k.recorded {
		if !k.guards.Settled(i, k.job.started) {
			continue
		}
		for folder := range foldersAbove(i.Name) {
			if f.held[folder] > 0 {
				f.settled[folder]++
			}
		}
	}
	return f
}

// reword returns what to say of a finding, if its folder's line has not said it.
func (f *heldFolders) reword(finding compare.Finding) (_ compare.Finding, tell bool) {
	if finding.Doubt != compare.TooMany {
		return finding, true
	}
	whole, files := "", 1
	for folder := range foldersAbove(finding.Name) {
		if f.held[folder] >= f.settled[folder] && f.held[folder] > files {
			whole, files = folder, f.held[folder]
		}
	}
	if files == 1 {
		return finding, true
	}
	tell, f.told[whole] = !f.told[whole], true
	if whole == "" {
		whole = rootName
	}
	return compare.Finding{Status: compare.Suspect, Name: whole, Kind: manifest.Dir, Doubt: compare.TooMany, Files: files}, tell
}
