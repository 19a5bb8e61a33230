package cli

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/console"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// namedLines is how many skipped lines of each sort a list has named without --warn.
const namedLines = 5

// A checkReport tells the user how a check goes, and settles its exit status.
type checkReport struct {
	*invocation
	lists []string // the current one is first
	list  listReport
	total tally
	line  []byte
}

type tally struct{ ok, failed, missing, unreadable, ignored int }

// A listReport is the part that starts afresh with each list.
type listReport struct {
	before         tally // the total at its start
	prose, damaged int
	guessed        *digest.Algorithm // by which a file failed
	beside         bool              // a missing file is next to the list
	trimmed        bool              // a name was taken without its last blanks
	overruled      bool              // a tag named another algorithm than the command
}

func (c *checkReport) listName() string {
	if c.lists[0] == "-" {
		return "standard input"
	}
	return console.Name(c.lists[0])
}

// note says something that does not bear on the exit status.
func (c *checkReport) note(message string) {
	if c.verbosity != silent {
		c.Say(c.listName() + ": " + message)
	}
}

func (c *checkReport) file(e *manifest.Entry, r *queue.Result) {
	if len(c.algorithms) > 0 && len(e.Algorithms) == 1 && e.Algorithms[0].Name() != c.algorithms[0].Name() && !c.list.overruled {
		c.list.overruled = true
		c.note("checking with " + e.Algorithms[0].Name() + " where it says so, and not with " + c.algorithms[0].Name())
	}
	if endsInBlank(e.Name) && !endsInBlank(r.Path) && !c.list.trimmed {
		c.list.trimmed = true
		c.note(fmt.Sprintf("line %d: no file has this name, so blanks at the end of names are left off", e.Line))
	}
	status, verdict := "ok", "OK"
	switch {
	case isMissing(r.Err):
		c.lookBeside(e)
		if c.ignoreMissing {
			c.total.ignored++
			return
		}
		status, verdict = "missing", "FAILED open or read"
		c.total.missing++
	case r.Err != nil:
		status, verdict = "unreadable", "FAILED open or read"
		c.total.unreadable++
	case !e.Matches(r.Size, r.Digests):
		if status, verdict = "failed", "FAILED"; e.Guessed {
			c.list.guessed = e.Algorithms[0]
		}
		c.total.failed++
	default:
		c.total.ok++
	}
	if status != "ok" {
		c.differs()
		verdict = c.Red(verdict)
	}
	if r.Err != nil && c.verbosity != silent {
		c.unreadable(r.Path, r.Err)
	}
	switch {
	case c.verbosity == silent || c.verbosity == quiet && status == "ok":
		return
	case c.json:
		o := console.Object(c.line[:0]).Name("path", e.Name).Text("status", status)
		if o = digestsJSON(o, "expected", e.Algorithms, e.Digests); r.Err != nil {
			o = o.Text("error", console.Reason(r.Err))
		} else {
			o = digestsJSON(o.Int("size", r.Size), "digests", r.Algorithms, r.Digests)
		}
		c.line = o.Line()
	default:
		c.line = append(append(append(append(c.line[:0], console.Name(e.Name)...), ": "...), verdict...), '\n')
	}
	c.Print(c.line)
}

func endsInBlank(name string) bool { return strings.TrimRight(name, " \t") != name }

func (c *checkReport) lookBeside(e *manifest.Entry) {
	const looks = 100
	missed := c.total.missing + c.total.ignored - c.list.before.missing - c.list.before.ignored
	if !c.list.beside && missed < looks && c.expect == nil && c.lists[0] != "-" && !e.Beside {
		dir := path.Dir(c.lists[0]) + "/"
		c.list.beside = walk.Exists(dir+e.Name) || walk.Exists(dir+walk.FromWindows(e.Name))
	}
}

func (c *checkReport) skipLine(p *manifest.Problem) {
	fails := p.Damaged || c.strict
	count := &c.list.prose
	if p.Damaged {
		count = &c.list.damaged
	}
	switch *count++; {
	case *count > namedLines && c.verbosity != warn:
	case fails:
		c.trouble(c.listName() + ": " + p.Error())
	default:
		c.note(p.Error() + "; skipped")
	}
}

func (c *checkReport) endList(end *listEnd) {
	l, t := &c.list, &c.total
	if more := max(l.prose-namedLines, 0) + max(l.damaged-namedLines, 0); more > 0 && c.verbosity != warn {
		c.note(console.Count(more, "more line") + " skipped; --warn names each")
	}
	if end.signed {
		c.note("the signature was not checked, so this shows that the files are whole, and not who made them")
	}
	_, named := errors.AsType[*manifest.Problem](end.err)
	ok, tried := t.ok-l.before.ok, t.ok+t.failed+t.missing+t.unreadable-l.before.ok-l.before.failed-l.before.missing-l.before.unreadable
	switch {
	case named:
		c.status = exitTrouble
	case end.err != nil:
		c.trouble(c.listName() + ": " + console.Reason(end.err))
	case tried == 0 && t.ignored > l.before.ignored:
		c.trouble(c.listName() + ": no file was verified: none of them exists")
	case tried == 0:
		c.trouble(c.listName() + ": no file was verified: --shard or --exclude left none")
	}
	if l.beside {
		c.note("missing files lie beside the list; try -C " + console.ShellName(path.Dir(c.lists[0]), true))
	}
	if ok == 0 && l.guessed != nil {
		c.doubtGuess(l.guessed)
	}
	c.lists, c.list = c.lists[1:], listReport{before: c.total}
}

func (c *checkReport) doubtGuess(guess *digest.Algorithm) {
	var others []string
	for _, a := range digest.All() {
		name := a.Name()
		if c.key != nil {
			name = "hmac-" + name
		}
		if a.Size() == guess.Size() && name != guess.Name() && digest.Builtin(name) != nil {
			others = append(others, name)
		}
	}
	if len(others) == 0 {
		return
	}
	how := "'kdigest " + others[0] + " -c LIST'"
	if c.expect != nil {
		how = "--expect " + others[0] + ":DIGEST"
	}
	c.note(fmt.Sprintf("%s was a guess from the digest's length, which also fits %s; try, for example, %s", guess.Name(), strings.Join(others, ", "), how))
}

func (c *checkReport) conclude() {
	t := c.total
	if c.verbosity == silent || c.verbosity == quiet && c.status == exitOK || t == (tally{}) {
		return
	}
	summary := console.Count(t.ok, "file") + " OK"
	for _, part := range [...]struct {
		n    int
		what string
	}{{t.failed, "FAILED"}, {t.missing, "missing"}, {t.unreadable, "unreadable"}, {t.ignored, "missing and ignored"}} {
		if part.n > 0 {
			summary += fmt.Sprintf(", %d %s", part.n, part.what)
		}
	}
	if c.status == exitTrouble {
		summary += "; the check is incomplete"
	}
	if c.Finish(); c.status == exitOK {
		c.Say(summary)
	} else {
		c.Alarm(summary)
	}
}
