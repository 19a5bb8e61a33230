// Package composite reads one file as several jobs, which then fill the lanes: for an S3
// ETag, or to compare it with a list of its pieces.
package composite

import (
	"io"
	"os"

	"github.com/kdigest/kdigest/internal/linux/longpath"
	"github.com/kdigest/kdigest/queue"
	"golang.org/x/sys/unix"
)

// unknown is the size of what can be read only from start to end.
const unknown = -1

// sizeOf returns how many bytes a job would read. What keeps it from finding out is left
// for the job to meet.
func sizeOf(job queue.Job) int64 {
	var st unix.Stat_t
	if job.File != nil || longpath.Stat(job.Path, true, &st) != nil {
		return unknown
	}
	size := st.Size
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFBLK:
		device, err := os.Open(job.Path)
		if err != nil {
			return unknown
		}
		defer device.Close()
		if size, err = device.Seek(0, io.SeekEnd); err != nil {
			return unknown
		}
	default:
		return unknown
	}
	switch asked := partOf(job); {
	case asked.Length != queue.ToEnd:
		return asked.Length
	case asked.Offset <= size:
		return size - asked.Offset
	}
	return unknown
}

func partOf(job queue.Job) queue.Range {
	if job.Range != nil {
		return *job.Range
	}
	return queue.Range{Length: queue.ToEnd}
}

// narrow returns the job for a part of the size bytes that a job would read. One that
// reaches their end reads on as the whole job would, and so finds whether the file has grown.
func narrow(job queue.Job, part queue.Range, size int64) queue.Job {
	whole := partOf(job)
	if part.Offset+part.Length == size && whole.Length == queue.ToEnd {
		part.Length = queue.ToEnd
	}
	part.Offset += whole.Offset
	job.Range, job.Continues, job.OneVersion = &part, part.Offset > whole.Offset, true
	return job
}

// A version is what the results for one file's parts must agree on.
type version struct {
	seen *queue.Version
	err  error // the first
}

// take reports whether a result is that of the part, in the same file as the others.
func (v *version) take(r *queue.Result, length int64) bool {
	err := r.Err
	if v.seen == nil && err == nil {
		v.seen = new(r.Version())
	}
	if err == nil && (r.Size != length || r.Version() != *v.seen) {
		err = &os.PathError{Op: "read", Path: r.Path, Err: queue.ErrNewVersion}
	}
	if v.err == nil {
		v.err = err
	}
	return err == nil
}
