package listing

import (
	"errors"
	"path"
	"strings"
	"sync/atomic"

	"github.com/kdigest/kdigest/internal/walk"
)

// windowsParts splits a path as Windows would.
func windowsParts(name string) []string {
	return strings.FieldsFunc(name, func(c rune) bool { return c == '\\' || c == '/' })
}

func hasDrive(name string) bool {
	return len(name) >= 2 && name[1] == ':' && 'a' <= name[0]|0x20 && name[0]|0x20 <= 'z' && (len(name) == 2 || name[2] == '\\' || name[2] == '/')
}

// rootedOnWindows reports whether a path begins with a drive, a share or a backslash.
func rootedOnWindows(name string) bool { return hasDrive(name) || strings.HasPrefix(name, `\`) }

// IsForeign reports whether a listed name is an absolute path, of either system.
func IsForeign(name string) bool { return path.IsAbs(name) || rootedOnWindows(name) }

// MayLieIn reports whether a directory seems to have a listed file. It serves hints only.
func MayLieIn(dir, name string) bool {
	parts := windowsParts(name)
	for n := range parts {
		if (n == 0 || n == len(parts)-1 || rootedOnWindows(name)) && walk.Exists(dir+"/"+strings.Join(parts[n:], "/")) {
			return true
		}
	}
	return false
}

// commonParts counts the leading parts that Windows would take for the same.
func commonParts(a, b []string) (n int) {
	for n < len(a) && n < len(b) && strings.EqualFold(a[n], b[n]) {
		n++
	}
	return n
}

// A Prefix is a directory to take off listed names, in either system's spelling. A nil
// Prefix takes nothing off.
type Prefix struct {
	given   string
	unix    string
	windows []string
	used    atomic.Bool
}

// NewPrefix returns nil for one that would change nothing.
func NewPrefix(given string) *Prefix {
	if path.Clean(given) == "." {
		return nil
	}
	return &Prefix{given: given, unix: strings.TrimSuffix(path.Clean(given), "/") + "/", windows: windowsParts(path.Clean(given))}
}

func (p *Prefix) strip(name string) string {
	if p == nil {
		return name
	}
	rest, cut := strings.CutPrefix(path.Clean(name), p.unix)
	if !cut && (strings.Contains(name, `\`) || hasDrive(name)) && len(p.windows) > 0 {
		parts := windowsParts(strings.TrimPrefix(name, `.\`))
		if cut = len(parts) > len(p.windows) && commonParts(parts, p.windows) == len(p.windows); cut {
			rest = strings.Join(parts[len(p.windows):], "/")
		}
	}
	if !cut {
		return name
	}
	p.used.Store(true)
	return rest
}

// StripMember takes the prefix off the clean, relative name of an archive's member. The
// prefix's own directory becomes "", and so do those above it, which are not cut.
func (p *Prefix) StripMember(name string, isDir bool) (rest string, cut bool) {
	prefix := strings.TrimPrefix(p.unix, "/")
	if strings.Contains(p.given, `\`) {
		prefix = strings.Join(p.windows, "/") + "/"
	}
	if isDir && strings.HasPrefix(prefix, name+"/") {
		rest, cut = "", prefix == name+"/"
	} else {
		rest, cut = strings.CutPrefix(name, prefix)
	}
	if cut {
		p.used.Store(true)
	}
	return rest, cut
}

// Err says so if no name that has been read began with the prefix.
func (p *Prefix) Err() error {
	if p == nil || p.used.Load() {
		return nil
	}
	return &Error{p.given, errors.New("no name in a plain list begins with this --strip-prefix, nor any in an archive")}
}
