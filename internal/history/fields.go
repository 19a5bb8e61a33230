package history

import (
	"encoding/hex"
	"strconv"
	"strings"
	"time"
)

// fields reads the words of a line. After a mistake, bad is set.
type fields struct {
	rest string
	bad  bool
}

// none stands for a word that would be empty.
const none = "-"

func orNone(word string) string {
	if word == "" {
		return none
	}
	return word
}

func (f *fields) expect(holds bool) { f.bad = f.bad || !holds }

// done reports whether the line was read to its end, without a mistake.
func (f *fields) done() bool { return !f.bad && f.rest == "" }

func (f *fields) word() (word string) {
	word, f.rest, _ = strings.Cut(f.rest, " ")
	if f.expect(word != ""); word == none {
		return ""
	}
	return word
}

// text reads a string that is quoted as in Go.
func (f *fields) text() string {
	quoted, err := strconv.QuotedPrefix(f.rest)
	text, _ := strconv.Unquote(quoted)
	f.rest = strings.TrimPrefix(f.rest[len(quoted):], " ")
	f.expect(err == nil)
	return strings.Clone(text)
}

func (f *fields) number() int64 {
	n, err := strconv.ParseInt(f.word(), 10, 64)
	f.expect(err == nil)
	return n
}

func (f *fields) hexNumber() uint64 {
	n, err := strconv.ParseUint(f.word(), 16, 64)
	f.expect(err == nil)
	return n
}

func (f *fields) share() float64 {
	n, err := strconv.ParseFloat(f.word(), 64)
	f.expect(err == nil)
	return n
}

func (f *fields) digest() []byte {
	sum, err := hex.DecodeString(f.word())
	f.expect(err == nil && len(sum) > 0)
	return sum
}

// time reads when something happened.
func (f *fields) time() time.Time {
	t, err := time.Parse(time.RFC3339Nano, f.word())
	f.expect(err == nil)
	return t
}

func timeText(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// mtime reads a file's time, which a snapshot writes as seconds and nanoseconds.
func (f *fields) mtime() time.Time {
	whole, part, _ := strings.Cut(f.word(), ".")
	seconds, err := strconv.ParseInt(whole, 10, 64)
	nanoseconds, errPart := strconv.ParseInt(part, 10, 32)
	f.expect(err == nil && errPart == nil)
	return time.Unix(seconds, nanoseconds)
}

func mtimeText(t time.Time) string { return string(appendMtime(nil, t)) }

func appendMtime(b []byte, t time.Time) []byte {
	b = strconv.AppendInt(b, t.Unix(), 10)
	dot := len(b)
	b = strconv.AppendInt(b, 1e9+int64(t.Nanosecond()), 10)
	b[dot] = '.'
	return b
}
