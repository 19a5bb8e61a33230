package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kdigest/kdigest/internal/console"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/verify"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
)

func (in *invocation) verify() error {
	if err := in.configure(); err != nil {
		return err
	}
	if in.directory != "" && !walk.IsDir(in.directory) {
		return fmt.Errorf("%s: -C needs a directory", console.Name(in.directory))
	}
	if len(in.algorithms) > 0 { // before any list is waited for
		if _, err := in.onBackend(in.algorithms[0]); err != nil {
			return err
		}
	}
	if len(in.operands) == 0 {
		if in.operands = []string{"-"}; in.recursive {
			in.operands[0] = "."
		}
	}
	if in.recursive {
		if err := in.refuse("does not go with -r, which looks for each file beside its list", optDirectory, optExpect, optAsOf); err != nil {
			return err
		}
	}
	run, err := in.checkRun()
	if err != nil {
		return err
	}
	if in.hideProgressFromTyping(in.operands); in.verbosity == silent && in.progress == console.OnTerminal {
		in.progress = console.Never
	}
	if in.expect == nil && slices.Contains(in.operands, "-") && console.IsTerminal(0) && in.verbosity != silent {
		in.Say("waiting for a list on standard input: paste it and end with Ctrl-D, or name one, as in 'kdigest check SHA256SUMS'")
	}
	in.check, in.tally.Verifying = true, true
	report := &checkReport{invocation: in}
	if len(in.operands) > 1 {
		report.named = map[string]bool{}
		for _, name := range in.operands {
			report.named[walk.Relative(name)] = false
		}
	}
	err = run(verify.Check{
		Lists: in.checkListOptions(), Queue: in.start(in.expect == nil, console.Watch{ExpectOutput: in.verbosity < quiet}),
		Dir: in.directory, Recursive: in.recursive, Strict: in.strict, IgnoreMissing: in.ignoreMissing,
		Exclude: in.walk.Exclude, Shard: in.shard, Only: in.only, PartSize: in.partSize, Report: report, Total: in.expectBytes,
	})
	if err != nil {
		in.trouble(describe(err))
	}
	report.conclude()
	return nil
}

// checkRun returns the kind of check that the command line asks for.
func (in *invocation) checkRun() (func(verify.Check) error, error) {
	ctx := context.Background()
	if in.expect == nil {
		return func(c verify.Check) error { return c.Run(ctx, in.operands) }, in.refuse("goes with --expect, and not with a list", optOffset, optLength)
	}
	if len(in.operands) > 1 {
		return nil, usageError("--expect verifies one file")
	}
	if err := in.refuse("does not go with --expect", optOnly, optStripPrefix, optAsOf); err != nil {
		return nil, err
	}
	expected, err := manifest.ParseDigest(*in.expect, in.checkListOptions().Options)
	if err != nil {
		return nil, errors.New("--expect: " + err.Error())
	}
	if expected.Claim != nil && expected.Claim.Tree {
		err = in.refuse("does not go with a tree's digest", optOffset, optLength)
	}
	return func(c verify.Check) error { return c.Expect(ctx, in.operands[0], expected, in.part) }, err
}

func (in *invocation) checkListOptions() listing.Options {
	options := in.listOptions()
	options.Composites, options.Instead = true, in.earlierSnapshots()
	return options
}
