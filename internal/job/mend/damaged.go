package mend

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/archive"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/walk"
	"golang.org/x/sys/unix"
)

// This file chooses the damaged copies of a file for which no donor was found.

const (
	// mostAlike candidates are kept for each clue.
	mostAlike = 32
	// unpackedBytes bounds the members of compressed archives that are held in memory at once.
	unpackedBytes = 256 << 20
)

// A clue is what a damaged copy may share with the recorded file: its size, and perhaps one
// of the others.
type clue struct {
	size  int64
	base  string
	mtime int64 // in the steps of FAT
}

// cluesOf returns the best first.
func cluesOf(size int64, name string, modTime time.Time) [3]clue {
	return [...]clue{{size: size, base: path.Base(name)}, {size: size, mtime: (modTime.Unix() + 1) / 2}, {size: size}}
}

// damagedCopies are the candidates that are no donors, by the clues of the wanted files.
type damagedCopies map[clue][]candidate

func (d damagedCopies) expect(entry *compare.Item) {
	for _, c := range cluesOf(entry.Size, entry.Name, entry.ModTime) {
		d[c] = nil
	}
}

func (d damagedCopies) offer(c candidate) {
	for _, key := range cluesOf(c.size, cmp.Or(c.Member, c.Path), c.modTime) {
		if alike, expected := d[key]; expected && len(alike) < mostAlike {
			d[key] = withCandidate(alike, c)
		}
	}
}

// withCandidate leaves out a second copy of the same damage, which would sway the vote.
func withCandidate(all []candidate, c candidate) []candidate {
	if slices.ContainsFunc(all, func(o candidate) bool {
		return o.Donor == c.Donor && o.number == c.number || o.digest != "" && o.content == c.content
	}) {
		return all
	}
	return append(all, c)
}

// candidatesFor returns the likeliest first, and how many have more than their size to show.
func (m *mender) candidatesFor(w *want) (all []candidate, likely int) {
	for _, names := range w.files {
		if n := names[0]; n.Seen.Kind == walk.File && n.Seen.Size > 0 && !n.Hangs && len(all) < mostAlike {
			all = withCandidate(all, candidate{Donor: Donor{Path: m.Tree.path(n.Entry.Name)}, content: content{n.Seen.Size, string(n.Digest)}})
		}
	}
	entry := w.files[0][0].Entry
	for _, key := range cluesOf(entry.Size, entry.Name, entry.ModTime) {
		likely = len(all)
		for _, c := range m.damaged[key] {
			all = withCandidate(all, c)
		}
	}
	return all, likely
}

// A memberID names a member among all the archives.
type memberID struct {
	archive *archive.Archive
	number  int
}

// assembleRest takes the wants in batches, since each costs a pass through the archives.
func (m *mender) assembleRest() error {
	for rest := m.open(); len(rest) > 0; {
		members, batch, room := map[memberID]int64{}, 0, int64(unpackedBytes)
		for ; batch < len(rest) && room > unpackedBytes/2; batch++ {
			all, _ := m.candidatesFor(rest[batch])
			for _, c := range all {
				if id := (memberID{c.archive, c.number}); c.archive != nil && members[id] == 0 {
					members[id], room = c.size, room-c.size
				}
			}
		}
		unpacked := m.unpack(members)
		for _, w := range rest[:batch] {
			if err := m.assembleWant(w, unpacked); err != nil {
				return err
			}
		}
		rest = rest[batch:]
	}
	return nil
}

// unpack takes members with their sizes. It leaves out those for which there is no room.
func (m *mender) unpack(members map[memberID]int64) map[memberID]io.ReaderAt {
	unpacked, room := map[memberID]io.ReaderAt{}, int64(unpackedBytes)
	for _, s := range m.From {
		takers := map[int]func(io.Reader){}
		for id, size := range members {
			if id.archive != s.archive {
				continue
			}
			takers[id.number] = func(from io.Reader) {
				if inPlace, is := from.(*io.SectionReader); is {
					unpacked[id] = inPlace
				} else if size <= room {
					data := make([]byte, size)
					n, _ := io.ReadFull(from, data) // what comes before a fault may be good
					unpacked[id], room = bytes.NewReader(data[:n]), room-size
				}
			}
		}
		if len(takers) > 0 {
			s.archive.Extract(m.ctx, m.archiveOptions(), takers)
		}
	}
	return unpacked
}

// An openCopy is a candidate that can be read.
type openCopy struct {
	candidate
	from   io.ReaderAt
	likely bool
	sample []byte
}

func (m *mender) assembleWant(w *want, unpacked map[memberID]io.ReaderAt) error {
	var opened []openCopy
	all, likely := m.candidatesFor(w)
	for n, c := range all {
		from := unpacked[memberID{c.archive, c.number}]
		if c.archive == nil {
			if file, err := openDonor(c.Path); err == nil {
				defer file.Close()
				if from = file; c.digest == "" {
					readByPages(file)
				}
			}
		}
		if from != nil {
			opened = append(opened, openCopy{c, from, n < likely, sampleOf(from, w.size)})
		}
	}
	if opened = related(opened); len(opened) < 2 {
		return nil
	}
	a, err := m.assemble(w, opened)
	switch {
	case errors.Is(err, errNoFit), errors.Is(err, errTooManyWays), errors.Is(err, errShortDigest):
		w.failure = cmp.Or(w.failure, err)
		return nil
	case err != nil:
		return err
	}
	o, donor := Outcome{Assembled: true}, opened[a.used[0]].meta
	for _, n := range a.used {
		o.From = append(o.From, opened[n].Donor)
	}
	if first := opened[a.used[0]]; first.archive == nil {
		donor = readMeta(first.Path)
	}
	m.supplyAll(w, o, donor, a.write)
	return nil
}

// readByPages is for a file that could not be read whole. The kernel's larger units would each fail
// for one bad sector.
func readByPages(file *os.File) {
	unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_RANDOM)
	unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)
}

func (m *mender) assemble(w *want, opened []openCopy) (*assembly, error) {
	by, err := m.Algorithm.On(digest.CPU) // the kernel would cost each try two calls
	if err != nil {
		by = m.Algorithm
	}
	hash, err := by.New()
	if err != nil {
		return nil, err
	}
	if socket, is := hash.(io.Closer); is {
		defer socket.Close()
	}
	readers := make([]io.ReaderAt, len(opened))
	for n, c := range opened {
		readers[n] = c.from
	}
	return assemble(m.ctx, readers, w.size, hash, []byte(w.digest))
}

// sampleOf returns some sectors from all over a file, with zeros for what cannot be read.
func sampleOf(from io.ReaderAt, size int64) []byte {
	const sectors = 8
	sample := make([]byte, min(size, sectors*sectorSize))
	for at := 0; at < len(sample); at += sectorSize {
		from.ReadAt(sample[at:min(at+sectorSize, len(sample))], max(int64(at), size/sectors*int64(at/sectorSize)))
	}
	return sample
}

// resemble reports whether samples agree in a quarter of their bytes, not counting zeros.
func resemble(a, b []byte) bool {
	same, filled := 0, 0
	for n := range a {
		if a[n] != 0 && b[n] != 0 {
			if filled++; a[n] == b[n] {
				same++
			}
		}
	}
	return 4*same >= filled
}

// related keeps the likely copies, and those that resemble one. Where none is likely, any that
// resemble another will do.
func related(all []openCopy) (kept []openCopy) {
	for n, c := range all {
		keep := c.likely
		for other, o := range all {
			keep = keep || other != n && (o.likely || !all[0].likely) && resemble(c.sample, o.sample)
		}
		if keep && len(kept) < mostCopies {
			kept = append(kept, c)
		}
	}
	return kept
}
