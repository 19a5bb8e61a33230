package cli

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/audit"
	"github.com/kdigest/kdigest/internal/console"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/verify"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
)

// namedLines is how many skipped lines of each sort a list has named without --warn.
const namedLines = 5

// A checkReport tells the user how a check goes.
type checkReport struct {
	*invocation
	list listReport
	line []byte

	named    map[string]bool // for each of several operands, whether a list names it
	guessers []*verify.List  // those of which a file failed by a guessed algorithm
	unusable []string        // those that were no lists
}

// A listReport is the part that starts afresh with each list.
type listReport struct {
	prose, damaged int
	missed         int
	guessed        *digest.Algorithm // by which a stream failed
	beside         bool              // a missing file is next to the list
	undecoded      bool              // a missing file's name is not UTF-8
	overruled      bool              // a tag named another algorithm than the command
	etagFailed     bool
}

func listName(name string) string {
	if name == "-" {
		return "standard input"
	}
	return console.Name(name)
}

// note says something that does not bear on the exit status.
func (c *checkReport) note(l *verify.List, message string) { c.noteOn(l.Name, message) }

func (c *checkReport) noteOn(list, message string) {
	if c.verbosity != silent {
		c.Say(listName(list) + ": " + message)
	}
}

func (c *checkReport) Note(n listing.Note) { c.noteOn(n.List, describeNote(n)) }

func (c *checkReport) Flaw(flaw string) {
	if c.differs(); c.verbosity != silent {
		c.Alarm(flaw)
	}
}

// checkWords returns a status as JSON has it, and as a line does.
func checkWords(s audit.Status) (status, verdict string) {
	switch s {
	case audit.OK:
		return "ok", "OK"
	case audit.Missing, audit.Unreadable:
		return string(s), "FAILED open or read"
	case audit.New:
		return "unlisted", "NOT LISTED"
	}
	return "failed", "FAILED"
}

func (c *checkReport) File(v *verify.Verdict) {
	if v.Tolerated {
		c.tally.Tolerate(v.Status)
	} else {
		c.tally.Add(v.Finding)
	}
	passes := v.Status == audit.OK || v.Tolerated
	if c.gatherHints(v); v.Status == audit.Ignored || c.verbosity == silent || c.verbosity == quiet && passes {
		return
	}
	status, verdict := checkWords(v.Status)
	sizeOnly := v.Listed.Extra != nil && v.Listed.Extra.SizeOnly
	if !passes {
		verdict = c.Red(verdict)
	} else if sizeOnly {
		verdict += " (size only)"
	}
	if v.Status == audit.Modified && v.Listed.Guessed && !slices.Contains(c.guessers, v.List) {
		c.guessers = append(c.guessers, v.List)
	}
	if v.File.Err != nil {
		c.Alarm(console.Name(v.Path) + ": " + console.Reason(v.File.Err))
	}
	if !passes {
		c.explain(v)
	}
	if !c.json {
		c.line = append(append(append(append(c.line[:0], console.Name(v.Name)...), ": "...), verdict...), '\n')
		c.Print(c.line)
		return
	}
	o := console.Object(c.line[:0]).Name("path", v.Name).Text("status", status)
	composite := v.Listed.Extra.Composite()
	if composite {
		o = compositeJSON(o, v)
	} else if v.Listed.Digests != nil {
		o = digestsJSON(o, "expected", v.Listed.Algorithms, v.Listed.Digests)
	}
	if v.File.Err != nil {
		o = o.Text("error", console.Reason(v.File.Err))
	} else if v.File.Digests != nil && !composite {
		o = digestsJSON(o.Int("size", v.File.Size), "digests", v.File.Algorithms, v.File.Digests)
	}
	c.line = o.Line()
	c.Print(c.line)
}

func (c *checkReport) gatherHints(v *verify.Verdict) {
	const looks = 100
	e, l := v.Listed, &c.list
	if len(c.algorithms) > 0 && len(e.Algorithms) == 1 && e.Algorithms[0].Name() != c.algorithms[0].Name() && !l.overruled {
		l.overruled = true
		c.note(v.List, "checking with "+e.Algorithms[0].Name()+" where it says so, and not with "+c.algorithms[0].Name())
	}
	if _, isOperand := c.named[walk.Relative(e.Name)]; isOperand {
		c.named[walk.Relative(e.Name)] = true
	}
	switch v.Status {
	case audit.Modified, audit.Corrupt:
		if e.Guessed && v.Stream {
			l.guessed = e.Algorithms[0]
		}
	case audit.Missing, audit.Ignored:
		l.undecoded = l.undecoded || !utf8.ValidString(e.Name) && c.encoding == "" && c.expect == nil
		if l.missed++; !l.beside && l.missed <= looks && c.expect == nil && v.List.Name != "-" && !e.Beside {
			l.beside = v.List.LiesBeside(e.Name)
		}
	}
}

func (c *checkReport) Problem(l *verify.List, p *manifest.Problem) {
	count := &c.list.prose
	if p.Damaged {
		count = &c.list.damaged
	}
	fails := p.Damaged || c.strict
	switch *count++; {
	case *count > namedLines && c.verbosity != warn:
	case fails:
		c.trouble(listName(l.Name) + ": " + p.Error())
	default:
		c.note(l, p.Error()+"; skipped")
	}
}

func (c *checkReport) End(l *verify.List) {
	r := c.list
	c.list = listReport{}
	if more := max(r.prose-namedLines, 0) + max(r.damaged-namedLines, 0); more > 0 && c.verbosity != warn {
		c.note(l, console.Count(more, "more line")+" skipped; --warn names each")
	}
	for _, warning := range l.Warnings {
		c.note(l, warning)
	}
	if l.Snapshot && c.verbosity < quiet {
		c.note(l, "check does not look at links and directories; kdigest audit compares all of a snapshot")
	}
	if l.Signed {
		c.note(l, "the signature was not checked, so this shows that the files are whole, and not who made them")
	}
	if _, named := errors.AsType[*manifest.Problem](l.Err); named && r.damaged > 0 {
		c.tally.Fail(audit.Trouble)
	} else if l.Err != nil {
		c.unusable = append(c.unusable, l.Name)
		if _, hasName := l.Err.(*listing.Error); hasName {
			c.trouble(describe(l.Err))
		} else {
			c.trouble(listName(l.Name) + ": " + console.Reason(l.Err))
		}
	}
	switch {
	case r.beside:
		c.note(l, "missing files lie beside the list; try -C "+console.ShellName(path.Dir(l.Name), true))
	case r.undecoded:
		c.note(l, "a missing name is not UTF-8; if the list is in another character set, name it, as in --encoding windows-1252")
	case errors.Is(l.Err, syscall.EISDIR):
		c.note(l, "it has no bagit.txt or ascmhl; to verify the lists in a directory, give -r")
	}
	if r.etagFailed {
		c.note(l, encryptedRemark)
	}
	if r.guessed != nil {
		c.doubtGuess(l, r.guessed)
	}
}

// doubtGuess is for input that could not be read again by another algorithm.
func (c *checkReport) doubtGuess(l *verify.List, guess *digest.Algorithm) {
	others := audit.Algorithms(l.Guess.Rivals(guess))
	if len(others) == 0 {
		return
	}
	how := "'kdigest " + others[0].Name() + " -c LIST'"
	if c.expect != nil {
		how = "--expect " + others[0].Name() + ":DIGEST"
	}
	c.note(l, fmt.Sprintf("%s was a guess from the digest's length, which also fits %s; try, for example, %s", guess.Name(), others, how))
}

func (c *checkReport) conclude() {
	t := &c.tally
	if at := slices.IndexFunc(c.unusable, func(name string) bool { return c.named[walk.Relative(name)] }); at >= 0 {
		c.noteOn(c.unusable[at], "each operand is a list; to verify this file alone, give --only "+console.ShellName(c.unusable[at], true))
	}
	for _, l := range c.guessers {
		if guess := l.Guess.Unfounded(); guess != nil {
			c.note(l, fmt.Sprintf("no file matched by %s, which was a guess, or by any other algorithm of that length; the digests may be of one that kdigest lacks", guess.Name()))
		}
	}
	if t.Vacuous() {
		c.trouble("no file was verified")
	}
	summary, files := []string{console.Count(t.Count(audit.OK), "file") + " OK"}, t.Count(audit.OK)
	for _, part := range [...]struct {
		n    int
		what string
	}{
		{t.Count(audit.Corrupt, audit.Modified), "FAILED"}, {t.Count(audit.Missing), "missing"}, {t.Count(audit.Unreadable), "unreadable"},
		{t.Count(audit.Ignored), "missing and ignored"}, {t.Count(audit.New), "not listed"},
	} {
		if files += part.n; part.n > 0 {
			summary = append(summary, fmt.Sprint(part.n, " ", part.what))
		}
	}
	if c.verbosity == silent || c.verbosity == quiet && t.Exit() == audit.Passed || files == 0 {
		return
	}
	line := strings.Join(summary, ", ")
	if t.Exit() == audit.Trouble {
		line += "; the check is incomplete"
	}
	c.sum(line)
}
