// Package mend puts files back into a tree, from donors that it finds by digest or from the
// pieces of damaged copies. Which files need it is for the caller to say. Start at [Job.Run].
//
// It writes only through package proved, so a file takes its name once it has been read back
// with the recorded digest. It removes nothing: what a file replaces is moved to a folder
// that is called [walk.Replaced].
package mend

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/job/proved"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/meta"
	"github.com/kdigest/kdigest/queue"
)

// A Job is what is to be put back, and where to look for it.
type Job struct {
	Tree      *Tree
	From      []*Source
	Needs     []*Need
	Folders   map[string]*meta.Data // the recorded metadata of those that may have to be made
	Algorithm *digest.Algorithm
	Queue     queue.Options
	DryRun    bool

	// Done is called once for each need, but for a folder that is made along with what is in it.
	Done func(*Need, Outcome)
	Warn func(name, message string)
}

// A Need is a recorded file, link or folder that the tree does not have.
type Need struct {
	Entry *compare.Item
	// Seen is what has its name. If that changes, it is left alone.
	Seen   State
	Digest []byte // of that, if it was read
	Hangs  bool   // so that it must not be opened
	// Group is the same for names that are hard links of one file, and no other's.
	Group string
	// Intact, if set, is a further name of that file which needs no mending.
	Intact     string
	IntactSeen State // before it was read
}

// An Outcome is what became of a need.
type Outcome struct {
	Name string
	Kind manifest.Kind
	Err  error // why it is not mended
	// From has the donor, or the damaged copies. It is empty where the snapshot says all.
	From      []Donor
	Assembled bool
	Kept      string      // the path of what was replaced
	KeptIn    string      // the run's folder that that lies in
	Cached    bool        // the proof may not have reached the medium
	Lost      meta.Fields // recorded, and could not be set
}

// A Donor is a file, or a member of an archive.
type Donor struct{ Path, Member string }

// ErrChanged is why a file that is being worked on is left alone.
var ErrChanged = errors.New("it has changed since it was read")

var errNoDonor = errors.New("no good copy was found")

// A content is a file's size and digest.
type content struct {
	size   int64
	digest string
}

// A want is a content that some needs are waiting for.
type want struct {
	content
	files     [][]*Need // each with its hard links; but not those in the batch
	unsettled int       // with those
	failure   error     // of the last donor that was tried
}

// A mender is a Job under way.
type mender struct {
	Job
	ctx        context.Context
	wants      map[content]*want // that are still open
	order      []*want
	batch      batch
	unsupplied int             // the files of all wants
	hashed     map[string]bool // the paths that are not to be read, or not again
	damaged    damagedCopies
	made       map[string]bool // folders
	readOnly   []string        // those of them that get their modes last

	mu    sync.Mutex // for sizes, which the queue's feeder reads
	sizes map[int64]int
}

// Run mends what it can. Its error is one that ended the search.
func (job Job) Run(ctx context.Context) error {
	m := &mender{Job: job, ctx: ctx, wants: map[content]*want{}, hashed: map[string]bool{}, damaged: damagedCopies{}, made: map[string]bool{}, sizes: map[int64]int{}}
	m.batch.mender = m
	defer m.finishFolders()
	defer m.batch.finish()
	m.gatherWants()
	if err := m.search(); err != nil {
		return err
	}
	if err := m.assembleRest(); err != nil {
		return err
	}
	for _, w := range m.open() {
		for _, names := range w.files {
			m.settle(w, names, Outcome{Err: cmp.Or(w.failure, errNoDonor)})
		}
	}
	for _, n := range slices.Backward(m.Needs) {
		if n.Entry.Kind == manifest.Dir && !m.made[n.Entry.Name] {
			m.done(n, Outcome{Err: m.makeFolder(n.Entry.Name)})
		}
	}
	return context.Cause(ctx)
}

// gatherWants deals at once with what takes no donor.
func (m *mender) gatherWants() {
	var files [][]*Need
	places := map[string]int{}
	for _, n := range m.Needs {
		if n.Hangs {
			m.hashed[m.Tree.path(n.Entry.Name)] = true
		}
		switch at, isLinked := places[n.Group]; {
		case n.Entry.Kind == manifest.Dir:
		case isLinked:
			files[at] = append(files[at], n)
		default:
			places[n.Group], files = len(files), append(files, []*Need{n})
		}
	}
	for _, names := range files {
		first, done := names[0], func(o Outcome) { m.doneWithLinks(names, o) }
		switch {
		case first.Intact != "" && m.linkToIntact(names):
		case first.Entry.Kind == manifest.Link:
			m.batch.add(first, func(dir *proved.Dir, name string) *proved.Draft {
				return dir.Symlink(name, first.Entry.Target, proved.Metadata{Meta: first.Entry.Meta})
			}, done)
		case first.Entry.Size == 0:
			m.batch.add(first, m.draftFile(first, nil, writeNothing), done)
		default:
			m.addWant(names)
		}
	}
}

func (m *mender) addWant(names []*Need) {
	entry := names[0].Entry
	c := content{entry.Size, string(entry.Digests[0])}
	if m.wants[c] == nil {
		m.wants[c] = &want{content: c}
		m.order = append(m.order, m.wants[c])
		m.sizes[c.size]++
	}
	m.wants[c].files = append(m.wants[c].files, names)
	m.wants[c].unsettled++
	m.unsupplied++
	m.damaged.expect(entry)
}

// open finishes the batch, and returns the wants that still have files, in the order of their names.
func (m *mender) open() []*want {
	m.batch.finish()
	m.order = slices.DeleteFunc(m.order, func(w *want) bool { return len(w.files) == 0 })
	return slices.Clone(m.order)
}

func (m *mender) wantsSize(size int64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.sizes[size] > 0
}

// settle takes the outcome for one of a want's files.
func (m *mender) settle(w *want, names []*Need, o Outcome) {
	m.doneWithLinks(names, o)
	if w.unsettled--; w.unsettled > 0 {
		return
	}
	delete(m.wants, w.content)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sizes[w.size]--
}

// doneWithLinks takes the outcome for a file's first name, and gives it the others.
func (m *mender) doneWithLinks(names []*Need, first Outcome) {
	m.done(names[0], first)
	for _, n := range names[1:] {
		o := Outcome{Err: first.Err}
		if o.Err == nil {
			o = m.putLink(n, names[0].Entry.Name)
		}
		o.From, o.Assembled = first.From, first.Assembled
		m.done(n, o)
	}
}

// linkToIntact reports whether a file's names could become links to the one that is good.
func (m *mender) linkToIntact(names []*Need) bool {
	if now, _ := m.Tree.Look(names[0].Intact); now != names[0].IntactSeen {
		return false
	}
	o := m.putLink(names[0], names[0].Intact)
	if o.Err == nil {
		o.From = []Donor{{Path: m.Tree.path(names[0].Intact)}}
		m.doneWithLinks(names, o)
	}
	return o.Err == nil
}

func (m *mender) done(n *Need, o Outcome) {
	if o.Name, o.Kind = n.Entry.Name, n.Entry.Kind; o.Err != nil {
		o.From, o.Assembled = nil, false
	}
	m.Done(n, o)
}
