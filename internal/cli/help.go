package cli

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/kdigest/kdigest/digest"
)

const release = "0.1.0"

const exitStatuses = `0 if everything asked for was done and matched; 1 if a file
differed or could not be read; 2 if the job could not be done as asked.`

// commit is set by the Makefile. Other builds have what Go recorded, if anything.
var commit string

func version() string {
	recorded := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			switch {
			case s.Key == "vcs.revision":
				recorded = s.Value[:min(len(s.Value), 12)] + recorded
			case s.Key == "vcs.modified" && s.Value == "true":
				recorded += "+changes"
			}
		}
	}
	return release + " (commit " + cmp.Or(commit, recorded, "unknown") + ")"
}

// screenLines is the most that -h prints.
const screenLines = 24

// overview is the help of the whole program. The brief one leaves out what is seldom needed.
func overview(brief bool) string {
	var b strings.Builder
	b.WriteString("kdigest hashes and verifies files, many at a time.\n\n")
	var examples []example
	for _, c := range commands() {
		if brief && c.rare {
			continue
		}
		fmt.Fprintf(&b, "  kdigest %-25s %s\n", c.name+" "+c.operands, c.summary)
		if c.reads {
			examples = append(examples, c.examples[0])
		}
	}
	if brief {
		writeExamples(&b, examples[:4])
		return b.String() + "\nALG is sha256, md5 or another. See 'kdigest COMMAND -h' and 'kdigest --help'.\n"
	}
	b.WriteString("\nAlgorithms:")
	for i, a := range digest.All() {
		if i%9 == 0 {
			b.WriteString("\n ")
		}
		b.WriteString(" " + a.Name())
	}
	b.WriteString(",\n  hmac-ALG, and any other that the kernel has\n")
	writeExamples(&b, examples)
	b.WriteString("\nExit status: " + exitStatuses + "\n\nSee 'kdigest sha256 --help', 'kdigest COMMAND --help' and 'kdigest --version'.\n")
	return b.String()
}

func (c *command) usage(word string) string {
	if len(c.options) > 0 {
		word += " [OPTION...]"
	}
	return strings.TrimSpace("kdigest " + word + " " + c.operands + c.further)
}

// help has all the options or, if brief, as many of the first few as fit a screen.
func (c *command) help(word string, brief bool) string {
	const mostBrief = 10
	var top, options, bottom strings.Builder
	top.WriteString("Usage: " + c.usage(word) + "\n" + c.about + "\n")
	writeExamples(&bottom, c.examples)
	if !brief || !c.reads {
		writeOptions(&options, c.options)
		if c.reads {
			writeOptions(&options, c.readOptions())
		}
		return top.String() + options.String() + bottom.String()
	}
	bottom.WriteString("\n'kdigest " + word + " --help' has all the options.\n")
	room := screenLines - strings.Count(top.String()+bottom.String(), "\n") - 1
	writeOptions(&options, c.options[:min(len(c.options), room, mostBrief)])
	return top.String() + options.String() + bottom.String()
}

func writeOptions(b *strings.Builder, options []*option) {
	if len(options) > 0 {
		b.WriteString("\n")
	}
	for _, o := range options {
		short := "   "
		if o.Short != 0 {
			short = "-" + string(o.Short) + ","
		}
		fmt.Fprintf(b, "  %s %-25s %s\n", short, "--"+o.Long+" "+o.Arg, o.help)
	}
}

func writeExamples(b *strings.Builder, examples []example) {
	width := 0
	for _, e := range examples {
		width = max(width, len(e.line))
	}
	b.WriteString("\nExamples:\n")
	for _, e := range examples {
		fmt.Fprintf(b, "  %-*s  # %s\n", width, e.line, e.does)
	}
}
