package history

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/meta"
)

// A Generation is one version of the snapshot.
type Generation struct {
	Number int
	Time   time.Time
	Head
	// Begins is set if its changes may not be all that set it apart from the one before.
	Begins bool
	Counts map[compare.Status]int

	// Its changes lie in a file, or in memory until an update records the generation.
	path       string
	start, end int64
	text       []byte
}

// A Head is what a snapshot has besides its entries.
type Head struct {
	Seal      string // the digest in its closing line
	Algorithm string
	Root      *meta.Data // for format 2
}

const (
	generationsPrefix = "generations-"
	generationWord    = "generation "
	// generationsInAFile are merged, so that ten years of nights are about a hundred files.
	generationsInAFile = 64
)

func generationsName(first, last int) string {
	return fmt.Sprintf("%s%0*d-%0*d", generationsPrefix, numberLength, first, numberLength, last)
}

func isGenerations(name string) bool {
	rest, is := strings.CutPrefix(name, generationsPrefix)
	return is && len(rest) == 2*numberLength+1 && strings.Trim(rest, "0123456789-") == ""
}

// closingLine follows a generation's changes, as it is known only then.
func (g *Generation) closingLine() []byte {
	var counts []string
	for _, status := range compare.Statuses() {
		if n := g.Counts[status]; n > 0 {
			counts = append(counts, fmt.Sprint(status, "=", n))
		}
	}
	link := "follows"
	if g.Begins {
		link = "begins"
	}
	b := fmt.Appendf(nil, "%s%d %s %s %s %q %s", generationWord, g.Number, timeText(g.Time), link, g.Seal, g.Algorithm, orNone(strings.Join(counts, ",")))
	return append(appendMeta(b, g.Root), '\n')
}

func parseGeneration(line string) (g Generation, ok bool) {
	in := fields{rest: line[len(generationWord):]}
	g = Generation{Number: int(in.number()), Time: in.time(), Begins: in.word() == "begins", Counts: map[compare.Status]int{}}
	g.Seal, g.Algorithm = in.word(), in.text()
	for count := range strings.FieldsFuncSeq(in.word(), func(c rune) bool { return c == ',' }) {
		status, digits, _ := strings.Cut(count, "=")
		n, err := strconv.Atoi(digits)
		g.Counts[compare.Status(status)] = n
		in.expect(err == nil)
	}
	g.Root = in.meta()
	return g, in.done()
}

func (h *History) readGenerations(path string) error {
	start := int64(len(firstLine))
	return readLines(path, func(line []byte, offset int64) bool {
		if !bytes.HasPrefix(line, []byte(generationWord)) {
			return true
		}
		g, ok := parseGeneration(string(line))
		g.path, g.start, g.end = path, start, offset
		start = offset + int64(len(line)) + 1
		if at, twice := h.find(g.Number); !twice { // as after a merge that was killed
			h.Generations = slices.Insert(h.Generations, at, g)
		}
		return ok
	})
}

func (h *History) find(number int) (at int, found bool) {
	return slices.BinarySearchFunc(h.Generations, number, func(g Generation, n int) int { return g.Number - n })
}

// Last returns the newest generation, which has the number 0 if there is none.
func (h *History) Last() Generation {
	if len(h.Generations) == 0 {
		return Generation{}
	}
	return h.Generations[len(h.Generations)-1]
}

// A reader reads the changes of generations. It keeps the first error. Close it.
type reader struct {
	file *os.File
	err  error
}

func (r *reader) close() error {
	if r.file != nil {
		r.file.Close()
	}
	return r.err
}

func (r *reader) text(g *Generation) io.Reader {
	if g.path == "" || g.start == g.end || r.err != nil {
		return bytes.NewReader(g.text)
	}
	if r.file == nil || r.file.Name() != g.path {
		r.close()
		if r.file, r.err = os.Open(g.path); r.err != nil {
			return bytes.NewReader(nil)
		}
	}
	return io.NewSectionReader(r.file, g.start, g.end-g.start)
}

func (r *reader) changes(g *Generation) iter.Seq[change] {
	return func(yield func(change) bool) {
		lines := newScanner(r.text(g), g.end-g.start+int64(len(g.text)))
		for lines.Scan() {
			if !yield(parseChange(strings.TrimSuffix(lines.Text(), "\n"))) {
				return
			}
		}
		if r.err == nil {
			r.err = lines.Err()
		}
	}
}

// A Next is a generation that is being written. Discard it if it is not committed.
type Next struct {
	history *History
	draft   *draft
	counts  map[compare.Status]int
	line    []byte
}

// Next begins the generation after the last. Only the holder of the update's lock may.
func (h *History) Next() (*Next, error) {
	number := h.Last().Number + 1
	d, err := h.create(h.folder, generationsName(number, number))
	return &Next{history: h, draft: d, counts: map[compare.Status]int{}}, err
}

// Add takes what has become of a name. Either entry may be nil. Moved is set for both names
// of a file that has, and the new one has from.
func (n *Next) Add(before, after *compare.Item, moved bool, from string) {
	c := change{status: statusOf(before, after, moved), name: compare.Pair{Old: before, New: after}.Either().Name, from: from}
	if c.before, c.after = entryText(before), entryText(after); c.before != c.after {
		c.count(n.counts)
		n.line = c.append(n.line[:0])
		n.draft.Write(n.line)
	}
}

// Commit comes before that of the snapshot, so that no digest is ever only in memory.
func (n *Next) Commit(head Head, at time.Time) error {
	return n.history.commit(n.draft, Generation{Time: at, Head: head, Counts: n.counts})
}

// Discard does nothing after Commit.
func (n *Next) Discard() { n.draft.discard() }

func (h *History) commit(d *draft, g Generation) error {
	g.Number = h.Last().Number + 1
	d.Write(g.closingLine())
	if err := d.commit(); err != nil {
		return err
	}
	return h.readGenerations(h.folder + "/" + generationsName(g.Number, g.Number))
}
