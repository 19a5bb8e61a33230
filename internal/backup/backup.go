// Package backup takes snapshots of trees and audits copies. It joins the walk,
// the lists, the queue and the journal; package audit does the comparing.
package backup

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/audit"
	"github.com/kdigest/kdigest/internal/journal"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
	"github.com/zeebo/xxh3"
)

// Options are common to snapshots and audits.
type Options struct {
	Queue queue.Options
	Walk  walk.Options
	// Lists says how to read lists. Its Algorithm is also the one for a new
	// snapshot, and for comparing two directories.
	Lists manifest.Options

	Report func(audit.Finding)
	// Warn is told of things in a list that do not stop the job.
	Warn func(list, message string)
	// OnInterrupt is given what should be done if the process must end early.
	OnInterrupt func(func())
}

// A job is what a snapshot and an audit both do: fill in the digests of files.
type job struct {
	Options
	ctx     context.Context
	fail    context.CancelCauseFunc
	started time.Time
	roots   []string         // of the sides that are directories
	journal *journal.Journal // or nil
	resumed int              // how many digests came from it
}

func newJob(ctx context.Context, options Options) *job {
	j := &job{Options: options, started: time.Now()}
	j.ctx, j.fail = context.WithCancelCause(ctx)
	j.Queue.ShareLinks = true
	return j
}

// algorithm returns the chosen algorithm, ready for use.
func (j *job) algorithm() (a *digest.Algorithm, err error) {
	if a = j.Lists.Algorithm; a == nil && j.Lists.Key != nil {
		a, err = digest.Builtin("hmac-sha256").WithKey(j.Lists.Key)
	} else if a == nil {
		a = digest.Builtin("sha256")
	}
	if err != nil || j.Lists.Prepare == nil {
		return a, err
	}
	return j.Lists.Prepare(a)
}

// hash reads each item that has algorithms and no digests, and yields the pairs in
// their order. Afterwards, the context's cause says whether it got to the end.
func (j *job) hash(pairs iter.Seq[audit.Pair]) iter.Seq[audit.Pair] {
	type tag struct {
		audit.Pair             // empty if the pair's other file is yet to come
		item       *audit.Item // that the result is for
	}
	jobs := func(yield func(queue.Job, tag) bool) {
		for p := range pairs {
			t := tag{Pair: p}
			if j.needsReading(p.Old) {
				t.item = p.Old
			}
			if j.needsReading(p.New) {
				if t.item != nil && !yield(j.jobFor(t.item), tag{item: t.item}) {
					return
				}
				t.item = p.New
			}
			if !yield(j.jobFor(t.item), t) {
				return
			}
		}
	}
	return func(yield func(audit.Pair) bool) {
		for r, err := range queue.RunTagged(j.ctx, jobs, j.Queue) {
			if err != nil {
				j.fail(err)
				return
			}
			if i := r.Tag.item; i != nil {
				i.Digests, i.Size, i.ModTime, i.Err = r.Digests, r.Size, r.ModTime, r.Err
			}
			if r.Tag.Either() != nil && !yield(r.Tag.Pair) {
				return
			}
		}
	}
}

func (j *job) needsReading(i *audit.Item) bool {
	return i != nil && i.Err == nil && i.Algorithms != nil && i.Digests == nil && !j.recall(i)
}

func (j *job) jobFor(i *audit.Item) queue.Job {
	switch {
	case i == nil:
		return queue.Job{}
	case j.Walk.Follow || i.Kind == manifest.Link:
		return queue.Job{Path: i.Path, Algorithms: i.Algorithms, Accept: queue.RegularFile}
	}
	return queue.Job{Path: i.Path, Algorithms: i.Algorithms, Accept: queue.RegularOnly}
}

// openJournal makes the job resumable. What identifies the job goes in about.
func (j *job) openJournal(path, about string, restart bool) (err error) {
	// A digest from the cache, or under another key, is no answer to this job.
	about += fmt.Sprintf("\x00%t", j.Queue.Cache == queue.BypassCache)
	if j.Lists.Key != nil {
		mac := hmac.New(sha256.New, j.Lists.Key)
		mac.Write([]byte("kdigest journal"))
		about += string(mac.Sum(nil))
	}
	if j.journal, err = journal.Open(path, about, restart, j.fail); err != nil {
		return err
	}
	j.Walk.Skip.Add(path)
	j.OnInterrupt(func() { j.journal.Flush() })
	j.Queue.Stable = true // what is kept must be of one version of the file
	also := j.Queue.Finished
	j.Queue.Finished = func(r queue.Result) {
		// A later write within the same tick would leave no trace in the key.
		if r.Err == nil && !racy(r.ModTime, j.started, time.Now()) {
			j.journal.Put(j.key(&r), r.Digests)
		}
		if also != nil {
			also(r)
		}
	}
	return nil
}

// key names one version of one file, as hashed by some algorithms.
func (j *job) key(r *queue.Result) journal.Key {
	b := make([]byte, 0, 256)
	for _, n := range [...]int64{r.Size, r.ModTime.UnixNano(), r.ChangeTime.UnixNano(), int64(r.Inode)} {
		b = binary.LittleEndian.AppendUint64(b, uint64(n))
	}
	for _, a := range r.Algorithms {
		b = append(append(b, a.Name()...), 0)
	}
	name := r.Path
	for side, root := range j.roots {
		if rest, ok := strings.CutPrefix(r.Path, root); ok {
			b, name = append(b, byte(side)), strings.TrimPrefix(rest, "/")
			break
		}
	}
	return xxh3.Hash128(append(b, name...)).Bytes()
}

// recall gives an item the digests that an interrupted run found, if the file has
// not been touched since.
func (j *job) recall(i *audit.Item) bool {
	if j.journal == nil || j.journal.Len() == 0 {
		return false
	}
	now, err := j.stat(i)
	if err != nil {
		return false
	}
	size := 0
	for _, a := range i.Algorithms {
		size += a.Size()
	}
	value := j.journal.Get(j.key(&now), size)
	if value == nil {
		return false
	}
	for _, a := range i.Algorithms {
		i.Digests, value = append(i.Digests, value[:a.Size()]), value[a.Size():]
	}
	i.Size, i.ModTime = now.Size, now.ModTime
	j.resumed++
	return true
}

// tick returns how far a clock may move on while still giving a file this stamp.
func tick(stamp time.Time) time.Duration {
	if stamp.Nanosecond() == 0 {
		return 2 * time.Second
	}
	return 100 * time.Millisecond
}

// racy reports whether a file that was hashed some time between from and to could
// have been written afterwards without getting another stamp.
func racy(stamp, from, to time.Time) bool {
	return stamp.After(from.Add(-tick(stamp))) && stamp.Before(to.Add(tick(stamp)))
}
