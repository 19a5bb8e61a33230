package queue

import "github.com/kdigest/kdigest/queue/internal/sysio"

// A bufferPool hands out page-aligned buffers of one size from outside the Go
// heap. It maps them as they are needed, and reuses the warmest first.
type bufferPool struct {
	kernel      sysio.Kernel
	size, limit int
	touched     bool // btrfs serves a direct read into an absent page from its cache
	made        int
	free        [][]byte
	mappings    [][]byte
}

func (p *bufferPool) available() bool { return len(p.free) > 0 || p.made < p.limit }

// get returns nil when all are in use, with an error if none ever will be free.
func (p *bufferPool) get() ([]byte, error) {
	if len(p.free) == 0 && p.made < p.limit {
		n := min(max(p.made, 1), p.limit-p.made)
		mapping, err := p.kernel.MapMemory(n*p.size, p.touched)
		if err != nil && p.made == 0 {
			return nil, err
		}
		if err != nil {
			p.limit = p.made
			return nil, nil
		}
		p.mappings = append(p.mappings, mapping)
		p.made += n
		for i := n - 1; i >= 0; i-- {
			p.recycle(mapping[i*p.size:][:p.size:p.size])
		}
	}
	buf, _ := pop(&p.free)
	return buf, nil
}

func (p *bufferPool) recycle(buf []byte) { p.free = append(p.free, buf[:cap(buf)]) }

func (p *bufferPool) unmap() {
	for _, mapping := range p.mappings {
		p.kernel.Unmap(mapping)
	}
}
