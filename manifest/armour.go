package manifest

import (
	"bytes"
	"slices"
	"strings"
)

const (
	beginMessage   = "-----BEGIN PGP SIGNED MESSAGE-----"
	beginSignature = "-----BEGIN PGP SIGNATURE-----"
	endSignature   = "-----END PGP SIGNATURE-----"
)

// A line is what a format is given to read.
type line struct {
	text       string
	number     int
	unfinished bool     // the list ends without a terminator
	problem    *Problem // instead of text, for a line that no format should see
}

// An armour is where a reader is in a clearsigned list.
type armour int

const (
	unsigned armour = iota
	afterSignifyComment
	outsideMessage
	inHeaders
	inMessage
	inSignature
)

// A content is the lines of a list that count: those inside its signature, if it has one.
type content struct {
	r      *Reader
	armour armour
	ahead  []line // read, and not yet taken
}

func newContent(r *Reader, head []byte) content {
	if bytes.Contains(head, []byte("\n"+beginMessage)) {
		return content{r: r, armour: outsideMessage}
	}
	return content{r: r}
}

func (c *content) next() (line, bool) {
	if len(c.ahead) == 0 {
		return c.read()
	}
	l := c.ahead[0]
	c.ahead = c.ahead[1:]
	return l, true
}

// peek returns the text of the line that is so many after the next. It may wait for input.
func (c *content) peek(skip int) (string, bool) {
	for len(c.ahead) <= skip {
		l, ok := c.read()
		if !ok {
			return "", false
		}
		c.ahead = append(c.ahead, l)
	}
	return c.ahead[skip].text, c.ahead[skip].problem == nil
}

// atHand returns the text of some of the next lines, as far as that needs no waiting.
func (c *content) atHand(most int) (texts []string) {
	for _, l := range c.ahead {
		texts = append(texts, l.text)
	}
	for text := range c.r.lines.atHand() {
		if len(texts) >= most {
			break
		}
		texts = append(texts, strings.TrimSuffix(string(text), "\r"))
	}
	return texts
}

// unread makes next return lines again.
func (c *content) unread(lines []line) { c.ahead = slices.Concat(lines, c.ahead) }

func (c *content) truncated() bool { return c.armour > outsideMessage }

func (c *content) read() (line, bool) {
	lines := &c.r.lines
	for {
		text, ok := lines.next()
		if !ok {
			return line{}, false
		}
		for lines.terminator != 0 && strings.HasSuffix(text, "\r") {
			text = text[:len(text)-1]
		}
		l := line{number: lines.number, unfinished: lines.unfinished}
		text, counts, problem := c.unwrap(strings.TrimPrefix(text, "\ufeff"))
		switch {
		case !counts && problem == nil:
			continue
		case !counts:
			l.problem = problem
		case strings.IndexByte(text, 0) >= 0, text == "" && lines.terminator == 0:
			l.problem = damage("stray NUL bytes")
		case l.unfinished && text == "\ufffd":
			l.problem = damage("the text ends in the middle of a character")
		default:
			l.text = text
		}
		return l, true
	}
}

// unwrap strips a signature's framing, and reports whether the line counts.
func (c *content) unwrap(line string) (text string, counts bool, problem *Problem) {
	if c.armour == unsigned && line != "" && line[0] > '-' && line[0] < 'u' { // as most lines do
		return line, true, nil
	}
	trimmed := strings.TrimSpace(line)
	switch {
	case trimmed == beginMessage && c.armour <= outsideMessage:
		if c.armour < outsideMessage && c.r.entries > 0 {
			problem = damage("a signed part begins here, after entries that are not signed")
		}
		c.armour, c.r.signed = inHeaders, true
	case c.armour == unsigned && strings.HasPrefix(line, "untrusted comment: "):
		c.armour, c.r.signed = afterSignifyComment, true
	case c.armour == unsigned:
		return line, true, nil
	case c.armour == afterSignifyComment:
		c.armour = unsigned
		return line, !isBase64(line), nil
	case c.armour == outsideMessage && trimmed != "":
		problem = prose("outside the signed part")
	case c.armour == inHeaders && trimmed == "":
		c.armour = inMessage
	case c.armour == inHeaders:
		if key, _, _ := strings.Cut(line, ": "); key != "Hash" && key != "Charset" && key != "Comment" && key != "NotDashEscaped" {
			problem = damage("not a header of a signed message")
		}
	case c.armour == inMessage && trimmed == beginSignature:
		c.armour = inSignature
	case c.armour == inMessage:
		return strings.TrimPrefix(line, "- "), true, nil
	case trimmed == endSignature:
		c.armour = outsideMessage
	}
	return "", false, problem
}
