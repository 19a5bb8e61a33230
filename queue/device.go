package queue

import (
	"github.com/kdigest/kdigest/internal/disk"
	"golang.org/x/sys/unix"
)

// A device is what a worker knows of the storage with one st_dev.
type device struct {
	trust  disk.Trust
	judged bool       // whether it seeks
	gate   *disk.Gate // if it does
}

// enterDisk fits a file's reads to its device, and reports whether that is ready.
func (w *worker) enterDisk(f *file) bool {
	d := w.devices[f.stat.id.dev]
	if d == nil {
		d = &device{trust: disk.TrustOf(f.fd)}
		w.devices[f.stat.id.dev] = d
	}
	f.plain = f.plain || d.trust == disk.SyncOnly
	f.exact = d.trust == disk.Exact && f.stat.kind == unix.S_IFREG && f.File == nil
	// A job of one small file should not pay for a look at the hardware.
	if w.Depth > 0 || f.size == 0 || f.seq == 0 && !f.large {
		return true
	}
	if !d.judged {
		d.gate, d.judged = w.gateFor(f), true
	}
	if d.gate == nil || !f.inLine && w.Cache != BypassCache && len(disk.Uncached(f.fd, f.size, f.stat.owner)) == 0 {
		return true
	}
	if f.inLine = !d.gate.Enter(f.seq, f.size); f.inLine {
		return false
	}
	f.gate, f.gateSize = d.gate, f.size
	unix.Fadvise(f.fd, 0, 0, unix.FADV_SEQUENTIAL)
	return true
}

// gateFor returns the gate that all workers use for a hard disk, or nil.
func (w *worker) gateFor(f *file) *disk.Gate {
	s, dev := &w.shared, f.stat.id.dev
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.gates == nil {
		s.gates = map[uint64]*disk.Gate{}
	}
	if _, known := s.gates[dev]; !known {
		if s.gates[dev] = nil; w.seeks(f.fd, dev) {
			s.gates[dev] = new(disk.Gate)
		}
	}
	return s.gates[dev]
}

func (w *worker) leaveDisk(f *file) {
	if f.gate != nil {
		f.gate.Leave(f.gateSize)
		f.gate, w.unblocked = nil, true
	}
}
