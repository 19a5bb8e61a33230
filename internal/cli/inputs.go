package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"iter"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// A nameFile is a file of names, such as --files-from's.
type nameFile struct {
	path       string
	terminator byte
}

func openOrStdin(name string) (file *os.File, done func(), err error) {
	if name == "-" {
		return os.Stdin, func() {}, nil
	}
	file, err = os.Open(name)
	return file, func() { file.Close() }, err
}

// each calls yield for each name that is not empty, until it returns false.
func (f nameFile) each(yield func(string) bool) error {
	file, done, err := openOrStdin(f.path)
	if err != nil {
		return err
	}
	defer done()
	names := bufio.NewScanner(yieldingReader{file})
	names.Buffer(make([]byte, 32<<10), manifest.MaxLine+1)
	names.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if i := bytes.IndexByte(data, f.terminator); i >= 0 {
			return i + 1, data[:i], nil
		}
		if atEOF && len(data) > 0 {
			return len(data), data, nil
		}
		return 0, nil, nil
	})
	for names.Scan() {
		if name := names.Text(); name != "" && !yield(name) {
			return nil
		}
	}
	if errors.Is(names.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%s: a name is longer than the limit of 1 MiB", show.Name(f.path))
	}
	return names.Err()
}

func (in *invocation) readExcludes() error {
	for _, path := range in.excludeFiles {
		err := nameFile{path, '\n'}.each(func(line string) bool {
			if line = strings.TrimSuffix(line, "\r"); line != "" {
				in.excludes = append(in.excludes, line)
			}
			return true
		})
		if err != nil {
			return err
		}
	}
	var err error
	if in.walk.Exclude, err = walk.NewFilter(in.excludes); err != nil {
		return usageError(err.Error())
	}
	return nil
}

// inputs yields a job for each file to hash, or one without algorithms and the
// reason why that place in the order is empty. A failure to learn the names
// themselves goes in fatal.
func (in *invocation) inputs(fatal *error) iter.Seq2[queue.Job, error] {
	return func(yield func(queue.Job, error) bool) {
		if in.recursive {
			defer walk.FetchOtherDisks(in.operands, in.walk)()
		}
		going := true
		exclude := in.walk.Exclude.Matcher()
		take := func(name string) bool {
			going = going && in.input(name, exclude, yield)
			return going
		}
		for _, name := range in.operands {
			if in.replacing && name != "-" && in.walk.Own.HidesTarget(name) {
				in.leftOutOutput = true
			} else {
				take(name)
			}
		}
		for _, f := range in.nameFiles {
			if going && *fatal == nil {
				*fatal = f.each(take)
			}
		}
	}
}

func (in *invocation) input(name string, exclude *walk.Matcher, yield func(queue.Job, error) bool) bool {
	job := queue.Job{Path: name, Algorithms: in.algorithms, Range: in.part}
	switch {
	case name != "-" && in.recursive && walk.IsDir(name):
		return in.tree(name, yield)
	case !in.shard.Has(name) || name != "-" && exclude.Excludes(name, false):
		return true
	case name != "-" && in.walk.Own.Hides(name):
		in.leftOutOutput = true
		return true
	case name != "-":
	case slices.ContainsFunc(in.nameFiles, func(f nameFile) bool { return f.path == "-" }):
		return yield(queue.Job{Path: name}, errors.New("standard input already supplies the names"))
	default:
		job.File = os.Stdin
	}
	return yield(job, nil)
}

func (in *invocation) tree(root string, yield func(queue.Job, error) bool) bool {
	accept := queue.RegularOnly
	if in.walk.Follow {
		accept = queue.RegularFile
	}
	options := in.walk
	options.Exclude = options.Exclude.Below(root)
	for e := range walk.Walk(root, options) {
		job := queue.Job{Path: e.Path, Accept: accept}
		if e.Err == nil { // every shard may have files in what cannot be listed
			if e.Kind == walk.Link && !options.Follow && in.shard.Has(e.Rel) {
				in.skipped.add(e.Path)
			}
			if e.Kind != walk.File || e.Own || !in.shard.Has(e.Rel) {
				continue
			}
			job.Algorithms, job.Range = in.algorithms, in.part
		}
		if !yield(job, e.Err) {
			return false
		}
	}
	return true
}

// A yieldingReader lets the names so far be hashed and answered on this thread before it waits
// for more. Waking another thread for each would double the time to an answer.
type yieldingReader struct{ *os.File }

func (r yieldingReader) Read(p []byte) (int, error) {
	runtime.Gosched()
	return r.File.Read(p)
}
