package disk

import "time"

// A Pace learns from how long calls take whether they wait for something, and so
// are worth a thread each. One slow call among many, as when the caller is
// preempted, does not sway it. It is not safe for concurrent use.
type Pace struct{ score, calls int }

const (
	// slowCall is several times what it costs to pass a call to another thread.
	slowCall   = 150 * time.Microsecond
	slowWeight = 8 // how many quick calls make up for a slow one
)

// Observe notes how long one call took.
func (p *Pace) Observe(took time.Duration) {
	if took >= slowCall {
		p.score = min(p.score+slowWeight, 16*slowWeight)
	} else {
		p.score = max(p.score-1, 0)
	}
}

// Due reports whether the next call should be timed. While all are quick, few need be.
func (p *Pace) Due() bool {
	const sample = 7 // a prime, so as not to keep step with a pattern of calls
	p.calls++
	return p.score > 0 || p.calls%sample == 1
}

// Slow reports whether calls have been waiting of late.
func (p *Pace) Slow() bool { return p.score > slowWeight }
