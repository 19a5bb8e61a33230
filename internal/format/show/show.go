// Package show puts names, reasons and counts into words that are safe on a terminal.
package show

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"github.com/kdigest/kdigest/internal/linux/disk"
)

// harmful reports whether a character could control a terminal or disguise a name.
// An invalid byte is utf8.RuneError with a size of 1.
func harmful(r rune, size int) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return r < 0xa0 || r == utf8.RuneError && size == 1 || r == 0x2028 || r == 0x2029 || unicode.Is(unicode.Bidi_Control, r)
}

// Harmless reports whether text can be shown as it is.
func Harmless(text string) bool {
	for i := 0; i < len(text); {
		if c := text[i]; ' ' <= c && c < 0x7f {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		if harmful(r, size) {
			return false
		}
		i += size
	}
	return true
}

// Name returns a file's name for people: as it is if that is harmless, and
// otherwise quoted so that a shell would give the same bytes.
func Name(name string) string {
	if name != "" && Harmless(name) {
		return name
	}
	return quote(name, harmful)
}

// Escape replaces each harmful character with C's escapes.
func Escape(text string) string {
	if Harmless(text) {
		return text
	}
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if harmful(r, size) {
			b.WriteString(escapes(text[:size]))
		} else {
			b.WriteString(text[:size])
		}
		text = text[size:]
	}
	return b.String()
}

func escapes(char string) (escaped string) {
	for _, c := range []byte(char) {
		if i := strings.IndexByte("\a\b\t\n\v\f\r", c); i >= 0 {
			escaped += `\` + "abtnvfr"[i:i+1]
		} else {
			escaped += fmt.Sprintf(`\%03o`, c)
		}
	}
	return escaped
}

// ShellName quotes a name wherever GNU coreutils would. Outside a UTF-8 locale
// that is for any byte past ASCII.
func ShellName(name string, utf8Locale bool) string {
	unprintable := func(r rune, size int) bool {
		return r < ' ' || r >= 0x7f && (!utf8Locale || size == 1 || !unicode.IsGraphic(r) && !unicode.In(r, unicode.Cf, unicode.Co))
	}
	const special = "!\"$&()*;<=>?[\\^`|"
	escaped := false
	for i := 0; i < len(name) && !escaped; {
		r, size := utf8.DecodeRuneInString(name[i:])
		escaped, i = unprintable(r, size), i+size
	}
	switch {
	case escaped || name == "" || strings.ContainsAny(name, special):
	case strings.Contains(name, "'"):
		if !strings.ContainsAny(name, "{}") && !strings.ContainsAny(name[1:], "#~") {
			return `"` + name + `"`
		}
	case !strings.ContainsAny(name, " :") && name[0] != '#' && name[0] != '~' && name != "{" && name != "}":
		return name
	}
	return quote(name, unprintable)
}

func quote(name string, needsEscape func(r rune, size int) bool) string {
	b, inEscapes := []byte{'\''}, false
	for name != "" {
		r, size := utf8.DecodeRuneInString(name)
		char, escape := name[:size], needsEscape(r, size)
		switch {
		case r == '\'':
			char = `'\''`
		case escape && !inEscapes:
			char = "'$'" + escapes(char)
		case escape:
			char = escapes(char)
		case inEscapes:
			char = "''" + char
		}
		b, name, inEscapes = append(b, char...), name[size:], escape
	}
	return string(b) + "'"
}

// Reason returns why an operation on a file failed, without the file's name, in
// the C library's words.
func Reason(err error) string {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	text := err.Error()
	if read, ok := err.(*disk.ReadError); ok {
		err = read.Err
	}
	if _, ok := err.(syscall.Errno); ok {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return text
}

// Count writes a number with its noun.
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.FormatInt(int64(n), 10) + " " + noun
}
