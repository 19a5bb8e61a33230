package queue

const (
	// windowSize is how many jobs may be unreported. It is large so that the cores
	// stay busy with small files while a huge one holds up the order.
	windowSize = 1 << 15
	// windowNames bounds the bytes in their paths.
	windowNames = 4 << 20
	pageSize    = 64
)

// A circle holds a value for each job in the window, and one more. It allocates
// a page at a time, so that a short job pays for little.
type circle[T any] struct {
	pages [windowSize/pageSize + 1]*[pageSize]T
}

func (c *circle[T]) page(seq uint64) **[pageSize]T {
	return &c.pages[seq/pageSize%uint64(len(c.pages))]
}

func (c *circle[T]) at(seq uint64) *T { return &(*c.page(seq))[seq%pageSize] }

// grow is at for a job that is new.
func (c *circle[T]) grow(seq uint64) *T {
	if page := c.page(seq); *page == nil {
		*page = new([pageSize]T)
	}
	return c.at(seq)
}

// take returns a job's value and forgets it.
func (c *circle[T]) take(seq uint64) (value T) {
	p := c.at(seq)
	value, *p = *p, value
	return value
}
