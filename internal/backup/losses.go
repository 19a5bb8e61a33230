package backup

import "github.com/kdigest/kdigest/internal/audit"

// losses follows what an update would drop, to tell a tidied tree from one whose
// disk is not there.
type losses struct {
	updating bool
	files    int // in the old snapshot
	dropped  []*audit.Item
	// balance counts, by digest, the files that went less those that came. A file
	// that only has a new name has not gone.
	balance map[string]int
}

func (l *losses) drop(i *audit.Item, excluded bool) {
	if l.dropped = append(l.dropped, i); !excluded {
		l.count(i, 1)
	}
}

func (l *losses) add(i *audit.Item) {
	if l.updating {
		l.count(i, -1)
	}
}

func (l *losses) count(i *audit.Item, n int) {
	if l.balance == nil {
		l.balance = map[string]int{}
	}
	if i.IsFile() {
		l.balance[string(i.Digests[0])] += n
	}
}

func (l *losses) vanished() (files int) {
	for _, n := range l.balance {
		files += max(n, 0)
	}
	return files
}
