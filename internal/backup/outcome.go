package backup

import (
	"bytes"

	"github.com/kdigest/kdigest/internal/audit"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/manifest"
)

// An outcome is what a snapshot or an update makes of a verdict.
type outcome struct {
	verdict
	record *audit.Item // the name's new entry, or nil
}

// arrival returns the outcome for a name that the snapshot did not have. Origin, which may be
// nil, is the old file that it has been matched with.
func (s *snapshotter) arrival(i, origin *audit.Item) outcome {
	if origin.IsFile() && i.IsFile() {
		v := s.known.judge(audit.Pair{Old: origin, New: i})
		if v.Doubt != "" && !s.known.accepted.Cover(i.Name) {
			v.Status = audit.Suspect
		}
		if v.Status == audit.Corrupt || v.Status == audit.Suspect || v.Status == audit.Unreadable {
			return carried(v, origin)
		}
	}
	o := outcome{verdict: s.known.judge(audit.Pair{New: i}), record: i}
	switch o.Status {
	case audit.Corrupt:
		return carried(o.verdict, s.known.original(i))
	case audit.New:
		o.Status = audit.Added
		if o.Err = i.Meta.Failure(); o.Err != nil {
			o.Status = audit.Unreadable
		}
	case audit.Unreadable:
		if o.record = nil; i.Kind == manifest.Dir { // of which all is known that a snapshot says
			o.record = &audit.Item{Entry: i.Entry}
		}
	}
	return o
}

// carried is the outcome by which a good entry goes on under the name of its damaged file.
func carried(v verdict, good *audit.Item) outcome {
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
	case o.Status == audit.Corrupt:
		k.learnDamage(o.Pair, o.Name)
		if o.record != nil {
			o.Old = o.record
		}
		fallthrough
	case o.Status == audit.Suspect:
		k.set(o.Name, k.findingOf(o.verdict))
		s.standing[o.Name] = true
	case o.Status == audit.Unreadable:
		if o.Old != nil && o.Old.Name != o.Name && o.record != nil { // or the entry would vouch for a file that was never read
			k.set(o.Name, history.Finding{Status: o.Status, Detail: s.request.Reason(o.Err), Good: history.TagOf(o.record)})
		}
		s.standing[o.Name] = true
	case k.accepted.Cover(o.Name):
		found := k.digestOf(o.New)
		lookedCorrupt := o.Old != nil && !bytes.Equal(found, k.digestOf(o.Old)) && statusAlone(o.Pair) == audit.Corrupt
		if found != nil && (lookedCorrupt || k.history.Damage[string(found)] != nil) {
			k.notes.Accept(found)
		}
	}
}
