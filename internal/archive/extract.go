package archive

import (
	"cmp"
	"context"
	"io"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/queue"
	"golang.org/x/sys/unix"
)

// This file gives the content of members to callers that look for it by digest. Members that a
// later one replaces count too. Each item's Line is the member's number.

// Rereadable reports whether the archive is a file, and no stream.
func (a *Archive) Rereadable() bool { return a.info != nil }

// HashSizes gives take each file of a wanted size, with its digests or its error. Of the options
// it heeds Queue, Algorithms and Metadata. It returns what kept it from the rest of the archive.
func (a *Archive) HashSizes(ctx context.Context, options Options, wanted func(size int64) bool, take func(compare.Item)) error {
	c := &Contents{Options: options, archive: a}
	damage, err := c.pass(ctx, func(_ int, m *member) bool { return wanted(m.Size) }, func(n int, m *member) error {
		if m.IsFile() && !m.hardLink && wanted(m.Size) {
			m.Name, m.Line = m.path, n
			take(m.Item)
		}
		return nil
	})
	return cmp.Or(err, damage)
}

// Extract calls each function with the content of the member that has its number, as far as the
// archive can be read. An [io.SectionReader] lasts while the archive is open, and any other
// reader until the function returns.
func (a *Archive) Extract(ctx context.Context, options Options, takers map[int]func(io.Reader)) {
	if len(takers) == 0 {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	options.Queue.Cache = queue.KeepCache
	disk.SetFlag(int(a.file.Fd()), unix.O_DIRECT, false) // as an earlier pass may have left it
	c, s := &Contents{Options: options, archive: a}, a.newSource(ctx, options.Queue)
	defer s.close()
	w, err := c.newWalker(s)
	if err != nil {
		return
	}
	defer w.Close()
	defer cancel() // first, as a decoder may be reading ahead
	for n, left := 0, len(takers); left > 0 && ctx.Err() == nil; n++ {
		var m member
		if w.next(&m) != nil {
			return
		}
		take := takers[n]
		if take == nil || !m.IsFile() || m.hardLink || m.Err != nil {
			w.skip()
			continue
		}
		left--
		switch content, err := w.content(); {
		case err != nil:
		case content.Reader == nil:
			take(io.NewSectionReader(a.file, content.Range.Offset, content.Range.Length))
		default:
			take(content.Reader)
			io.Copy(io.Discard, content.Reader)
		}
	}
}
