package backup

import (
	"cmp"
	"encoding/hex"
	"errors"
	"slices"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/manifest"
)

var errWrongKey = errors.New("the key is not the one that it was made with, or every file that was tried is damaged; nothing was written")

const (
	witnesses = 8
	// cheapWitness is the size past which a file is read only if the history cannot
	// vouch for the key.
	cheapWitness = 1 << 20
)

// keyEvidence is what an update learns of whether it has the snapshot's key, which is
// stored nowhere. Any file that still gives its recorded digest proves it.
type keyEvidence struct {
	proved    bool
	unchanged []*compare.Item // the smallest of those that were not read
}

func (k *keyEvidence) offer(i *compare.Item) {
	at, _ := slices.BinarySearchFunc(k.unchanged, i, func(a, b *compare.Item) int { return cmp.Compare(a.Size, b.Size) })
	if at < witnesses {
		k.unchanged = slices.Insert(k.unchanged, at, new(*i))
		k.unchanged = k.unchanged[:min(len(k.unchanged), witnesses)]
	}
}

// keyFingerprint is "" without a key.
func (j *job) keyFingerprint() string {
	if j.Lists.Key == nil {
		return ""
	}
	return hex.EncodeToString(j.fingerprint("kdigest state"))
}

// hasOtherKey reports whether a history shows that its snapshot was made with another.
func (j *job) hasOtherKey(h *history.History) bool {
	return j.Lists.Key != nil && h.Tree.Key != "" && h.Tree.Key != j.keyFingerprint()
}

// checkKey keeps digests under two keys out of one snapshot.
func (u *updater) checkKey() error {
	if u.Lists.Key == nil || u.key.proved {
		return nil
	}
	keeps := len(u.away) > 0 || len(u.key.unchanged) > 0 || slices.ContainsFunc(u.held, func(d compare.Doubt) bool { return d != "" }) ||
		slices.ContainsFunc(u.said, func(s said) bool { return s.status != compare.Changed && s.status != compare.Metadata })
	for n, i := range u.strays.New.All() {
		if origin := u.strays.Origin(n); origin != nil && origin.Name != i.Name {
			if same, _ := compare.SameContent(origin, i); same {
				return nil
			}
			keeps = true
		}
	}
	lastKey := u.known.history.Tree.Key
	vouched, failures := lastKey == u.keyFingerprint(), 0
	for _, old := range u.key.unchanged {
		if vouched && old.Size > cheapWitness {
			break
		}
		witness := step{Pair: compare.Pair{Old: old, New: &compare.Item{Entry: manifest.Entry{Name: old.Name}}}, by: u.by}
		for s := range u.hash(u.previous, u.tree, slices.Values([]step{witness})) {
			switch statusAlone(s.Pair) {
			case compare.OK:
				return nil
			case compare.Corrupt:
				failures++
			}
		}
	}
	// Without a fingerprint to go by, a snapshot that keeps no digest can take any key.
	if vouched && failures < witnesses || lastKey == "" && !keeps {
		return nil
	}
	return &listing.Error{Name: u.request.Output, Err: errWrongKey}
}
