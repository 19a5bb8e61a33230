package manifest

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/meta"
)

// isSnapshot reports whether head is the start of a snapshot, perhaps a damaged one.
// Lines that someone picked out of a snapshot are a plain list.
func isSnapshot(head []byte) bool {
	if bytes.HasPrefix(head, []byte(snapshotMagic)) {
		return true
	}
	first, rest, _ := bytes.Cut(head, []byte("\n"))
	first = bytes.TrimSuffix(first, []byte("\r"))
	header, _, named := bytes.Cut(head[:min(len(head), 64)], []byte("\n"+algorithmLine))
	switch {
	case named && (bytes.Contains(header, []byte("kdigest")) || bytes.Contains(header, []byte("snapshot 1")) || bytes.Contains(header, []byte("snapshot 2"))):
	case bytes.ContainsFunc(first, isControl) && head[len(head)-1] != 0: // a lost sector
	default:
		return false
	}
	for line := range bytes.Lines(rest) {
		if _, _, ok := parseFileLine(bytes.TrimRight(line, "\r\n")); ok {
			return true
		}
	}
	return false
}

// A snapshotReader takes only what a SnapshotWriter writes, but goes on after damage:
// the lines that are whole still tell which files are.
type snapshotReader struct {
	*Reader
	yield   func(Entry, *Problem) bool
	stopped bool

	sum  hash.Hash
	body *bufio.Writer // to sum

	version   int                 // 0 if a damaged header leaves it unknown
	algorithm []*digest.Algorithm // nil while a damaged header leaves it unknown
	guessed   bool
	begun     *Entry // by a line that needs a second; nil or &first
	first     Entry
	pending   *meta.Data // for the next entry
	lastBad   int
	crlf      bool
	closed    bool
	altered   bool // the closing line does not match
}

// maxLost is how much of a snapshot may have lost its line ends, as a zeroed extent has.
const maxLost = 64 << 20

func (r *Reader) readSnapshot(head []byte, yield func(Entry, *Problem) bool) error {
	s := &snapshotReader{Reader: r, yield: yield, sum: sha256.New()}
	s.body = bufio.NewWriterSize(s.sum, 8<<10)
	r.lines.terminator, r.lines.spare = '\n', maxLost
	likely := commonestLength(head) // now, as reading overwrites head
	for !s.stopped {
		line, ok := r.lines.nextBytes()
		if !ok || r.lines.unfinished {
			return s.verdict(ok)
		}
		line, crlf := bytes.CutSuffix(line, []byte("\r")) // a CR in a name is escaped
		s.crlf = s.crlf || crlf
		if err := s.line(line, likely); err != nil {
			return err
		}
	}
	return nil
}

func (s *snapshotReader) verdict(cutLine bool) error {
	switch {
	case !s.closed:
		return errors.New("the snapshot is truncated: its closing line is missing or cut short")
	case s.damage != nil:
		return fmt.Errorf("the snapshot is damaged at line %d", s.damage.Line)
	case cutLine:
		return fmt.Errorf("the snapshot is damaged: line %d follows its closing line", s.lines.number)
	case s.altered:
		return errors.New("the snapshot is damaged: it does not match the checksum in its closing line")
	case s.crlf:
		return errors.New("the snapshot was altered: its lines end in CRLF, as after a copy in text mode; change them back to LF")
	}
	return nil
}

func (s *snapshotReader) line(line []byte, likelySize int) error {
	if s.closed && s.damage == nil {
		s.damaged(s.lines.number, "it follows the snapshot's closing line")
	}
	if bytes.HasPrefix(line, []byte(snapshotEnd)) {
		if s.abandon(); s.pending != nil {
			s.damaged(s.lines.number-1, noEntry)
		}
		s.body.Flush()
		s.closed, s.altered = true, string(line)+"\n" != closingLine(s.sum)
		return nil
	}
	s.body.Write(line)
	s.body.WriteByte('\n')
	if s.lines.number == 1 {
		digits, _ := strings.CutPrefix(string(line), snapshotMagic)
		switch version, err := strconv.Atoi(digits); {
		case err == nil && version > metadataVersion:
			return fmt.Errorf("the snapshot has format version %d, and this kdigest reads up to %d; use a newer kdigest", version, metadataVersion)
		case version == metadataVersion:
			s.version, s.root = version, &meta.Data{}
		case version == plainVersion:
			s.version = version
		default:
			s.damaged(1, "the snapshot's first line is damaged")
		}
		return nil
	}
	if s.algorithm == nil {
		name, named := strings.CutPrefix(string(line), algorithmLine)
		if named && !isMisspelt(name) {
			return s.use(name)
		}
		if err := s.guess(likelySize); err != nil {
			return err
		}
		s.damaged(s.lines.number, "the snapshot's algorithm line is missing or damaged")
	}
	s.record(line)
	return nil
}

// isMisspelt tells a damaged name from that of an algorithm which this machine lacks.
// The digests of that one must not be taken for another's.
func isMisspelt(name string) bool {
	if digest.Builtin(name) != nil {
		return false
	}
	inner := strings.TrimPrefix(name, "hmac-")
	return name == "" || strings.ContainsFunc(name, func(c rune) bool { return c <= ' ' || c > '~' }) ||
		slices.ContainsFunc(digest.All(), func(a *digest.Algorithm) bool {
			return strings.HasPrefix(a.Name(), inner) || oneEditApart(inner, a.Name()) || oneEditApart(name, "hmac-"+a.Name())
		})
}

// oneEditApart reports whether at most one byte was changed, added or removed.
func oneEditApart(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(a) <= 1 && len(b) <= 1
}

func (s *snapshotReader) use(name string) error {
	a, err := s.resolver.lookup(name)
	if err != nil {
		return err
	}
	if s.resolver.Key != nil && !a.NeedsKey() {
		return fmt.Errorf("a key was given, but the snapshot's digests are plain %s", a.Name())
	}
	return s.settle(a)
}

func (s *snapshotReader) guess(size int) error {
	a, guessed := s.resolver.untagged(size)
	if a == nil {
		return errors.New("the snapshot is damaged: nothing tells its algorithm")
	}
	s.guessed = guessed
	return s.settle(a)
}

func (s *snapshotReader) settle(a *digest.Algorithm) (err error) {
	if s.algorithm, err = s.resolver.prepare(a); err == nil {
		s.snapshot = s.algorithm[0]
	}
	return err
}

// commonestLength returns the usual size of the digests in a snapshot's first lines.
func commonestLength(head []byte) int {
	var counts [65]int
	for line := range bytes.Lines(head[:min(len(head), 16<<10)]) {
		if digits, _, ok := bytes.Cut(line, []byte("  ")); ok && len(digits) <= 128 && isHex(string(digits)) {
			counts[len(digits)/2]++
		}
	}
	if most := slices.Max(counts[:]); most > 0 {
		return slices.Index(counts[:], most)
	}
	return sha256.Size
}

// record reads a line between the header and the closing line.
func (s *snapshotReader) record(line []byte) {
	whole := false
	switch {
	case bytes.IndexByte(line, 0) >= 0:
	case !bytes.HasPrefix(line, []byte("#")):
		whole = s.digestLine(line)
	case bytes.HasPrefix(line, []byte(fileLine)):
		whole = s.fileLine(line)
	default:
		whole = s.otherLine(string(line))
	}
	if !whole {
		s.damaged(s.lines.number, "this line of the snapshot is damaged")
	}
}

// otherLine reads one that is neither of a file's two.
func (s *snapshotReader) otherLine(line string) (ok bool) {
	e := Entry{Size: -1}
	if escaped, isDir := strings.CutPrefix(line, dirLine); isDir {
		e.Kind = Dir
		if e.Name, ok = Unescape(escaped); ok && e.Name != "" {
			s.abandon()
			s.emit(&e)
			return true
		}
	} else if escaped, isLink := strings.CutPrefix(line, linkLine); isLink {
		e.Kind = Link
		if e.Name, ok = Unescape(escaped); ok && e.Name != "" {
			s.begin(e)
			return true
		}
	} else if escaped, isTarget := strings.CutPrefix(line, targetLine); isTarget {
		if e.Target, ok = Unescape(escaped); ok && s.begun != nil && s.begun.Kind == Link {
			e.Kind, e.Name = Link, s.begun.Name
			s.emit(&e)
			return true
		}
	} else if s.version != plainVersion {
		return s.metaRecord(line)
	}
	return false
}

func (s *snapshotReader) fileLine(line []byte) bool {
	size, modified, ok := parseFileLine(line)
	if ok {
		s.begin(Entry{Size: size, ModTime: modified})
	}
	return ok
}

func parseFileLine(line []byte) (size int64, modified time.Time, ok bool) {
	numbers, isFile := bytes.CutPrefix(line, []byte(fileLine))
	sizeText, rest, _ := bytes.Cut(numbers, []byte(" "))
	size, hasSize := parseDigits(sizeText)
	if !isFile || !hasSize || len(rest) < len("0.000000000") {
		return 0, time.Time{}, false
	}
	nanos, hasNanos := parseDigits(rest[len(rest)-9:])
	whole, hasDot := bytes.CutSuffix(rest[:len(rest)-9], []byte("."))
	seconds, hasSeconds := parseDigits(whole)
	if !hasSeconds { // it may have a sign
		n, err := strconv.ParseInt(string(whole), 10, 64)
		seconds, hasSeconds = n, err == nil
	}
	return size, time.Unix(seconds, nanos), hasSeconds && hasDot && hasNanos
}

// parseDigits takes a number without a sign, in a third of strconv's time.
func parseDigits(digits []byte) (n int64, ok bool) {
	const alwaysFit = 18
	if len(digits) > alwaysFit {
		n, err := strconv.ParseUint(string(digits), 10, 63)
		return int64(n), err == nil
	}
	for _, c := range digits {
		if c -= '0'; c > 9 {
			return 0, false
		}
		n = 10*n + int64(c)
	}
	return n, len(digits) > 0
}

// digestLine reads a file's GNU line, which stands even without the line before it.
func (s *snapshotReader) digestLine(line []byte) bool {
	line, escaped := bytes.CutPrefix(line, []byte(`\`))
	size := s.snapshot.Size()
	digits := line[:min(2*size, len(line))]
	rest, ok := bytes.CutPrefix(line[len(digits):], []byte("  "))
	name, sums := string(rest), newDigests(size)
	if ok && escaped {
		name, ok = Unescape(name)
	}
	if _, err := hex.Decode(sums[0], digits); !ok || name == "" || err != nil {
		return false
	}
	if name == "./-" && !escaped {
		name = "-"
	}
	e := &s.first
	if s.begun == nil || s.begun.Kind != File {
		if s.lastBad != s.lines.number-1 {
			s.damaged(s.lines.number, "the line with this file's size and time is missing")
		}
		*e = Entry{Size: -1}
	}
	e.Name, e.Algorithms, e.Digests, e.Guessed = name, s.algorithm, sums, s.guessed
	s.entries++
	s.emit(e)
	return true
}

// newDigests returns a list of one, in one allocation if it is of a usual size.
func newDigests(size int) [][]byte {
	if size > sha256.Size {
		return [][]byte{make([]byte, size)}
	}
	both := new(struct {
		list [1][]byte
		sum  [sha256.Size]byte
	})
	both.list[0] = both.sum[:size:size]
	return both.list[:]
}

func (s *snapshotReader) begin(e Entry) {
	s.abandon()
	s.first, s.begun = e, &s.first
}

// abandon reports an entry whose second line has not come.
func (s *snapshotReader) abandon() {
	if s.begun != nil {
		s.damaged(s.lines.number-1, "the second line of this entry is missing")
	}
}

func (s *snapshotReader) emit(e *Entry) {
	s.attachMeta(e)
	e.Line, s.begun = s.lines.number, nil
	s.stopped = s.stopped || !s.yield(*e, nil)
}

func (s *snapshotReader) damaged(line int, reason string) {
	s.begun, s.pending = nil, nil
	if line == s.lastBad {
		return
	}
	problem := &Problem{Line: line, Damaged: true, Reason: reason}
	if s.damage == nil {
		s.damage = problem
	}
	s.lastBad = line
	s.stopped = s.stopped || !s.yield(Entry{}, problem)
}
