package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/kdigest/kdigest/internal/archive"
	"github.com/kdigest/kdigest/internal/cli/console"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/queue"
)

// printMembers is printDigests for the files inside each operand.
func (in *invocation) printMembers() error {
	if slices.Contains(in.operands, "-") && console.IsTerminal(0) {
		return usageError("--members reads no archive from a terminal; name one, or pipe it in")
	}
	exclude := in.walk.Exclude.Matcher()
	options := archive.Options{
		Queue: in.start(true, console.Watch{ExpectOutput: true}), Algorithms: in.algorithms,
		Prefix: listing.NewPrefix(in.stripPrefix), Encoding: in.encoding,
		Wanted: func(name string) bool { return in.shard.Has(name) && !exclude.Excludes(name, false) },
	}
	take := func(name string) bool {
		if err := in.printArchive(name, options); err != nil {
			if e, ok := errors.AsType[*listing.Error](err); ok && in.json {
				in.Print(console.Object(nil).Name("path", name).Text("error", show.Reason(e.Err)).Line())
			}
			in.trouble(describe(err))
		}
		if options.Queue.Idle != nil {
			options.Queue.Idle()
		}
		return true
	}
	for _, name := range in.operands {
		take(name)
	}
	for _, f := range in.nameFiles {
		if err := f.each(take); err != nil {
			return err
		}
	}
	return options.Prefix.Err()
}

func (in *invocation) printArchive(name string, options archive.Options) error {
	var line []byte
	a, err := archive.Open(name, options.Queue.Cache)
	if err != nil {
		in.printResult(line, "", &queue.Result{Job: queue.Job{Path: name}}, err)
		return nil
	}
	defer a.Close()
	contents, err := a.Read(context.Background(), options)
	if err != nil {
		return err
	}
	defer contents.Close()
	for i := range contents.Files() {
		line = in.printResult(line, name, &queue.Result{Job: queue.Job{Path: i.Name, Algorithms: i.Algorithms}, Digests: i.Digests, Size: i.Size}, i.Err)
	}
	return contents.Damage()
}
