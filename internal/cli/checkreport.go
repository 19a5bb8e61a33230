package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/cli/console"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/verify"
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
	next     string          // what to try, after the summary
	unusable []string        // those that were no lists
}

// A listReport is the part that starts afresh with each list.
type listReport struct {
	prose, damaged int
	missed         int
	guessed        *digest.Algorithm  // by which a stream failed
	rivals         compare.Algorithms // of that
	home           string             // a folder from which a missing name leads to a file
	found          int
	undecoded      bool // a missing file's name is not UTF-8
	overruled      bool // a tag named another algorithm than the command
	etagFailed     bool
}

func listName(name string) string {
	if name == "-" {
		return "standard input"
	}
	return show.Name(name)
}

// note says something that does not bear on the exit status.
func (c *checkReport) note(l *verify.List, message string) { c.noteOn(l.Name, message) }

func (c *checkReport) noteOn(list, message string) {
	if c.verbosity != silent {
		c.Say(listName(list) + ": " + message)
	}
}

// A checkWord is how a status is counted, and how a line has it.
type checkWord struct {
	counted compare.Status
	verdict string
}

func wordFor(s verify.Status) checkWord {
	switch s {
	case verify.OK:
		return checkWord{compare.OK, "OK"}
	case verify.Missing, verify.Ignored, verify.Unreadable:
		return checkWord{compare.Status(s), "FAILED open or read"}
	case verify.Unlisted:
		return checkWord{compare.New, "NOT LISTED"}
	}
	return checkWord{compare.Modified, "FAILED"}
}

func (c *checkReport) file(v *verify.Finding) {
	if v.Status == verify.Invalid {
		if c.differs(); c.verbosity != silent {
			c.Alarm(v.Err.Error())
		}
		return
	}
	word, passes := wordFor(v.Status), v.Passes()
	if passes && v.Status == verify.Unlisted {
		c.tally.Tolerate(word.counted)
	} else {
		c.tally.Add(compare.Finding{Status: word.counted})
	}
	c.gatherHints(v)
	if v.Status == verify.Ignored || c.verbosity == silent || c.verbosity == quiet && passes {
		return
	}
	verdict := word.verdict
	sizeOnly := v.Listed.Claim != nil && v.Listed.Claim.SizeOnly
	if !passes {
		verdict = c.Red(verdict)
	} else if sizeOnly {
		verdict += " (size only)"
	}
	if v.Status == verify.Failed && v.Listed.Guessed && !slices.Contains(c.guessers, v.List) {
		c.guessers = append(c.guessers, v.List)
	}
	if v.Err != nil {
		c.Alarm(show.Name(v.Path) + ": " + show.Reason(v.Err))
	}
	if !passes {
		c.explain(v)
	}
	if !c.json {
		c.line = append(append(append(append(c.line[:0], show.Name(v.Name)...), ": "...), verdict...), '\n')
		c.Print(c.line)
		return
	}
	o := console.Object(c.line[:0]).Name("path", v.Name).Text("status", string(v.Status))
	composite := v.Listed.Claim.Composite()
	if composite {
		o = compositeJSON(o, v)
	} else if v.Listed.Digests != nil {
		o = digestsJSON(o, "expected", v.Listed.Algorithms, v.Listed.Digests)
	}
	if v.Err != nil {
		o = o.Text("error", show.Reason(v.Err))
	} else if v.Digests != nil && !composite {
		o = digestsJSON(o.Int("size", v.Size), "digests", v.Algorithms, v.Digests)
	}
	c.line = o.Line()
	c.Print(c.line)
}

func (c *checkReport) gatherHints(v *verify.Finding) {
	const looks = 100
	e, l := &v.Listed, &c.list
	if len(c.algorithms) > 0 && len(e.Algorithms) == 1 && e.Algorithms[0].Name() != c.algorithms[0].Name() && !l.overruled {
		l.overruled = true
		c.note(v.List, "checking with "+e.Algorithms[0].Name()+" where it says so, and not with "+c.algorithms[0].Name())
	}
	if _, isOperand := c.named[walk.Relative(e.Name)]; isOperand {
		c.named[walk.Relative(e.Name)] = true
	}
	if v.Err == nil {
		l.found++
	}
	switch v.Status {
	case verify.Failed:
		if v.Rivals != nil {
			l.guessed, l.rivals = e.Algorithms[0], v.Rivals
		}
	case verify.Missing, verify.Ignored:
		l.undecoded = l.undecoded || !utf8.ValidString(e.Name) && c.encoding == "" && c.expect == nil
		l.missed++
		if l.home == "" && l.missed <= looks && c.expect == nil && v.List.Name != "-" && !e.Beside {
			l.home = v.List.FolderWith(e.Name)
		}
	}
}

// namesLine counts a line that is skipped, and reports whether to name it.
func (c *checkReport) namesLine(count *int) bool {
	*count++
	return *count <= namedLines || c.verbosity == warn
}

func (c *checkReport) remark(r verify.Remark) {
	if !r.Skipped || c.namesLine(&c.list.prose) {
		c.noteOn(r.List, r.Text)
	}
}

// unchecked is for an error, which is of a list unless that is nil.
func (c *checkReport) unchecked(l *verify.List, err error) {
	named, hasName := err.(*verify.Error)
	if !hasName {
		c.trouble(describe(err))
		return
	}
	if p, isOfLine := named.Err.(*manifest.Problem); isOfLine {
		count := &c.list.prose
		if p.Damaged {
			count = &c.list.damaged
		}
		if !c.namesLine(count) {
			c.tally.Fail(compare.Trouble)
			return
		}
	} else if l != nil {
		c.unusable = append(c.unusable, l.Name)
	}
	c.trouble(listName(named.Name) + ": " + show.Reason(named.Err))
}

func (c *checkReport) end(l *verify.List) {
	r := c.list
	c.list = listReport{}
	if more := max(r.prose-namedLines, 0) + max(r.damaged-namedLines, 0); more > 0 && c.verbosity != warn {
		c.note(l, show.Count(more, "more line")+" skipped; --warn names each")
	}
	if l.Snapshot && c.verbosity < quiet {
		c.note(l, "check does not look at links and directories; kdigest audit compares all of a snapshot")
	}
	switch {
	case r.home != "":
		c.next = "missing files lie in " + show.Name(r.home) + "; try: kdigest check -C " + shellWord(r.home) + " " + shellWord(l.Name)
	case r.undecoded:
		c.note(l, "a missing name is not UTF-8; if the list is in another character set, name it, as in --encoding windows-1252")
	case errors.Is(l.Err, syscall.EISDIR):
		c.next = show.Name(l.Name) + " has no bagit.txt or ascmhl; to verify the lists in it: kdigest check -r " + shellWord(l.Name)
	case r.missed > 1 && r.found == 0 && c.directory == "" && !c.recursive:
		c.next = "none of the listed files is here; name their folder: kdigest check -C DIR " + shellWord(l.Name)
	}
	if r.etagFailed {
		c.note(l, encryptedRemark)
	}
	if r.guessed != nil {
		c.doubtGuess(l, r.guessed, r.rivals)
	}
}

// doubtGuess is for input that could not be read again by another algorithm.
func (c *checkReport) doubtGuess(l *verify.List, guess *digest.Algorithm, others compare.Algorithms) {
	how := "'kdigest " + others[0].Name() + " -c LIST'"
	if c.expect != nil {
		how = "--expect " + others[0].Name() + ":DIGEST"
	}
	c.note(l, fmt.Sprintf("%s was a guess from the digest's length, which also fits %s; try, for example, %s", guess.Name(), others, how))
}

func (c *checkReport) conclude() {
	c.summarise()
	if c.next != "" && c.verbosity != silent {
		c.Say(c.next)
	}
}

func (c *checkReport) summarise() {
	t := &c.tally
	if at := slices.IndexFunc(c.unusable, func(name string) bool { return c.named[walk.Relative(name)] }); at >= 0 {
		c.noteOn(c.unusable[at], "each operand is a list; to verify this file alone, give --only "+show.ShellName(c.unusable[at], true))
	}
	for _, l := range c.guessers {
		if guess := l.UnfoundedGuess(); guess != nil {
			c.note(l, fmt.Sprintf("no file matched by %s, which was a guess, or by any other algorithm of that length; the digests may be of one that kdigest lacks", guess.Name()))
		}
	}
	summary, files := []string{show.Count(t.Count(compare.OK), "file") + " OK"}, t.Count(compare.OK)
	for _, part := range [...]struct {
		n    int
		what string
	}{
		{t.Count(compare.Modified), "FAILED"}, {t.Count(compare.Missing), "missing"}, {t.Count(compare.Unreadable), "unreadable"},
		{t.Count(compare.Ignored), "missing and ignored"}, {t.Count(compare.New), "not listed"},
	} {
		if files += part.n; part.n > 0 {
			summary = append(summary, fmt.Sprint(part.n, " ", part.what))
		}
	}
	if c.verbosity == silent || c.verbosity == quiet && t.Exit() == compare.Passed || files == 0 {
		return
	}
	line := strings.Join(summary, ", ")
	if t.Exit() == compare.Trouble {
		line += "; the check is incomplete"
	}
	c.sum(line)
}
