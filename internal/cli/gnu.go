package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/cli/console"
	"github.com/kdigest/kdigest/internal/cli/getopt"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// gnuNames are the names under which the program is GNU coreutils 9.11's tool.
var gnuNames = []string{"md5sum", "sha1sum", "sha224sum", "sha256sum", "sha384sum", "sha512sum"}

// A gnuTool is an invocation under one of those names. Its only statuses are 0 and 1.
type gnuTool struct {
	*invocation
	name       string // as it was called, which may be a path
	utf8Locale bool
}

// gnuOptions are in the order in which GNU lists an ambiguous prefix's meanings.
func gnuOptions() []*option {
	return []*option{optCheck, optIgnoreMissing, optQuiet, optStatus, optWarn, optStrict, optTag, optZero, optBinary, optText,
		valued("help", 0, "", "show this help", nil), optVersion}
}

func gnuMain(args []string) int {
	locale := strings.ToLower(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")))
	g := gnuTool{&invocation{Console: console.New(path.Base(args[0]))}, args[0], strings.Contains(locale, ".utf")}
	g.WriteFailed = func(err error) (string, int) {
		message, _ := g.writeFailed(err)
		return message, compare.Differs
	}
	if err := g.run(args[1:]); err != nil {
		g.say(describe(err))
		if _, ok := err.(usageError); ok {
			g.SayRaw("Try '" + g.name + " --help' for more information.\n")
		}
		g.differs()
	}
	g.Close()
	return g.tally.Exit()
}

func (g gnuTool) say(message string) { g.SayRaw(g.name + ": " + message + "\n") }

func (g gnuTool) quote(name string) string { return show.ShellName(name, g.utf8Locale) }

func (g gnuTool) run(args []string) error {
	_, posix := os.LookupEnv("POSIXLY_CORRECT")
	options := gnuOptions()
	found, operands, err := getopt.Parse(args, specsOf(options), posix)
	for _, f := range found {
		switch o := options[f.Index]; o.Long {
		case "help":
			g.PrintText(g.help(options))
			return nil
		case "version":
			g.PrintText(path.Base(g.name) + " (kdigest) " + version() + "\nIt behaves as in GNU coreutils 9.11.\n")
			return nil
		default:
			o.set(&g.settings, "")
			g.given = append(g.given, o)
		}
	}
	if err != nil {
		return usageError(show.Escape(err.Error()))
	}
	if message := g.conflict(); message != "" {
		return usageError(message)
	}
	if g.operands = operands; len(operands) == 0 {
		g.operands = []string{"-"}
	}
	g.backend, g.io, g.disk = os.Getenv(optBackend.env), os.Getenv(optIO.env), os.Getenv(optDisk.env)
	if err := g.configure(); err != nil {
		return err
	}
	a, err := g.onBackend(digest.Builtin(strings.TrimSuffix(path.Base(g.name), "sum")))
	if g.algorithms = []*digest.Algorithm{a}; err != nil {
		return err
	}
	if g.check {
		return g.verify()
	}
	return g.hash()
}

func (g gnuTool) conflict() string {
	modeGiven := slices.Contains(g.given, optBinary) || slices.Contains(g.given, optText)
	const checkOnly = " option is meaningful only when verifying checksums"
	switch {
	case g.style.Tag && modeGiven && !g.style.Binary:
		return "--tag does not support --text mode"
	case g.check && g.style.Zero:
		return "the --zero option is not supported when verifying checksums"
	case g.check && g.style.Tag:
		return "the --tag option is meaningless when verifying checksums"
	case g.check && modeGiven:
		return "the --binary and --text options are meaningless when verifying checksums"
	case g.check:
	case g.ignoreMissing:
		return "the --ignore-missing" + checkOnly
	case g.verbosity != normal:
		return "the --" + [...]string{warn: "warn", quiet: "quiet", silent: "status"}[g.verbosity] + checkOnly
	case g.strict:
		return "the --strict" + checkOnly
	}
	return ""
}

func (g gnuTool) help(options []*option) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Usage: %s [OPTION]... [FILE]...\nPrint the digest of each FILE, or verify the files that it lists. No FILE, or -,\nis standard input. This is kdigest, standing in for GNU's %s.\n", g.name, path.Base(g.name))
	options[0] = flag("check", 'c', "verify the lists; the next five options need this", nil)
	writeOptions(&b, options)
	return b.String()
}

func (g gnuTool) job(name string) queue.Job {
	job := queue.Job{Path: name, Algorithms: g.algorithms}
	if name == "-" {
		job.File = os.Stdin
	}
	return job
}

func (g gnuTool) hash() error {
	jobs := func(yield func(queue.Job) bool) {
		for _, name := range g.operands {
			if !yield(g.job(name)) {
				return
			}
		}
	}
	var line []byte
	for r, err := range queue.Run(context.Background(), jobs, g.start(len(g.operands) > 1, console.Watch{ExpectOutput: true})) {
		switch {
		case err != nil:
			return err
		case r.Err != nil:
			g.say(g.quote(r.Path) + ": " + gnuReason(r.Err))
			g.differs()
		default:
			line = manifest.AppendLine(line[:0], g.style, r.Algorithms[0], r.Digests[0], r.Path)
			g.Print(line)
		}
	}
	return nil
}

func isMissing(err error) bool { return errors.Is(err, syscall.ENOENT) }

// gnuReason leaves out the offset of a read error, as GNU's tools do.
func gnuReason(err error) string {
	if read, ok := errors.AsType[*disk.ReadError](err); ok {
		err = read.Err
	}
	return show.Reason(err)
}
