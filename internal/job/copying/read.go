package copying

import (
	"bytes"
	"errors"
	"hash"
	"io"
	"slices"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/internal/linux/longpath"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/queue"
	"golang.org/x/sys/unix"
)

// This file reads one of the source's files, and hashes the very bytes that are written.

var (
	errChanged  = errors.New("it changed while it was being copied")
	errUnsteady = errors.New("two reads of it gave different bytes")
)

// A sourceFile is open for one reading, from start to end.
type sourceFile struct {
	*Job
	entry    *entry
	fd       int
	offset   int64
	ended    bool
	direct   bool
	uncached []disk.Range // to be evicted again
	stats    *queue.Stats // or nil
}

// openFile returns the status too.
func (j *Job) openFile(e *entry, st *unix.Stat_t) (*sourceFile, error) {
	flags := unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY
	if j.source.only == "" {
		flags |= unix.O_NOFOLLOW
	}
	name := j.source.path(e.Name)
	fd, err := longpath.Open(name, flags|unix.O_NOATIME)
	if err == unix.EPERM { // it is another user's
		fd, err = longpath.Open(name, flags)
	} else if err == unix.EAGAIN { // a lease is being broken
		fd, err = longpath.Open(name, flags&^unix.O_NONBLOCK)
	}
	if err != nil {
		return nil, err
	}
	if err = unix.Fstat(fd, st); err == nil && walk.KindOf(st.Mode) != walk.File {
		err = queue.ErrKind
	}
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	f := &sourceFile{Job: j, entry: e, fd: fd}
	if j.Queue.Cache != queue.KeepCache && st.Size > 0 {
		if j.Queue.Cache != queue.DropCache {
			f.noteCached(!disk.Purge(fd, disk.Whole(st.Size)) || !disk.PolicyOf(fd).Ring)
		}
		f.uncached = disk.Uncached(fd, disk.Whole(st.Size))
	}
	return f, nil
}

func (j *Job) noteCached(cached bool) {
	if cached {
		j.locked(func() { j.totals.Cached = true })
	}
}

func (f *sourceFile) close() {
	disk.Evict(f.fd, f.uncached, 1<<62)
	unix.Close(f.fd)
}

// expectChunks readies a large file. One that is not cached is read past the cache, which
// would cost more than all the rest.
func (f *sourceFile) expectChunks() {
	if policy := disk.PolicyOf(f.fd); policy.DirectCopies && f.entry.Size >= 4*chunkSize && !f.entry.sparse {
		f.direct = policy.Drop(f.fd, disk.Whole(f.entry.Size)).Direct && disk.SetDirect(f.fd, true)
	}
	unix.Fadvise(f.fd, 0, 0, unix.FADV_SEQUENTIAL)
}

// fill reads until the buffer is full or the file ends.
func (f *sourceFile) fill(buf []byte) ([]byte, error) {
	n := 0
	for n < len(buf) && !f.ended {
		more, err := unix.Read(f.fd, buf[n:])
		if err == unix.EINTR {
			continue
		} else if err == unix.EINVAL && f.direct { // as after the last bytes
			f.direct = disk.SetDirect(f.fd, false)
			continue
		} else if err != nil {
			return nil, err
		}
		n, f.ended = n+more, more == 0
	}
	f.offset += int64(n)
	if f.stats != nil {
		f.stats.Add(queue.Counts{Bytes: int64(n), CPU: true, Sync: true})
	}
	if f.Queue.Limit != nil {
		f.pace(n)
	}
	return buf[:n], f.ctx.Err()
}

func (f *sourceFile) pace(n int) {
	for burst := f.Queue.Limit.Burst(); n > 0; n -= burst {
		f.Queue.Limit.WaitN(f.ctx, min(n, burst))
	}
}

// hashes are those of one reading.
type hashes []hash.Hash

func newHashes(by compare.Algorithms) (all hashes, err error) {
	all = make(hashes, len(by))
	for n, a := range by {
		if all[n], err = a.New(); err != nil {
			all.close()
			return nil, err
		}
	}
	return all, nil
}

func (all hashes) write(data []byte) error {
	for _, h := range all {
		if _, err := h.Write(data); err != nil {
			return err
		}
	}
	return nil
}

// close frees the sockets of those that are the kernel's.
func (all hashes) close() {
	for _, h := range all {
		if closer, ok := h.(io.Closer); ok {
			closer.Close()
		}
	}
}

// readAll hashes the pieces that next gives until the file ends, and returns the digests if
// they are of the version that the entry's status was taken of.
func (f *sourceFile) readAll(by compare.Algorithms, next func(hashes) error) compare.Item {
	reading := f.entry.Item
	all, err := newHashes(by)
	defer all.close()
	for more := err == nil; more; more = err == nil && !f.ended {
		err = next(all)
	}
	if err == nil {
		err = f.checkUnchanged()
	}
	if reading.Err = err; err == nil {
		reading.Size, reading.Algorithms = f.offset, by
		for _, h := range all {
			reading.Digests = append(reading.Digests, h.Sum(nil))
		}
	}
	return reading
}

func (f *sourceFile) checkUnchanged() error {
	var st unix.Stat_t
	if err := unix.Fstat(f.fd, &st); err != nil {
		return err
	}
	// Files in /proc and /sys have no blocks, and make up their sizes.
	wrongLength := f.offset != st.Size && st.Blocks > 0
	if versionOf(&st) != f.entry.Version || st.Size != f.entry.Size || wrongLength {
		return errChanged
	}
	return nil
}

// readAgain holds a reading against a second one, from the source's medium.
func (j *Job) readAgain(first *compare.Item) error {
	options := j.Queue
	options.Cache, options.Stats = queue.BypassCache, nil
	r := j.hashOne(queue.Job{Path: j.source.path(first.Name), Algorithms: j.by[:1], Accept: queue.RegularFile}, options)
	switch j.noteCached(r.Cached); {
	case r.Err != nil:
		return r.Err
	case bytes.Equal(r.Digests[0], first.Digests[0]):
		return nil
	case !r.ModTime.Equal(first.ModTime):
		return errChanged
	}
	return errUnsteady
}

func (j *Job) hashOne(job queue.Job, options queue.Options) (result queue.Result) {
	for r, err := range queue.Run(j.ctx, slices.Values([]queue.Job{job}), options) {
		if result = r; err != nil {
			result.Err = err
		}
	}
	return result
}

// reread gives a file's bytes once more, for one destination. They must be those of its reading.
func (j *Job) reread(e *entry, to io.Writer) error {
	var st unix.Stat_t
	f, err := j.openFile(e, &st)
	if err != nil {
		return err
	}
	defer f.close()
	c := newChunk()
	defer c.release()
	again := f.readAll(j.by[:1], func(all hashes) error {
		data, err := f.fill(c.buffer)
		if err == nil {
			_, err = to.Write(data)
		}
		if err != nil {
			return err
		}
		return all.write(data)
	})
	if again.Err == nil && !bytes.Equal(again.Digests[0], e.reading.Digests[0]) {
		return errUnsteady
	}
	return again.Err
}
