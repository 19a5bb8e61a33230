package verify

import (
	"cmp"
	"errors"
	"io/fs"
	"syscall"

	"github.com/kdigest/kdigest/internal/audit"
)

func (k *checker) report(s *step, v *Verdict) error {
	l := s.list
	for _, note := range s.notes {
		k.Report.Note(note)
	}
	if s.weigh != nil {
		s.flaw, s.aside = s.weigh.weigh(), true
	}
	switch {
	case s.end:
		k.end(l)
	case s.problem != nil:
		k.Report.Problem(l, s.problem)
	case s.flaw != "":
		k.Report.Flaw(s.flaw)
	case s.aside || s.excluded:
	case s.outside:
		l.tally.Fail(audit.Trouble)
		k.Report.Problem(l, l.outside(&s.listed))
	default:
		if err := k.judge(s, v); err != nil {
			return err
		}
		if l.tally.Add(v.Finding); s.payloadOf != nil {
			s.payloadOf.count(&s.file)
		}
		k.Report.File(v)
	}
	return nil
}

// judge gives a file the verdict of the first claim that it fails, if any.
func (k *checker) judge(s *step, v *Verdict) (err error) {
	*v = Verdict{File: &s.file, Path: cmp.Or(s.job.Path, s.file.Name, s.listed.Name), Stream: s.stream, Tolerated: s.tolerated}
	if s.reading != nil {
		v.Composite = s.assemble()
	}
	v.Composite.DoubtfulModes = s.doubtfulModes
	for l, listed := range s.claims {
		p := audit.Pair{Old: listed, New: &s.file}
		switch {
		case s.unlisted:
			p.Old = nil
		case s.file.Err != nil && errors.Is(s.file.Err, fs.ErrNotExist) && !s.unopenable:
			p.New = nil
		}
		v.List, v.Listed = l, listed
		if v.Finding, err = audit.Judge(p, nil); v.Status != audit.OK {
			break
		}
	}
	if v.Status == audit.Modified && v.List.packed != nil {
		k.Report.Note(*v.List.packed)
		v.Status, v.Name, v.Path, s.doubt = audit.Missing, v.List.packed.Listed, v.List.packed.Listed, true
		s.file.Err, s.file.Digests = syscall.ENOENT, nil
	}
	optional := v.Listed.Extra != nil && v.Listed.Extra.Optional && s.others == nil
	if v.Status == audit.Missing && (k.IgnoreMissing || optional) && !s.doubt {
		v.Status = audit.Ignored
	}
	return err
}

func (k *checker) end(l *List) {
	// With --only, the other lists have nothing to do.
	switch l.tally.Verifying = len(k.Only) == 0 && !l.partial; {
	case l.Err != nil || !l.tally.Vacuous():
	case l.tally.Count(audit.Ignored) > 0:
		l.Err = errNoneExists
	default:
		l.Err = errNoneChosen
	}
	if l.source != nil {
		l.source.Close()
	}
	k.Report.End(l)
}
