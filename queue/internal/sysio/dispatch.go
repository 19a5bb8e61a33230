package sysio

import (
	"slices"
	"sync"
	"time"

	"github.com/kdigest/kdigest/internal/linux/disk"
	"golang.org/x/sys/unix"
)

// A dispatcher is the real system. It sends each operation one of three ways: into a
// batch, to the kernel at once, or, while calls of its kind have been slow, to a
// helper goroutine, so that many wait together.
type dispatcher struct {
	batched         System // a ring, or plain calls
	ring, ringOpens bool
	counts          *Counts
	waker           *Waker
	paces           [opKinds]disk.Pace
	helpers         int // the most that may run
	away            int // operations given to helpers, and not yet collected

	mu       sync.Mutex
	running  int
	backlog  []*Op
	returned []timedCall
}

// A timedCall is an operation that a helper has carried out.
type timedCall struct {
	op   *Op
	res  int
	took time.Duration
}

func (d *dispatcher) InFlight() int { return d.away + d.batched.InFlight() }

func (d *dispatcher) Submit(o *Op) {
	assert(!o.Pending, "an operation is submitted once")
	var counted int64
	if o.Kind != OpStat && o.Kind != OpCall {
		counted = 1
	}
	d.counts.Operations += counted
	pace, paced := &d.paces[o.Kind], o.Remote || o.Kind == OpOpen && !d.ringOpens
	switch {
	case paced && d.helpers > 0 && pace.Slow():
		o.Plain = true
		d.delegate(o)
	case paced && pace.Due():
		o.Plain = true
		d.finish(performTimed(o))
	case o.Plain || o.Remote || paced && d.ring:
		o.Plain = true
		o.Complete(Perform(o))
	default: // even plain calls go faster when those of a kind come together
		d.batched.Submit(o)
		return
	}
	d.counts.Calls += counted
}

// epoch makes a reading of the clock one call, where time.Now makes two.
var epoch = time.Now()

func performTimed(o *Op) timedCall {
	start := time.Since(epoch)
	res := Perform(o)
	return timedCall{o, res, time.Since(epoch) - start}
}

func (d *dispatcher) finish(c timedCall) {
	d.paces[c.op.Kind].Observe(c.took)
	c.op.Complete(c.res)
}

func (d *dispatcher) delegate(o *Op) {
	o.Pending = true
	d.away++
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.running == d.helpers {
		d.backlog = append(d.backlog, o)
		return
	}
	d.running++
	go d.help(o)
}

// help carries out an operation, and then the backlog.
func (d *dispatcher) help(o *Op) {
	for o != nil {
		c := performTimed(o)
		d.mu.Lock()
		d.returned = append(d.returned, c)
		if len(d.backlog) > 0 {
			o, d.backlog = d.backlog[0], d.backlog[1:]
		} else {
			o = nil
			d.running--
		}
		d.mu.Unlock()
		d.waker.Wake()
	}
}

// receive completes what the helpers have done, and returns how many that was.
func (d *dispatcher) receive() int {
	if d.away == 0 {
		return 0
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	n := len(d.returned)
	for _, c := range d.returned {
		d.finish(c)
	}
	d.away, d.returned = d.away-n, d.returned[:0]
	return n
}

func (d *dispatcher) Collect(wait bool) (int, error) {
	helped := d.receive()
	wait = wait && helped == 0
	if wait && d.batched.InFlight() == 0 {
		d.waker.Wait()
		return d.receive(), nil
	}
	n, err := d.batched.Collect(wait)
	return helped + n, err
}

func (d *dispatcher) Close() bool {
	d.mu.Lock()
	d.backlog = slices.DeleteFunc(d.backlog, func(o *Op) bool {
		if o.Kind != OpClose {
			d.returned = append(d.returned, timedCall{op: o, res: -int(unix.ECANCELED)})
		}
		return o.Kind != OpClose
	})
	d.mu.Unlock()
	for d.receive(); d.away > 0; d.receive() {
		d.waker.Wait()
	}
	return d.batched.Close()
}
