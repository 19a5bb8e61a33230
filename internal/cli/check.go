package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/kdigest/kdigest/internal/cli/console"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/verify"
)

func (in *invocation) verify() error {
	if err := in.configure(); err != nil {
		return err
	}
	if err := cmp.Or(in.checkDirectory(), in.refuseBareDigest()); err != nil {
		return err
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
	options := verify.Options{
		Dir: in.directory, Recursive: in.recursive, Strict: in.strict, IgnoreMissing: in.ignoreMissing, Only: in.only,
		Exclude: in.excludes, Shard: in.shard.K, Shards: in.shard.N, StripPrefix: in.stripPrefix, PartSize: in.partSize,
		List: in.listOptions().Options, ReadList: in.earlierSnapshots(), Remark: report.remark, ListDone: report.end,
		Queue: in.start(in.expect == nil, console.Watch{ExpectOutput: in.verbosity < quiet}),
	}
	for f, err := range run(options) {
		if err != nil {
			report.unchecked(f.List, err)
		} else {
			report.file(&f)
		}
	}
	report.conclude()
	in.suggestMendAfterCheck()
	return nil
}

// refuseBareDigest is for 'check FILE DIGEST', and the other way round.
func (in *invocation) refuseBareDigest() error {
	if in.expect != nil || len(in.operands) != 2 {
		return nil
	}
	for n, word := range in.operands {
		if _, err := manifest.ParseDigest(word, manifest.Options{Composites: true, Key: in.key}); err == nil && !walk.Exists(word) {
			return fmt.Errorf("each operand is a list; to verify a file against a digest: kdigest check --expect %s %s", shellWord(word), shellWord(in.operands[1-n]))
		}
	}
	return nil
}

// checkRun returns the kind of check that the command line asks for.
func (in *invocation) checkRun() (func(verify.Options) iter.Seq2[verify.Finding, error], error) {
	ctx := context.Background()
	if in.expect == nil {
		return func(options verify.Options) iter.Seq2[verify.Finding, error] {
			in.expectBytes(sync.OnceValues(func() (int64, bool) { return verify.ListedBytes(in.operands, options) }))
			return verify.Run(ctx, in.operands, options)
		}, in.refuse("goes with --expect, and not with a list", optOffset, optLength)
	}
	if len(in.operands) > 1 {
		return nil, usageError("--expect verifies one file")
	}
	if err := in.refuse("does not go with --expect", optOnly, optStripPrefix, optAsOf); err != nil {
		return nil, err
	}
	known := in.listOptions().Options
	known.Composites = true
	expected, err := manifest.ParseDigest(*in.expect, known)
	if err != nil {
		return nil, errors.New("--expect: " + err.Error())
	}
	if expected.Claim != nil && expected.Claim.Tree {
		err = in.refuse("does not go with a tree's digest", optOffset, optLength)
	}
	return func(options verify.Options) iter.Seq2[verify.Finding, error] {
		return verify.File(ctx, in.operands[0], expected, in.part, options)
	}, err
}
