package console

import (
	"fmt"
	"sync"
	"time"

	"github.com/kdigest/kdigest/internal/format/show"
)

// A Meter turns a job's counters into a line of progress.
type Meter struct {
	Started time.Time
	Done    func() (files, bytes int64)
	// Total may be slow, so its answer is kept for a while.
	Total func() (bytes int64, known bool)

	mu    sync.Mutex
	total int64
	known bool
	askAt time.Time
}

func (m *Meter) line() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if now := time.Now(); now.After(m.askAt) {
		m.total, m.known = m.Total()
		m.askAt = now.Add(100 * time.Since(now))
	}
	files, bytes := m.Done()
	return progress(files, bytes, m.total, m.known, time.Since(m.Started))
}

func progress(files, bytes, total int64, known bool, elapsed time.Duration) string {
	rate := float64(bytes) / elapsed.Seconds()
	line := fmt.Sprintf("%s, %s, %s/s", show.Count(files, "file"), Bytes(float64(bytes)), Bytes(rate))
	if !known || bytes == 0 || bytes > total {
		return line
	}
	left := int64(min(float64(total-bytes)/rate+0.5, 1e9))
	clock := fmt.Sprintf("%d:%02d", left/60, left%60)
	if left >= 3600 {
		clock = fmt.Sprintf("%d:%02d:%02d", left/3600, left/60%60, left%60)
	}
	return fmt.Sprintf("%s, %d%%, %s left", line, int(100*float64(bytes)/float64(total)), clock)
}

// Bytes writes a size in decimal units.
func Bytes(n float64) string {
	if n < 1000 {
		return fmt.Sprintf("%.0f B", n)
	}
	units := "kMGTPE"
	for n /= 1000; n >= 999.95 && len(units) > 1; n /= 1000 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f %cB", n, units[0])
}
