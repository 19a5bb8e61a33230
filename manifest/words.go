package manifest

import (
	"iter"
	"strconv"
	"strings"
	"time"
)

const blanks = " \t"

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

func isControl(c rune) bool { return c < ' ' && c != '\t' || c == 0x7f }

// unindent is strings.TrimLeft for blanks, at a cost that every line can bear.
func unindent(text string) string {
	for text != "" && isBlank(text[0]) {
		text = text[1:]
	}
	return text
}

func trimEnd(text string) string {
	for text != "" && isBlank(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text
}

// cutWord splits at the first blank, which stays with the rest.
func cutWord(text string) (word, rest string) {
	for i := range len(text) {
		if isBlank(text[i]) {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

// cutLastWord splits after the last blank, ignoring any at the end.
func cutLastWord(text string) (rest, word string) {
	text = trimEnd(text)
	i := strings.LastIndexAny(text, blanks) + 1
	return text[:i], text[i:]
}

// isMarked reports whether what follows a digest is GNU's two bytes and a name.
func isMarked(rest string) bool {
	return len(rest) > 2 && isBlank(rest[0]) && (rest[1] == ' ' || rest[1] == '*')
}

var hexDigit = [256]uint8{
	'0': 1, '1': 1, '2': 1, '3': 1, '4': 1, '5': 1, '6': 1, '7': 1, '8': 1, '9': 1,
	'a': 1, 'b': 1, 'c': 1, 'd': 1, 'e': 1, 'f': 1, 'A': 1, 'B': 1, 'C': 1, 'D': 1, 'E': 1, 'F': 1,
}

func countHex(word string) (n int) {
	for i := range len(word) {
		n += int(hexDigit[word[i]])
	}
	return n
}

func isHex(word string) bool { return word != "" && countHex(word) == len(word) }

// hexRuns yields where each run of at least so many hexadecimal digits begins and ends.
func hexRuns(text string, least int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		start := 0
		for i := 0; i <= len(text); i++ {
			if i < len(text) && hexDigit[text[i]] == 1 {
				continue
			}
			if i-start >= least && !yield(start, i) {
				return
			}
			start = i + 1
		}
	}
}

func hasHexRun(text string, least int) bool {
	for range hexRuns(text, least) {
		return true
	}
	return false
}

func countBase64(word string) (n int) {
	for i := range len(word) {
		if c := word[i]; 'a' <= c|0x20 && c|0x20 <= 'z' || isDigit(c) || c == '+' || c == '/' || c == '=' {
			n++
		}
	}
	return n
}

func isBase64(word string) bool { return word != "" && countBase64(word) == len(word) }

// fromURLAlphabet respells base64 as rclone writes it. Only the padding tells that from
// words with hyphens.
func fromURLAlphabet(word string) string {
	if !strings.HasSuffix(word, "=") || strings.ContainsAny(word, "+/") {
		return word
	}
	return strings.ReplaceAll(strings.ReplaceAll(word, "-", "+"), "_", "/")
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

const decimalDigits = "0123456789"

func isDecimal(word string) bool { return word != "" && strings.TrimLeft(word, decimalDigits) == "" }

// isDate reports whether eight digits are more likely a day than a CRC.
func isDate(word string) bool {
	day, err := time.Parse("20060102", word)
	return err == nil && day.Year() >= 1970 && day.Year() < 2100
}

// A length is a listed size, whose zero value is "not listed".
type length int64

func (l length) bytes() int64 { return int64(l) - 1 }

func parseLength(word string) (length, bool) {
	size, err := strconv.ParseUint(word, 10, 62)
	if err != nil {
		return 0, false
	}
	return length(size + 1), true
}

func hasExtension(name string) bool {
	dot := strings.LastIndexByte(name, '.')
	return dot >= 0 && !strings.ContainsAny(name[dot:], " /") && strings.Trim(name[dot:], ".0123456789") != ""
}

func isAddress(word string) bool {
	return strings.Contains(word, "://") || strings.HasPrefix(word, "www.") || strings.Contains(word, "@")
}

// isFileName reports whether text ends as a file's name does, and not as an address.
func isFileName(text string) bool {
	_, last := cutLastWord(text)
	return hasExtension(last) && !isAddress(last)
}

// isPlaceholder reports whether a word is what tools write for a digest that they lack.
func isPlaceholder(word string) bool {
	switch strings.ToLower(strings.Trim(word, "<>[]()#!")) {
	case "error", "unsupported", "failed", "missing", "unknown", "na", "n/a", "nan", "none", "null", "nil", "-", "?":
		return true
	}
	return false
}

// isRule reports whether text only underlines a heading.
func isRule(text string) bool { return strings.Trim(text, "-=|: \t") == "" }
