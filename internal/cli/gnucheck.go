package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/kdigest/kdigest/internal/cli/console"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// A gnuStep is a listed file's digest, a malformed line's number, or a list's end.
type gnuStep struct {
	sum       []byte
	malformed int
	err       error // at the end: why the list could not be opened, or errRead
}

var errRead = errors.New("read error")

// A gnuTally counts one list's lines.
type gnuTally struct{ entries, matched, mismatched, unreadable, malformed int }

func (g gnuTool) verify() error {
	var t gnuTally
	lists := g.operands
	for r, err := range queue.RunTagged(context.Background(), g.steps, g.start(true, console.Watch{})) {
		list := lists[0]
		if list == "-" {
			list = "standard input"
		}
		switch {
		case err != nil:
			return err
		case r.Tag.sum != nil:
			if err := g.judge(&r.Result, r.Tag.sum, &t); err != nil {
				return err
			}
		case r.Tag.malformed > 0:
			if t.malformed++; g.verbosity == warn {
				g.say(fmt.Sprintf("%s: %d: improperly formatted %s checksum line", g.quote(list), r.Tag.malformed, g.algorithms[0].Tag()))
			}
		default:
			if !g.conclude(g.quote(list), r.Tag.err, t) {
				g.differs()
			}
			lists, t = lists[1:], gnuTally{}
		}
	}
	return nil
}

func (g gnuTool) steps(yield func(queue.Job, gnuStep) bool) {
	parser := gnuParser{algorithm: g.algorithms[0]}
	for _, list := range g.operands {
		going, err := g.listSteps(list, &parser, yield)
		if !going || !yield(queue.Job{}, gnuStep{err: err}) {
			return
		}
	}
}

func (g gnuTool) listSteps(list string, parser *gnuParser, yield func(queue.Job, gnuStep) bool) (going bool, err error) {
	file, done, err := openOrStdin(list)
	if err != nil {
		return true, err
	}
	defer done()
	lines := bufio.NewReaderSize(file, 64<<10)
	for number := 1; err == nil; number++ {
		var line string
		var skipped int
		line, skipped, err = readGNULine(lines)
		// GNU goes on after junk of any length. An entry that long is not to be lost.
		if skipped > maxGNUJunk || skipped > 0 && parser.mayBegin(line) {
			return true, fmt.Errorf("line %d is longer than the limit of 1 MiB", number)
		}
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if line == "" || line[0] == '#' {
			continue
		}
		job, step := queue.Job{}, gnuStep{malformed: number}
		if sum, name, ok := parser.parse(line); ok && (name != "-" || list != "-") {
			job, step = g.job(name), gnuStep{sum: sum}
		}
		if !yield(job, step) {
			return false, nil
		}
	}
	if err != io.EOF {
		return true, errRead
	}
	return true, nil
}

// maxGNUJunk is how much of one line is skipped before it counts as endless.
const maxGNUJunk = 1 << 30

// readGNULine returns the start of a line, and how many more bytes it had.
func readGNULine(in *bufio.Reader) (line string, skipped int, err error) {
	part, err := in.ReadSlice('\n')
	if err != bufio.ErrBufferFull {
		return string(part), 0, err
	}
	start := bytes.Clone(part)
	for err == bufio.ErrBufferFull && skipped <= maxGNUJunk {
		part, err = in.ReadSlice('\n')
		if len(start) <= manifest.MaxLine {
			start = append(start, part...)
		} else {
			skipped += len(part)
		}
	}
	return string(start), skipped, err
}

func (g gnuTool) judge(r *queue.Result, sum []byte, t *gnuTally) error {
	t.entries++
	listed := compare.Item{Entry: manifest.Entry{Size: -1, Algorithms: g.algorithms, Digests: [][]byte{sum}}}
	file := compare.Item{Entry: manifest.Entry{Size: -1, Algorithms: g.algorithms, Digests: r.Digests}, Err: r.Err}
	finding, err := compare.Judge(compare.Pair{Old: &listed, New: &file}, nil)
	verdict := "OK"
	switch {
	case err != nil, g.ignoreMissing && isMissing(r.Err):
		return err
	case finding.Status == compare.OK:
		t.matched++
	case finding.Status == compare.Unreadable:
		g.say(g.quote(r.Path) + ": " + gnuReason(r.Err))
		verdict = "FAILED open or read"
		t.unreadable++
	default:
		verdict = "FAILED"
		t.mismatched++
	}
	if g.verbosity != silent && (g.verbosity != quiet || verdict != "OK") {
		g.PrintText(g.quote(r.Path) + ": " + verdict + "\n")
	}
	return nil
}

// conclude writes a list's warnings, and reports whether it passed.
func (g gnuTool) conclude(list string, err error, t gnuTally) bool {
	warning := func(n int, one, many string) {
		if n > 1 {
			one = many
		}
		if n > 0 {
			g.say(fmt.Sprintf("WARNING: %d %s", n, one))
		}
	}
	switch {
	case err != nil:
		g.say(list + ": " + show.Reason(err))
		return false
	case t.entries == 0:
		g.say(list + ": no properly formatted checksum lines found")
	case g.verbosity != silent:
		warning(t.malformed, "line is improperly formatted", "lines are improperly formatted")
		warning(t.unreadable, "listed file could not be read", "listed files could not be read")
		warning(t.mismatched, "computed checksum did NOT match", "computed checksums did NOT match")
		if g.ignoreMissing && t.matched == 0 {
			g.say(list + ": no file was verified")
		}
	}
	return t.matched > 0 && t.mismatched+t.unreadable == 0 && (!g.strict || t.malformed == 0)
}
