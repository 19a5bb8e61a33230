// Package listtext turns the bytes of lists, and of the other files of a bag, into text.
package listtext

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// CheckEncoding returns an error unless [Decode] knows the name.
func CheckEncoding(name string) error {
	_, err := findEncoding(name)
	return err
}

// Decode returns r's text as UTF-8, going by a byte order mark, else by the encoding. With
// neither the bytes stand, so that names which are not valid survive.
func Decode(r io.Reader, name string) (io.Reader, error) {
	charset, err := findEncoding(name)
	if charset == nil || charset == unicode.UTF8 {
		charset = encoding.Nop
	}
	return transform.NewReader(r, unicode.BOMOverride(charset.NewDecoder())), err
}

// DecodeName returns a name as UTF-8, or as it is if the encoding does not tell how.
func DecodeName(name, encoding string) string {
	if charset, _ := findEncoding(encoding); charset != nil && charset != unicode.UTF8 {
		if text, err := charset.NewDecoder().String(name); err == nil && !strings.Contains(text, "\ufffd") {
			return text
		}
	}
	return name
}

// findEncoding returns nil for the empty name.
func findEncoding(name string) (encoding.Encoding, error) {
	switch strings.ToLower(name) {
	case "":
		return nil, nil
	// The Windows console's, which the web's index lacks. IANA's index has them, but
	// takes twice as long to set up at every start.
	case "cp437", "ibm437":
		return charmap.CodePage437, nil
	case "cp850", "ibm850":
		return charmap.CodePage850, nil
	case "cp852", "ibm852":
		return charmap.CodePage852, nil
	}
	charset, _ := htmlindex.Get(name)
	if charset == nil || charset == encoding.Replacement {
		return nil, fmt.Errorf("unknown encoding %q; use a name such as windows-1252, cp437 or shift_jis", name)
	}
	return charset, nil
}

// UnescapePercent undoes the only three escapes of a bag's names (RFC 8493, 2.1.3).
func UnescapePercent(name string) string {
	if !strings.Contains(name, "%") {
		return name
	}
	var plain strings.Builder
	for i := 0; i < len(name); i++ {
		c := name[i]
		if c == '%' && i+3 <= len(name) {
			if code := slices.Index([]string{"0A", "0D", "25"}, strings.ToUpper(name[i+1:i+3])); code >= 0 {
				c, i = "\n\r%"[code], i+2
			}
		}
		plain.WriteByte(c)
	}
	return plain.String()
}
