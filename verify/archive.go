package verify

import (
	"errors"
	"os"
	"path"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/archive"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/queue"
)

// This file checks an archive as the delivery that it would unpack to. Its members come in
// any order, so one pass takes the lists out, and another hashes by the algorithms that they have.

// openArchive returns nil for a file that is none. A compressed list is none.
func (k *checker) openArchive(name string) *archive.Archive {
	if info, err := os.Stat(name); name == "-" || k.ReadList != nil || err != nil || !info.Mode().IsRegular() {
		return nil
	}
	a, err := archive.Open(path.Clean(name), k.Queue.Cache)
	if err != nil {
		return nil
	}
	if !a.Readable() {
		a.Close()
		return nil
	}
	return a
}

// unpack readies a delivery that is an archive.
func (d *delivery) unpack(a *archive.Archive) (*archive.Unpacked, error) {
	if d.Options.Dir != "" {
		return nil, errors.New("an archive's lists are held to its own members, so -C does not apply; to compare it with a folder, use 'kdigest audit'")
	}
	// A compressed tar has to be read through in any case, and this digest may save a second reading.
	likeliest, err := d.listOptions.Ready(digest.Builtin("sha256"))
	if err != nil {
		return nil, err
	}
	contents, err := a.Read(d.ctx, archive.Options{
		Queue: d.Queue, Algorithms: compare.Algorithms{likeliest}, Encoding: d.List.Encoding, Lazy: true,
		Keep: func(name string, head []byte) bool { return listing.MayNeed(name, head, d.listOptions) },
	})
	if err != nil {
		return nil, err
	}
	unpacked, err := contents.Unpacked()
	if err != nil {
		contents.Close()
	}
	return unpacked, err
}

// hashMembers takes the algorithms of all entries. Where one is a guess by which no file of
// its list matches, it goes through the archive again for the others of that length.
func (d *delivery) hashMembers() error {
	var by compare.Algorithms
	for listed := range d.entries.Items() {
		by = by.With(listed.Algorithms...)
	}
	if err := d.packed.HashBy(d.ctx, by); err != nil {
		return err
	}
	rivals := d.settleGuesses()
	if len(rivals) == 0 {
		return nil
	}
	err := d.packed.HashBy(d.ctx, by.With(rivals...))
	d.settleGuesses()
	return err
}

// settleGuesses returns the rivals of those that stay open, though a file is there to try.
func (d *delivery) settleGuesses() (rivals compare.Algorithms) {
	open := map[*List]*digest.Algorithm{}
	for _, claims := range d.pairs() {
		for _, c := range claims {
			if !c.listed.Guessed || len(c.listed.Digests) != 1 || c.list.guess.Apply(&c.listed) {
				continue
			}
			file := d.packed.File(d.Path(c.listed.Name))
			settled, notes := c.list.guess.Learn(&c.listed, file)
			if settled {
				delete(open, c.list)
				d.emit(step{kind: onlyNotes, list: c.list, notes: notes})
			} else if file.Err == nil {
				open[c.list] = c.listed.Algorithms[0]
			}
		}
	}
	for l, guess := range open {
		rivals = rivals.With(l.guess.Rivals(guess)...)
	}
	return rivals
}

// read gives a step its file: by a job, or at once from an archive.
func (d *delivery) read(s *step, job queue.Job) {
	if d.packed != nil {
		s.file, s.job.Path, job = *d.packed.File(job.Path), job.Path, queue.Job{}
		s.file.Name, s.file.Meta, s.hashed = s.listed.Name, nil, true
	}
	d.going = d.going && d.yield(job, ticket{step: s})
}
