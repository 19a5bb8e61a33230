package copying

import (
	"bytes"
	"cmp"
	"sync"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/linux/limits"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
	"golang.org/x/sys/unix"
)

// A pass is one reading of the source, for some destinations.
type pass struct {
	*Job
	to []*destination
	// after is set in the pass of a destination that was left behind: the last entry that it got.
	// What there is to say of the source has been said by then.
	after   *compare.Item
	streams chan struct{} // a token for each large file that is being read
	linked  map[linkID]*entry
}

// An opening is an entry that is being read ahead of its turn.
type opening struct {
	*entry
	ready   sync.WaitGroup
	missing bool        // a list has it, and the source does not
	whole   []byte      // of a small file
	file    *sourceFile // of a large one
}

const (
	mostAhead   = 128 // entries
	mostReaders = 32
	mostStreams = 4
)

func (j *Job) newPass(to []*destination, after *compare.Item) *pass {
	streams := mostStreams
	for _, d := range to {
		if d.disk != "" || j.source.disk != "" { // whose head would jump between the files
			streams = 1
		}
	}
	return &pass{Job: j, to: to, after: after, streams: make(chan struct{}, min(streams, j.width(streams))), linked: map[linkID]*entry{}}
}

// width returns how many files to work on at once, of as many as would be best.
func (j *Job) width(best int) int {
	if limits.FewThreads() {
		return 1
	}
	return max(1, min(best, cmp.Or(j.Queue.Depth, best), j.descriptors/8))
}

func (p *pass) run() (err error) {
	ahead, readers := p.width(mostAhead), p.width(mostReaders)
	if p.source.disk != "" {
		readers = 1
	}
	toRead, inOrder, handed := make(chan *opening, ahead), make(chan *opening, ahead), make(chan *opening, 1024)
	var all sync.WaitGroup
	all.Go(func() {
		defer close(toRead)
		defer close(inOrder)
		err = p.walk(func(o *opening) {
			if inOrder <- o; !o.missing {
				toRead <- o
			}
		})
	})
	for range readers {
		all.Go(func() {
			for o := range toRead {
				p.open(o)
				o.ready.Done()
			}
		})
	}
	all.Go(func() { p.conclude(handed) })
	for o := range inOrder {
		if o.ready.Wait(); !o.missing {
			p.hand(o)
		}
		handed <- o
	}
	close(handed)
	all.Wait()
	if p.readings != nil && p.after == nil {
		err = cmp.Or(err, p.readings.finish())
	}
	return cmp.Or(err, p.ctx.Err())
}

// walk gives each entry what the lists say of it.
func (p *pass) walk(take func(*opening)) error {
	lists := p.newLists(func(i *compare.Item) { take(&opening{entry: &entry{Item: *i}, missing: true}) })
	excluded := 0
	entries := p.entries(p.preloads(), func() { excluded++ })
	if p.preloads() {
		entries = p.preloaded(entries)
	}
	for found := range entries {
		if p.ctx.Err() != nil {
			break
		}
		e := new(entry)
		e.Name, e.Err = found.Rel, found.Err
		e.setKind(found.Kind)
		if lists.consult(e); p.after != nil && compare.Compare(&e.Item, p.after) <= 0 {
			continue
		}
		o := &opening{entry: e}
		o.ready.Add(1)
		e.read.Add(1)
		take(o)
	}
	if p.after == nil {
		p.locked(func() { p.totals.Excluded = excluded })
	}
	return lists.close()
}

// open takes an entry as far as it can go ahead of its turn.
func (p *pass) open(o *opening) {
	const tries = 3
	if o.Err == nil && o.IsFile() {
		o.Err = p.openOrRead(o)
		for n := 1; n < tries && o.Err == errChanged; n++ {
			o.Err = p.openOrRead(o)
		}
	}
	listedAsFile := o.Err == unix.ELOOP || o.Err == queue.ErrKind // as SMB does a link
	if o.Err == nil && !o.IsFile() || listedAsFile {
		o.Err = p.source.describe(o.entry)
	}
	if o.file == nil {
		if o.whole == nil {
			o.reading = o.Item
		}
		p.judge(o.entry)
	}
}

func (p *pass) openOrRead(o *opening) error {
	var st unix.Stat_t
	f, err := p.openFile(o.entry, &st)
	if err != nil {
		return err
	}
	o.takeStatus(&st)
	name := p.source.path(o.Name)
	if p.source.attrs.ReadOpen(&o.meta, f.fd, name); o.meta.Known == 0 {
		p.source.attrs.ReadPath(&o.meta, name, p.source.only != "")
	}
	if f.stats = p.Queue.Stats; o.Size > smallFile {
		o.file = f
		return nil
	}
	defer f.close()
	whole, err := f.fill(make([]byte, o.Size+1))
	if err != nil {
		return err
	}
	if !f.ended { // it is longer than it says
		if err := f.checkUnchanged(); err != nil {
			return err
		}
		o.file, err = p.openFile(o.entry, &st)
		return err
	}
	o.reading = f.readAll(p.algorithmsFor(o.entry), func(all hashes) error { return all.write(whole) })
	if o.reading.Err == nil {
		o.whole = whole
	}
	return o.reading.Err
}

// judge ends the reading of an entry.
func (p *pass) judge(e *entry) {
	defer e.read.Done()
	if e.reading.Err == nil && e.IsFile() && p.Twice {
		e.reading.Err = p.readAgain(&e.reading)
	}
	if e.reading.Err == nil && e.IsFile() {
		e.corrupt = !p.isAsListed(e)
	}
	if p.Queue.Stats != nil && e.IsFile() {
		p.Queue.Stats.Add(queue.Counts{Files: 1})
	}
}

// hand gives an entry to the destinations, and starts on a large file.
func (p *pass) hand(o *opening) {
	whole, file := o.whole, o.file
	o.whole, o.file = nil, nil
	if file != nil && p.shareReading(o.entry) {
		file.close()
		file = nil
	}
	if file != nil {
		p.streams <- struct{}{}
	}
	streams := map[*destination]*stream{}
	for _, d := range p.to {
		t := &task{entry: o.entry, content: content{whole: whole}, late: p.after != nil}
		if file != nil {
			t.stream = &stream{chunks: make(chan *chunk, chunksAhead)}
		}
		s := t.stream
		if !send(p, d, d.arriving, t) {
			continue
		}
		if p.after == nil {
			d.reached.Name, d.reached.Kind = o.Name, o.Kind
		}
		if s != nil {
			streams[d] = s
		}
	}
	if file != nil {
		go p.stream(file, streams)
	}
}

// shareReading gives a large file the reading of an earlier hard link, if that will do.
func (p *pass) shareReading(e *entry) bool {
	id, isLinked := e.linkID()
	first := p.linked[id]
	if first == nil {
		if isLinked {
			p.linked[id] = e
		}
		return false
	}
	first.read.Wait()
	if _, complete := first.reading.DigestsBy(p.algorithmsFor(e)); !complete || first.reading.Err != nil {
		return false
	}
	e.reading = first.reading
	e.reading.Name = e.Name
	e.corrupt = !p.isAsListed(e)
	e.read.Done()
	return true
}

func (p *pass) stream(f *sourceFile, to map[*destination]*stream) {
	f.expectChunks()
	f.entry.reading = f.readAll(p.algorithmsFor(f.entry), func(all hashes) (err error) {
		c := newChunk()
		defer c.release()
		if c.data, err = f.fill(c.buffer); err != nil {
			return err
		}
		for d, s := range to {
			if c.holders.Add(1); !send(p, d, s.chunks, c) {
				c.release()
				s.cut = true
				close(s.chunks)
				delete(to, d)
			}
		}
		return all.write(c.data)
	})
	f.close()
	for _, s := range to {
		close(s.chunks)
	}
	p.judge(f.entry)
	<-p.streams
}

// conclude says what is wrong with the source, in order, and keeps the readings.
func (p *pass) conclude(handed <-chan *opening) {
	if p.after != nil {
		p.concludeLate(handed)
		return
	}
	for o := range handed {
		o.read.Wait()
		report := func(status compare.Status, err error) {
			p.Report(Finding{Finding: o.found(status, p.source.path(o.Name), err)})
		}
		p.mu.Lock()
		switch {
		case o.missing:
			report(compare.Missing, nil)
		case o.reading.Err != nil:
			p.flawed = true
			report(compare.Unreadable, o.reading.Err)
		case o.corrupt:
			p.corrupt = append(p.corrupt, &o.reading)
			report(compare.Corrupt, nil)
		case p.against != nil && o.IsFile() && o.listed == nil:
			p.totals.Unlisted++
		}
		p.mu.Unlock()
		if p.readings != nil && o.reading.Err == nil && o.reading.Digests != nil {
			p.readings.add(&o.reading)
		}
	}
}

// concludeLate notes whether the kept readings are true of this pass too.
func (p *pass) concludeLate(handed <-chan *opening) {
	first := func(string) *compare.Item { return nil }
	if p.readings != nil {
		first = p.readings.cursor()
	}
	for o := range handed {
		if o.read.Wait(); o.reading.Digests == nil || o.Kind != manifest.File {
			continue
		}
		if earlier := first(o.Name); earlier == nil || !bytes.Equal(earlier.Digests[0], o.reading.Digests[0]) {
			p.to[0].diverged = true
		}
	}
}
