package sysio

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A Waker wakes a worker, whether it waits in Go or in the kernel. A wake-up is not lost
// if nobody waits: the next wait ends at once.
type Waker struct {
	woken chan struct{}

	mu        sync.Mutex
	eventfd   int  // or -1, until the first wait in the kernel
	listening bool // the worker is waiting on it
}

func NewWaker() *Waker { return &Waker{woken: make(chan struct{}, 1), eventfd: -1} }

func (w *Waker) Wake() {
	select {
	case w.woken <- struct{}{}:
	default:
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.listening {
		unix.Write(w.eventfd, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // any count but 0 will do
	}
}

func (w *Waker) Wait() { <-w.woken }

func (w *Waker) WaitAtMost(limit time.Duration) {
	select {
	case <-w.woken:
	case <-time.After(limit):
	}
}

// during calls sleep, unless it has been woken, with a descriptor that becomes readable
// when it is. That is -1 if there is none to be had.
func (w *Waker) during(sleep func(eventfd int)) {
	w.mu.Lock()
	if w.eventfd < 0 {
		if fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK); err == nil {
			w.eventfd = fd
		}
	}
	w.listening = w.eventfd >= 0
	w.mu.Unlock()
	if len(w.woken) == 0 {
		sleep(w.eventfd)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listening = false
	select {
	case <-w.woken:
	default:
	}
}

// clear is called once the descriptor was seen readable.
func (w *Waker) clear() {
	var count [8]byte
	unix.Read(w.eventfd, count[:])
}

func (w *Waker) Close() {
	if w.eventfd >= 0 {
		unix.Close(w.eventfd)
	}
}
