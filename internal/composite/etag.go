package composite

import (
	"bytes"
	"encoding/hex"
	"errors"
	"hash"
	"iter"
	"os"
	"slices"
	"strconv"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

var (
	errTooManyParts = errors.New("it has more than S3's 10,000 parts; give a larger --part-size")
	errNeedsCPU     = errors.New("the kernel back end cannot cut a stream into parts")
)

// An ETag is what S3 calls a file.
type ETag struct {
	Sum      []byte
	Parts    int // 0 if Sum is the plain MD5
	PartSize int64
}

func (e ETag) String() string {
	if e.Parts == 0 {
		return hex.EncodeToString(e.Sum)
	}
	return hex.EncodeToString(e.Sum) + "-" + strconv.Itoa(e.Parts)
}

// Guessable reports whether a check of a file of that size would find the part size untold.
func (e ETag) Guessable(size int64) bool {
	return e.Parts < 2 || slices.Contains(likelySizes(size, e.Parts), e.PartSize)
}

// An Upload is the reading of a file as it would go to S3, in parts of one size or of
// several at once. Take must have the result of each of its Jobs, in order.
type Upload struct {
	job   queue.Job // with one algorithm, which for an ETag is MD5
	size  int64
	sizes []int64
	// apart is set if each part is a job. Otherwise there is one, which has a lane for each
	// part size: their parts overlap, so that is the only way to read each byte once.
	apart bool
	plain bool // only the MD5 of the whole is needed

	version
	taken int64 // of the parts of the size that is being read
	outer hash.Hash
	sums  [][]byte // for each of sizes
}

func newUpload(job queue.Job, size int64, sizes ...int64) *Upload {
	u := &Upload{job: job, size: size, sizes: sizes}
	onKernel := job.Algorithms[0].Backend() == digest.Kernel
	if u.apart = size != unknown && (len(sizes) == 1 || onKernel); onKernel && !u.apart && len(sizes) > 0 {
		u.err = &os.PathError{Op: "hash", Path: job.Path, Err: errNeedsCPU}
	}
	return u
}

// AsUploaded plans the ETag that the AWS command line would give a job's file.
func AsUploaded(job queue.Job, partSize int64) *Upload {
	size := sizeOf(job)
	if size != unknown && size < partSize {
		return &Upload{job: job, sizes: []int64{partSize}, plain: true}
	}
	return newUpload(job, size, widen(partSize, size))
}

// AsClaimed plans the ETags that a job's file would have with a claim's count of parts.
// A part size that is not 0 is the only one to try.
func AsClaimed(job queue.Job, claim *manifest.Claim, partSize int64) *Upload {
	size := sizeOf(job)
	var sizes []int64
	switch {
	case claim.Parts == 1:
		return &Upload{job: job, plain: true}
	case claim.Parts == manifest.AnyParts:
		return newUpload(job, size, anySizes(size, partSize)...)
	case partSize > 0:
		sizes = []int64{widen(partSize, size)}
	case claim.PartSize > 0:
		sizes = append([]int64{claim.PartSize}, likelySizes(size, claim.Parts)...)
	default:
		sizes = likelySizes(size, claim.Parts)
	}
	u := newUpload(job, size, fitting(sizes, size, claim.Parts)...)
	u.apart = u.apart || u.sizes == nil // nothing is worth reading
	return u
}

// anySizes returns those to try where the count is not known. The last makes one part of all.
func anySizes(size, partSize int64) (sizes []int64) {
	if partSize > 0 {
		return []int64{widen(partSize, size)}
	}
	for _, usual := range usualSizes {
		if usual < size {
			sizes = append(sizes, widen(usual, size))
		}
	}
	return append(sizes, max(size, 1))
}

// Jobs yields what is to be read.
func (u *Upload) Jobs() iter.Seq[queue.Job] {
	job, size, failed := u.job, u.size, u.err != nil
	return func(yield func(queue.Job) bool) {
		switch {
		case failed:
		case u.apart:
			for _, partSize := range u.sizes {
				for n := range count(size, partSize) {
					if !yield(narrow(job, nthPart(n, partSize, size), size)) {
						return
					}
				}
			}
		case u.plain:
			yield(job)
		default:
			whole := job
			whole.Algorithms = nil
			for _, partSize := range u.sizes {
				whole.Algorithms = append(whole.Algorithms, job.Algorithms[0].InParts(partSize))
			}
			yield(whole)
		}
	}
}

func nthPart(n, partSize, size int64) queue.Range {
	return queue.Range{Offset: n * partSize, Length: min(partSize, size-n*partSize)}
}

// Take is for the result of the next job.
func (u *Upload) Take(r *queue.Result) {
	if !u.apart {
		u.size, u.sums, u.err = r.Size, r.Digests, r.Err
		return
	}
	if u.err != nil {
		return
	}
	partSize := u.sizes[len(u.sums)]
	if !u.take(r, nthPart(u.taken, partSize, u.size).Length) {
		return
	}
	if u.taken == 0 {
		u.outer = u.newOuter()
	}
	u.outer.Write(r.Digests[0])
	if u.taken++; u.taken == count(u.size, partSize) {
		u.sums, u.taken = append(u.sums, u.outer.Sum(nil)), 0
	}
}

func (u *Upload) newOuter() hash.Hash {
	h, _ := digest.Builtin(u.job.Algorithms[0].Name()).New() // which needs neither a key nor the kernel
	return h
}

// Size returns how long the file turned out to be.
func (u *Upload) Size() int64 { return u.size }

// ETag returns the outcome of [AsUploaded].
func (u *Upload) ETag() (ETag, error) {
	if u.err != nil {
		return ETag{}, u.err
	}
	e := ETag{Sum: u.sums[0], PartSize: u.sizes[0]}
	switch n := count(u.size, e.PartSize); {
	case n > digest.MaxParts:
		return ETag{}, errTooManyParts
	case u.size >= e.PartSize && u.plain:
		return ETag{}, queue.ErrNewVersion
	case u.size >= e.PartSize:
		e.Parts = int(n)
	}
	return e, nil
}

// Closest returns the outcome of [AsClaimed]: the ETag that is claimed, if the file has it,
// and otherwise its likeliest with that count. The sizes are those that fit the count. If
// none does, the ETag has no Sum.
func (u *Upload) Closest(sum []byte, parts int) (e ETag, tried []int64, err error) {
	switch {
	case u.err != nil:
		return ETag{}, nil, u.err
	case parts == 1:
		outer := u.newOuter()
		outer.Write(u.sums[0])
		return ETag{Sum: outer.Sum(nil), Parts: 1}, nil, nil
	}
	for i, partSize := range u.sizes {
		if parts != manifest.AnyParts && count(u.size, partSize) != int64(parts) {
			continue
		}
		if tried = append(tried, partSize); e.Sum == nil || bytes.Equal(u.sums[i], sum) {
			e = ETag{u.sums[i], int(count(u.size, partSize)), partSize}
		}
	}
	return e, tried, nil
}
