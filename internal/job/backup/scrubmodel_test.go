package backup

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/queue"
)

// A scrubbedFile is what the oracle knows of one file, under whatever name.
type scrubbedFile struct {
	good, content []byte
	stamp         time.Time
	listedAs      string // its name in the snapshot, if that has what was last written
	passes        int    // that have ended since it rotted
	known         bool   // a scrub that was not killed has called it corrupt
	owed          bool   // it has been listed under one name since the pass began, and not been read
}

func (f *scrubbedFile) rotten() bool { return !bytes.Equal(f.good, f.content) }

// A scrubModel is a tree on a clock by which each file takes a second to read.
type scrubModel struct {
	site
	random *rand.Rand
	files  map[string]*scrubbedFile
	serial int
	passes int
	log    []string
}

func TestScrubHistories(t *testing.T) {
	defer func(was int) { attendAfter = was }(attendAfter)
	attendAfter = 1
	for seed := range *histories {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			m := &scrubModel{site: newSite(t), random: rand.New(rand.NewPCG(seed, 1)), files: map[string]*scrubbedFile{}}
			for range 12 {
				m.write(m.newName())
			}
			m.record()
			for step := 0; m.passes < 4; step++ {
				if m.act(); t.Failed() || step > 2000 {
					t.Fatal(strings.Join(m.log, "\n"))
				}
			}
		})
	}
}

func (m *scrubModel) note(words ...string) { m.log = append(m.log, strings.Join(words, " ")) }

func (m *scrubModel) folder() string {
	return []string{"", "a/", "a.b/", "m/\n\xff/", "z/"}[m.random.IntN(5)]
}

func (m *scrubModel) newName() string { m.serial++; return fmt.Sprint(m.folder(), "f", m.serial) }

func (m *scrubModel) write(name string) {
	m.clock.Sleep(time.Second)
	m.serial++
	f := &scrubbedFile{good: fmt.Append(nil, "version ", m.serial), stamp: m.clock.Now()}
	if m.random.IntN(4) == 0 { // long enough to be stopped inside
		f.good = bytes.Repeat(f.good, 40_000)
	}
	f.content, m.files[name] = f.good, f
	m.store(name)
}

func (m *scrubModel) store(name string) {
	m.replace(name, string(m.files[name].content), m.files[name].stamp)
}

func (m *scrubModel) record(accept ...string) {
	m.note("update")
	m.update(accept...)
	for name, f := range m.files {
		f.owed, f.listedAs = f.owed && f.listedAs == name, name
	}
}

func (m *scrubModel) move(from, to string) {
	m.note("to", to)
	m.must(os.MkdirAll(path.Dir("t/"+to), 0o777), os.Rename("t/"+from, "t/"+to))
	f := m.files[from]
	delete(m.files, from)
	m.files[to] = f
}

func (m *scrubModel) act() {
	switch n := m.random.IntN(10); {
	case n < 4:
		m.change("rot", "rot", "rot", "mend", "edit", "create", "move")
	case n < 6:
		m.changeAndRecord()
	default:
		m.scrub()
	}
}

func (m *scrubModel) changeAndRecord() {
	m.record() // so that at most one thing has become of a file
	m.change("flee", "flee", "flee", "rename", "touch", "remove", "accept", "edit")
	m.record()
}

func (m *scrubModel) change(actions ...string) {
	names := slices.Sorted(maps.Keys(m.files))
	name, action := names[m.random.IntN(len(names))], actions[m.random.IntN(len(actions))]
	f := m.files[name]
	// An update can tell such a file from a new or an edited one only by its bad digest.
	disguisable := !f.rotten() || f.known
	switch m.note(action, name); {
	case action == "rot" && f.listedAs == name && !f.rotten():
		f.content, f.passes = slices.Clone(f.good), 0
		f.content[m.random.IntN(len(f.content))] ^= 1 << m.random.IntN(8)
		m.store(name)
	case action == "mend" && f.rotten():
		f.content, f.known = f.good, false
		m.store(name)
	case action == "edit" && !f.rotten():
		m.write(name)
	case action == "create":
		m.write(m.newName())
	case action == "move":
		m.move(name, m.folder()+path.Base(name))
	case action == "flee": // every rotten file, to where the scrub is not going next
		folder := "0/"
		if m.place().reached == "" {
			folder = "zz/"
		}
		for _, name := range names {
			if m.files[name].rotten() {
				m.move(name, folder+path.Base(name))
			}
		}
	case action == "rename" && disguisable:
		m.move(name, m.newName())
	case action == "touch" && disguisable:
		m.clock.Sleep(time.Second)
		m.must(os.Chtimes("t/"+name, time.Time{}, m.clock.Now()))
		if m.record(); !f.rotten() {
			f.stamp = m.recorded()[name].ModTime
		}
		m.store(name)
	case action == "remove" && len(names) > 8:
		delete(m.files, name)
		m.must(os.Remove("t/" + name))
	case action == "accept":
		f.good, f.known = f.content, false
		m.record(name)
	}
}

func (m *scrubModel) scrub() {
	found, before := findings{}, maps.Clone(m.files)
	request := m.scrubRequest(found)
	request.For, request.Queue.Depth = time.Duration(m.random.IntN(8))*time.Second, m.random.IntN(4)
	request.Queue.Finished = func(queue.Result) { m.clock.Sleep(time.Second) }
	ctx, cancel := context.WithCancel(m.Context())
	defer cancel()
	event := []string{"", "", "kill", "interrupt", "update"}[m.random.IntN(5)]
	m.note("scrub for", request.For.String(), event)
	var saves atomic.Int32
	var atKill []byte
	at := 3 + m.random.Int32N(3)
	rotten := map[string]bool{}
	noteRot := func() {
		for name, f := range m.files {
			rotten[name] = rotten[name] || f.rotten()
		}
	}
	noteRot()
	moved := m.movedUnrecorded()
	request.Saved = func(Place) {
		switch {
		case saves.Add(1) != at:
		case event == "kill":
			atKill, _ = os.ReadFile(m.placePath())
			cancel()
		case event == "interrupt":
			cancel()
		case event == "update":
			m.changeAndRecord()
			noteRot()
		}
	}
	totals, err := request.Run(ctx)
	if m.note(fmt.Sprintf("%q %+v %v", found, totals, err)); err != nil && ctx.Err() == nil && 2*len(moved) <= len(m.files)/2 {
		m.Error(err)
	}
	if atKill != nil && !totals.Ended {
		m.must(os.WriteFile(m.placePath(), atKill, 0))
		m.creditReads(found, before)
		return
	}
	disturbed := event == "update" && saves.Load() >= at
	for name, status := range found {
		if status == compare.Unreadable || status == compare.Missing && !moved[name] && totals.Unsettled == 0 && err == nil || status == compare.Corrupt && !rotten[name] && !moved[name] && totals.Unsettled == 0 && err == nil {
			m.Errorf("%q is called %s", name, status)
		}
	}
	m.creditReads(found, before)
	for name, f := range before {
		reported := found[name] == compare.Corrupt
		if f.known && f.listedAs == name && !reported && !disturbed && err == nil && found[name] != compare.Missing && found[name] != compare.Suspect {
			m.Errorf("the damage to %q is not repeated", name)
		}
		f.known = f.rotten() && (f.known || reported && totals.Unsettled == 0 && err == nil)
	}
	if totals.Ended {
		m.endPass(found, disturbed)
	}
}

// movedUnrecorded returns the names that the snapshot has and the tree has not.
func (m *scrubModel) movedUnrecorded() map[string]bool {
	gone := map[string]bool{}
	for name, entry := range m.recorded() {
		if entry.Digests != nil && m.files[name] == nil {
			gone[name] = true
		}
	}
	return gone
}

func (m *scrubModel) creditReads(found findings, before map[string]*scrubbedFile) {
	for _, f := range before {
		f.owed = f.owed && found[f.listedAs] == ""
	}
}

func (m *scrubModel) endPass(found findings, disturbed bool) {
	m.passes++
	for name, f := range m.files {
		if f.owed {
			m.Errorf("the pass has skipped %q", name)
		}
		f.owed = f.listedAs != ""
		if f.passes++; f.rotten() && f.passes >= 2 && !f.known && !disturbed && found[f.listedAs] != compare.Missing && found[f.listedAs] != compare.Corrupt {
			m.Errorf("%q has been rotten for two passes", name)
		}
	}
}
