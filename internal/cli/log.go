package cli

import (
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kdigest/kdigest/internal/cli/console"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
)

// localTime is how lines give a time, which WHEN takes as it is.
const localTime = "2006-01-02T15:04:05"

func when(value string, to **history.When) error {
	if n, err := strconv.ParseUint(value, 10, 31); err == nil && n > 0 {
		*to = &history.When{Number: int(n)}
		return nil
	}
	for _, layout := range [...]string{time.DateOnly, "2006-01-02T15:04", localTime, time.RFC3339} {
		if t, err := time.ParseInLocation(layout, strings.Replace(value, " ", "T", 1), time.Local); err == nil {
			*to = &history.When{Before: t}
			return nil
		}
	}
	return errors.New("expected a generation's number, or a local date or time, as 2026-03-01 or 2026-03-01T04:00")
}

// earlierSnapshots returns what gives a check its lists as they were, or nil without --as-of.
func (in *invocation) earlierSnapshots() func(name string) ([]byte, error) {
	if in.asOf == nil {
		return nil
	}
	var mu sync.Mutex
	var lastName string
	var last []byte
	return func(name string) (_ []byte, err error) {
		mu.Lock()
		defer mu.Unlock()
		if name != lastName || last == nil {
			lastName = name
			last, err = history.AsOf(name, *in.asOf, in.began)
		}
		return last, err
	}
}

func jsonTime(o console.Object, key string, t time.Time) console.Object {
	if t.IsZero() {
		return o.Null(key)
	}
	return o.Text(key, t.UTC().Format(time.RFC3339))
}

func (in *invocation) log() error {
	if len(in.operands) == 0 {
		return usageError("log takes a snapshot, and then any paths in it")
	}
	name := in.operands[0]
	h, err := history.Open(name)
	if err != nil {
		return err
	}
	// The history outlasts a snapshot that has been removed.
	var snapshot *history.Snapshot
	isLast := len(h.Generations) > 0 && (!walk.Exists(name) || len(in.operands) == 1 && history.Seal(name) == h.Last().Seal)
	if !isLast {
		if snapshot, err = history.OpenSnapshot(name); err != nil {
			return err
		}
		defer snapshot.Close()
		if err := h.Include(snapshot, in.began); err != nil {
			return err
		}
	}
	if len(in.operands) > 1 {
		return in.logVersions(h, snapshot, in.operands[1:])
	}
	for _, g := range h.Generations {
		in.printGeneration(g)
	}
	return nil
}

func (in *invocation) printGeneration(g history.Generation) {
	o := jsonTime(console.Object(nil).Int("generation", int64(g.Number)), "time", g.Time).Open("counts")
	var counts []string
	for _, status := range [...]compare.Status{compare.Added, compare.Changed, compare.Moved, compare.Dropped, compare.Metadata, compare.Touched} {
		if n := g.Counts[status]; n > 0 {
			o, counts = o.Int(string(status), int64(n)), append(counts, fmt.Sprint(n, " ", status))
		}
	}
	switch {
	case in.hushed:
	case in.json:
		in.Print(o.Close().Line())
	default:
		in.PrintText(strings.TrimSpace(fmt.Sprintf("%d %s %s", g.Number, g.Time.Local().Format(localTime), strings.Join(counts, ", "))) + "\n")
	}
}

// logVersions takes each path as from the tree's root, or else as leading into the tree.
func (in *invocation) logVersions(h *history.History, snapshot *history.Snapshot, paths []string) error {
	meanings := make([]compare.Places, len(paths))
	places := compare.Places{}
	for n, given := range paths {
		meanings[n] = compare.Places{path.Clean(given): true}
		if tree := h.Copies[h.Tree.Copy]; tree != nil && tree.Path != "" {
			if name, inside := walk.Inside(tree.Path, given); inside {
				meanings[n][name] = true
			}
		}
		for name := range meanings[n] {
			places[name] = true
		}
	}
	versions, err := h.Versions(places, snapshot)
	if err != nil {
		return err
	}
	found := make([]bool, len(paths))
	for _, v := range versions {
		for n := range paths {
			found[n] = found[n] || meanings[n].Cover(v.Name) || v.From != "" && meanings[n].Cover(v.From)
		}
		in.printVersion(v)
	}
	for n, given := range paths {
		if !found[n] {
			in.trouble(describe(&listing.Error{Name: given, Err: errors.New("the snapshot has never had a file there; give the path as from the tree's root")}))
		}
	}
	return nil
}

func (in *invocation) printVersion(v history.Version) {
	o := jsonTime(console.Object(nil).Name("path", v.Name).Int("generation", int64(v.Number)), "time", v.Time).Text("status", string(v.Status))
	var details []string
	if v.From != "" {
		o, details = o.Name("from", v.From), append(details, "from "+show.Name(v.From))
	}
	switch e := v.Entry; {
	case e.IsFile():
		o = o.Int("size", e.Size).Text("mtime", e.ModTime.UTC().Format(time.RFC3339Nano)).Open("digests").Hex(v.Algorithm, e.Digests[0]).Close()
		details = append(details, show.Count(e.Size, "byte"), "mtime "+e.ModTime.Local().Format(localTime), fmt.Sprintf("%s:%x", v.Algorithm, e.Digests[0]))
	case e.Kind == manifest.Link:
		o, details = o.Name("target", e.Target), append(details, "link to "+show.Name(e.Target))
	default:
		details = append(details, kindName(compare.Found(v.Status, e)))
	}
	switch {
	case in.hushed:
	case in.json:
		in.Print(o.Line())
	default:
		in.PrintText(fmt.Sprintf("%d %s %s: %s (%s)\n", v.Number, v.Time.Local().Format(localTime), v.Status, show.Name(v.Name), strings.Join(details, ", ")))
	}
}
