package queue

import (
	"time"

	"github.com/kdigest/kdigest/internal/linux/throttle"
	"golang.org/x/time/rate"
)

// A pace holds a worker's reads to the run's limit. Each read is paid for as it starts,
// and the next waits until that debt is cleared.
type pace struct {
	limit *rate.Limiter // or nil
	due   time.Time
}

func (p *pace) allows() bool { return p.limit == nil || !time.Now().Before(p.due) }

func (p *pace) charge(bytes int64) {
	if p.limit != nil && bytes > 0 {
		p.due = throttle.Charge(p.limit, int(bytes))
	}
}

// allowsBig reports whether big reads are still even.
func (p *pace) allowsBig() bool { return p.limit == nil || p.limit.Burst() >= bigChunk }
