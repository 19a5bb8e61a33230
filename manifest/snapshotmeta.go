package manifest

import (
	"errors"
	"strings"

	"github.com/kdigest/kdigest/meta"
)

// This file has the lines that format 2 puts before each entry.

const (
	metaLine = "# meta "
	rootLine = "# root"
)

const noEntry = "no entry follows this metadata"

func appendMeta(b []byte, d *meta.Data) ([]byte, error) {
	if d == nil {
		d = &meta.Data{}
	}
	b = append(d.AppendSummary(append(b, metaLine...)), '\n')
	for _, detail := range d.Details() {
		line := "# " + escape(detail)
		if len(line) > MaxLine || strings.IndexByte(line, 0) >= 0 {
			return b, errors.New("its metadata does not fit in a line")
		}
		b = append(append(b, line...), '\n')
	}
	return b, nil
}

// parseDetail reads one of the lines that may follow a meta line.
func parseDetail(line string, d *meta.Data) bool {
	escaped, isComment := strings.CutPrefix(line, "# ")
	detail, ok := Unescape(escaped)
	return isComment && ok && d.AddDetail(detail)
}

// specialLine returns how the line of a FIFO, socket or device begins.
func specialLine(node meta.Node) string { return "# " + node.String() + " " }

// metaRecord reads a line that only format 2 has, and reports whether it is one, and whole.
func (s *snapshotReader) metaRecord(line string) bool {
	if text, is := strings.CutPrefix(line, metaLine); is {
		d, ok := meta.ParseSummary(text)
		if s.abandon(); s.pending != nil {
			s.damaged(s.lines.number-1, noEntry)
		}
		s.pending = d
		return ok
	}
	if line == rootLine && s.pending != nil && s.begun == nil {
		s.root, s.pending = s.pending, nil
		return true
	}
	for node := meta.FIFO; node <= meta.BlockDevice; node++ {
		if escaped, is := strings.CutPrefix(line, specialLine(node)); is {
			name, ok := Unescape(escaped)
			if ok = ok && name != ""; ok {
				s.abandon()
				s.emit(&Entry{Name: name, Kind: Special, Size: -1, Meta: &meta.Data{Node: node}})
			}
			return ok
		}
	}
	return s.pending != nil && s.begun == nil && parseDetail(line, s.pending)
}

// attachMeta gives an entry the metadata that came before it.
func (s *snapshotReader) attachMeta(e *Entry) {
	switch {
	case s.pending != nil:
		s.pending.Node = e.Meta.Special()
		e.Meta, s.pending = s.pending, nil
	case s.version == metadataVersion && s.lastBad < s.lines.number-2:
		s.damaged(s.lines.number, "the line with this entry's metadata is missing")
	}
}
