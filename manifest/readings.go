package manifest

import (
	"net/url"
	"path"
	"strconv"
	"strings"
)

// Some text can be read in two ways, and only the files can tell which. A format says what
// the readings are, and this file alone asks the caller which files there are.

// sizeOf returns the size that a sound entry of that name would have.
func (p *parser) sizeOf(name string) (size int64, found bool) {
	if p.algorithms.SizeOf == nil {
		return 0, false
	}
	size, found = p.algorithms.SizeOf(name)
	if file, part, isPiece := cutPiece(name); isPiece && !found {
		size, found = p.algorithms.SizeOf(file)
		size = max(min(part.Length, size-part.Offset), 0)
	}
	return size, found
}

func (p *parser) exists(name string) bool {
	if p.algorithms.SizeOf == nil {
		return false
	}
	_, found := p.algorithms.SizeOf(name)
	return found
}

// A reading returns the name that a line has if it is read in one way, or "".
type reading func(text string) string

// findsMore reports whether more files exist under a second reading of a list than under the
// first. It goes by the lines at hand, so that none is waited for.
func (p *parser) findsMore(l line, first, second reading) bool {
	const enough = 32
	lead := 0
	for n, text := range append([]string{l.text}, p.in.atHand(enough)...) {
		if text = unindent(text); isEmpty(text) {
			continue
		}
		switch a, b := first(text), second(text); {
		case a != "" && p.exists(a):
			if lead--; n == 0 { // as in nearly every list
				return false
			}
		case b != "" && p.exists(b):
			lead++
		}
	}
	return lead > 0
}

// withoutMarkup takes a Markdown item's bullet and quotes off a name, if only that leads to a file.
func (p *parser) withoutMarkup(name string) string {
	bare := strings.Trim(strings.TrimPrefix(strings.TrimPrefix(name, "- "), "* "), "`*")
	if bare != name && !p.exists(name) && p.exists(bare) {
		return bare
	}
	return name
}

// A comment mark can stand before an entry, or in place of its first byte. Where that
// byte belongs to a name or a size, the entry is required if there is such a file.

const hiddenEntry = "this comment looks like an entry whose first character is damaged"

// maxDoubts bounds the time that a list of entries that are commented out can take.
const maxDoubts = 200

// doubtName looks for a file whose name lacks its first byte in a comment.
func (p *parser) doubtName(rest string) {
	if p.doubts++; p.doubts > maxDoubts || len(rest) > 4096 || p.algorithms.SizeOf == nil || p.exists(unindent(rest)) {
		return
	}
	for c := int(' '); c <= 0xff; c++ {
		names := []string{string([]byte{byte(c)}) + rest}
		if rest != "" && isBlank(rest[0]) { // or a name that begins with the mark lacks its second
			names = append(names, "#"+names[0][:1]+rest[1:])
		}
		for _, name := range names {
			if p.exists(name) {
				p.require(name, hiddenEntry)
			}
		}
	}
}

// doubtSize looks for a file whose size lacks its first digit in a comment.
func (p *parser) doubtSize(rest, name string) {
	if size, found := p.sizeOf(name); found && strconv.FormatInt(size, 10)[1:] == rest {
		p.require(name, hiddenEntry)
	}
}

// pathOfURL returns the host and the path, if a name is a URL. In a column of URLs, one
// needs no scheme.
func pathOfURL(name string, inColumn bool) (_ string, isURL bool) {
	scheme, rest, hasScheme := strings.Cut(name, "://")
	if host, _, hasPath := strings.Cut(name, "/"); !hasScheme {
		if rest = name; !inColumn || !hasPath || !strings.Contains(strings.Trim(host, "."), ".") {
			return name, false
		}
	}
	if i := strings.IndexAny(rest, "?#"); i >= 0 && strings.HasPrefix(scheme, "http") {
		rest = rest[:i]
	}
	parts := strings.Split(rest, "/")
	for n, part := range parts {
		if plain, err := url.PathUnescape(part); err == nil && !strings.ContainsAny(plain, "/\x00") {
			parts[n] = plain
		}
	}
	return strings.Join(parts, "/"), true
}

// placeDownloads names the files of some URLs. A download has a URL's last part, and may have
// kept any number of its folders. It must have kept those that tell it from another.
func (p *parser) placeDownloads(entries []*Entry) {
	const mostFolders = 32
	endsOf := func(name string) (ends []string) {
		for at := len(name); at > 0 && len(ends) < mostFolders; {
			at = strings.LastIndexByte(name[:at], '/')
			if end := name[at+1:]; path.Base(strings.SplitN(end, "/", 2)[0]) == ".." {
				break
			} else if !strings.HasPrefix(end, "/") {
				ends = append(ends, end)
			}
		}
		return ends
	}
	// Mirrors give one file several URLs, so it is the digests that must differ.
	owner, shared := map[string]string{}, map[string]bool{}
	for _, e := range entries {
		for _, end := range endsOf(e.Name) {
			if first, taken := owner[end]; !taken {
				owner[end] = string(e.Digests[0])
			} else if len(first) == len(e.Digests[0]) && first != string(e.Digests[0]) {
				shared[end] = true
			}
		}
	}
	for _, e := range entries {
		ends := endsOf(e.Name)
		for len(ends) > 1 && shared[ends[0]] {
			ends = ends[1:]
		}
		for n, end := range ends {
			if n == 0 || p.exists(end) {
				e.Name = end
			}
		}
	}
}
