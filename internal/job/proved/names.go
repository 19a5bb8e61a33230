package proved

import (
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/kdigest/kdigest/internal/walk"
	"golang.org/x/sys/unix"
)

var (
	process struct {
		sync.Once
		number uint32
	}
	drafts atomic.Uint32
)

func processNumber() uint32 {
	process.Do(func() { process.number = rand.Uint32N(1 << 30) })
	return process.number
}

// announce shows that this process's drafts in the directory are in use, by a lock on the
// byte that has its number. The kernel drops that when the process dies.
func (d *Dir) announce() {
	unix.FcntlFlock(uintptr(d.fd), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Start: int64(processNumber()), Len: 1})
}

func (d *Dir) inUseBy(process uint32) bool {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: int64(process), Len: 1}
	return process == processNumber() || unix.FcntlFlock(uintptr(d.fd), unix.F_OFD_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}

// Sweep removes the drafts that killed processes have left in the directory.
func (d *Dir) Sweep() error { return d.SweepAndList(func(string) {}) }

// SweepAndList is Sweep, and gives see each name that is no draft's.
func (d *Dir) SweepAndList(see func(name string)) error {
	list, err := d.OpenFile(".")
	if err != nil {
		return err
	}
	defer list.Close()
	for {
		names, err := list.Readdirnames(1024)
		for _, name := range names {
			if process, isDraft := walk.PartialOf(name); !isDraft {
				see(name)
			} else if !d.inUseBy(process) {
				d.remove(name)
			}
		}
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// remove has no error, since a draft that stays is for a later sweep.
func (d *Dir) remove(draft string) {
	d.do(StepRemove, draft, func() error { return unix.Unlinkat(d.fd, draft, 0) })
}
