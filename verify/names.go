package verify

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"syscall"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// besidePath returns the file that a bare digest is for: the one in the directory
// that was named, if there is one, and otherwise the one beside the list.
func (k *checker) besidePath(l *List, name string) string {
	if there := l.dir.Path(path.Base(name)); k.Dir != "" && walk.Exists(there) {
		return there
	}
	return name
}

// leadsNowhere reports whether an open failed for want of such a name. FAT and SMB
// call a name with a backslash or a colon invalid.
func leadsNowhere(err error) bool {
	return err != nil && slices.ContainsFunc([]error{syscall.ENOENT, syscall.ENOTDIR, syscall.ENAMETOOLONG, syscall.EINVAL}, func(cause error) bool { return errors.Is(err, cause) })
}

// resolve is for an entry whose name leads nowhere, or not into the directory.
func (l *List) resolve(e *manifest.Entry, inside bool) listing.Resolution {
	resolve := l.resolver.Resolve
	if !inside {
		resolve = l.resolver.Outside
	}
	found := resolve(e)
	if found.Packed {
		l.packed = &listing.Note{Kind: listing.Unpacked, List: l.Name, Line: e.Line, Listed: e.Name, Used: found.Name}
	}
	return found
}

// outside is the problem with an entry that would verify something elsewhere.
func (l *List) outside(e *compare.Item) *manifest.Problem {
	reason := fmt.Sprintf("%s is outside %s; to look for it there, take its folder off with --strip-prefix", e.Name, l.dir.Path(""))
	return &manifest.Problem{Line: e.Line, Damaged: true, Reason: reason}
}

// resolver returns what gives a step another job, if its literal name found no file.
func (k *checker) resolver() func(*step) queue.Job {
	exclude := k.exclude.Matcher()
	return func(s *step) queue.Job {
		outside := s.kind == outsideName
		if s.hashed || !outside && (!leadsNowhere(s.file.Err) || walk.Exists(s.job.Path)) {
			return queue.Job{}
		}
		l := s.list
		s.unopenable = !outside && k.disk.Dir("").Unopenable(s.job.Path)
		if s.unopenable || s.literal {
			return queue.Job{}
		}
		found := l.resolve(&s.listed.Entry, !outside)
		if found.Name != "" && exclude.Excludes(found.Name, false) {
			s.kind = onlyNotes
			return queue.Job{}
		}
		if s.notes, s.doubt = found.Notes, found.Doubt; !found.Found {
			return queue.Job{}
		}
		s.kind = listedFile
		l.guess.Apply(&s.listed)
		job := queue.Job{Path: l.dir.Path(found.Name), Algorithms: s.listed.Algorithms, Accept: queue.StoredFile}
		if s.listed.Claim.Composite() {
			return s.locate(job)
		}
		return job
	}
}
