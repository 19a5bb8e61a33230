package verify

import (
	"errors"
	"iter"
	"os"
	"path"
	"slices"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/compare/requeue"
	"github.com/kdigest/kdigest/internal/composite"
	"github.com/kdigest/kdigest/internal/composite/gitid"
	"github.com/kdigest/kdigest/internal/linux/longpath"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
	"golang.org/x/sys/unix"
)

// This file is for the entries that take several jobs: multipart ETags, files listed in
// pieces, and Git's IDs. Such a step goes through the first queue without a job. Once its name
// is resolved, a step for each of its jobs is put before it.

// A reading is a file's jobs.
type reading interface {
	Jobs() iter.Seq[queue.Job]
	Take(*queue.Result)
}

// A whole is the reading of a file in one job, as Git would store it or just for its size.
type whole struct {
	job      queue.Job
	sizeOnly bool
	result   queue.Result
}

func (w *whole) Jobs() iter.Seq[queue.Job] { return slices.Values([]queue.Job{w.job}) }
func (w *whole) Take(r *queue.Result)      { w.result = *r }

// locate takes the place of a composite entry's first job, and returns an empty one.
func (s *step) locate(job queue.Job) queue.Job {
	s.job, s.file.Name, s.file.Err = job, s.listed.Name, nil
	s.job.Algorithms, s.literal = s.listed.Algorithms, s.literal || s.listed.Claim.Tree
	var st unix.Stat_t
	if job.File == nil {
		if err := longpath.Stat(job.Path, true, &st); err != nil {
			s.file.Err = &os.PathError{Op: "open", Path: job.Path, Err: err}
		}
	}
	return queue.Job{}
}

// readComposites gives each such step its file.
func (k *checker) readComposites(steps iter.Seq[*step]) iter.Seq[*step] {
	expanded := func(yield func(*step) bool) {
		for s := range steps {
			isComposite := s.listed.Claim.Composite() && s.job.Algorithms != nil && s.file.Err == nil && s.kind == listedFile
			if (isComposite || s.mayBeComposite()) && !k.expand(s, yield) || !yield(s) {
				return
			}
		}
	}
	options := k.Queue
	options.Stable = true
	pass := requeue.Pass[step]{
		Options: options, Fail: k.fail,
		Job: func(s *step) queue.Job {
			if s.partOf == nil {
				return queue.Job{}
			}
			return s.job
		},
		Done: func(s *step, r *queue.Result) { s.partOf.Take(r) },
	}
	return func(yield func(*step) bool) {
		for s := range pass.Over(k.ctx, expanded) {
			if s.partOf == nil && !yield(s) {
				return
			}
		}
	}
}

// mayBeComposite reports whether a checksum that S3 shows in the same way for a whole file and
// for its parts has failed as the first. It then readies the step for the second.
func (s *step) mayBeComposite() bool {
	claim := s.listed.Claim
	if claim == nil || claim.Parts != manifest.AnyParts || s.stream || s.job.Range != nil || s.file.Digests == nil {
		return false
	}
	if same, _ := compare.SameContent(&s.listed, &s.file); same {
		return false
	}
	s.job.Algorithms = s.listed.Algorithms
	return true
}

// expand reports whether the run goes on.
func (k *checker) expand(s *step, yield func(*step) bool) bool {
	s.unopenable = true // it was there, so it is not missing, whatever else is
	switch claim := s.listed.Claim; {
	case claim.Tree:
		return k.readTree(s)
	case claim.Blob:
		s.reading = &whole{job: gitid.AsBlob(s.job)}
	case claim.SizeOnly:
		s.job.Range = new(queue.Range)
		s.reading = &whole{job: s.job, sizeOnly: true}
	case claim.ETag:
		s.reading = composite.AsClaimed(s.job, claim, k.PartSize)
	default:
		s.reading = composite.InPieces(s.job, claim.Pieces)
	}
	for job := range s.reading.Jobs() {
		if !yield(&step{job: job, partOf: s.reading}) {
			return false
		}
	}
	return true
}

func (k *checker) readTree(s *step) bool {
	request := gitid.Request{Root: s.job.Path, Algorithm: s.listed.Algorithms[0], Walk: k.walkOptions(s.listed.Name), Queue: k.Queue}
	// A list cannot be in the tree whose digest it has, so it was put there afterwards.
	if request.Walk.Own.MarkOpen(1); s.list.Name == "-" {
		request.Walk.Own.MarkOpen(0)
	} else {
		request.Walk.Own.Mark(s.list.Name)
	}
	tree, err := request.Run(k.ctx)
	switch {
	case err != nil:
		k.fail(err)
	case tree.Err != nil:
		s.job.Path, s.file.Err = tree.Err.Path, tree.Err
	default:
		s.file.Algorithms, s.file.Digests, s.file.Size = s.listed.Algorithms, [][]byte{tree.ID}, -1
		s.doubtfulModes = tree.DoubtfulModes
	}
	return err == nil
}

// assemble makes a step's file of all its results. Where no digest was worth computing,
// it has empty ones, which match nothing.
func (s *step) assemble() *Parts {
	c, file := &Parts{DoubtfulModes: s.doubtfulModes}, &s.file
	if s.reading == nil {
		return c
	}
	file.Algorithms, file.Digests = s.listed.Algorithms, make([][]byte, len(s.listed.Algorithms))
	switch r := s.reading.(type) {
	case *whole:
		if file.Digests, file.Size, file.Err = r.result.Digests, r.result.Size, r.result.Err; r.sizeOnly && file.Err == nil {
			var st unix.Stat_t
			file.Err = longpath.Stat(r.job.Path, true, &st)
			file.Size = st.Size
		}
	case *composite.Upload:
		var etag composite.ETag
		etag, c.Tried, file.Err = r.Closest(s.listed.Digests[0], s.listed.Claim.Parts)
		file.Digests[0], file.Size, c.Count, c.Size = etag.Sum, r.Size(), etag.Parts, etag.PartSize
	case *composite.Piecewise:
		file.Size, c.End, file.Err = r.Sizes()
		// Pieces that leave a gap could add up to the size of a file that is cut short.
		if c.Differ = r.Differ; r.Found != nil && file.Size == c.End {
			s.listed.Digests, file.Digests = r.Listed, r.Found
		}
		if failed, ok := errors.AsType[*os.PathError](file.Err); ok && failed.Op == "read" && file.Size >= 0 {
			c.Unreadable = r.Unreadable
		}
	}
	return c
}

// emitComposite is for an entry in a delivery.
func (d *delivery) emitComposite(name string, c claim) {
	s := step{list: c.list, listed: c.listed, literal: true, doubt: c.list.doubts[name]}
	s.listed.Name = d.Path(name)
	s.locate(queue.Job{Path: s.listed.Name, Accept: queue.StoredFile})
	d.emit(s)
}

// inListedTree reports whether the digest of a tree covers a file.
func (d *delivery) inListedTree(name string) bool {
	for len(d.trees) > 0 && name != "." && path.Base(name) != gitid.Repository {
		if name = path.Dir(name); d.trees[name] {
			return true
		}
	}
	return false
}
