package cli

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/composite"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
)

// mayOverwrite keeps a slip such as `-o *.iso` from destroying data.
func (in *invocation) mayOverwrite(name string, info fs.FileInfo) error {
	holdsData := info.Mode().IsRegular() || info.Mode().Type() == fs.ModeDevice
	if in.force || !holdsData {
		return nil
	}
	isList := in.holdsList(name, nil) || in.holdsList(name, []byte{})
	// A list among the operands, as in `-o SUMS *`, is only left out.
	isInput := func(operand string) bool {
		if operand != "-" {
			return !isList && walk.SameFile(operand, name)
		}
		stdin, err := os.Stdin.Stat()
		return err == nil && os.SameFile(info, stdin)
	}
	switch {
	case slices.ContainsFunc(in.operands, isInput):
		return fmt.Errorf("%s is also a file to hash; --force replaces it all the same", show.Name(name))
	case !isList:
		return fmt.Errorf("%s holds something other than a checksum list; --force replaces it all the same", show.Name(name))
	}
	return nil
}

// holdsList reports whether a file is empty, or has nothing but entries.
func (in *invocation) holdsList(name string, key []byte) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	content := bufio.NewReaderSize(file, 64<<10)
	head, err := content.Peek(content.Size())
	if len(head) == 0 {
		return err == io.EOF
	}
	terminator := "\n"
	if bytes.IndexByte(head, 0) >= 0 {
		terminator = "\x00"
	}
	lines := strings.Split(string(head), terminator)
	if err == nil {
		lines = lines[:len(lines)-1] // it may be cut short
	}
	if len(lines) > 0 && strings.HasPrefix(lines[0], `{"path":"`) {
		return strings.Contains(lines[0], `,"digests":{"`)
	}
	list := manifest.NewReader(content, manifest.Options{Name: name, Key: key, Composites: true})
	for e, problem := range list.All() {
		if problem != nil || list.Snapshot() != nil || e.Line <= len(lines) && !in.plainlyAnEntry(&e, lines[e.Line-1]) {
			return false
		}
	}
	return list.Err() == nil
}

var dropPunctuation = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer(" ", "", "\t", "", "*", "", `\`, "", "\r", "", "\n", "", "\ufeff", "")
})

// plainlyAnEntry reports whether a line has a name and a digest and nothing else, and
// could hardly be anything but that. The reader is kinder: to it, a name and a date
// of birth are a CRC.
func (in *invocation) plainlyAnEntry(e *manifest.Entry, line string) bool {
	squeeze := func(text string) string { return strings.ToLower(dropPunctuation().Replace(text)) }
	sum := hex.EncodeToString(e.Digests[0])
	is := func(zero bool) bool {
		written := manifest.AppendLine(nil, manifest.Style{Zero: zero}, e.Algorithms[0], e.Digests[0], e.Name)
		name := strings.TrimSuffix(squeeze(string(written))[len(sum):], "\x00")
		switch line := squeeze(line); {
		case e.Claim != nil && e.Claim.Parts > 0:
			return line == composite.ETag{Sum: e.Digests[0], Parts: e.Claim.Parts}.String()+name
		case e.Guessed:
			return line == sum+name && (len(e.Digests[0]) >= 16 ||
				slices.ContainsFunc(in.algorithms, func(a *digest.Algorithm) bool { return a.Size() == len(e.Digests[0]) }))
		case e.Beside:
			return line == sum || line == sum+"-" || strings.HasSuffix(line, ")="+sum)
		default:
			return line == sum+name || line == name+sum || strings.HasSuffix(line, "("+name+")="+sum)
		}
	}
	return is(false) || is(true)
}
