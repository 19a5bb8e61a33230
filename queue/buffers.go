package queue

import (
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// mapped counts the bytes in all pools, where tests look for leaks.
var mapped atomic.Int64

// A bufferPool hands out page-aligned buffers of one size from outside the Go
// heap. It maps them as they are needed, and reuses the warmest first.
type bufferPool struct {
	size, limit int
	made        int
	free        [][]byte
	mappings    [][]byte
}

func (p *bufferPool) available() bool { return len(p.free) > 0 || p.made < p.limit }

// get returns nil when all are in use, with an error if none ever will be free.
func (p *bufferPool) get() ([]byte, error) {
	if len(p.free) == 0 && p.made < p.limit {
		n := min(max(p.made, 1), p.limit-p.made)
		mapping, err := unix.Mmap(-1, 0, n*p.size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
		if err != nil && p.made == 0 {
			return nil, err
		}
		if err != nil {
			p.limit = p.made
			return nil, nil
		}
		p.mappings = append(p.mappings, mapping)
		p.made += n
		mapped.Add(int64(len(mapping)))
		for i := n - 1; i >= 0; i-- {
			p.put(mapping[i*p.size:][:p.size:p.size])
		}
	}
	buf, _ := pop(&p.free)
	return buf, nil
}

func (p *bufferPool) put(buf []byte) { p.free = append(p.free, buf) }

func (p *bufferPool) unmap() {
	for _, mapping := range p.mappings {
		unix.Munmap(mapping)
		mapped.Add(-int64(len(mapping)))
	}
}
