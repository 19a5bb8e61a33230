package verify

import (
	"os"

	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/manifest"
)

// ListedBytes adds up the sizes of the entries that [Run] would take, if the lists are files
// and give them all. It is an estimate, for showing progress.
func ListedBytes(lists []string, options Options) (bytes int64, known bool) {
	k, err := newChecker(options)
	if err != nil {
		return 0, false
	}
	choice := k.choice()
	for _, name := range lists {
		if info, err := os.Stat(name); name == "-" || err != nil || !info.Mode().IsRegular() {
			return 0, false
		}
		l, err := listing.Open(name, k.listOptions)
		if err != nil {
			return 0, false
		}
		defer l.Close()
		for e, problem := range l.Read().All() {
			switch {
			case problem != nil || e.Kind != manifest.File || e.Digests == nil || !choice.has(e.Name, e.Name):
			case e.Size < 0:
				return 0, false
			default:
				bytes += e.Size
			}
		}
	}
	return bytes, true
}
