package history

import (
	"cmp"
	"io"
	"os"
	"slices"
	"strings"
)

// This file merges and drops generations. Only the holder of the update's lock may.

// Tidy merges the files of the latest generations, if they are many. It may fail harmlessly.
func (h *History) Tidy() {
	single := func(g Generation) bool { return strings.HasSuffix(g.path, generationsName(g.Number, g.Number)) }
	from := len(h.Generations)
	for from > 0 && single(h.Generations[from-1]) {
		from--
	}
	if len(h.Generations)-from >= generationsInAFile {
		h.rewrite(h.Generations[from:], h.Generations[from].Number)
	}
}

// Forget drops the generations before one.
func (h *History) Forget(before int) error {
	at, found := h.find(before)
	if !found {
		return nil
	}
	end := at + 1
	for end < len(h.Generations) && h.Generations[end].path == h.Generations[at].path {
		end++
	}
	kept := slices.Clone(h.Generations[at:end])
	if at == 0 && kept[0].start == kept[0].end {
		return nil
	}
	kept[0].end = kept[0].start // its changes hold the digests of the one before
	return h.rewrite(kept, 0)
}

// rewrite puts generations in one file, and removes the others that begin between a number
// and its end.
func (h *History) rewrite(kept []Generation, from int) error {
	last := kept[len(kept)-1].Number
	name := generationsName(kept[0].Number, last)
	d, err := h.create(h.folder, name)
	if err != nil {
		return err
	}
	defer d.discard()
	var r reader
	for n := range kept {
		if _, err := io.Copy(d, r.text(&kept[n])); r.err == nil {
			r.err = err
		}
		d.Write(kept[n].closingLine())
	}
	if err := r.close(); err != nil {
		return err
	}
	if err := d.commit(); err != nil {
		return err
	}
	names, err := list(h.folder)
	if err != nil {
		return err
	}
	h.Generations = nil
	for _, other := range names {
		switch superseded := other != name && other >= generationsName(from, 0) && other < generationsName(last+1, 0); {
		case !isGenerations(other):
		case superseded:
			err = cmp.Or(err, os.Remove(h.folder+"/"+other))
		default:
			err = cmp.Or(err, h.readGenerations(h.folder+"/"+other))
		}
	}
	return err
}
