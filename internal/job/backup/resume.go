package backup

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"strings"
	"sync"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history/progress"
	"github.com/kdigest/kdigest/queue"
)

// plainID hashes what identifies a job. A digest from the cache, or under another key,
// is no answer to it.
func (j *job) plainID(about string) progress.ID {
	return sha256.Sum256(fmt.Appendf(nil, "%s\x00%t%s", about, j.Queue.Cache == queue.BypassCache, j.keyPrint()))
}

func (j *job) keyPrint() []byte {
	if j.Lists.Key == nil {
		return nil
	}
	return j.fingerprint("kdigest journal")
}

// openJournal makes the job resumable.
func (j *job) openJournal(request progress.Job) (err error) {
	path := request.Path
	request.Failed = j.fail
	if j.journal, err = progress.Open(request); err != nil {
		return err
	}
	if err := j.journal.Unlocked(); err != nil {
		j.Warn(path, "it cannot be locked ("+err.Error()+"), so nothing keeps a second kdigest from writing it")
	}
	if j.journal.Lost() {
		j.Warn(path, "some of an earlier run's work cannot be used, and is done again")
	}
	j.Walk.Own.Hide(path)
	j.Walk.Own.Hide(request.MarksPath)
	j.OnInterrupt(func() { j.journal.Flush() })
	j.Queue.Stable = true // what is kept must be of one version of the file
	also := j.Queue.Finished
	j.Queue.Finished = func(r queue.Result) {
		if r.Err == nil && j.mayKeep(r.ModTime) {
			j.journal.Put(j.key(&r), r.Digests)
		}
		if r.Err == nil && j.journal.Marks.Len() > 0 {
			j.journal.Marks.Set(j.markKey(r.Path), nil)
		}
		if also != nil {
			also(r)
		}
	}
	return nil
}

// mayKeep reports whether work on a file with that mtime is good for a later run. A
// write within the same tick would have left no trace.
func (j *job) mayKeep(stamp time.Time) bool {
	return isPastTick(stamp, j.started) || !fresh(stamp, j.started, j.Clock.Now())
}

// markKey names a file. Which version a mark is of, the mark says itself.
func (j *job) markKey(path string) progress.Key {
	return j.key(&queue.Result{Job: queue.Job{Path: path}, ModTime: time.Unix(0, 0), ChangeTime: time.Unix(0, 0)})
}

func (j *job) keepMark(path string, modified time.Time, m queue.Mark) {
	if j.mayKeep(modified) {
		j.journal.Marks.Set(j.markKey(path), m)
	}
}

// withMark has a job go on from an earlier run's place.
func (j *job) withMark(job queue.Job) queue.Job {
	if j.journal != nil && j.journal.Marks.Len() > 0 {
		job.Resume = j.journal.Marks.Get(j.markKey(job.Path))
		j.spared.Add(job.Resume.Offset())
	}
	return job
}

// fingerprint tells one key from another, and no more of it than any digest does.
func (j *job) fingerprint(purpose string) []byte {
	keyed, _ := digest.Builtin("hmac-sha256").WithKey(j.Lists.Key) // neither can fail for this one
	mac, _ := keyed.New()
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

// key names one version of one file, as hashed by some algorithms.
func (j *job) key(r *queue.Result) progress.Key {
	facts := [...]int64{r.Size, r.ModTime.UnixNano(), r.ChangeTime.UnixNano(), int64(r.Inode)}
	var side []byte
	name := r.Path
	for n, t := range j.trees {
		if rest, ok := strings.CutPrefix(r.Path, t.root); ok {
			if side, name = []byte{byte(n)}, strings.TrimPrefix(rest, "/"); !t.keepsInodes() {
				facts[2], facts[3] = 0, 0
			}
			break
		}
	}
	k := keyMakers.Get().(*keyMaker)
	defer keyMakers.Put(k)
	b := k.buf[:0]
	for _, n := range facts {
		b = binary.LittleEndian.AppendUint64(b, uint64(n))
	}
	for _, a := range r.Algorithms {
		b = append(append(b, a.Name()...), 0)
	}
	k.buf = append(append(b, side...), name...)
	k.hash.Reset()
	k.hash.Write(k.buf)
	return progress.Key(k.hash.Sum(k.buf[:0]))
}

type keyMaker struct {
	hash hash.Hash
	buf  []byte
}

var keyMakers = sync.Pool{New: func() any {
	h, _ := digest.Builtin("xxh128").New() // it needs no key and no kernel
	return &keyMaker{hash: h}
}}

// recall gives an item the digests that an interrupted run found, if the job's file
// has not been touched since.
func (t *tree) recall(i *compare.Item, job queue.Job) bool {
	if t.journal == nil || t.journal.Len() == 0 {
		return false
	}
	now, err := stat(job)
	if err != nil {
		return false
	}
	size := 0
	for _, a := range job.Algorithms {
		size += a.Size()
	}
	value := t.journal.Get(t.key(&now), size)
	if value == nil {
		return false
	}
	for _, a := range job.Algorithms {
		now.Digests, value = append(now.Digests, value[:a.Size()]), value[a.Size():]
	}
	t.receive(i, &now)
	t.resumed++
	t.spared.Add(now.Size)
	return true
}
