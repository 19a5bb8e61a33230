package queue

import "sync/atomic"

const (
	// windowSize is how many jobs may be unreported. It is large so that the cores
	// stay busy with small files while a huge one holds up the order.
	windowSize = 1 << 15
	// windowNames bounds the bytes in their paths.
	windowNames = 4 << 20
	// lookahead is how many of them may be waiting, for each worker. More would only
	// fall out of the cache.
	lookahead = 1024
	pageSize  = 64
)

// A circle holds a value for each job in the window, and one more. One goroutine
// grows it and another takes from it, both in order. It has only as many pages as
// were ever in use at once.
type circle[T any] struct {
	pages  [windowSize/pageSize + 1]*[pageSize]T
	taken  atomic.Uint64 // the pages before this job are free
	reused uint64        // and those before this one are in use again
}

func (c *circle[T]) page(seq uint64) **[pageSize]T {
	return &c.pages[seq/pageSize%uint64(len(c.pages))]
}

func (c *circle[T]) at(seq uint64) *T { return &(*c.page(seq))[seq%pageSize] }

// grow is at for a job that is new.
func (c *circle[T]) grow(seq uint64) *T {
	switch {
	case seq%pageSize != 0:
	case c.reused < c.taken.Load():
		*c.page(seq) = *c.page(c.reused)
		c.reused += pageSize
	default:
		page := new([pageSize]T)
		clear(page[:]) // fresh memory that is read before it is written takes two page faults
		*c.page(seq) = page
	}
	return c.at(seq)
}

// take returns a job's value and forgets it.
func (c *circle[T]) take(seq uint64) (value T) {
	p := c.at(seq)
	value, *p = *p, value
	if (seq+1)%pageSize == 0 {
		c.taken.Store(seq + 1)
	}
	return value
}
