package ascmhl

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/kdigest/kdigest/internal/format/mhl"
	"github.com/kdigest/kdigest/internal/walk"
)

// An end is what the next generation of a history goes on from.
type end struct {
	manifests []mhl.Record
	patterns  []string
}

func link(number int, name, sha512 string) mhl.Record {
	return mhl.Record{Kind: mhl.Manifest, Number: number, Path: name, Sums: []mhl.Sum{{Algorithm: "sha512", Digits: sha512}}}
}

// interrupted returns the chain's record for a manifest that is not in it, if that is the next
// one and kdigest's own, whose run was then killed before it wrote the chain.
func (h *History) interrupted(folder, name string, next int) (_ mhl.Record, is bool) {
	if h.ends == nil || !strings.HasPrefix(name, fmt.Sprintf("%04d_", next)) {
		return mhl.Record{}, false
	}
	file, err := h.space.Open(h.root + "/" + folder + name)
	if err != nil {
		return mhl.Record{}, false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 1024))
	_, digest, err := h.readFile(folder + name)
	return link(next, name, digest), err == nil && bytes.Contains(head, []byte(">"+mhl.Tool+"</tool>"))
}

// latestChain returns the chain's name. After a kill between a manifest and its chain, that is a
// partial file's, which was proved before the manifest took its name.
func (h *History) latestChain(folder string, names []string) string {
	for _, name := range names {
		if !walk.IsPartial(name) {
			continue
		}
		later, _, err := h.readFile(folder + name)
		if err != nil || len(later) == 0 || !slices.Contains(names, later[len(later)-1].Path) {
			continue
		}
		earlier, _, err := h.readFile(folder + ChainName)
		isReadable := err == nil || errors.Is(err, fs.ErrNotExist)
		if isReadable && slices.EqualFunc(later[:len(later)-1], earlier, sameLink) {
			return name
		}
	}
	return ChainName
}

func sameLink(a, b mhl.Record) bool {
	return a.Number == b.Number && a.Path == b.Path && slices.Equal(a.Sums, b.Sums)
}

// Continues reports whether a chain has all the generations of an earlier one, and more.
func Continues(later, earlier io.Reader) bool {
	read := func(text io.Reader) (records []mhl.Record) {
		if mhl.Read(text, false, func(r mhl.Record) bool { records = append(records, r); return true }) != nil {
			return nil
		}
		return records
	}
	all, first := read(later), read(earlier)
	return len(first) > 0 && len(all) > len(first) && slices.EqualFunc(all[:len(first)], first, sameLink)
}
