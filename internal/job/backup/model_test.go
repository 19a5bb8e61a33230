package backup

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
)

var histories = flag.Uint64("model.histories", 25, "how many random histories to try")

// A modelFile is what the oracle knows of a file: what its owner last wrote, and what has
// become of that.
type modelFile struct {
	good, content string
	stamp         time.Time // as recorded
	touched       time.Time // as it is, if that is another
	listedAs      string    // its name in the snapshot, if that has what was last written
	telling       bool      // no other file has had its stamp
	held          bool      // its content is no rot, but a change that the guards are for
}

func (f *modelFile) damaged() bool { return f.content != f.good }

// A model is a library, two backup drives and a disk for the snapshot, with their owner. Base
// names and mtimes are shared, and anything may happen to any file, as long as it could be
// told from an edit.
type model struct {
	site
	random  *rand.Rand
	disk    *faultyDisk
	files   map[string]*modelFile
	outside []*modelFile
	drives  map[string]map[string]*modelFile

	known     map[string]bool // the bad contents that a run has reported and saved
	ever      map[string]bool // each name and digest that the snapshot has had
	changes   int             // to settled files, since the last update
	backup    []byte          // the snapshot before that, or nil
	backupAge int             // the changes that it lacked then
	serial    int
	log       []string
}

func newModel(t *testing.T, seed uint64) *model {
	m := &model{
		site: newSite(t), random: rand.New(rand.NewPCG(seed, 0)), files: map[string]*modelFile{}, known: map[string]bool{}, ever: map[string]bool{},
		drives: map[string]map[string]*modelFile{"a": {}, "b": {}},
	}
	m.must(os.Mkdir("records", 0o777))
	m.disk, m.snapshot = mountFaulty(t, "records"), "records/snapshot"
	for range 16 {
		m.create(m.freeName())
	}
	m.night()
	return m
}

func TestRandomHistories(t *testing.T) {
	for seed := range *histories {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			m := newModel(t, seed)
			for range 60 {
				if m.act(); t.Failed() {
					t.Fatal(strings.Join(m.log, "\n"))
				}
			}
		})
	}
}

// One night has every kind of change. It is cut short at each of its writes in turn.
func TestAFaultAtEachWrite(t *testing.T) {
	for _, f := range []fault{killed, full} {
		for writes, tripped := 0, true; tripped && !t.Failed(); writes++ {
			t.Run(fmt.Sprint("fault=", f, ",writes=", writes), func(t *testing.T) {
				tripped = false
				m := newModel(t, 1)
				names := m.names()
				m.rot(names[0])
				m.scrub("t")
				m.move(names[0], "elsewhere/renamed")
				m.create(names[1])
				m.remove(names[2])
				m.rot(names[3])
				tripped = m.withFault(writes, f, func() {
					m.tryUpdate()
					m.tryScrub()
				})
				m.night()
				m.scrub("t")
				if t.Failed() {
					t.Log(strings.Join(m.log, "\n"))
				}
			})
		}
	}
}

func (m *model) note(words ...string) { m.log = append(m.log, strings.Join(words, " ")) }
func (m *model) names() []string      { return slices.Sorted(maps.Keys(m.files)) }
func (m *model) unique() int          { m.serial++; return m.serial }

func choose[T any](m *model, from ...T) T { return from[m.random.IntN(len(from))] }

func (m *model) folder() string { return choose(m, "", "a/", "a.b/", "a/c/", "d/", "e\n\xff/") }

// freeName is one that neither the tree nor the snapshot has.
func (m *model) freeName() string {
	listed := map[string]bool{}
	if _, err := os.Stat(m.snapshot); err == nil {
		for name := range m.recorded() {
			listed[name] = true
		}
	}
	for {
		if name := m.folder() + fmt.Sprint("f", m.random.IntN(8+len(m.files)/4)); m.files[name] == nil && !listed[name] {
			return name
		}
	}
}

func (m *model) store(name string) {
	f := m.files[name]
	stamp := f.stamp
	if !f.touched.IsZero() {
		stamp = f.touched
	}
	m.replace(name, f.content, stamp)
}

// create writes a file, all of one size. A new name may be an import, with an old mtime.
func (m *model) create(name string) {
	m.note("write", name)
	m.clock.Sleep(3 * time.Second)
	f := &modelFile{good: fmt.Sprintf("version %04d", m.unique()), stamp: m.clock.Now(), telling: true}
	if old := m.files[name]; old != nil {
		m.changes++
	} else if m.random.IntN(3) == 0 {
		f.stamp, f.telling = time.Unix(1e8, 0), false
	} else if m.random.IntN(4) > 0 {
		f.stamp = time.Unix(1e9+10*int64(m.unique()), 1234567)
	}
	f.content, m.files[name] = f.good, f
	m.store(name)
}

func (m *model) spoil(f *modelFile) string {
	return fmt.Sprintf("damage  %04d", m.unique())[:len(f.good)]
}

func (m *model) rot(name string) {
	m.note("rot", name)
	m.files[name].content = m.spoil(m.files[name])
	m.store(name)
}

func (m *model) move(from, to string) {
	m.note("move", from, to)
	m.must(os.MkdirAll(path.Dir("t/"+to), 0o777), os.Rename("t/"+from, "t/"+to))
	m.files[to] = m.files[from]
	delete(m.files, from)
}

func (m *model) remove(name string) {
	m.note("remove", name)
	m.must(os.Remove("t/" + name))
	delete(m.files, name)
	m.changes++
}

func (m *model) mend(name string) {
	m.note("mend", name)
	f := m.files[name]
	f.content, f.held, f.touched = f.good, false, time.Time{}
	m.store(name)
}

func (m *model) act() {
	name := choose(m, m.names()...)
	f := m.files[name]
	inPlace, isKnown := f.listedAs == name, m.known[f.content]
	// What is damaged can be followed by its digest, or by a time of its own.
	movable := !f.held && (!f.damaged() || isKnown || f.telling && f.touched.IsZero())
	switch action := choose(m, "create", "edit", "rot", "rot", "rot", "mend", "move", "move", "rename folder", "touch", "copy", "remove", "take out", "bring back",
		"bad restore", "empty", "ransomware", "accept", "drive", "drive", "lose progress", "damage history", "put back", "fault", "fault", "night", "night", "scrub", "scrub", "audit"); {
	case m.changes >= 3 || action == "night":
		m.night()
	case action == "create":
		m.create(m.freeName())
	case action == "edit" && !f.damaged() && inPlace:
		m.create(name)
		m.files[name].listedAs = ""
	case action == "rot" && inPlace && !f.held && f.touched.IsZero():
		m.rot(name)
	case action == "mend" && f.damaged():
		m.mend(name)
	case action == "move" && movable:
		m.move(name, m.freeName())
	case action == "rename folder":
		m.renameFolder()
	case action == "touch" && f.damaged() && isKnown && !f.held:
		m.note(action, name)
		m.clock.Sleep(3 * time.Second)
		f.touched = m.clock.Now()
		m.store(name)
	case action == "copy" && !f.held && (!f.damaged() || isKnown):
		to := m.freeName()
		m.note(action, name, to)
		m.files[to] = new(*f)
		m.files[to].listedAs = ""
		m.store(to)
	case action == "remove" && !f.held && len(m.files) > 12:
		m.remove(name)
	case action == "take out" && movable && inPlace && len(m.files) > 12:
		m.remove(name)
		m.outside = append(m.outside, f)
		m.night()
	case action == "bring back" && len(m.outside) > 0:
		name = m.freeName()
		m.note(action, name)
		m.files[name], m.outside = m.outside[0], m.outside[1:]
		m.files[name].listedAs = ""
		m.store(name)
	case action == "bad restore" && f.damaged() && inPlace && !f.held:
		m.scrub("t")
		m.overwrite(name, m.spoil(f)[:9])
	case action == "empty" && !f.damaged() && inPlace && m.isSettled(f):
		m.night() // or a new copy would make it a rotated log
		m.overwrite(name, "")
		m.changes++
	case action == "ransomware":
		m.ransomware()
	case action == "accept" && f.damaged() && inPlace && m.isOnlyOne(f):
		m.note(action, name)
		m.accept(name)
	case action == "drive":
		m.rotateDrive(choose(m, "a", "b"))
	case action == "lose progress":
		m.loseProgress()
	case action == "damage history":
		m.damageHistory()
	case action == "put back" && m.backup != nil && m.changes+m.backupAge <= 3:
		m.note(action)
		m.must(os.WriteFile(m.snapshot, m.backup, 0))
		m.night()
	case action == "fault":
		m.withFault(m.random.IntN(25), choose(m, killed, full), choose(m, m.tryUpdate, m.tryScrub))
		m.night()
	case action == "scrub":
		m.night()
		m.scrub("t")
	case action == "audit":
		m.note(action)
		m.compare("the audit", m.audit(), false)
	}
}

func (m *model) isSettled(f *modelFile) bool { return m.clock.Now().Sub(f.stamp) > 31*24*time.Hour }

// isOnlyOne reports whether no copy of a file is left that would differ from it once it is accepted.
func (m *model) isOnlyOne(f *modelFile) bool {
	all := slices.AppendSeq(slices.Clone(m.outside), maps.Values(m.files))
	return f.content != "" && !slices.ContainsFunc(all, func(other *modelFile) bool { return other != f && other.good == f.good })
}

func (m *model) overwrite(name, content string) {
	m.note("overwrite", name)
	m.clock.Sleep(3 * time.Second)
	f := m.files[name]
	f.content, f.held, f.touched = content, true, m.clock.Now()
	m.store(name)
	m.backup = nil
}

func (m *model) accept(name string) {
	f := m.files[name]
	if !f.touched.IsZero() {
		f.stamp = f.touched
	}
	delete(m.known, f.content)
	f.good, f.held, f.touched, f.telling = f.content, false, time.Time{}, false
	m.night(name)
	m.backup = nil
}

func (m *model) renameFolder() {
	from, to := m.folder(), fmt.Sprint("r", m.unique(), "/")
	for name, f := range m.files {
		if strings.HasPrefix(name, from) && (f.held || f.damaged() && !m.known[f.content] && !f.telling) || from == "" {
			return
		}
	}
	for _, name := range m.names() {
		if rest, inside := strings.CutPrefix(name, from); inside {
			m.move(name, to+rest)
		}
	}
}

// ransomware rewrites each sound old file, which the owner then restores.
func (m *model) ransomware() {
	m.night()
	victims := slices.DeleteFunc(m.names(), func(name string) bool { return m.files[name].damaged() || !m.isSettled(m.files[name]) })
	if len(victims) < 5 {
		return
	}
	for _, name := range victims {
		m.overwrite(name, m.spoil(m.files[name]))
	}
	m.withFault(m.random.IntN(25), choose(m, killed, full), m.tryUpdate)
	m.night()
	for _, name := range victims { // the last few must not slip through
		m.mend(name)
		if m.random.IntN(3) == 0 {
			m.night()
		}
	}
	m.night()
}

// rotateDrive brings a backup up to date as rsync would, and scrubs it. Then its rot may be restored.
func (m *model) rotateDrive(drive string) {
	m.night()
	m.note("drive", drive)
	held := m.drives[drive]
	m.must(os.MkdirAll(drive, 0o777))
	for name := range held {
		if m.files[name] == nil {
			m.must(os.Remove(drive + "/" + name))
			delete(held, name)
		}
	}
	rotten := choose(m, m.names()...)
	for _, name := range m.names() {
		f := m.files[name]
		recorded := m.recorded()[name].ModTime
		if held[name] == nil || held[name].good != f.good || !held[name].stamp.Equal(recorded) {
			held[name] = &modelFile{good: f.good, content: f.good, stamp: recorded}
		} else if name != rotten {
			continue
		}
		if name == rotten {
			held[name].content = m.spoil(f)
		}
		m.replace("../"+drive+"/"+name, held[name].content, recorded)
	}
	m.scrub(drive)
	if f := m.files[rotten]; m.random.IntN(2) == 0 && !f.held {
		m.note("restore", rotten, "from", drive)
		m.clock.Sleep(3 * time.Second)
		f.content, f.touched = held[rotten].content, m.clock.Now()
		m.store(rotten)
	}
}

func (m *model) loseProgress() {
	m.note("lose progress")
	names, _ := filepath.Glob(history.Folder(m.snapshot) + "/[jmp]*")
	for _, name := range names {
		m.must(os.WriteFile(name, []byte(choose(m, "", "kdigest places 1\n", "kdigest journal 1\nxx")), 0o600))
	}
}

// damageHistory changes a byte, which must stop every command until the file is put back.
func (m *model) damageHistory() {
	names, _ := filepath.Glob(history.Folder(m.snapshot) + "/[fg]*[0-9a-f]")
	name := choose(m, names...)
	m.note("damage", name)
	text, err := os.ReadFile(name)
	damaged := slices.Clone(text)
	damaged[m.random.IntN(len(text))] ^= 1
	m.must(err, os.WriteFile(name, damaged, 0))
	_, updating := m.request(findings{}).Take(m.Context())
	_, scrubbing := m.scrubRequest(findings{}).Run(m.Context())
	_, auditing := Audit{Options: m.options(findings{}), Old: m.snapshot, New: "t"}.Run(m.Context())
	for _, err := range []error{updating, scrubbing, auditing} {
		if err == nil || !strings.Contains(err.Error(), name) {
			m.Errorf("got %v", err)
		}
	}
	m.must(os.WriteFile(name, text, 0))
}

func (m *model) withFault(writes int, f fault, run func()) bool {
	m.note(fmt.Sprint("fault ", f, " after ", writes))
	defer func(was string) { m.snapshot = was; m.backup = nil; m.checkRecords() }(m.snapshot)
	m.snapshot = m.disk.dir + "/snapshot"
	return m.disk.failAfter(writes, f, run)
}

func ignore(string, string) {}

func (m *model) tryUpdate() {
	request := m.request(findings{})
	request.Warn = ignore
	_, err := request.Take(m.Context())
	m.note(fmt.Sprint("update: ", err))
}

func (m *model) tryScrub() {
	request := m.scrubRequest(findings{})
	request.Warn = ignore
	_, err := request.Run(m.Context())
	m.note(fmt.Sprint("scrub: ", err))
}

// night is an update that gets to its end.
func (m *model) night(accept ...string) {
	found := findings{}
	request := m.request(found)
	request.Accept, request.Warn = accept, ignore
	m.backup, _ = os.ReadFile(m.snapshot)
	m.backupAge, m.changes = m.changes, 0
	_, err := request.Take(m.Context())
	m.note(fmt.Sprintf("update %q: %q", accept, found))
	m.must(err)
	m.compare("the update", found, false)
	recorded := m.recorded()
	for name, f := range m.files {
		if sum := sha256.Sum256([]byte(f.good)); recorded[name].Digests == nil || !slices.Equal(recorded[name].Digests[0], sum[:]) {
			m.Errorf("%q has lost its good digest", name)
		}
		if mustTell := f.held || f.damaged() && m.known[f.content]; mustTell && !found.fails(name) {
			m.Errorf("the update is silent on %q", name)
		}
		f.listedAs = name
	}
	for name, e := range recorded {
		if e.Digests != nil && m.files[name] == nil {
			m.Errorf("%q is still recorded", name)
		}
	}
	m.checkRecords()
}

// fails reports whether a name has a line of failure, or its folder has.
func (found findings) fails(name string) bool {
	for folder := range foldersAbove(name) {
		if found[path.Clean(folder)] == compare.Suspect {
			return true
		}
	}
	return found[name] == compare.Corrupt || found[name] == compare.Suspect || found[name] == compare.Unreadable
}

// compare is the oracle's side against false alarms, and for a whole reading against missed ones.
func (m *model) compare(who string, found findings, whole bool) {
	m.compareWith(m.files, who, found, whole)
}

func (m *model) compareWith(files map[string]*modelFile, who string, found findings, whole bool) {
	for name, f := range files {
		switch status := found[name]; {
		case !f.damaged() && (status == compare.Corrupt || status == compare.Suspect || status == compare.Unreadable):
			m.Errorf("%s calls %q %s", who, name, status)
		case f.damaged() && whole && !found.fails(name):
			m.Errorf("%s passes %q as %q", who, name, status)
		case status == compare.Corrupt && !f.held:
			m.known[f.content] = true
		}
	}
}

// scrub reads all of a copy, after which the status must have just its damage.
func (m *model) scrub(dir string) {
	files := m.drives[dir]
	if dir == "t" {
		m.night()
		files = m.files
	}
	for resumed := true; resumed; {
		found := findings{}
		request := m.scrubRequest(found)
		request.Dir, request.Warn = dir, ignore
		totals, err := request.Run(m.Context())
		m.note(fmt.Sprintf("scrub %s: %q", dir, found))
		m.must(err, totals.Stuck)
		resumed = totals.Resumed
		m.compareWith(files, "the scrub", found, !resumed)
	}
	snapshot, err := history.OpenSnapshot(m.snapshot)
	m.must(err)
	defer snapshot.Close()
	status, err := m.history().Status(snapshot)
	m.must(err)
	listed := findings{}
	for _, p := range status.Problems {
		if path.Base(p.Copy.Path) == dir {
			listed[p.Name] = p.Status
		}
	}
	m.compareWith(files, "the status", listed, true)
}

// checkRecords is the oracle's side against forgetting: all that the snapshot has ever had can
// still be looked up, and none of it is damage.
func (m *model) checkRecords() {
	for name, e := range m.recorded() {
		if e.Digests != nil {
			m.ever[fmt.Sprintf("%q %x", name, e.Digests[0])] = true
		}
	}
	snapshot, err := history.OpenSnapshot(m.snapshot)
	m.must(err)
	defer snapshot.Close()
	h := m.history()
	m.must(h.Include(snapshot, m.clock.Now()))
	versions, err := h.Versions(compare.Places{".": true}, snapshot)
	m.must(err)
	kept := map[string]bool{}
	for _, v := range versions {
		if v.Entry.IsFile() {
			kept[fmt.Sprintf("%q %x", v.Name, v.Entry.Digests[0])] = true
		}
	}
	for entry := range m.ever {
		if !kept[entry] {
			m.Errorf("the history has lost %s", entry)
		}
	}
	for name, f := range m.files {
		if entry := fmt.Sprintf("%q %x", name, sha256.Sum256([]byte(f.content))); f.damaged() && m.ever[entry] {
			m.Errorf("the damage in %q has been recorded", name)
		}
	}
}
