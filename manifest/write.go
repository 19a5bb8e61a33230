package manifest

import (
	"encoding/hex"
	"strings"

	"github.com/kdigest/kdigest/digest"
)

// A Style is a form of line. The zero Style is sha256sum's.
type Style struct {
	Tag    bool // BSD's "SHA256 (name) = digest"
	Binary bool // a star before the name
	Zero   bool // ended by NUL, and not escaped
}

// AppendLine appends a line to b, byte for byte as GNU coreutils would write it.
func AppendLine(b []byte, style Style, algorithm *digest.Algorithm, sum []byte, name string) []byte {
	if !style.Zero && needsEscape(name) {
		b, name = append(b, '\\'), escape(name)
	}
	switch {
	case style.Tag:
		b = append(append(append(append(b, algorithm.Tag()...), " ("...), name...), ") = "...)
		b = hex.AppendEncode(b, sum)
	case style.Binary:
		b = append(append(hex.AppendEncode(b, sum), " *"...), name...)
	default:
		b = append(append(hex.AppendEncode(b, sum), "  "...), name...)
	}
	if style.Zero {
		return append(b, 0)
	}
	return append(b, '\n')
}

func needsEscape(name string) bool {
	for i := range len(name) {
		if c := name[i]; c == '\\' || c == '\n' || c == '\r' {
			return true
		}
	}
	return false
}

func escape(name string) string {
	if !needsEscape(name) {
		return name
	}
	return strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(name, `\`, `\\`), "\n", `\n`), "\r", `\r`)
}

// Unescape undoes GNU's escaping of the name in a line that begins with a
// backslash. It reports whether the escapes were valid.
func Unescape(name string) (string, bool) {
	if !strings.Contains(name, `\`) {
		return name, true
	}
	plain := make([]byte, 0, len(name))
	for i := 0; i < len(name); i++ {
		c := name[i]
		if c == '\\' {
			if i++; i == len(name) {
				return "", false
			}
			code := strings.IndexByte(`\nr`, name[i])
			if code < 0 {
				return "", false
			}
			c = "\\\n\r"[code]
		}
		plain = append(plain, c)
	}
	return string(plain), true
}
