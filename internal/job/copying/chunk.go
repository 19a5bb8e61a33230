package copying

import (
	"sync"
	"sync/atomic"
)

const (
	// smallFile is the size up to which a file is read whole, ahead of its turn.
	smallFile = 128 << 10
	chunkSize = 1 << 20
	// chunksAhead is how far the reading of a file may be ahead of a destination.
	chunksAhead = 4
)

// A chunk is a stretch of a larger file, which the destinations share.
type chunk struct {
	buffer, data []byte
	holders      atomic.Int32
}

var chunks sync.Pool

func newChunk() *chunk {
	c, reused := chunks.Get().(*chunk)
	if !reused {
		c = &chunk{buffer: make([]byte, chunkSize)}
	}
	c.holders.Store(1)
	return c
}

func (c *chunk) release() {
	if c.holders.Add(-1) == 0 {
		chunks.Put(c)
	}
}

// A stream takes a file's chunks to one destination.
type stream struct {
	chunks chan *chunk
	cut    bool // before the end, as the destination was left behind; set before chunks is closed
}

// A content is how a destination gets a file's bytes. With neither, it must read them itself.
type content struct {
	whole  []byte // not nil, even if it is empty
	stream *stream
}
