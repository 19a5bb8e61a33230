// Package throttle keeps reading to a rate, with a token for each byte.
package throttle

import (
	"math"
	"time"

	"golang.org/x/time/rate"
)

// New returns a limiter whose bursts last a fiftieth of a second. It starts empty, so
// that a short job keeps to the rate too.
func New(bytesPerSecond int64) *rate.Limiter {
	l := rate.NewLimiter(rate.Limit(bytesPerSecond), int(min(max(bytesPerSecond/50, 1), math.MaxInt32)))
	l.AllowN(time.Now(), l.Burst())
	return l
}

// Charge pays for bytes that have been read, and returns when the next read may begin.
func Charge(l *rate.Limiter, bytes int) (due time.Time) {
	now := time.Now()
	due = now
	for most := max(l.Burst(), 1); bytes > 0; bytes -= most {
		due = now.Add(l.ReserveN(now, min(bytes, most)).DelayFrom(now))
	}
	return due
}
