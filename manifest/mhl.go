package manifest

import (
	"slices"

	"github.com/kdigest/kdigest/internal/format/mhl"
)

// readMHL reads one Media Hash List. A history of them is for package verify to merge.
func (p *parser) readMHL() {
	err := mhl.Read(p.lines.in, p.algorithms.Encoding != "", func(r mhl.Record) bool {
		if p.at = r.Line; r.Fault != "" {
			p.damaged(r.Fault)
		} else if r.Kind == mhl.File {
			p.emitMHL(r)
		} else if r.Kind == mhl.Manifest {
			p.damaged("it refers to another history, so it can be checked only as a part of its own, in the folder ascmhl")
		}
		return p.going()
	})
	if p.err == nil {
		p.err = err
	}
}

func (p *parser) emitMHL(r mhl.Record) {
	f := fields{name: r.Path, size: length(r.Size + 1), modTime: r.ModTime, layout: ownLayout}
	for _, sum := range r.Sums {
		if !sum.Failed {
			f.sums = append(f.sums, field{tag: sum.Algorithm, digest: sum.Digits})
		}
	}
	switch {
	case f.sums != nil:
		p.emit(&f)
	case slices.ContainsFunc(r.Sums, func(s mhl.Sum) bool { return s.Failed }):
		p.damaged("this file's digest is marked as failed, and it has no other")
	case r.SizeOnly && r.Size >= 0:
		p.emitSize(&f)
	default:
		p.damaged("this file has no digest")
	}
}
