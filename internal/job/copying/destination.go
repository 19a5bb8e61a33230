package copying

import (
	"path"
	"runtime"
	"strings"
	"sync"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/job/proved"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/meta"
	"golang.org/x/sys/unix"
)

// A destination takes entries in the order of a walk. One goroutine makes their directories,
// several write their drafts, and one settles those in batches, in order again.
type destination struct {
	*Job
	pulse
	path string
	root *proved.Dir // nil if it cannot be used
	top  *folder
	fat  fatKind
	disk string // the hard disk that it is on, if any

	arriving chan *task
	reached  compare.Item  // the last entry that the first pass has given it
	leaving  chan struct{} // a token for each directory that is open only to be settled
	done     sync.WaitGroup
	diverged bool // a pass of its own has found other content than the first

	// These belong to whoever settles.
	outcome Outcome
	flawed  bool
}

// A task is an entry on its way into one destination.
type task struct {
	*entry
	content
	late    bool // it comes from the destination's own pass
	step    step
	in      *folder
	base    string         // the name that it is to have there
	landing *landing       // of a file with several names
	written sync.WaitGroup // done when only the settling is left

	draft   *proved.Draft
	present bool // it was there already
	err     error
}

// A step is what the settling of a task has to do.
type step uint8

const (
	commit      step = iota // its draft, if it has one
	skip                    // nothing: its directory is not there, or the source could not give it
	link                    // give an earlier file this name too
	rewrite                 // read its bytes from the source
	leaveFolder             // set the metadata of the directory that it is in
)

// A landing is where the first name of a file with several is at a destination, once it is.
type landing struct{ name string }

func (j *Job) openDestination(name string) *destination {
	d := &destination{Job: j, path: name, outcome: Outcome{Destination: name}}
	if d.outcome.Err = d.open(); d.outcome.Err != nil && d.root != nil {
		d.root.Close()
		d.root = nil
	}
	return d
}

func (d *destination) open() (err error) {
	options := proved.Options{Queue: d.Queue, Batched: true, Before: d.beforeStep}
	options.Queue.Stats, options.Queue.Finished = &d.readBack, nil
	made := false
	if d.root, err = proved.OpenDir(d.path, options); err == unix.ENOENT {
		made, err = true, d.makeRoot(options)
	}
	var st unix.Stat_t
	if err == nil {
		err = unix.Fstat(d.root.Fd(), &st)
	}
	if err != nil {
		return err
	}
	d.fat, d.disk = fatKindOf(d.root.Fd()), disk.Kind(d.Queue.Disk).HardDisk(d.root.Fd(), uint64(st.Dev))
	d.outcome.SharesDevice = disk.SameDevice(uint64(st.Dev), d.source.device)
	if d.top = (&folder{dir: d.root}); made {
		d.top.entry = d.source.root
	}
	return d.top.list()
}

// makeRoot gives it the source's owner and mode at once, since a later run leaves them alone.
func (d *destination) makeRoot(options proved.Options) error {
	dir, base := splitOperand(d.path)
	parent, err := proved.OpenDir(dir, options)
	if err != nil {
		return err
	}
	defer parent.Close()
	mode := uint32(0o777)
	if d.source.root != nil {
		mode = d.source.root.meta.Mode&0o777 | unix.S_IRWXU
	}
	if err := parent.Mkdir(base, mode); err != nil && err != unix.EEXIST {
		return err
	}
	made, err := parent.Open(base)
	if err != nil {
		return err
	}
	defer made.Close()
	if d.source.root != nil {
		writable := d.source.root.meta
		writable.Mode |= unix.S_IRWXU
		made.SetMetadata(proved.Metadata{Meta: &writable}) // its errors come again at the end
	}
	if err := parent.Sync(); err != nil {
		return err
	}
	d.root, err = parent.Open(base) // afresh, as it may have a default ACL now
	return err
}

func (d *destination) beforeStep(step proved.Step, path string) error {
	if d.steps.Add(1); d.before != nil {
		return d.before(step, path)
	}
	return nil
}

func (d *destination) start() {
	writers := min(runtime.NumCPU(), 4)
	if policy := d.root.Policy(); policy.LatencyBound || policy.Stacked { // each file has an fsync to wait for
		writers = 16
	}
	const waiting = 32
	d.arriving, d.leaving = make(chan *task, waiting), make(chan struct{}, max(2, min(d.descriptors/2, batchEntries)))
	toWrite, inOrder := make(chan *task, waiting), make(chan *task, batchEntries)
	for range d.width(writers) {
		d.done.Go(func() {
			for t := range toWrite {
				d.write(t)
			}
		})
	}
	d.done.Go(func() { d.settleAll(inOrder) })
	d.done.Go(func() {
		defer close(toWrite)
		defer close(inOrder)
		d.route(toWrite, inOrder)
	})
}

// wait ends the entries, and returns when all are settled.
func (d *destination) wait() {
	close(d.arriving)
	d.done.Wait()
}

// route follows the walk through the directories, and decides what each entry needs.
func (d *destination) route(toWrite, inOrder chan<- *task) {
	d.root.Hold()
	open := []*folder{d.top}
	leave := func() {
		if f := open[len(open)-1]; f.dir != nil {
			d.leaving <- struct{}{}
			inOrder <- &task{entry: f.entry, in: f, step: leaveFolder}
		}
		open = open[:len(open)-1]
	}
	landings, large := map[linkID]*landing{}, make(chan struct{}, d.width(2*mostStreams))
	for t := range d.arriving {
		for len(open) > 1 && !strings.HasPrefix(t.Name, open[len(open)-1].name+"/") {
			leave()
		}
		t.in, t.base = open[len(open)-1], path.Base(t.Name)
		if t.in.dir == nil || t.in.name != compare.Parent(t.Name) || t.Err != nil {
			t.step = skip
		} else {
			t.err = d.fat.refusal(t.entry)
		}
		going := t.step != skip && t.err == nil
		if t.Kind == manifest.Dir {
			f := &folder{entry: t.entry, name: t.Name}
			if open = append(open, f); going {
				d.during(func() {
					var made bool
					made, t.err = d.enter(t.in, f, t.base)
					t.present = !made
				})
			}
			inOrder <- t
			continue
		}
		if id, isLinked := t.linkID(); isLinked && going && d.fat == "" {
			if t.landing = landings[id]; t.landing == nil {
				t.landing = new(landing)
				landings[id] = t.landing
			} else if !t.in.had(t.base) {
				t.step = link
			}
		}
		t.written.Add(1)
		if t.stream == nil {
			toWrite <- t
		} else {
			large <- struct{}{}
			go func() { d.write(t); <-large }()
		}
		inOrder <- t
	}
	for len(open) > 0 {
		leave()
	}
}

// metadata returns what an entry is to have here.
func (d *destination) metadata(e *entry) proved.Metadata {
	m := proved.Metadata{Meta: &e.meta, AccessTime: e.accessed, ModTime: e.ModTime}
	if d.fat != "" {
		m.Meta = &meta.Data{}
	}
	return m
}
