package listing

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/format/listname"
	"github.com/kdigest/kdigest/internal/format/listtext"
	"github.com/kdigest/kdigest/manifest"
)

// This file follows RFC 8493, and its drafts for versions 0.96 and 0.97.

const (
	declarationName = "bagit.txt"
	infoName        = "bag-info.txt"
	fetchName       = "fetch.txt"
	payloadDir      = "data/"
)

// A Bag is a BagIt bag in a [Delivery].
type Bag struct {
	Prefix string // its directory, with a final slash unless it is the root

	// Open finds these.
	Final     bool // it is of version 1.0, whose rules are stricter
	Encoding  string
	Manifests []BagManifest
	Warnings  []string
	Oxum      *Oxum
	Fetched   []string // the names in fetch.txt

	dir       Dir
	real      string // the directory's canonical name
	manifests []string
}

// A BagManifest is one of a bag's lists.
type BagManifest struct {
	Name      string
	Algorithm *digest.Algorithm
	Payload   bool // and not of tag files
}

// An Oxum is the size of a payload.
type Oxum struct{ Bytes, Files int64 }

// Open reads all of a bag's tag files but the manifests. If the error is not that of
// the declaration, the manifests can be checked all the same.
func (b *Bag) Open() error {
	b.real = b.dir.disk.Space().Canonical(b.dir.Path("."))
	if err := b.readDeclaration(); err != nil {
		return &Error{b.dir.Path(declarationName), err}
	}
	for _, name := range b.manifests {
		if algorithm := listname.Read(name).Algorithm; algorithm == nil {
			b.Warnings = append(b.Warnings, name+" is passed over, as its algorithm is not built in")
		} else {
			b.Manifests = append(b.Manifests, BagManifest{name, algorithm, strings.HasPrefix(strings.ToLower(name), "manifest-")})
		}
	}
	switch {
	case b.PayloadManifests() == 0:
		return &Error{b.dir.Path(""), errors.New("the bag has no manifest-ALGORITHM.txt that can be checked")}
	case !b.dir.isDir(payloadDir):
		return &Error{b.dir.Path(payloadDir), errors.New("the bag has no such directory")}
	}
	if err := b.eachLine(infoName, b.infoLine); err != nil {
		return err
	}
	return b.eachLine(fetchName, b.fetchLine)
}

// PayloadManifests counts those that can be checked.
func (b *Bag) PayloadManifests() (n int) {
	for _, m := range b.Manifests {
		if m.Payload {
			n++
		}
	}
	return n
}

func (b *Bag) readDeclaration() error {
	file, err := b.dir.open(declarationName)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, 4096))
	if err != nil {
		return err
	}
	if bytes.HasPrefix(text, []byte("\ufeff")) {
		return errors.New("a bag's declaration must not begin with a byte order mark")
	}
	lines := strings.FieldsFunc(string(text), func(c rune) bool { return c == '\n' || c == '\r' })
	if len(lines) != 2 {
		return errors.New("a bag's declaration is two lines: BagIt-Version and Tag-File-Character-Encoding")
	}
	var values [2]string
	exact := true
	for n, want := range [...]string{"BagIt-Version", "Tag-File-Character-Encoding"} {
		label, value, _ := strings.Cut(lines[n], ":")
		if !strings.EqualFold(strings.TrimSpace(label), want) {
			return fmt.Errorf("line %d is not %s", n+1, want)
		}
		values[n] = strings.TrimSpace(value)
		exact = exact && lines[n] == want+": "+values[n]
	}
	b.Final, b.Encoding = values[0] == "1.0", values[1]
	switch {
	case !slices.Contains([]string{"0.96", "0.97", "1.0"}, values[0]):
		return fmt.Errorf("the bag has version %q, and kdigest reads 0.96, 0.97 and 1.0", values[0])
	case b.Final && !exact:
		return errors.New("in version 1.0, each line is exactly its label, a colon, a space and its value")
	case b.Encoding == "":
		return errors.New("it names no encoding")
	}
	return listtext.CheckEncoding(b.Encoding)
}

// eachLine reads a tag file, if the bag has it.
func (b *Bag) eachLine(name string, take func(string) error) error {
	failed := func(err error) error { return &Error{b.dir.Path(name), err} }
	file, err := b.dir.open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return failed(err)
	}
	defer file.Close()
	text, err := listtext.Decode(file, b.Encoding)
	if err != nil {
		return failed(err)
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, manifest.MaxLine)
	for number := 1; lines.Scan(); number++ {
		for line := range strings.SplitSeq(lines.Text(), "\r") {
			if err := take(line); err != nil {
				return failed(fmt.Errorf("line %d: %w", number, err))
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return failed(errors.New("a line is longer than the limit of 1 MiB"))
	} else if lines.Err() != nil {
		return failed(lines.Err())
	}
	return nil
}

func (b *Bag) infoLine(line string) error {
	// A line that begins with a blank goes on with the last value.
	label, value, _ := strings.Cut(line, ":")
	if !strings.EqualFold(strings.TrimRight(label, " \t"), "Payload-Oxum") {
		return nil
	}
	octets, streams, _ := strings.Cut(strings.TrimSpace(value), ".")
	size, errSize := strconv.ParseUint(octets, 10, 63)
	files, errFiles := strconv.ParseUint(streams, 10, 63)
	oxum := Oxum{int64(size), int64(files)}
	switch {
	case errSize != nil || errFiles != nil:
		return errors.New("the Payload-Oxum is not BYTES.FILES")
	case b.Oxum != nil && (b.Final || *b.Oxum != oxum):
		return errors.New("there is more than one Payload-Oxum")
	}
	b.Oxum = &oxum
	return nil
}

func (b *Bag) fetchLine(line string) error {
	if strings.TrimSpace(line) == "" {
		return nil
	}
	for range 2 { // the URL and the length
		at := strings.IndexAny(line, " \t")
		if at < 0 {
			return errors.New("expected a URL, a length and a name")
		}
		line = strings.TrimLeft(line[at:], " \t")
	}
	name, err := b.Admit(listtext.UnescapePercent(line), true)
	if err == nil {
		b.Fetched = append(b.Fetched, name)
	}
	return err
}

// Admit returns a listed path in its clean form, unless the bag must not have it there.
func (b *Bag) Admit(listed string, payload bool) (string, error) {
	name := path.Clean(listed)
	switch inPayload := IsPayload(name); {
	case path.IsAbs(listed) || slices.Contains(strings.Split(listed, "/"), ".."):
		return "", fmt.Errorf("%s leaves the bag, so it is not read", listed)
	case payload && !inPayload:
		return "", fmt.Errorf("%s is not in %s, so it is not read", listed, payloadDir)
	case !payload && inPayload:
		return "", fmt.Errorf("%s is payload, which a tag manifest must not list", listed)
	}
	return name, nil
}

// IsPayload reports whether a name in a bag is that of a payload file.
func IsPayload(name string) bool { return strings.HasPrefix(name, payloadDir) }

// Escapes reports whether a link takes a name out of the bag.
func (b *Bag) Escapes(name string) bool {
	within, err := filepath.Rel(b.real, b.dir.disk.Space().Canonical(b.dir.Path(name)))
	return err != nil || !filepath.IsLocal(within)
}

// Respell returns the file that a manifest's name means, if none has the name itself.
// The RFC advises allowing for another normal form. Before version 1.0 a percent sign stood
// for itself, and tools write either version with the other's rule.
func (b *Bag) Respell(name string) (file string, found bool) {
	other := listtext.UnescapePercent(name)
	if b.Final {
		other = strings.ReplaceAll(name, "%", "%25")
	}
	if other != name && b.dir.Has(other) {
		return other, true
	}
	if same := sameForm(b.dir.Like(name), name); len(same) == 1 {
		return same[0], true
	}
	return name, false
}
