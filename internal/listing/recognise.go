package listing

import (
	"bufio"
	"bytes"
	"io"
	"path"
	"regexp"
	"strings"
	"sync"

	"github.com/kdigest/kdigest/internal/format/listname"
	"github.com/kdigest/kdigest/internal/format/mhl"
	"github.com/kdigest/kdigest/internal/listing/ascmhl"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
)

// This file knows a list in a delivery by its content. Trees are full of files with digests of
// other things, such as lock files and logs, so it must also name a file that is there.

const (
	headSize          = 8 << 10
	documentHead      = 256 << 10 // of JSON, which may describe its files at length before it lists them
	recognisedEntries = 200
)

// digestLike has 32 hexadecimal digits, 8 at the end of a line as in SFV, base64 with its padding,
// or a shorter digest in quotes.
var digestLike = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`[[:xdigit:]]{32}|(?m)(^|\s)[[:xdigit:]]{8}([[:xdigit:]]{8})?(\r?$|  )|[[:alnum:]+/]{22}=|"([[:xdigit:]]{8,}|[[:alnum:]+/]{6,}==?(-\d+)?)"`)
})

// A Recognition is what a file's content shows.
type Recognition struct {
	// IsList is set if it is to be checked, with its names leading from Home.
	IsList bool
	Home   string
	// Unrelated is set if it has entries, and none is of a file here.
	Unrelated bool
}

// Recognise takes a file whose name does not say that it is a list.
func (d *Delivery) Recognise(name string, options Options) Recognition {
	dir, base := path.Split(name)
	head := d.head(name)
	certain := beginsAsList(head)
	if !certain && !hasDigestLike(head) {
		return Recognition{}
	}
	// A snapshot often lies beside its tree, with the same name.
	homes := []string{path.Clean(dir), dir + strings.TrimSuffix(base, path.Ext(base))}
	l, err := Open(d.Path(name), options.In(d.Disk().Dir(d.Path(homes[0]))))
	if err != nil {
		return Recognition{}
	}
	defer l.Close()
	entries, resolver := 0, l.Resolver(d.Disk().Dir(d.Path(homes[0])), false)
	for e, problem := range l.Read().All() {
		if problem != nil {
			e.Name = problem.Name
		}
		if e.Name == "" || e.Kind != manifest.File {
			continue
		}
		if e.Beside {
			e.Name = path.Base(e.Name)
		}
		for _, home := range homes {
			if listed := path.Join(home, e.Name); listed != name && d.Number(listed) >= 0 {
				return Recognition{IsList: true, Home: home}
			}
		}
		if entries++; entries == 1 && resolver.Resolve(&e).Found {
			return Recognition{IsList: true, Home: homes[0]}
		} else if entries == recognisedEntries {
			break
		}
	}
	isList := certain || entries > 0 && listname.Read(base).Firm
	return Recognition{IsList: isList, Home: homes[0], Unrelated: entries > 0 && !isList}
}

// head returns the start of a regular file, unpacked.
func (d *Delivery) head(name string) []byte {
	if walk.Is(d.disk.Space(), d.Path(name), walk.Link) {
		return nil
	}
	file, err := d.open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	head, _, _ := ReadHead(file)
	return unpackedHead(head)
}

// ReadHead returns as much of a file as is looked at to know a list, and whether that is all of it.
func ReadHead(file io.Reader) (head []byte, ended bool, err error) {
	head, err = io.ReadAll(io.LimitReader(file, headSize))
	ended = len(head) < headSize
	if err != nil || ended || !bytes.HasPrefix(bytes.TrimLeft(head, "\ufeff \r\n"), []byte("{")) {
		return head, ended, err
	}
	rest, err := io.ReadAll(io.LimitReader(file, documentHead))
	return append(head, rest...), len(rest) < documentHead, err
}

func unpackedHead(head []byte) []byte {
	if !bytes.HasPrefix(head, []byte("\x1f\x8b")) {
		return head
	}
	text := make([]byte, headSize)
	n, _ := io.ReadFull(unpacked(bufio.NewReader(bytes.NewReader(head))), text)
	return text[:n]
}

// beginsAsList knows the formats that say what they are.
func beginsAsList(head []byte) bool {
	return manifest.BeginsSnapshot(bytes.NewReader(head)) || mhl.Begins(strings.TrimLeft(string(head), "\ufeff \r\n"))
}

// hasDigestLike allows for the NUL bytes between the characters of UTF-16.
func hasDigestLike(head []byte) bool {
	return digestLike().Match(bytes.ReplaceAll(head, []byte{0}, nil))
}

// MayNeed reports whether checking a delivery may call for a file's content, and not only for
// its digests. It goes by the name and what [ReadHead] gives.
func MayNeed(name string, head []byte, options Options) bool {
	dir, base := path.Split(name)
	isTagFile := base == declarationName || base == infoName || base == fetchName || listname.IsBagManifest(base)
	if isTagFile || listname.IsList(base) || path.Base(dir) == ascmhl.FolderName {
		return true
	}
	head = unpackedHead(head)
	if beginsAsList(head) {
		return true
	}
	if hasDigestLike(head) {
		options.Name = name
		reader := manifest.NewReader(bytes.NewReader(head), options.Options)
		for _, problem := range reader.All() {
			if problem == nil || problem.Name != "" {
				return true
			}
		}
		return reader.Begun()
	}
	return false
}
