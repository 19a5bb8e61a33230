package verify

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/manifest"
)

// This file turns finished steps into findings, errors and remarks.

// The errors of a list that has entries, of which none was verified.
var (
	errNoneExists = fmt.Errorf("%w: none of them exists", ErrNothing)
	errNoneChosen = fmt.Errorf("%w: --shard or --exclude left none", ErrNothing)
)

var errStopped = errors.New("the caller has ended its loop")

func (k *checker) report(s *step) error {
	for _, note := range s.notes {
		k.note(note)
	}
	switch l := s.list; s.kind {
	case onlyNotes:
	case endOfList:
		k.end(l)
	case badLine:
		k.problem(l, s.problem)
	case outsideName:
		l.tally.Fail(compare.Trouble)
		k.problem(l, l.outside(&s.listed))
	case bagFlaw:
		k.flaw(l, s.flaw)
	case endOfPayload:
		k.flaw(l, s.payloadOf.weigh())
	default:
		return k.reportFile(s)
	}
	return nil
}

func (k *checker) send(f Finding, err error) {
	if err != nil {
		k.tally.Fail(compare.Trouble)
	}
	if !k.stopped && !k.yield(f, err) {
		k.stopped = true
		k.fail(errStopped)
	}
}

// trouble yields an error. The list, if not nil, is the one that it is about.
func (k *checker) trouble(l *List, err error) {
	if named, hasName := err.(*listing.Error); hasName {
		err = &Error{named.Name, named.Err}
	} else if l != nil {
		err = &Error{l.Name, err}
	}
	k.send(Finding{List: l}, err)
}

func (k *checker) remark(r Remark) {
	if k.Remark != nil && !k.stopped {
		k.Remark(r)
	}
}

func (k *checker) note(n listing.Note) { k.remark(Remark{List: n.List, Text: n.String()}) }

func (k *checker) problem(l *List, p *manifest.Problem) {
	if !p.Damaged && !k.Strict {
		k.remark(Remark{List: l.Name, Text: p.Error() + "; skipped", Skipped: true})
		return
	}
	l.damaged = l.damaged || p.Damaged
	k.trouble(l, p)
}

func (k *checker) flaw(l *List, flaw string) {
	if flaw != "" {
		k.tally.Fail(compare.Differs)
		k.send(Finding{Status: Invalid, Name: l.Name, Path: l.Name, List: l, Err: errors.New(flaw)}, nil)
	}
}

func (k *checker) reportFile(s *step) error {
	f := Finding{Path: cmp.Or(s.job.Path, s.file.Name, s.listed.Name), tolerated: s.kind == toleratedFile}
	if s.reading != nil || s.listed.Claim != nil {
		f.Parts = s.assemble()
	}
	l, listed, found, err := s.judge()
	if err != nil {
		return err
	}
	if found.Status == compare.Modified && l.packed != nil {
		k.note(*l.packed)
		found.Status, found.Name, f.Path, s.doubt = compare.Missing, l.packed.Listed, l.packed.Listed, true
		s.file.Err, s.file.Digests = syscall.ENOENT, nil
	}
	optional := listed.Claim != nil && listed.Claim.Optional && len(s.others) == 0
	if found.Status == compare.Missing && (k.IgnoreMissing || optional) && !s.doubt {
		found.Status = compare.Ignored
	}
	s.list.tally.Add(found)
	if !f.tolerated {
		k.tally.Add(found)
	}
	if s.payloadOf != nil {
		s.payloadOf.count(&s.file)
	}
	f.Status, f.Name, f.List, f.Listed = statusOf(found.Status), found.Name, l, listed.Entry
	f.Size, f.Algorithms, f.Digests, f.Err = s.file.Size, s.file.Algorithms, s.file.Digests, s.file.Err
	if f.Status == Failed && s.stream && listed.Guessed {
		f.Rivals = l.guess.Rivals(listed.Algorithms[0])
	}
	k.send(f, nil)
	return nil
}

// judge gives a file the verdict of the first claim that it fails, or else of the last.
func (s *step) judge() (l *List, listed *compare.Item, found compare.Finding, err error) {
	for l, listed = range s.claims {
		p := compare.Pair{Old: listed, New: &s.file}
		switch {
		case s.kind == unlistedFile || s.kind == toleratedFile:
			p.Old = nil
		case s.file.Err != nil && errors.Is(s.file.Err, fs.ErrNotExist) && !s.unopenable:
			p.New = nil
		}
		if found, err = compare.Judge(p, nil); found.Status != compare.OK {
			break
		}
	}
	return l, listed, found, err
}

// statusOf has one word for other content, as a check knows no history to tell rot from edits.
func statusOf(s compare.Status) Status {
	switch s {
	case compare.OK, compare.Missing, compare.Ignored, compare.Unreadable:
		return Status(s)
	case compare.New:
		return Unlisted
	}
	return Failed
}

func (k *checker) end(l *List) {
	l.tally.Verifying = len(k.Only) == 0 && !l.partial // with Only, the other lists have nothing to do
	switch {
	case l.Err != nil || !l.tally.Vacuous():
	case l.tally.Count(compare.Ignored) > 0:
		l.Err = errNoneExists
	default:
		l.Err = errNoneChosen
	}
	if l.source != nil {
		l.source.Close()
	}
	for _, warning := range l.warnings {
		k.remark(Remark{List: l.Name, Text: warning})
	}
	if l.signed {
		k.remark(Remark{List: l.Name, Text: "the signature was not checked, so this shows that the files are whole, and not who made them"})
	}
	_, isOfLine := errors.AsType[*manifest.Problem](l.Err)
	if l.Err != nil && !(isOfLine && l.damaged) {
		k.trouble(l, l.Err)
	}
	if k.ListDone != nil && !k.stopped {
		k.ListDone(l)
	}
}
