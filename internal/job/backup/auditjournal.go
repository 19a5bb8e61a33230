package backup

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"slices"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history/progress"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/queue"
)

// This file decides whether a journal is an audit's own, and when it has served.

// marksSuffix follows the name of an audit's journal.
const marksSuffix = workingInfix + "marks"

// A facet is one thing that identifies an audit. Each has its own bytes of the ID, so
// that a refusal can name the one that differs.
type facet struct {
	size    int
	value   string
	refusal string // or "" if the work is then done again
}

// facets leave out a list's content: a journal has only what was read from trees.
func (a *auditor) facets() []facet {
	cache := facet{1, "keep", "it was begun reading the medium; leave --cache out"}
	if a.Queue.Cache == queue.BypassCache {
		cache = facet{1, "bypass", ""} // the other's digests may be of cached bytes
	}
	return []facet{
		{4, "audit", ""},
		{10, a.old.identity(), "it is from an audit whose old side was another; name the same sides"},
		{10, a.new.identity(), "it is from an audit whose new side was another; name the same sides"},
		{7, string(a.keyPrint()), "it was begun with another --key-file; give the same key, or none if there was none"},
		cache,
	}
}

func (f facet) bytes() []byte {
	sum := sha256.Sum256([]byte(f.value))
	return sum[:f.size]
}

func (a *auditor) resume(path string) error {
	var id []byte
	for _, f := range a.facets() {
		id = append(id, f.bytes()...)
	}
	for _, t := range a.trees {
		a.absence.present = append(a.absence.present, t.present())
	}
	request := progress.Job{ID: progress.ID(id), Path: path, MarksPath: path + marksSuffix}
	err := a.openJournal(request)
	other, isOther := errors.AsType[progress.OtherJobError](err)
	if !isOther {
		return err
	}
	if why := a.refusal(other[:]); why != "" {
		return &listing.Error{Name: path, Err: errors.New(why + ", or remove it to start afresh")}
	}
	request.Restart = true
	return a.openJournal(request)
}

func (a *auditor) refusal(id []byte) string {
	for _, f := range a.facets() {
		if !bytes.HasPrefix(id, f.bytes()) {
			return f.refusal
		}
		id = id[f.size:]
	}
	return ""
}

// An absence is the evidence that files are missing because their disk is away.
type absence struct {
	present []bool // of each tree, at the start
	lone    int    // names that only one side has
	emptied bool   // one of them lacks a counterpart below an empty directory
	lastDir string
}

func (t *tree) present() bool { return walk.IsDir(t.root) && !walk.IsEmpty(t.root) }

func (a *auditor) noticeAbsence(p compare.Pair) {
	e, dir := &a.absence, compare.Parent(p.Either().Name)
	if e.lone++; a.journal == nil || e.emptied || dir == e.lastDir {
		return
	}
	e.lastDir = dir
	for _, t := range a.trees {
		name, _ := t.emptyAbove(dir)
		e.emptied = e.emptied || name != ""
	}
}

// closeJournal keeps the journal of an audit that could not finish. What a finished one
// has reported must never be replayed, so failing to remove that is an error.
func (a *auditor) closeJournal(path string, err error) error {
	for n, t := range a.trees {
		if err == nil && a.absence.present[n] && !t.present() {
			err = &listing.Error{Name: t.root, Err: errors.New("its disk seems to have gone away during the audit; mount it, and the same command goes on")}
		}
	}
	switch {
	case err != nil:
		return cmp.Or(err, a.journal.Close())
	case !a.absence.emptied && a.absence.lone <= a.common && !slices.Contains(a.absence.present, false):
		return a.journal.Remove()
	}
	kept, err := a.journal.CloseUnused()
	if kept {
		a.Warn(path, "a disk seems to be away, so the work on its files is kept; mount it, and the same command goes on")
	}
	return err
}
