package cli

import (
	"fmt"
	"strings"
)

func (in *invocation) manual() error {
	if len(in.operands) > 0 {
		return usageError("manual takes no operands")
	}
	var b strings.Builder
	roff := strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`).Replace
	section := func(title, text string) { fmt.Fprintf(&b, ".SH %s\n%s\n", title, roff(text)) }
	item := func(term, text string) { fmt.Fprintf(&b, ".TP\n\\fB%s\\fR\n%s\n", roff(term), roff(text)) }
	options := func(options []*option) {
		for _, o := range options {
			term := strings.TrimSpace("--" + o.Long + " " + o.Arg)
			if o.Short != 0 {
				term = "-" + string(o.Short) + ", " + term
			}
			item(term, o.help)
		}
	}

	fmt.Fprintf(&b, ".TH KDIGEST 1 \"\" \"kdigest %s\" \"User Commands\"\n.nh\n.ad l\n", release)
	section("NAME", "kdigest - hash, check, snapshot and audit files, many at a time")
	b.WriteString(".SH SYNOPSIS\n.nf\n")
	for _, c := range commands() {
		b.WriteString(roff(c.usage(c.name)) + "\n")
	}
	b.WriteString(".fi\n")
	section("DESCRIPTION", `kdigest keeps many files in flight on io_uring, and hashes them in the CPU's SIMD
lanes or in the kernel through AF_ALG. Options may follow operands, combine, and be
abbreviated; -- ends them. SIGUSR1 prints a line of progress.
.PP
Through a link named `+strings.Join(gnuNames, ", ")+`,
it behaves as that tool of GNU coreutils 9.11.`)
	b.WriteString(".SH COMMANDS\n")
	for _, c := range commands() {
		fmt.Fprintf(&b, ".SS %s\n%s\n", roff(c.usage(c.name)), roff(c.about))
		options(c.options)
	}
	section("COMMON OPTIONS", "Every command that reads files takes these.")
	options(readOptions())
	section("ALGORITHMS", strings.Join(algorithmNames(), ", ")+".\nCase and the usual other spellings do not matter. Any other name goes to the kernel as typed.")
	b.WriteString(".SH ENVIRONMENT\n")
	for _, o := range readOptions() {
		if o.env != "" {
			item(o.env, "the default for --"+o.Long)
		}
	}
	item("KDIGEST_SIMD", "avx512, avx2 or off: the widest lanes to use")
	item("NO_COLOR", "if set, failures are not coloured")
	section("EXIT STATUS", exitStatuses)
	b.WriteString(".SH EXAMPLES\n")
	for _, c := range commands() {
		for _, e := range c.examples {
			item(e.line, e.does)
		}
	}
	section("SEE ALSO", "sha256sum(1), io_uring(7)")
	in.PrintText(b.String())
	return nil
}
