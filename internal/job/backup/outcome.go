package backup

import (
	"bytes"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/manifest"
)

// An outcome is what a snapshot or an update makes of a verdict.
type outcome struct {
	verdict
	record *compare.Item // the name's new entry, or nil
}

// arrival returns the outcome for a name that the snapshot did not have. Origin, which may be
// nil, is the old file that it has been matched with.
func (s *snapshotter) arrival(i, origin *compare.Item) outcome {
	if origin.IsFile() && i.IsFile() {
		v := s.known.judge(compare.Pair{Old: origin, New: i})
		if v.Doubt != "" && !s.known.accepted.Cover(i.Name) {
			v.Status = compare.Suspect
		}
		if v.Status == compare.Corrupt || v.Status == compare.Suspect || v.Status == compare.Unreadable {
			return carried(v, origin)
		}
	}
	o := outcome{verdict: s.known.judge(compare.Pair{New: i}), record: i}
	switch o.Status {
	case compare.Corrupt:
		return carried(o.verdict, s.known.original(i))
	case compare.New:
		o.Status = compare.Added
		if o.Err = i.Meta.Failure(); o.Err != nil {
			o.Status = compare.Unreadable
		}
	case compare.Unreadable:
		if o.record = nil; i.Kind == manifest.Dir { // of which all is known that a snapshot says
			o.record = &compare.Item{Entry: i.Entry}
		}
	}
	return o
}

// carried is the outcome by which a good entry goes on under the name of its damaged file.
func carried(v verdict, good *compare.Item) outcome {
	record := *good
	if record.Name = v.New.Name; record.Meta == nil {
		record.Meta = v.New.Meta
	}
	return outcome{v, &record}
}

// remember notes what the history should know of an outcome. Call it once for each.
func (s *snapshotter) remember(o outcome) {
	k := s.known
	switch {
	case o.Status == compare.Corrupt:
		k.learnDamage(o.Pair, o.Name)
		if o.record != nil {
			o.Old = o.record
		}
		fallthrough
	case o.Status == compare.Suspect:
		k.set(o.Name, k.findingOf(o.verdict))
		s.standing[o.Name] = true
	case o.Status == compare.Unreadable:
		if o.Old != nil && o.Old.Name != o.Name && o.record != nil { // or the entry would vouch for a file that was never read
			k.set(o.Name, history.Finding{Status: o.Status, Detail: s.request.Reason(o.Err), Good: history.TagOf(o.record)})
		}
		s.standing[o.Name] = true
	case k.accepted.Cover(o.Name):
		found := k.digestOf(o.New)
		lookedCorrupt := o.Old != nil && !bytes.Equal(found, k.digestOf(o.Old)) && statusAlone(o.Pair) == compare.Corrupt
		if found != nil && (lookedCorrupt || k.history.Damage[string(found)] != nil) {
			k.notes.Accept(found)
			s.totals.AcceptedCorrupt++
		} else if o.Status == compare.Changed {
			s.countAccepted(o.Name)
		}
	}
}

// countAccepted is for a file whose change or loss is taken.
func (s *snapshotter) countAccepted(name string) {
	switch f, _ := s.known.findingOn(name); {
	case !s.known.accepted.Cover(name):
	case f.Status == compare.Corrupt:
		s.totals.AcceptedCorrupt++
	case f.Status == compare.Suspect:
		s.totals.AcceptedSuspect++
	}
}
