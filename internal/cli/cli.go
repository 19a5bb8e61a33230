// Package cli is the kdigest command: its arguments, messages and exit statuses.
package cli

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kdigest/kdigest/internal/cli/console"
	"github.com/kdigest/kdigest/internal/cli/getopt"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/job/backup"
	"github.com/kdigest/kdigest/internal/linux/replace"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/urfave/cli/v2"
)

// An invocation is one run of a command.
type invocation struct {
	settings
	*console.Console
	engine
	command  *command
	word     string // the command as typed
	given    []*option
	operands []string
	tally    compare.Tally
	began    time.Time
	pass     atomic.Pointer[backup.Pass] // of a scrub
	hung     bool                        // a call of the scrub has not returned
	summed   sync.Once                   // --summary is written
	remarks  struct {
		sync.Mutex
		held []string
	}

	replacing     bool // -o names a file that has content
	leftOutOutput bool // which was among the files to hash
	skipped       skippedLinks
}

// A usageError is a mistake on the command line.
type usageError string

func (e usageError) Error() string { return string(e) }

// Main runs the program and returns its exit status.
func Main(args []string) int {
	if len(args) > 0 && slices.Contains(gnuNames, path.Base(args[0])) {
		return gnuMain(args)
	}
	in := &invocation{Console: console.New("kdigest"), began: time.Now()}
	in.WriteFailed = in.writeFailed
	err := in.dispatch(args[min(1, len(args)):])
	in.Finish()
	if err != nil {
		in.trouble(describe(err))
	}
	if _, ok := errors.AsType[usageError](err); ok {
		in.SayRaw("Try '" + strings.TrimSpace("kdigest "+show.Escape(in.word)) + " --help' for more information.\n")
	}
	in.sayHeldRemarks()
	in.printStats()
	in.Close()
	in.finishSummary()
	if in.YieldToInterrupt(); in.hung {
		in.Abandon(in.tally.Exit())
	}
	return in.tally.Exit()
}

func (in *invocation) dispatch(args []string) error {
	if len(args) == 0 {
		in.SayRaw(overview(true))
		in.tally.Fail(compare.Trouble)
		return nil
	}
	word, args := args[0], args[1:]
	switch {
	case word == "help" && len(args) > 0:
		word, args = args[0], []string{"--help"}
	case word == "help" || word == "-h" || len(word) > 2 && strings.HasPrefix("--help", word):
		in.PrintText(overview(word == "-h"))
		return nil
	case word == "version" || word == "-V" || len(word) > 2 && strings.HasPrefix("--version", word):
		in.PrintText("kdigest " + version() + "\n")
		return nil
	case strings.HasPrefix(word, "-"):
		return usageError("an algorithm or a command comes first, as in 'kdigest sha256 -r DIR'" + suggest(word, []string{"--help", "--version"}))
	}
	all := commands()
	in.command = all[max(slices.IndexFunc(all, func(c *command) bool { return c.name == word }), 0)]
	if in.command.name == hashCommand && (word != hashCommand || !slices.Contains(args, "--help")) {
		var err error
		if in.algorithms, err = lookupAll(word, commandNames()...); err != nil {
			return err
		}
	}
	in.word = word
	return in.parse(args)
}

// parse hands the options to urfave/cli in the one form that it reads as GNU tools
// would, and keeps the operands away from it.
func (in *invocation) parse(args []string) (mistake error) {
	options := in.command.allOptions()
	parsed := false
	defer func() {
		if mistake != nil && !parsed && slices.Contains(options, optSummary) {
			in.summaryDespiteMistake(args)
		}
	}()
	found, operands, err := getopt.Parse(args, specsOf(options), false)
	rewritten := []string{"kdigest"}
	for _, f := range found {
		switch o := options[f.Index]; o {
		case optHelp:
			in.PrintText(in.command.help(in.word, f.Short))
			return nil
		case optVersion:
			return in.dispatch([]string{"version"})
		default:
			in.given = append(in.given, o)
			rewritten = append(rewritten, "--"+o.Long+"="+f.Value)
		}
	}
	if unknown, ok := errors.AsType[*getopt.UnknownError](err); ok {
		name, _, _ := strings.Cut(unknown.Arg, "=")
		return usageError(err.Error() + suggest(name, longNames(options)))
	} else if err != nil {
		return usageError(err.Error())
	}
	if err := refuseSecondValues(found, options); err != nil {
		return err
	}
	in.operands = operands

	var refused error
	app := cli.App{
		Name: "kdigest", HideHelp: true, HideHelpCommand: true, HideVersion: true, Writer: io.Discard, ErrWriter: io.Discard,
		Compiled:       time.Unix(0, 0), // or it asks the file system
		Action:         func(*cli.Context) error { parsed = true; return in.command.run(in) },
		OnUsageError:   func(*cli.Context, error, bool) error { return refused },
		ExitErrHandler: func(*cli.Context, error) {},
	}
	for _, o := range options {
		isInEnvironment := o.env != "" && os.Getenv(o.env) != ""
		if o.set == nil || !isInEnvironment && !slices.Contains(in.given, o) {
			continue
		}
		flag := &cli.GenericFlag{Name: o.Long, Value: setter(func(value string) error {
			if err := o.set(&in.settings, value); err != nil {
				refused = usageError("--" + o.Long + " " + show.Name(value) + ": " + err.Error())
			}
			return refused
		})}
		if o.env != "" {
			flag.EnvVars = []string{o.env}
		}
		app.Flags = append(app.Flags, flag)
	}
	if app.Flags == nil { // its set-up is a tenth of the time for one small file
		return app.Action(nil)
	}
	return app.Run(rewritten)
}

// refuseSecondValues keeps an option's later value from silently taking an earlier one's place.
func refuseSecondValues(found []getopt.Option, options []*option) error {
	values := map[int]string{}
	for _, f := range found {
		if earlier, seen := values[f.Index]; seen && earlier != f.Value && !options[f.Index].repeats {
			return usageError("--" + options[f.Index].Long + " takes one value, and was given both " + show.Name(earlier) + " and " + show.Name(f.Value))
		}
		values[f.Index] = f.Value
	}
	return nil
}

// A setter is a flag's value. Unlike urfave/cli's own, it takes the bytes as they are.
type setter func(string) error

func (s setter) Set(value string) error { return s(value) }
func (setter) String() string           { return "" }

// refuse is a usage error if one of the options was given.
func (in *invocation) refuse(why string, options ...*option) error {
	for _, o := range in.given {
		if slices.Contains(options, o) {
			return usageError("--" + o.Long + " " + why)
		}
	}
	return nil
}

// differs reports a file that is not as it should be.
func (in *invocation) differs() { in.tally.Fail(compare.Differs) }

// trouble reports why the job cannot be done as asked.
func (in *invocation) trouble(message string) {
	in.Alarm(message)
	in.tally.Fail(compare.Trouble)
}

// unreadable reports a file that could not be read.
func (in *invocation) unreadable(name string, err error) {
	in.Alarm(show.Name(name) + ": " + show.Reason(err))
	in.tally.Add(compare.Finding{Status: compare.Unreadable})
}

// sum ends a run with one line, which is an alarm unless the run passes.
func (in *invocation) sum(line string) {
	if in.Finish(); in.tally.Exit() == compare.Passed {
		in.remark(line)
	} else {
		in.Alarm(line)
	}
}

func describe(err error) string {
	switch e := err.(type) {
	case *replace.KeptError:
		return show.Name(e.Target) + " could not be replaced (" + show.Reason(e.Err) + "); the new version is in " + show.Name(e.Kept)
	case *listing.Error:
		return show.Name(e.Name) + ": " + show.Reason(e.Err)
	case *fs.PathError:
		return show.Name(e.Path) + ": " + show.Reason(e.Err)
	case *os.LinkError:
		return show.Name(e.New) + ": " + show.Reason(e.Err)
	}
	return err.Error()
}
