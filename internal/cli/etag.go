package cli

import (
	"cmp"
	"context"
	"strconv"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/cli/console"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/composite"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// etagName is the command's, and that of its digests in JSON.
const etagName = "s3-etag"

// An etagStep is one of a file's jobs or, without algorithms, its end.
type etagStep struct {
	upload *composite.Upload
	err    error
}

func (in *invocation) s3ETag() error {
	if err := in.configureFor(digest.Builtin("md5")); err != nil {
		return err
	}
	if err := in.enterDirectory(); err != nil {
		return err
	}
	if len(in.operands)+len(in.nameFiles) == 0 {
		in.operands = []string{"-"}
	}
	if in.recursive {
		in.walk.Own.MarkOpen(1)
	}
	return in.writeOut(in.printETags)
}

func (in *invocation) printETags() error {
	in.hideProgressFromTyping(in.operands)
	options := in.start(true, console.Watch{ExpectOutput: true})
	options.Stable = true
	var fatal error
	steps := func(yield func(queue.Job, etagStep) bool) {
		for file, err := range in.inputs(&fatal) {
			s := etagStep{err: err}
			if err == nil {
				s.upload = composite.AsUploaded(file, cmp.Or(in.partSize, composite.DefaultSize))
				for job := range s.upload.Jobs() {
					if !yield(job, s) {
						return
					}
				}
			}
			if !yield(queue.Job{Path: file.Path}, s) {
				return
			}
		}
	}
	var told int64
	for r, err := range queue.RunTagged(context.Background(), steps, options) {
		switch {
		case err != nil:
			return err
		case r.Algorithms != nil:
			r.Tag.upload.Take(&r.Result)
		case r.Tag.err != nil:
			in.notHashed(r.Path, r.Tag.err)
		default:
			in.printETag(r.Path, r.Tag.upload, &told)
		}
	}
	in.saySkippedLinks()
	return fatal
}

// printETag first gives the part size if check would need that. told is the last that it gave.
func (in *invocation) printETag(name string, upload *composite.Upload, told *int64) {
	etag, err := upload.ETag()
	if err != nil {
		in.notHashed(name, err)
		return
	}
	in.tally.Add(compare.Finding{Status: compare.OK})
	if in.json {
		in.Print(console.Object(nil).Name("path", name).Int("size", upload.Size()).Int("part_size", etag.PartSize).Open("digests").Text(etagName, etag.String()).Close().Line())
		return
	}
	if etag.PartSize != *told && !etag.Guessable(upload.Size()) {
		*told = etag.PartSize
		in.PrintText("#" + manifest.PartSizeComment + strconv.FormatInt(*told, 10) + "\n")
	}
	in.Print(lineWith(etag.String(), manifest.AppendLine(nil, manifest.Style{}, in.algorithms[0], nil, in.printable(name))))
}

// configureFor is configure for a command whose one algorithm takes no key.
func (in *invocation) configureFor(a *digest.Algorithm) (err error) {
	if err := in.configure(); err != nil {
		return err
	}
	a, err = in.onBackend(a)
	in.algorithms = []*digest.Algorithm{a}
	return err
}
